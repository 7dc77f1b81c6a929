from collections.abc import Iterator
from datetime import datetime, timedelta

from reconciler.argo.case import Case
from reconciler.argo.types import mapping, text
from reconciler.phrases import listed, shortened
from reconciler.plans.plan import advice
from reconciler.rules import pod_steps
from reconciler.rules.finding import Finding, evidence
from reconciler.rules.pod_steps import Trouble, kubectl
from reconciler.rules.rule import rule

_FLOOR = timedelta(hours=2)


@rule("A resource step may wait for ever", grace=timedelta(minutes=30), rank=39)
def resource_condition_never_met(case: Case, now: datetime) -> Finding | None:
    """A resource step has waited for hours for a condition, and has no deadline. This is only ever a warning.

    ## Why it happens

    The step polls its object until the success or the failure condition holds. If the object settles in a third state,
    such as cancelled, neither ever does.

    ## How Refloat knows

    It does not: Refloat does not read the object, and a long job looks the same. It warns when such a step has run for
    two hours and neither it nor the run has a deadline.

    ## What to do

    - **Look at the object** (`check-resource`). If it has settled, terminate the run. For later runs, widen
      `failureCondition` and set `activeDeadlineSeconds`.
    """
    if case.workflow.effective_spec.get("activeDeadlineSeconds") is not None:
        return None
    found = pod_steps.oldest_first(_troubles(case, now))
    if not found:
        return None
    logs = kubectl(case, "logs", pod_steps.pods_of(found)[0].meta.name, "-c", "main", "--tail=20")
    check = advice(
        "check-resource",
        "Look at the object",
        f"See which object it polls, and what it finds, with {logs}",
        "If the object has settled in a state that neither condition names, terminate the run.",
    )
    return Finding(
        since=found[0].since,
        cause="A resource's condition is not met",
        summary=f"Step {pod_steps.steps_of(found)} still waits for its object to meet a condition, with no deadline.",
        evidence=evidence(*pod_steps.details(found)),
        nodes=pod_steps.nodes_of(found),
        remedies=(check,),
        is_warning=True,
    )


def _troubles(case: Case, now: datetime) -> Iterator[Trouble]:
    for step in pod_steps.live_steps(case):
        writer = step.pod.writer
        if not writer or writer.name != "main" or writer.state != "running":
            continue
        template, since = pod_steps.template_for(case, step), pod_steps.last_change(case, step.pod)
        resource = mapping(template, "resource")
        named = [key for key in ("successCondition", "failureCondition") if text(resource.get(key))]
        if named and now - since >= _FLOOR and not (template.get("activeDeadlineSeconds") or template.get("timeout")):
            conditions = listed(f'{key} "{shortened(resource[key])}"' for key in named)
            yield Trouble.of(step, since, "", f'Step "{step.label}" has {conditions}.')
