"""Typed views of Kubernetes and Argo objects."""

from reconciler.argo.objects.decoding import (
    Meta,
    Owner,
    Part,
    Timed,
    UnreadableError,
    as_json,
    bounded,
    decode,
    decode_meta,
)
from reconciler.argo.objects.events import Event, events_about
from reconciler.argo.objects.keys import EXEMPT
from reconciler.argo.objects.kinds import Kind
from reconciler.argo.objects.nesting import flattened
from reconciler.argo.objects.nodes import BAD, TERMINAL, Node, name_hash
from reconciler.argo.objects.offloading import offloaded, with_last_known_nodes, with_nodes
from reconciler.argo.objects.packing import MAX_UNPACKED_BYTES, pack, unpack
from reconciler.argo.objects.pods import REPORTERS, STOPPED_BY_SIGNAL, Container, Pod
from reconciler.argo.objects.rbac import REVIEWS, Access, Subject
from reconciler.argo.objects.resources import ConfigMap, Cron, GcTask, Plain, TaskResult, Template
from reconciler.argo.objects.types import Json, Time, latest, mapping, mappings, text
from reconciler.argo.objects.workflow import MASKED, Workflow

__all__ = [
    "BAD",
    "EXEMPT",
    "MASKED",
    "MAX_UNPACKED_BYTES",
    "REPORTERS",
    "REVIEWS",
    "STOPPED_BY_SIGNAL",
    "TERMINAL",
    "Access",
    "ConfigMap",
    "Container",
    "Cron",
    "Event",
    "GcTask",
    "Json",
    "Kind",
    "Meta",
    "Node",
    "Owner",
    "Part",
    "Plain",
    "Pod",
    "Subject",
    "TaskResult",
    "Template",
    "Time",
    "Timed",
    "UnreadableError",
    "Workflow",
    "as_json",
    "bounded",
    "decode",
    "decode_meta",
    "events_about",
    "flattened",
    "latest",
    "mapping",
    "mappings",
    "name_hash",
    "offloaded",
    "pack",
    "text",
    "unpack",
    "with_last_known_nodes",
    "with_nodes",
]
