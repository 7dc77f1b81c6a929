from dataclasses import replace
from datetime import datetime, timedelta

from reconciler.argo import Case, ControllerConfig, Fleet, keys, latest, pulse_of
from reconciler.plans.remedies import admission, log_advice
from reconciler.rules import CONTROLLER_DOWN, Finding, evidence, queues, rule

_FLOOR = timedelta(minutes=1)
_BACKLOG = timedelta(minutes=5)  # how far behind a busy controller can be
_SYMPTOMS = ("shutdown-not-honoured", "status-not-advancing")


@rule(
    "No controller has picked it up",
    grace=timedelta(minutes=5),
    rank=14,
    remedies=("set-instance-id", "check-controller", "read-log"),
)
def never_picked_up(case: Case, now: datetime) -> Finding | None:
    """The run was created minutes ago and still has no phase, so no controller has looked at it.

    ## Why it happens

    The controller is down, or serves another namespace, or has another instance ID. One with an `instanceID` takes only
    runs whose `controller-instanceid` label says the same, and one with none takes only runs without that label.
    A controller that cannot create the run's `podDisruptionBudget` also leaves it without a phase.

    ## How Refloat knows

    A controller gives every run a phase within seconds, even one that must queue. Refloat then reads the controller's
    Lease, and compares the run's label with the controller's ConfigMap.

    ## What to do

    - **Hand it to the controller that is here** (`set-instance-id`) corrects the label, and the run starts. It is
      offered when Refloat sees just one controller and no sign of the run's own, and always needs confirmation.
    - **Check the controller** (`check-controller`): that it runs, and that it serves this namespace.
    - **Read the controller's log** (`read-log`) for "PDB creation failed", when the run asks for a disruption budget.

    ## What does not help

    Stop and Terminate, since it takes a controller to act on them.
    """
    workflow = case.workflow
    created = workflow.meta.creation_timestamp
    if workflow.status.phase or keys.PHASE in workflow.meta.labels or created is None or now - created < _FLOOR:
        return None
    if workflow.nodes or workflow.is_completed or workflow.is_deleting:
        return None
    pulse = pulse_of(case)
    finding = Finding(
        since=created,
        cause="No controller takes it",
        summary="No controller has picked the run up. It may be down, overloaded, or not serving this namespace.",
        evidence=evidence("It has no phase.", f"It asks for a controller with {_named(workflow.instance)}."),
        remedies=(admission.check_controller(case),),
        explains=_SYMPTOMS,
        cause_key=f"no controller for {workflow.namespace} with {_named(workflow.instance)}",
    )
    if pulse and not pulse.is_alive:
        lapsed = queues.about(case, pulse.namespace, f"The Lease {pulse.namespace}/{pulse.lease} is not being renewed.")
        return replace(
            finding,
            cause=pulse.cause,
            summary="The controller is down, so no new run starts.",
            evidence=(*finding.evidence, lapsed),
            is_shared=True,
            cause_key=CONTROLLER_DOWN + workflow.instance,
        )
    if not pulse and (other := _only_other_controller(case, workflow.instance, created)):
        seen = f"The ConfigMap {other.namespace}/{other.name} gives its controller {_named(other.instance_id)}."
        return replace(
            finding,
            cause="Its instance ID matches no controller",
            summary=f"The run has {_named(workflow.instance)}, which matches no controller in sight.",
            evidence=(*finding.evidence, queues.about(case, other.namespace, seen)),
            remedies=(admission.set_instance_id(case, other), *finding.remedies),
        )
    if now - created < _BACKLOG:
        return None
    if "podDisruptionBudget" in workflow.effective_spec:
        then = "Give the controller the right to create poddisruptionbudgets, or correct the budget and submit again."
        finding = replace(
            finding,
            cause="Its disruption budget may be refused",
            summary="The run has not started. Argo first creates its disruption budget, and logs it if that fails.",
            remedies=(log_advice.read_log(case, '"PDB creation failed", and why', then), *finding.remedies),
        )
    if pulse:
        alive = evidence("Its controller is alive, by its Lease.")
        return replace(finding, evidence=finding.evidence + alive, grace=timedelta(minutes=15))
    return replace(finding, doubts=("Its controller's Lease was not seen, so that may be alive and only behind.",))


def _named(instance: str) -> str:
    return f'the instance ID "{instance}"' if instance else "no instance ID"


def _only_other_controller(case: Case, instance: str, created: datetime) -> ControllerConfig | None:
    places = case.fleet.homes_of(case.workflow)
    near = [controller for controller in case.fleet.controllers if controller.namespace in places]
    if len(near) != 1 or any(controller.instance_id == instance for controller in case.fleet.controllers):
        return None
    last_start = case.fleet.index(_last_starts).get(instance)
    return None if last_start and last_start >= created else near[0]


def _last_starts(fleet: Fleet) -> dict[str, datetime | None]:
    """By instance ID. A run that has started shows that a controller exists, even one that is out of sight."""
    starts: dict[str, datetime | None] = {}
    for run in fleet.runs.values():
        starts[run.instance] = latest(starts.get(run.instance), run.started_at, run.finished_at)
    return starts
