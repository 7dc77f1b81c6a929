import re
from datetime import datetime, timedelta

from reconciler.argo import IMAGE_REASONS, Case, image_of, keys, template_of
from reconciler.plans import Plan, advice, refloat
from reconciler.plans.changes.steps import why_templates_are_fixed
from reconciler.plans.remedies import shutdown
from reconciler.plans.steps.holding import CORRECT_IMAGE
from reconciler.plans.steps.restarting import bad_images
from reconciler.plans.steps.stopping import why_no_step_stops
from reconciler.rules import Finding, rule
from reconciler.rules.facts import kubectl
from reconciler.rules.waits import (
    VOLUME_REASONS,
    On,
    Wait,
    finding_of,
    names_a_missing_object,
    overdue,
    steps_of,
    unexcused_first,
)
from reconciler.utils import shortened

_MISSING = re.compile(r'(?:secret|configmap|persistentvolumeclaim) "[^"]+"|key \S+ in (?:Secret|ConfigMap) [\w./-]*\w')
_STARTS = "The pod then starts by itself within about five minutes."
_SUBMIT_AGAIN = "A pod's spec cannot change, so terminate this run and submit the corrected workflow."


@rule(
    "A pod cannot start",
    grace=timedelta(minutes=10),
    rank=35,
    remedies=("correct-image", "supply-what-is-missing", "correct-workflow", "check-kubelet", "terminate-run"),
)
def pod_cannot_start(case: Case, now: datetime) -> Finding | None:
    """A step's pod is scheduled, but the kubelet cannot start it: an image, a Secret, a volume or the network fails.

    ## Why it happens

    Kubernetes tries again for ever, and Argo counts that as Pending, so the step neither fails nor is retried. The
    usual causes are a wrong image tag, a missing pull secret, and a Secret or ConfigMap that does not exist.

    ## How Refloat knows

    A container waits with a reason such as ImagePullBackOff or CreateContainerConfigError, or the kubelet keeps
    posting a warning such as FailedMount or FailedCreatePodSandBox. With no reason in sight, it is reported once no
    container has started for 30 minutes. While another step runs that may yet create the missing object, this is only
    a warning.

    ## What to do

    - **Correct the image** (`correct-image`) if its name is wrong. The step starts again, and finished work is kept.
    - **Supply what is missing** (`supply-what-is-missing`). The pod then starts by itself.
    - **Correct the workflow** (`correct-workflow`) when nothing can be supplied, as for a malformed image name.
    - **Look at the node** (`check-kubelet`) when the pod's sandbox fails, or no reason is given.
    - **Terminate the run** (`terminate-run`) before you submit a corrected one.

    A step with `activeDeadlineSeconds`, or from 4.1 `pendingTimeout`, fails instead of waiting.

    ## What does not help

    Deleting the pod: Argo creates the same pod again.
    """
    if not (waits := unexcused_first(overdue(case, now, On.KUBELET))):
        return None
    cause, first_step = _cause_and_advice(case, waits[0])
    summary = f"The pod of step {steps_of(waits)} cannot start: {cause[0].lower()}{cause[1:]}."
    culprit, place = _culprit(case, waits[0])
    key = f"{cause}: {culprit} in {place}" if culprit else ""
    remedies = (*_correction(case, waits[0]), first_step, *shutdown.way_out(case))
    return finding_of(waits, cause, summary, *remedies, cause_key=key, culprit=culprit)


def _correction(case: Case, wait: Wait) -> list[Plan]:
    """It is advice, since only a person knows the right image."""
    is_its_own = any(node == wait.node for node, _ in bad_images(case.workflow, case.step_pods))
    if not is_its_own or why_no_step_stops(case.workflow) or why_templates_are_fixed(case):
        return []
    command = refloat(CORRECT_IMAGE, case.workflow.full_name, "IMAGE")
    return [advice(CORRECT_IMAGE, "Correct the image", f"If its name is wrong, give the right one with {command}.")]


def _culprit(case: Case, wait: Wait) -> tuple[str, str]:
    """Return what other runs may be stuck on too, and within what its name is unique."""
    pod = wait.pod
    if wait.reason in IMAGE_REASONS:
        images = (container.image for container in (pod.containers if pod else ()) if container.reason == wait.reason)
        return shortened(next(images, "") or (image_of(template_of(case.workflow, wait.node)) if wait.node else "")), ""
    if found := _MISSING.search(wait.seen):
        return shortened(found[0].replace('"', "")), case.workflow.namespace
    is_the_nodes = wait.reason not in (*VOLUME_REASONS, "CreateContainerConfigError", "CreateContainerError")
    return f"node {pod.host}" if pod and pod.host and is_the_nodes else "", ""


def _cause_and_advice(case: Case, wait: Wait) -> tuple[str, Plan]:
    which = [wait.pod.meta.name] if wait.pod else ["-l", f"{keys.WORKFLOW}={case.workflow.name}"]
    look = f"Read the kubelet's full reason with {kubectl(case, 'describe', 'pod', *which)}"

    def supply(what: str) -> Plan:
        return advice("supply-what-is-missing", "Supply what is missing", look, f"{what} {_STARTS}")

    def correct(what: str) -> Plan:
        return advice("correct-workflow", "Correct the workflow", f"{what} {_SUBMIT_AGAIN}")

    if wait.reason == "InvalidImageName":
        return "An image's name is malformed", correct("Correct the image's name.")
    if wait.reason == "ErrImageNeverPull":
        return "An image is not on its node", supply("Load the image onto the node, since the pod may never pull it.")
    if wait.reason in IMAGE_REASONS:
        return "An image cannot be pulled", supply("If its name is right, push the image or fix the pull secret.")
    if wait.reason in VOLUME_REASONS:
        return "A volume cannot be mounted", supply("Create or free the volume, Secret or ConfigMap that it names.")
    if wait.reason == "CreateContainerConfigError" and names_a_missing_object(wait.seen):
        return "A container cannot be created", supply("Create the Secret, ConfigMap or key that it names.")
    if "runAsNonRoot" in wait.seen:
        return "A container would run as root", correct(
            "Set `runAsUser` to a number other than 0, or use another image."
        )
    if wait.reason == "CreateContainerConfigError":
        return "A container cannot be created", correct("Correct the setting that the kubelet names.")
    node = wait.pod.host if wait.pod and wait.pod.host else "NODE"
    then = (
        f"If the fault is the node's, fix it there, starting from {kubectl(None, 'describe', 'node', node)}. {_STARTS}"
    )
    cause = f"The kubelet reports {wait.reason}" if wait.reason else "No container has started"
    return cause, advice("check-kubelet", "Look at the pod's events and its node", look, then)
