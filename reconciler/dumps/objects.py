"""Finds the Kubernetes objects in a parsed value: flattens lists and restores missing kinds."""

from typing import Any

from reconciler.argo import Json, mapping
from reconciler.dumps.errors import Fault
from reconciler.dumps.wrappers import check_keys, why_no_object

ARGO_API_VERSION = "argoproj.io/v1alpha1"
WORKFLOW_STATUS_KEYS = {"nodes", "compressedNodes", "offloadNodeStatusVersion", "startedAt", "finishedAt"}


def objects_in(value: Any, kind: str = "", api_version: Any = None) -> list[Json]:
    """`kind` and `api_version` are what an enclosing list, such as a PodList, says of its items."""
    if isinstance(value, list):
        return [found for item in value for found in objects_in(item, kind, api_version)]
    if not isinstance(value, dict):
        raise Fault("the list that starts here has an entry that is not a Kubernetes object")
    own_kind = value.get("kind") or ""
    if not isinstance(own_kind, str):
        raise Fault("the data that starts here has a kind that is not text")
    if own_kind == "List" or ("items" in value and (not own_kind or own_kind.endswith("List"))):
        return objects_in(_items(value), own_kind.removesuffix("List"), value.get("apiVersion"))
    if not isinstance(value.get("metadata"), dict) or own_kind == "Status":
        raise why_no_object(value)
    check_keys(value)
    if not own_kind:
        if not kind:
            kind = _kind_from_shape(value)
            api_version = "v1" if kind == "Pod" else ARGO_API_VERSION
        value["kind"] = kind
        if api_version and not value.get("apiVersion"):
            value["apiVersion"] = api_version
    return [value]


def _items(listing: Json) -> list[Any]:
    # kubectl prints a List's kind after its items, so its absence is the only sign that YAML was cut short.
    if listing.get("apiVersion") == "v1" and not listing.get("kind"):
        raise Fault("the list that starts here is cut off before its closing `kind: List`")
    if "items" not in listing or not isinstance(listing["items"], list | None):
        raise Fault("the list that starts here has no readable items")
    return listing["items"] or []


def _kind_from_shape(value: Json) -> str:
    spec = mapping(value, "spec").keys()
    status = mapping(value, "status").keys()
    if "workflowSpec" in spec:
        return "CronWorkflow"
    if "containers" in spec:
        return "Pod"
    if status & WORKFLOW_STATUS_KEYS or "workflowTemplateRef" in spec:
        return "Workflow"
    if spec & {"entrypoint", "templates"}:
        if "status" in value or "generateName" in value["metadata"]:
            return "Workflow"
        return "WorkflowTemplate"
    raise Fault("the data that starts here has an object with no kind")
