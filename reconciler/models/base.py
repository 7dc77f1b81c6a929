import json
import re
from typing import Any, Self, TypeVar

import zstandard
from django.db import models

from reconciler.actors import Actor

M = TypeVar("M", bound=models.Model)


_NUL = re.compile(r"(?<!\\)((?:\\\\)*)\\u0000")


class WithoutNul(json.JSONEncoder):
    """PostgreSQL cannot store that character, and a workflow's message can hold it."""

    def encode(self, value: Any) -> str:
        text = super().encode(value)
        return _NUL.sub(r"\1\\ufffd", text) if "\\u0000" in text else text


class NamespacedQuerySet(models.QuerySet[M]):
    def visible_to(self, actor: Actor) -> Self:
        return self if actor.namespaces is None else self.filter(namespace__in=actor.namespaces)

    def within(self, cluster_id: int, namespace: str) -> Self:
        """An empty namespace stands for all of them."""
        rows = self.filter(cluster=cluster_id)
        return rows.filter(namespace=namespace) if namespace else rows


def compress(data: bytes) -> bytes:
    return zstandard.compress(data, 3)


def decompress(data: bytes | memoryview) -> bytes:
    return zstandard.decompress(data)
