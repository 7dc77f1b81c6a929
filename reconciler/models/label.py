import hashlib
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

import msgspec
from django.db import models

from reconciler.db.upsert import upsert


class LabelSetQuerySet(models.QuerySet["LabelSet"]):
    def ids_of(self, wanted: Sequence[Mapping[str, str]]) -> list[int]:
        """Stores those that are new. Call it inside `exclusive`."""
        digests = [
            hashlib.blake2s(msgspec.json.encode(label_digest, order="sorted"), digest_size=16).hexdigest()
            for label_digest in wanted
        ]
        ids = dict(self.filter(digest__in=set(digests)).values_list("digest", "pk"))
        new = {digest: labels for digest, labels in zip(digests, wanted, strict=True) if digest not in ids}
        ids |= {
            label_set.digest: label_set.pk for label_set in self.bulk_create(LabelSet(digest=digest) for digest in new)
        }
        upsert(
            [
                Label(label_set_id=ids[digest], key=key[:317], value=value[:63])
                for digest, labels in new.items()
                for key, value in labels.items()
                if "\0" not in key + value
            ]
        )
        return [ids[digest] for digest in digests]

    def drop_unused(self, ids: Collection[int | None]) -> None:
        if unused := list(self.filter(pk__in=[key for key in ids if key], workflows=None).values_list("pk", flat=True)):
            self.filter(pk__in=unused).delete()


class LabelSet(models.Model):
    """The labels of a run. Most runs have the same as many others, so each set is stored once."""

    digest = models.CharField(max_length=32)

    objects = LabelSetQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["digest"], name="one_row_per_label_set")]

    def __str__(self) -> str:
        return self.digest


class LabelQuerySet(models.QuerySet["Label"]):
    def by_set(self, ids: Collection[int | None]) -> defaultdict[int | None, dict[str, str]]:
        found: defaultdict[int | None, dict[str, str]] = defaultdict(dict)
        rows = self.filter(label_set__in=[key for key in ids if key])
        for label_set, key, value in rows.values_list("label_set", "key", "value"):
            found[label_set][key] = value
        return found


class Label(models.Model):
    label_set = models.ForeignKey(LabelSet, models.CASCADE, related_name="labels")
    key = models.CharField(max_length=317)
    value = models.CharField(max_length=63, blank=True)

    objects = LabelQuerySet.as_manager()

    class Meta:
        indexes = [models.Index(fields=["key", "value", "label_set"], name="label_lookup")]

    def __str__(self) -> str:
        return f"{self.key}={self.value}"
