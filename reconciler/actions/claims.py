"""Changes to an Action's row by the process that holds its claim."""

from datetime import timedelta
from typing import Any

from reconciler.actions.previews import without_values
from reconciler.db.transactions import ClaimLostError
from reconciler.models import Action, Workflow, exclusive
from reconciler.utils import clock

CLAIM = timedelta(seconds=90)


class Claim:
    def __init__(self, action: Action) -> None:
        self.action = action

    def update(self, **changes: Any) -> None:
        """Store the changes and renew the claim. The expiry that this process last wrote is its proof of ownership."""
        action = self.action
        with exclusive():
            if changes:
                Workflow.objects.filter(pk=action.workflow_id or 0).touch()
            changes.setdefault("claimed_until", clock.now() + CLAIM)
            if (
                not Action.objects.under_way()
                .filter(pk=action.pk, claimed_until=action.claimed_until)
                .update(**changes)
            ):
                raise ClaimLostError
        for field, value in changes.items():
            setattr(action, field, value)

    def end(self, outcome: Action.Outcome, detail: str) -> None:
        ending = {"outcome": outcome, "detail": detail.replace("\0", ""), "ended_at": clock.now()}
        self.update(state=Action.State.ENDED, preview=without_values(self.action.preview), **ending)
