from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
from django.db import connection, models
from django.db.models import Case, Exists, OuterRef, When
from django.db.models.functions import Cast

from reconciler import Actor
from reconciler.argo import TERMINAL, Meta, Pod, decode_meta
from reconciler.argo import workflow as argo
from reconciler.db.transactions import exclusive
from reconciler.models.base import NamespacedQuerySet, WithoutNul, decompress
from reconciler.models.cluster import Cluster
from reconciler.models.label import Label, LabelSet
from reconciler.models.revision import Revision
from reconciler.rules import Category, FindingRecord, as_seen_by, catalogue
from reconciler.rules.why.sentences import Why
from reconciler.utils import Term, storable

UNFINISHED = -1
UNLEARNT = models.Q(is_learnt=None, finished_at__isnull=False)
BY_RETENTION = "the retention settings"


class WorkflowQuerySet(NamespacedQuerySet["Workflow"]):
    def live(self) -> "WorkflowQuerySet":
        return self.filter(gone_at=None)

    def selected_by(self, terms: Iterable[Term]) -> "WorkflowQuerySet":
        rows = self
        for term in terms:
            labels = Label.objects.filter(label_set=OuterRef("label_set"), key=term.key)
            if term.values is not None:
                labels = labels.filter(value__in=term.values)
            if term.above is not None or term.below is not None:
                # The cast is inside a condition, since PostgreSQL would fail on a value that is no number.
                number = Case(When(value__regex=r"^[0-9]{1,18}$", then=Cast("value", models.BigIntegerField())))
                bound = {"number__gt": term.above} if term.above is not None else {"number__lt": term.below}
                labels = labels.alias(number=number).filter(**bound)
            rows = rows.filter(~Exists(labels) if term.is_negated else Exists(labels))
        return rows

    def run(self, **identity: str) -> "Workflow | None":
        """The newest that matches: names are reused, and one cluster can be known under two addresses."""
        if any("\0" in value for value in identity.values()):
            return None
        return self.filter(**identity).select_related("cluster").order_by("-created_at", "-stored_at").first()

    def revision_of(self, uid: str) -> int | None:
        """In plain SQL, since each open tab asks at each change."""
        with connection.cursor() as cursor:
            cursor.execute(
                f"SELECT max(revision) FROM {self.model._meta.db_table} WHERE uid = %s", [storable(uid, 129)]
            )
            revision: int | None = cursor.fetchone()[0]
        return revision

    def last_meta(self, cluster_id: int, workflow: argo.Workflow) -> Meta:
        """Of a run that is known only by what it left behind, the labels and annotations that it had."""
        if not workflow.is_gone:
            return workflow.meta
        body = WorkflowBody.objects.filter(workflow__cluster=cluster_id, workflow__uid=workflow.meta.uid).first()
        return decode_meta(decompress(body.manifest)) if body else workflow.meta

    def touch(self) -> None:
        """Have open pages of these workflows drawn again."""
        with exclusive():
            self.update(revision=Revision.advance())


class Workflow(models.Model):
    """A run, live or archived: what lists show and filter on. The whole object is in its body."""

    cluster = models.ForeignKey(Cluster, models.PROTECT, db_index=False)
    uid = models.CharField(max_length=128)
    namespace = models.CharField(max_length=253)
    name = models.CharField(max_length=253)
    resource_version = models.CharField(max_length=64)
    phase = models.CharField(max_length=32)
    message = models.TextField(blank=True)
    steps_done = models.IntegerField(default=0)
    steps_total = models.IntegerField(default=0)
    template = models.CharField(max_length=253, blank=True)
    cron = models.CharField(max_length=253, blank=True)
    label_set = models.ForeignKey(LabelSet, models.DO_NOTHING, null=True, related_name="workflows", db_index=False)
    created_at = models.DateTimeField()
    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)
    seconds = models.BigIntegerField(default=UNFINISHED)  # how long it took; never null, so that it can be a page key
    is_deleting = models.BooleanField(default=False)
    problem = models.TextField(blank=True)  # why the object cannot be read

    # These are nullable, so that adding them did not make SQLite rebuild the table.
    series = models.CharField(max_length=16, null=True)  # noqa: DJ001
    title = models.TextField(null=True)  # noqa: DJ001
    keywords = models.TextField(null=True)  # noqa: DJ001
    is_learnt = models.BooleanField(null=True)  # how it ended is in the baselines or the failures

    stuck_kind = models.CharField(max_length=64, blank=True)  # of its root cause
    archived_kind = models.CharField(max_length=64, blank=True)  # what is wrong with its archived copy
    warnings = models.JSONField(null=True, encoder=WithoutNul)
    why = models.JSONField(null=True, encoder=WithoutNul)

    stored_at = models.DateTimeField()
    gone_at = models.DateTimeField(null=True)  # set once it has left the cluster: that is the archive
    left_unseen = models.BooleanField(default=False)  # so this record is only the last state seen
    is_imported = models.BooleanField(default=False)  # then `gone_at` is only when it was taken in
    import_mark = models.BigIntegerField(null=True)  # of the row of Argo's archive that was last looked at
    amended_at = models.DateTimeField(null=True)  # when the archived copy was repaired
    erased_at = models.DateTimeField(null=True)  # since then it is only a name, for audit records to point to
    erased_by = models.CharField(max_length=253, blank=True)
    revision = models.BigIntegerField(db_index=True)

    objects = WorkflowQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["uid", "cluster"], name="one_record_per_run")]
        indexes = [
            models.Index(fields=["created_at", "id"], name="workflow_created"),
            models.Index(fields=["name", "id"], name="workflow_name"),
            models.Index(fields=["namespace", "created_at", "id"], name="workflow_namespace"),
            models.Index(fields=["phase", "created_at", "id"], name="workflow_phase"),
            models.Index(fields=["template", "created_at", "id"], name="workflow_template"),
            models.Index(fields=["cron", "created_at", "id"], name="workflow_cron"),
            models.Index(fields=["label_set", "created_at", "id"], name="workflow_labels"),
            models.Index(fields=["seconds", "id"], name="workflow_seconds"),
            models.Index(fields=["cluster", "namespace"], condition=models.Q(gone_at=None), name="workflow_live"),
            models.Index(fields=["stuck_kind"], condition=~models.Q(stuck_kind=""), name="workflow_stuck"),
            models.Index(fields=["archived_kind"], condition=~models.Q(archived_kind=""), name="workflow_flawed"),
            models.Index(
                fields=["cluster", "created_at"],
                condition=models.Q(warnings__isnull=False, gone_at=None),
                name="workflow_warned",
            ),
            models.Index(fields=["created_at", "id"], condition=models.Q(gone_at=None), name="workflow_live_created"),
            models.Index(fields=["finished_at"], condition=UNLEARNT, name="workflow_unlearnt"),
            models.Index(fields=["series", "finished_at"], name="workflow_series"),
        ]

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"

    def assign(self, columns: Mapping[str, Any]) -> None:
        if (columns.get("phase"), columns.get("finished_at")) != (self.phase, self.finished_at):
            self.is_learnt = None
        for column, value in columns.items():
            setattr(self, column, value)

    def has_rows_in(self, *tables: type[models.Model]) -> tuple[bool, ...]:
        """In plain SQL, since each open page of a run asks at each change."""
        tests = (f"EXISTS (SELECT 1 FROM {table._meta.db_table} WHERE workflow_id = %s)" for table in tables)
        with connection.cursor() as cursor:
            cursor.execute(f"SELECT {', '.join(tests)}", [self.pk] * len(tables))
            return tuple(map(bool, cursor.fetchone()))

    @property
    def copy_key(self) -> tuple[object, ...]:
        """Changes whenever its body does."""
        return self.uid, self.stored_at, self.amended_at, self.erased_at

    @property
    def is_purged(self) -> bool:
        """Erased by a person, which covers its audit records too and lasts for ever."""
        return self.erased_by not in ("", BY_RETENTION)

    @property
    def is_terminal(self) -> bool:
        return self.phase in TERMINAL

    @property
    def is_running(self) -> bool:
        return not self.is_terminal and self.gone_at is None

    @property
    def is_late(self) -> bool:
        kinds = (catalogue().get(warning["kind"]) for warning in self.warnings or ())
        return any(kind and kind.category is Category.LATE for kind in kinds)

    def why_for(self, actor: Actor) -> Why | None:
        if not self.why or (self.gone_at and not self.is_terminal):  # it is waiting for nothing any more
            return None
        why = msgspec.convert(self.why, Why)
        is_hidden = why.namespace and not actor.at(self.cluster_id).sees(why.namespace)
        return Why(why.discreet, why.since, why.until) if is_hidden else why

    def warnings_for(self, actor: Actor) -> list[FindingRecord]:
        warnings = msgspec.convert(self.warnings or [], list[FindingRecord])
        return [as_seen_by(warning, actor.at(self.cluster_id)) for warning in warnings]


class WorkflowBody(models.Model):
    workflow = models.OneToOneField(Workflow, models.CASCADE, primary_key=True, related_name="body")
    manifest = models.BinaryField()  # the object's JSON, in zstd
    pods = models.BinaryField()  # the last state of each pod, kept after the pod is gone

    def __str__(self) -> str:
        return str(self.pk)

    def parsed(self) -> argo.Workflow:
        return argo.Workflow.parse(decompress(self.manifest))

    def parsed_pods(self) -> list[Pod]:
        return msgspec.json.decode(decompress(self.pods), type=list[Pod])
