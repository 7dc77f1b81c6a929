from collections.abc import Iterator
from datetime import datetime, timedelta

from reconciler.argo import keys
from reconciler.argo.case import Case
from reconciler.argo.kinds import Kind
from reconciler.plans import shutdown
from reconciler.plans.plan import Plan, advice
from reconciler.rules import facts, pod_steps
from reconciler.rules.finding import Finding, evidence
from reconciler.rules.pod_startup import FAILED_MOUNT, IMAGE_REASONS, WAITING_REASONS, Obstacle, obstacle_of
from reconciler.rules.pod_steps import Trouble, kubectl
from reconciler.rules.rule import rule

_FLOOR = timedelta(minutes=2)


@rule("A pod cannot start", grace=timedelta(minutes=10), rank=35)
def pod_cannot_start(case: Case, now: datetime) -> Finding | None:
    """A step's pod has a machine, but its image, a Secret, a ConfigMap or a volume cannot be had.

    ## Why it happens

    Kubernetes tries again for ever, and Argo counts that as Pending, so the step neither fails nor is retried. The
    usual causes are a wrong image tag, a missing pull secret, and a Secret or ConfigMap that does not exist.

    ## How Refloat knows

    A container waits with a reason such as ImagePullBackOff or CreateContainerConfigError, or the kubelet keeps
    reporting FailedMount. A slow pull does not count. While another step runs that may yet create the missing object,
    this is only a warning.

    ## What to do

    - **Supply what is missing** (`supply-what-is-missing`). The pod then starts by itself.
    - **Terminate the run** (`terminate-run`) if the workflow itself is wrong, and submit a corrected one.

    A step with `activeDeadlineSeconds`, or from 4.1 `pendingTimeout`, fails instead of waiting.

    ## What does not help

    Deleting the pod: Argo creates the same pod again.
    """
    found = pod_steps.oldest_first(each for each in _troubles(case) if now - each.since >= _FLOOR)
    if not found:
        return None
    images = [each for each in found if each.reason in IMAGE_REASONS]
    may_be_supplied = not images and pod_steps.has_working_pod(case)
    first = (images or found)[0]
    causes = {FAILED_MOUNT: "A volume cannot be mounted"} | dict.fromkeys(IMAGE_REASONS, "An image cannot be pulled")
    cause = causes.get(first.reason, "A container cannot be created")
    terminate = shutdown.terminate_as_remedy(case)
    return Finding(
        since=first.since,
        cause=cause,
        summary=f"The pod of step {pod_steps.steps_of(found)} cannot start: {cause.lower()}.",
        evidence=evidence(*pod_steps.details(found)),
        nodes=pod_steps.nodes_of(found),
        remedies=(_supply(case, first), *([] if case.workflow.shutdown else [terminate])),
        doubts=() if first.pod else tuple(facts.unseen(case, Kind.POD)),
        is_warning=may_be_supplied,
    )


def _troubles(case: Case) -> Iterator[Trouble]:
    for step in pod_steps.live_steps(case):
        if obstacle := obstacle_of(case, step.pod):
            detail = f"Pod {step.pod.meta.name} waits with {obstacle}."
            yield Trouble.of(step, pod_steps.last_change(case, step.pod), obstacle.reason, detail)
    for node in () if case.knows(Kind.POD) else pod_steps.podless_nodes(case):
        reason, _, message = node.message.partition(": ")
        if node.phase == "Pending" and reason in WAITING_REASONS:
            detail = f'Step "{node.label}" waits with {Obstacle(reason, message)}.'
            yield Trouble(node.id, node.label, facts.since(case, node.started_at), reason, detail)


def _supply(case: Case, trouble: Trouble) -> Plan:
    which = [trouble.pod.meta.name] if trouble.pod else ["-l", f"{keys.WORKFLOW}={case.workflow.name}"]
    is_image = trouble.reason in IMAGE_REASONS
    fix = "Push the image, or mend the pull secret." if is_image else "Create or mend the object that it names."
    return advice(
        "supply-what-is-missing",
        "Supply what is missing",
        f"Read the kubelet's full reason with {kubectl(case, 'describe', 'pod', *which)}",
        f"{fix} The pod then starts by itself within about five minutes.",
    )
