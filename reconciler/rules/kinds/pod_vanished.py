from datetime import datetime, timedelta

from reconciler.argo.case import Case
from reconciler.argo.kinds import Kind
from reconciler.phrases import quoted
from reconciler.plans import admission, pods
from reconciler.rules import facts, pod_steps
from reconciler.rules.finding import Finding, evidence
from reconciler.rules.rule import rule

_FLOOR = timedelta(minutes=5)


@rule("A step has no pod", grace=timedelta(minutes=10), rank=38)
def pod_vanished(case: Case, now: datetime) -> Finding | None:
    """A step is Pending or Running, but its pod does not exist and Argo has not noticed.

    ## Why it happens

    The controller missed the pod's deletion, or is not running. When it looks at the run again, it creates the pod
    anew or records the step as "pod deleted".

    ## How Refloat knows

    The pods were listed and the step has none, although it waits for no lock and names no refusal. If the step had
    started, this is only a warning: nothing records when a pod went, and Argo usually notices within seconds.

    ## What to do

    - **Make Argo look at it again** (`nudge`). It needs confirmation when the run has been deleted, has been stuck for
      over two hours (`REFLOAT_WAKE_WINDOW`), or has a later run of the same CronWorkflow.
    - **Check the controller** (`check-controller`) if that changes nothing.
    """
    workflow = case.workflow
    if not case.knows(Kind.POD) or workflow.shutdown or workflow.spec.get("suspend") is True:
        return None
    missing = [node for node in pod_steps.podless_nodes(case) if node.phase == "Running" or not node.message]
    if not missing or now - (since := facts.since(case)) < _FLOOR:
        return None
    unstarted = [node for node in missing if node.phase == "Pending" and node.id not in case.task_results]
    blamed = unstarted or missing
    check = admission.check_controller(case)
    return Finding(
        since=since,
        cause="Its pod does not exist",
        summary=f"Step {quoted(node.label for node in blamed)} is {blamed[0].phase}, but has no pod.",
        evidence=evidence("The run's pods were listed.", "The step waits for no lock, and names no refusal."),
        nodes=tuple(node.id for node in blamed),
        # With a step that had started, a nudge could run its work a second time.
        remedies=(pods.ask_for_pods(case, blamed, since, now), check) if unstarted == missing else (check,),
        is_warning=not unstarted,
    )
