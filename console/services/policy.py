"""The policy, as much of it as one person may see."""

from typing import Any

from console import site
from reconciler import EVERY_NAMESPACE, Actor
from reconciler.models import Workflow
from reconciler.policy.wording import in_words


def policy_for(actor: Actor) -> dict[str, Any]:
    """The file names other teams' namespaces, and a mistake's message can quote it."""
    policy = site.current().policy
    namespaces = {grant.namespace for grant in actor.grants}
    is_whole = actor.is_overall_admin or actor.sees(EVERY_NAMESPACE)
    if not is_whole and EVERY_NAMESPACE in namespaces:
        namespaces = set(Workflow.objects.visible_to(actor).live().values_list("namespace", flat=True).distinct())
    problem = policy.problem if is_whole else policy.problem and "The policy file has a mistake."
    return {"lines": in_words(policy.current, None if is_whole else namespaces), "problem": problem}
