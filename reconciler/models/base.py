import json
import re
import threading
from collections import defaultdict
from typing import Any, Self, TypeVar

import zstandard
from django.db import models

from reconciler import EVERY_NAMESPACE, Actor

M = TypeVar("M", bound=models.Model)
ONE_SUBJECT = models.Q(workflow__isnull=False, cron=None) | models.Q(workflow=None, cron__isnull=False)

_per_thread = threading.local()
_NUL = re.compile(r"(?<!\\)((?:\\\\)*)\\u0000")


class WithoutNul(json.JSONEncoder):
    """PostgreSQL cannot store that character, and a workflow's message can hold it."""

    def encode(self, value: Any) -> str:
        text = super().encode(value)
        return _NUL.sub(r"\1\\ufffd", text) if "\\u0000" in text else text


def seen_by(actor: Actor, cluster: str = "cluster") -> models.Q:
    """The one condition for what an actor may see. It is empty for one who sees everything."""
    places = defaultdict[int, set[str]](set)
    for grant in actor.grants:
        places[grant.cluster].add(grant.namespace)
    seen = models.Q(pk__in=[])
    for cluster_id, namespaces in places.items():
        place: dict[str, Any] = {cluster: cluster_id} if cluster_id else {}
        place |= {} if EVERY_NAMESPACE in namespaces else {"namespace__in": sorted(namespaces)}
        if not place:
            return models.Q()
        seen |= models.Q(**place)
    return seen


class NamespacedQuerySet(models.QuerySet[M]):
    def visible_to(self, actor: Actor) -> Self:
        return self.filter(seen_by(actor))

    def within(self, cluster_id: int, namespace: str) -> Self:
        """An empty namespace stands for all of them."""
        rows = self.filter(cluster=cluster_id)
        return rows.filter(namespace=namespace) if namespace else rows


def compress(data: bytes) -> bytes:
    if not hasattr(_per_thread, "compressor"):  # making one takes longer than using it
        _per_thread.compressor = zstandard.ZstdCompressor(3)
    compressed: bytes = _per_thread.compressor.compress(data)
    return compressed


def decompress(data: bytes | memoryview) -> bytes:
    return zstandard.decompress(data)
