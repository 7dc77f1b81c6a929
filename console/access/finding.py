"""Looking up one record for someone. What they may not see answers like what does not exist, but is audited."""

from typing import Any

from django.http import Http404

from reconciler import Actor
from reconciler.audit import auditing
from reconciler.models import Workflow

HIDDEN = "They have no role there."


def visible_run(actor: Actor, attempt: str, **identity: str) -> Workflow:
    if row := Workflow.objects.visible_to(actor).run(**identity):
        return row
    if attempt and (row := Workflow.objects.run(**identity)):
        auditing.refused(actor, attempt, HIDDEN, auditing.Place.of(row))
    raise Http404


def visible_record(actor: Actor, attempt: str, rows: Any, pk: int) -> Any:
    """Of an Incident, an Action or a Batch."""
    if row := rows.visible_to(actor).filter(pk=pk).first():
        return row
    if attempt and (row := rows.filter(pk=pk).first()):
        place = auditing.Place.of(row.subject) if hasattr(row, "subject") else auditing.Place(row.cluster_id)
        auditing.refused(actor, attempt, HIDDEN, place)
    raise Http404
