"""When a run was told to end, and when it should be deleted."""

from datetime import datetime, timedelta

from reconciler.argo.objects import Json, Part, Time, UnreadableError, Workflow, decode, latest, mapping

CENTURY = 100 * 365 * 86400  # seconds
_TTL_BY_PHASE = {"Succeeded": "secondsAfterSuccess", "Failed": "secondsAfterFailure"}


class _Manager(Part, frozen=True):
    time: Time | None = None
    fields_v1: Json = {}


class _Meta(Part, frozen=True):
    managed_fields: tuple[_Manager, ...] = ()


class _Document(Part, frozen=True):
    metadata: _Meta = _Meta()


def set_at(workflow: Workflow, field: str) -> datetime | None:
    """No earlier than when this field of the spec was set. Only `managedFields` tell, and files often lack them."""
    try:
        managers = decode(workflow.raw, _Document).metadata.managed_fields
    except UnreadableError:
        return None
    return latest(*(manager.time for manager in managers if f"f:{field}" in mapping(manager.fields_v1, "f:spec")))


def deadline_of(workflow: Workflow) -> datetime | None:
    return _after(workflow.status.started_at, workflow.effective_spec.get("activeDeadlineSeconds"))


def expiry_of(workflow: Workflow) -> datetime | None:
    strategy = mapping(workflow.spec, "ttlStrategy") or mapping(workflow.effective_spec, "ttlStrategy")
    seconds = strategy.get(_TTL_BY_PHASE.get(workflow.status.phase, ""), strategy.get("secondsAfterCompletion"))
    return _after(workflow.status.finished_at, seconds)


def _after(start: datetime | None, seconds: object) -> datetime | None:
    if start is None or not isinstance(seconds, int) or not 0 <= seconds < CENTURY:
        return None
    return start + timedelta(seconds=seconds)
