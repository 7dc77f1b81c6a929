import re
from collections.abc import Iterator
from datetime import datetime, timedelta

from reconciler.argo import keys
from reconciler.argo.case import Case
from reconciler.argo.kinds import Kind
from reconciler.argo.nodes import Node
from reconciler.argo.pods import Pod
from reconciler.argo.types import mapping, text
from reconciler.phrases import quoted, shortened
from reconciler.plans.plan import advice
from reconciler.rules import facts, pod_steps
from reconciler.rules.finding import Finding, evidence
from reconciler.rules.pod_startup import obstacle_of
from reconciler.rules.pod_steps import kubectl
from reconciler.rules.rule import rule

_FLOOR = timedelta(minutes=5)
_SILENT = "The agent does not answer"
_NO_TOKEN = "The agent's token Secret is missing"
_TOKEN = re.compile(r'secret "(([^"]+)\.service-account-token)" not found')


@rule("The agent is not working", grace=timedelta(minutes=10), rank=39)
def agent_not_working(case: Case, now: datetime) -> Finding | None:
    """An HTTP or plugin step waits for the run's agent pod, which is missing or cannot start.

    ## Why it happens

    These steps have no pod of their own: one agent pod runs them all. It needs a Secret named
    `ACCOUNT.service-account-token`, which Kubernetes does not create by itself, and rights on workflowtasksets.

    ## How Refloat knows

    The step has no result in the run's task set, and the agent pod does not exist, has ended, keeps crashing or is
    kept from starting. An agent that runs and does not answer may be in a slow request, so that is only a warning.

    ## What to do

    - **Mend the agent** (`mend-agent`): create the Secret or grant the rights. The step then goes on by itself.

    ## What does not help

    On 3.5, Terminate leaves the run Running.
    """
    workflow = case.workflow
    if not pod_steps.is_under_way(case) or workflow.spec.get("suspend") is True:
        return None
    waiting = _unanswered(case)
    if not waiting or not case.knows(Kind.POD):
        return None
    agent = next((pod for pod in case.pods if _is_agent(pod)), None)
    asked_at = min(facts.since(case, node.started_at) for node in waiting)
    since = max(asked_at, pod_steps.last_change(case, agent)) if agent else asked_at
    if now - since < _FLOOR:
        return None
    cause, detail = _fault(case, agent)
    return Finding(
        since=since,
        cause=cause,
        summary=f"Step {quoted(node.label for node in waiting)} waits for the run's agent pod, which gives no answer.",
        evidence=evidence(detail),
        nodes=tuple(node.id for node in waiting),
        remedies=(advice("mend-agent", "Mend the agent", *_steps(case, agent, detail)),),
        is_warning=cause == _SILENT,
        explains=() if cause == _SILENT else ("shutdown-not-honoured",),
        blocks_shutdown=bool(workflow.shutdown),  # only some versions ignore it, and this one has
    )


def _unanswered(case: Case) -> list[Node]:
    workflow = case.workflow
    task_set = case.fleet.plain(Kind.TASK_SET).get((workflow.namespace, workflow.name))
    answers = mapping(task_set.status, "nodes") if task_set else {}
    asked = (node for node in workflow.live_nodes if node.type in ("HTTP", "Plugin") and node.phase == "Pending")
    return [node for node in asked if not node.awaited_lock and node.id not in answers]


def _is_agent(pod: Pod) -> bool:
    return pod.meta.labels.get(keys.COMPONENT) == "agent" or (pod.meta.name.endswith("-agent") and not pod.node_id)


def _fault(case: Case, agent: Pod | None) -> tuple[str, str]:
    if agent is None:
        return "The agent pod does not exist", "The run has no agent pod."
    name = f"Agent pod {agent.meta.name}"
    if agent.has_ended:
        return "The agent has ended", f"{name} has ended: {agent.ending}."
    if obstacle := obstacle_of(case, agent):
        cause = _NO_TOKEN if _TOKEN.search(obstacle.message) else "The agent cannot start"
        return cause, f"{name} waits with {obstacle}."
    if agent.phase == "Pending":
        return "The agent cannot start", f"{name} is still Pending. {shortened(agent.unschedulable, 400)}".strip()
    if any(each.reason == "CrashLoopBackOff" for each in agent.containers):
        return "The agent keeps crashing", f"{name} is in CrashLoopBackOff."
    return _SILENT, f"{name} runs, but has not answered. The request may be slow, or the agent may lack rights."


def _steps(case: Case, agent: Pod | None, detail: str) -> Iterator[str]:
    if token := _TOKEN.search(detail):
        yield (
            f"Create Secret {token[1]} in namespace {case.workflow.namespace}, with type "
            f"kubernetes.io/service-account-token and the annotation kubernetes.io/service-account.name={token[2]}."
        )
    if agent:
        yield f"See the pod's events with {kubectl(case, 'describe', 'pod', agent.meta.name)}"
    else:
        yield "The controller's log says why it did not create the pod."
    account = text(case.workflow.effective_spec.get("serviceAccountName")) or "default"
    user = f"--as=system:serviceaccount:{case.workflow.namespace}:{account}"
    may = kubectl(case, "auth", "can-i", "patch", "workflowtasksets.argoproj.io", "--subresource=status", user)
    yield f"Check the agent's rights with {may}"
