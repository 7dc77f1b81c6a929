"""What a step waits for when no pod of it was seen. Its node's message is then the only witness."""

import re
from dataclasses import replace
from datetime import timedelta

from reconciler.argo import Case, Kind, Node
from reconciler.rules import facts
from reconciler.rules.quotas import exceeded_quota
from reconciler.rules.waits import starting
from reconciler.rules.waits.obstacles import USUAL_REASONS, Obstacle
from reconciler.rules.waits.wait import On, Wait
from reconciler.rules.why.sentences import CANNOT_TELL, Why
from reconciler.utils import shortened

_TO_PASS = timedelta(minutes=5)
_RATE_LIMITED = "rate-limit reached"
# Argo copies a Pending pod's reason, a word such as ErrImagePull, to its node. An error of its own is a sentence.
_KUBELETS_REASON = re.compile(r"(Unschedulable|[A-Z][a-z]+(?:[A-Z][a-z]*)+)(?:: (.*))?", re.DOTALL)
_NO_ERROR = ("Pod auto-restarting", "Waiting for ")


def of_step(case: Case, node: Node) -> Wait:
    message = node.message[:2000] if node.phase == "Pending" else ""
    from_a_pod = _KUBELETS_REASON.fullmatch(message)
    if message and not from_a_pod and not message.startswith(_NO_ERROR):
        wait = _of_refusal(case, node)
    elif case.knows(Kind.POD):
        wait = _of_missing_pod(case, node)
    else:
        wait = _by_message(case, node, *(from_a_pod.groups("") if from_a_pod else ("", "")))
    return replace(wait, node=node, doubt=wait.doubt or next(facts.unseen(case, Kind.POD), ""))


def _of_refusal(case: Case, node: Node) -> Wait:
    quota = exceeded_quota(node.message)
    is_hopeless = bool(quota and quota.can_never_fit)
    is_a_queue = (quota is not None and not is_hopeless) or _RATE_LIMITED in node.message
    since = facts.since(case, None if is_a_queue else node.started_at)
    bound = None if is_a_queue and case.has_working_pod else _TO_PASS
    why = Why(f"{starting.WAITING_TO_START}: {shortened(node.message, 120)}")
    return Wait(On.POD_CREATION, why, since, bound, f'Step "{node.label}" says: {shortened(node.message, 400)}')


def _of_missing_pod(case: Case, node: Node) -> Wait:
    has_had_a_pod = node.phase == "Running" or bool(node.message) or node.id in case.task_results
    since = facts.since(case, case.last_step_at)
    seen = f'Step "{node.label}" is {node.phase}, and the run\'s pods were listed without one of it.'
    why = Why("gone, which Argo has yet to notice" if has_had_a_pod else starting.WAITING_TO_START)
    return Wait(On.MISSING_POD, why, since, _TO_PASS, seen, is_undated=has_had_a_pod and not case.pod_deleted_at)


def _by_message(case: Case, node: Node, reason: str, detail: str) -> Wait:
    since = facts.since(case, node.started_at)
    if reason == "Unschedulable":
        return starting.of_refusal_to_schedule(case, f'"{node.label}"', detail, since)
    if reason == "SchedulingGated":
        seen = f'Step "{node.label}" says: {shortened(node.message, 400)}'
        return Wait(
            On.SCHEDULER, Why("held by a scheduling gate"), since, _TO_PASS, seen, starting.GATED, is_excused=True
        )
    if reason not in USUAL_REASONS:
        return starting.of_obstacle(case, f'Step "{node.label}"', Obstacle(reason, detail), since)
    return Wait(On.UNSEEN, Why(f"{CANNOT_TELL}: its pods were not seen"), since)
