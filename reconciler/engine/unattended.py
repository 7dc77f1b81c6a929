"""Repairs that nobody confirms: only safe remedies, and only so many at a time."""

import logging
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import timedelta

from django.db import connection
from django.db.models import F

from reconciler.actors import Actor, Door
from reconciler.engine import requests
from reconciler.engine.executor import execute
from reconciler.engine.previews import GoneError
from reconciler.engine.target import Target
from reconciler.errors import RefloatError
from reconciler.models import Action, Incident
from reconciler.plans.plan import Safety
from reconciler.rules.offers import NotOfferedError

log = logging.getLogger(__name__)

REST = timedelta(minutes=10)  # before a repair that did not work is tried again
_SIDE_BY_SIDE = 25


@dataclass
class Repairs:
    actions: list[Action] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)
    attempted: int = 0


def repair_due(target: Target, most: int, uids: Collection[str] | None = None) -> Repairs:
    """Repair up to `most` workflows that have an open incident with a safe remedy, the oldest first."""
    candidates = []
    for namespace in target.namespaces:
        due = Incident.objects.within(target.cluster_id, namespace).open().unclaimed()
        roots = due.filter(has_safe_remedy=True, kind=F("workflow__stuck_kind")).select_related("workflow")
        candidates += [each for each in roots if uids is None or each.workflow.uid in uids]
    # Those never tried come first, so that a few that cannot be repaired do not use up every pass.
    candidates.sort(key=lambda each: (each.claimed_until is not None, each.since))
    repairs = Repairs(attempted=min(most, len(candidates)))
    if repairs.attempted:
        actor = Actor(target.cluster.user(), Door.UNATTENDED)
        with ThreadPoolExecutor(_SIDE_BY_SIDE) as pool:
            list(pool.map(lambda incident: _repair(target, actor, incident, repairs), candidates[:most]))
    return repairs


def _repair(target: Target, actor: Actor, incident: Incident, repairs: Repairs) -> None:
    row = incident.workflow
    try:
        if row.actions.filter(ended_at=None).exists() or not incident.claim(REST + target.settings.verify_timeout):
            return
        remedy = next(each.name for each in incident.finding_for(actor).remedies if each.safety is Safety.SAFE)
        request = requests.Request(actor, (row.namespace, row.name), row.uid, remedy, reason=f"Stuck: {incident.kind}")
        try:
            action = requests.submit(target, request, fingerprint=None)
        except RefloatError as error:
            # Nothing was written, so the next pass need not wait.
            Incident.objects.filter(pk=incident.pk).update(claimed_until=F("opened_at"))
            if not isinstance(error, GoneError | NotOfferedError | requests.ChangedError | requests.BusyError):
                repairs.refusals.append(str(error))
            return
        repairs.actions += execute(target, action, actor)
    finally:
        connection.close()
