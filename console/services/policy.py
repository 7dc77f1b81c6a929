"""The policy, as much of it as one person may see."""

from typing import Any

from console import site
from reconciler import EVERY_NAMESPACE, Actor
from reconciler.models import Workflow
from reconciler.policy.wording import in_words


def policy_for(actor: Actor) -> dict[str, Any]:
    """The file names other teams' namespaces, and a mistake's message can quote it."""
    policy = site.current().policy
    namespaces = namespaces_of(actor)
    problem = policy.problem if namespaces is None else policy.problem and "The policy file has a mistake."
    return {"lines": in_words(policy.current, namespaces), "problem": problem}


def namespaces_of(actor: Actor) -> set[str] | None:
    """None for whoever sees them all."""
    if actor.is_overall_admin or actor.sees(EVERY_NAMESPACE):
        return None
    if EVERY_NAMESPACE in (namespaces := {grant.namespace for grant in actor.grants}):
        return set(Workflow.objects.visible_to(actor).live().values_list("namespace", flat=True).distinct())
    return namespaces
