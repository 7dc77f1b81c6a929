"""HTTP and plugin steps, which one agent pod runs for the whole workflow."""

from datetime import timedelta

from reconciler.argo import Case, Kind, Node, Pod, mapping, template_of
from reconciler.rules import facts
from reconciler.rules.waits.obstacles import obstacle_of
from reconciler.rules.waits.starting import last_change
from reconciler.rules.waits.wait import RESYNC, On, Wait
from reconciler.rules.why.sentences import CANNOT_TELL, Why
from reconciler.utils import shortened

NO_AGENT = "The agent pod does not exist"
_WHY = Why("waiting for an answer")
_TO_START = timedelta(minutes=5)


def of_call(case: Case, node: Node) -> Wait:
    asked_at = facts.since(case, node.started_at)
    task_set = case.fleet.plain(Kind.TASK_SET).get(case.workflow.key)
    is_answered = node.phase != "Pending" or (task_set is not None and node.id in mapping(task_set.status, "nodes"))
    config = case.fleet.controller_of(case.workflow)
    agent = case.agent
    if agent is None and config and not config.creates_agents:
        return Wait(On.AGENT, _WHY, asked_at, node=node)
    if agent is None and not case.knows(Kind.POD):
        doubt = next(facts.unseen(case, Kind.POD))
        return Wait(On.UNSEEN, Why(f"{CANNOT_TELL}: its pods were not seen"), asked_at, node=node, doubt=doubt)
    if agent is None:
        doubt = "" if config else "The controller's ConfigMap was not seen, and may leave these steps to another agent."
        return Wait(On.AGENT, _WHY, asked_at, _TO_START, "The run has no agent pod.", NO_AGENT, node, doubt=doubt)
    since = max(asked_at, last_change(case, agent))
    if fault := _fault(case, agent):
        cause, seen = fault
        return Wait(On.AGENT, _WHY, since, _TO_START, seen, cause, node)
    if is_answered and node.type == "Plugin":  # it may ask to be called again, for as long as its work takes
        return Wait(On.AGENT, _WHY, since, node=node)
    timeout = mapping(template_of(case.workflow, node), "http").get("timeoutSeconds")
    bound = RESYNC + timedelta(seconds=min(max(timeout, 0), 10**7) if isinstance(timeout, int) else 0)
    seen = f"Agent pod {agent.meta.name} runs, but the step has no result long after its request would have timed out."
    return Wait(
        On.AGENT, _WHY, facts.since(case, since, case.last_step_at), bound, seen, "The agent does not answer", node
    )


def _fault(case: Case, agent: Pod) -> tuple[str, str] | None:
    name = f"Agent pod {agent.meta.name}"
    if agent.has_ended:
        return "The agent has ended", f"{name} has ended: {agent.ending}."
    if any(container.reason == "CrashLoopBackOff" for container in agent.containers):
        return "The agent keeps crashing", f"{name} is in CrashLoopBackOff."
    if obstacle := obstacle_of(case, agent):
        return "The agent cannot start", f"{name} waits with {obstacle}."
    if agent.phase == "Pending":
        return "The agent cannot start", f"{name} is still Pending. {shortened(agent.unschedulable, 400)}".strip()
    return None
