from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta

from reconciler.argo import Case, mapping, template_of, text
from reconciler.plans import advice
from reconciler.rules import Finding, rule
from reconciler.rules.facts import kubectl
from reconciler.rules.waits import On, Wait, finding_of, pods_of, steps_of, waits_of
from reconciler.utils import listed, shortened

_FLOOR = timedelta(hours=2)


@rule("A resource step may wait for ever", grace=timedelta(minutes=30), rank=39, remedies=("check-resource",))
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
    if not (waits := sorted(_long_polls(case, now), key=lambda wait: wait.since)):
        return None
    logs = kubectl(case, "logs", pods_of(waits)[0].meta.name, "-c", "main", "--tail=20")
    check = advice(
        "check-resource",
        "Look at the object",
        f"See which object it polls, and what it finds, with {logs}",
        "If the object has settled in a state that neither condition names, terminate the run.",
    )
    summary = f"Step {steps_of(waits)} still waits for its object to meet a condition, with no deadline."
    return finding_of(waits, "A resource's condition is not met", summary, check)


def _long_polls(case: Case, now: datetime) -> Iterator[Wait]:
    for wait in waits_of(case):
        if wait.on is not On.CONTAINER or wait.node is None or now - wait.since < _FLOOR:
            continue
        template = template_of(case.workflow, wait.node) or {}
        resource = mapping(template, "resource")
        named = [key for key in ("successCondition", "failureCondition") if text(resource.get(key))]
        if named and not (template.get("activeDeadlineSeconds") or template.get("timeout")):
            conditions = listed(f'{key} "{shortened(resource[key])}"' for key in named)
            yield replace(wait, seen=f'Step "{wait.step}" has {conditions}.', is_excused=True)
