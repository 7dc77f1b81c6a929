"""Recording what was refused, and changes that touch no cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, NamedTuple

from reconciler import Actor, Door
from reconciler.models import CronWorkflow, Occurrence, Revision, Workflow, exclusive
from reconciler.policy.authority import NotAllowedError
from reconciler.utils import clock, storable

_REPEAT_WINDOW = timedelta(minutes=1)
MOST_REFUSALS_A_MINUTE = 60  # of one person or address, so that a loop cannot fill the disk


class Place(NamedTuple):
    cluster_id: int | None = None
    namespace: str = ""
    workflow_name: str = ""
    workflow_uid: str = ""

    @classmethod
    def of(cls, row: Workflow | CronWorkflow) -> "Place":
        return cls(row.cluster_id, row.namespace, row.name, row.uid if isinstance(row, Workflow) else "")


NOWHERE = Place()


def done(actor: Actor, name: str, detail: str = "", place: Place = NOWHERE, reason: str = "") -> None:
    _store(_columns(actor, name, detail, place, reason) | {"outcome": Occurrence.Outcome.DONE})


def refused(actor: Actor, name: str, why: str, place: Place = NOWHERE, reason: str = "") -> None:
    """The same refusal is recorded once a minute. That of an unattended repair is on its incident instead."""
    if actor.door is Door.UNATTENDED:
        return
    columns = _columns(actor, name, why, place, reason)
    source = {key: columns[key] for key in ("actor", "address")}
    since = clock.now() - _REPEAT_WINDOW
    lately = Occurrence.objects.filter(outcome=Occurrence.Outcome.REFUSED, created_at__gt=since, **source)
    if not lately.filter(**columns).exists() and lately.count() < MOST_REFUSALS_A_MINUTE:
        _store(columns | {"outcome": Occurrence.Outcome.REFUSED})


@contextmanager
def attempt(actor: Actor, name: str, place: Place = NOWHERE, reason: str = "") -> Iterator[None]:
    """Record a refusal within the block. Use it outside any transaction, which would take the record back."""
    try:
        yield
    except NotAllowedError as error:
        refused(actor, name, str(error), place, reason)
        raise


def _columns(actor: Actor, name: str, detail: str, place: Place, reason: str) -> dict[str, Any]:
    return {
        "actor": storable(actor.name, 253),
        "door": actor.door,
        "address": actor.address[:64],
        "token": actor.token,
        "name": storable(name, 64),
        "detail": storable(detail, 1000),
        "reason": storable(reason, 1000),
        **place._asdict(),
    }


def _store(columns: dict[str, Any]) -> None:
    with exclusive():
        Revision.advance()
        Occurrence.objects.create(created_at=clock.now(), **columns)
