"""What an unattended repair must pass on the object as just read, before it is queued and again before it writes."""

from dataclasses import replace

from django.db.models import Q

from reconciler import Actor, Door
from reconciler.actions.choosing import Choice
from reconciler.actions.definition import NotOfferedError
from reconciler.argo import keys
from reconciler.models import Action, Breaker, Incident, Pause, Workflow
from reconciler.plans import Safety
from reconciler.policy.policy import Stance, is_exempt
from reconciler.targets.target import Target
from reconciler.utils import clock


def holds_follow_up(target: Target, after: Action, kind: str) -> bool:
    """A follow-up is part of the attempt that it follows, but not where a breaker or a person says to wait."""
    if after.door != Door.UNATTENDED:
        return False
    is_tripped = Breaker.objects.open().filter(cluster=target.cluster_id, kind=kind).exclude(trial=after).exists()
    is_taken = ~Q(acknowledged_by="") | Q(muted_until__gt=clock.now())
    taken = Incident.objects.open().stuck().filter(is_taken, workflow=after.workflow_id)
    return (is_tripped and target.policy.current.breaker.enabled) or taken.exists()


def check_unattended(target: Target, actor: Actor, choice: Choice) -> Actor:
    """Raise unless the policy allows this repair. Return the actor, allowed the remedies that the policy names."""
    if actor.door is not Door.UNATTENDED:
        return actor
    workflow = choice.fresh.case.workflow
    finding = choice.offer.finding
    if finding is None or workflow.is_archived:
        raise NotOfferedError(f"{workflow.full_name} is no longer stuck in the cluster.")
    meta = Workflow.objects.last_meta(target.cluster_id, workflow)
    ruling = target.policy.current.ruling(finding.kind, workflow.namespace, meta.labels)
    if is_exempt(meta):
        raise NotOfferedError(f"{workflow.full_name} has the annotation {keys.EXEMPT}.")
    if ruling.stance is not Stance.REPAIR or target.policy.problem:
        raise NotOfferedError(f"The policy does not permit repairing {workflow.full_name}.")
    actor = replace(actor, named_remedies=frozenset(() if finding.doubts else ruling.remedies))
    if choice.offer.plan.safety is not Safety.SAFE and choice.offer.plan.name not in actor.named_remedies:
        raise NotOfferedError("This remedy now has a cost, so a person must confirm it.")
    if pause := Pause.objects.current():
        raise NotOfferedError(f"{pause.actor} has paused unattended repair.")
    taken_at = workflow.status.started_at and meta.creation_timestamp
    if why := target.controllers.why_down(workflow.namespace, meta.labels.get(keys.INSTANCE, ""), taken_at):
        raise NotOfferedError(why)
    return actor
