"""Repairs that nobody confirms: only safe remedies, and only so many at a time."""

import logging
import threading
from collections import deque
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import timedelta

from django.db import connection
from django.db.models import Exists, F, OuterRef
from django.utils import timezone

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

REST = timedelta(minutes=10)  # before a repair that did not work, or did not last, is tried again
_SIDE_BY_SIDE = 25


@dataclass
class Repairs:
    actions: list[Action] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)
    attempted: int = 0


def repair_due(target: Target, most: int, uids: Collection[str] | None = None) -> Repairs:
    """Repair up to `most` workflows that have an open incident with a safe remedy, the oldest first."""
    # A write that Argo undoes closes the incident and opens another, which has no claim to hold the next one back.
    just_tried = Action.objects.filter(
        workflow=OuterRef("workflow"),
        kind=OuterRef("kind"),
        outcome__in=[Action.Outcome.VERIFIED, Action.Outcome.UNVERIFIED],
        created_at__gte=OuterRef("since"),
        ended_at__gt=timezone.now() - REST,
    )
    candidates = []
    for namespace in target.namespaces:
        due = Incident.objects.within(target.cluster_id, namespace).open().unclaimed().filter(~Exists(just_tried))
        roots = due.filter(has_safe_remedy=True, kind=F("workflow__stuck_kind")).select_related("workflow")
        candidates += [each for each in roots if uids is None or each.workflow.uid in uids]
    # Those never tried come first, so that a few that cannot be repaired do not use up every pass.
    candidates.sort(key=lambda each: (each.claimed_until is not None, each.since))
    repairs = Repairs(attempted=min(most, len(candidates)))
    if repairs.attempted:
        actor = Actor(target.cluster.user(), Door.UNATTENDED)
        work = (target, actor, deque(candidates[:most]), repairs)
        # Not a pool: Python waits for one as it exits, so Ctrl-C would go on repairing for minutes.
        threads = [threading.Thread(target=_work, args=work, daemon=True) for _ in candidates[:most][:_SIDE_BY_SIDE]]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    return repairs


def about_to_be_repaired(target: Target) -> list[str]:
    """UIDs of the workflows that some process has just claimed, and has yet to store an Action for."""
    now, length = timezone.now(), _claim_length(target)
    stored = Action.objects.filter(workflow=OuterRef("workflow"), created_at__gt=now - length)
    claimed = Incident.objects.filter(cluster=target.cluster_id, claimed_until__gt=now + length - requests.CLAIM)
    return list(claimed.open().filter(~Exists(stored)).values_list("workflow__uid", flat=True))


def _claim_length(target: Target) -> timedelta:
    return REST + target.settings.verify_timeout


def _work(target: Target, actor: Actor, waiting: deque[Incident], repairs: Repairs) -> None:
    while True:
        try:
            incident = waiting.popleft()
        except IndexError:
            return
        try:
            _repair(target, actor, incident, repairs)
        except Exception as error:  # the other repairs go on, and are reported
            log.exception("Repairing %s failed", incident.workflow)
            repairs.refusals.append(f"Repairing {incident.workflow} failed ({error}); see the log.")


def _repair(target: Target, actor: Actor, incident: Incident, repairs: Repairs) -> None:
    row = incident.workflow
    try:
        if row.actions.filter(ended_at=None).exists() or not incident.claim(_claim_length(target)):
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
