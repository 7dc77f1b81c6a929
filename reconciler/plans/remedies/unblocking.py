"""Small writes that take away what a live controller has stalled on, and leave the rest to it."""

from datetime import datetime

from reconciler.argo import Case, Json, Kind, LostTask, Node, keys
from reconciler.plans import Goal, Plan, ShutsDown, Write, merge, nodes_patch, outlook, progress_mark, timestamp
from reconciler.plans.remedies import shutdown
from reconciler.plans.remedies.nudging import Progresses
from reconciler.utils import count, quoted

MEMBER_DELETED = {"phase": "Error", "message": "container deleted"}


class IsTakenUp(Goal, frozen=True):
    """Judged by the other nodes, which only the controller changes."""

    written: tuple[str, ...]
    progress_before: str

    @classmethod
    def after(cls, case: Case, written: list[str]) -> "IsTakenUp":
        return cls(tuple(written), progress_mark(case.workflow, frozenset(written)))

    def describe(self) -> str:
        return "Argo takes the run up again"

    def holds_for(self, case: Case) -> bool:
        if case.workflow.is_terminal or case.workflow.is_completed:
            return case.workflow.is_terminal
        # While a step works or waits, the controller has nothing to show.
        return case.is_at_work or progress_mark(case.workflow, frozenset(self.written)) != self.progress_before


def reopen(case: Case, since: datetime, now: datetime) -> Plan:
    patch = {"metadata": {"labels": {keys.COMPLETED: "false"}}}
    return Plan(
        "reopen",
        "Hand it back to Argo",
        effects=outlook.what_follows(case),
        costs=(
            "The run goes on with real work, although someone may have set the label to end it.",
            *outlook.waking_risks(case, since, now),
        ),
        writes=(merge("Set the completed label to false", Kind.WORKFLOW, case.workflow.meta, patch),),
        goal=IsTakenUp.after(case, []),
    )


def raise_parallelism(case: Case, limit: int, since: datetime, now: datetime) -> Plan:
    patch = {"spec": {"parallelism": limit}}
    return Plan(
        "raise-parallelism",
        f"Raise its parallelism to {limit}",
        effects=outlook.what_follows(case),
        costs=("More pods run at once than the workflow's author allowed.", *outlook.waking_risks(case, since, now)),
        writes=(merge(f"Set spec.parallelism to {limit}", Kind.WORKFLOW, case.workflow.meta, patch),),
        goal=Progresses.beyond(case.workflow),
    )


def close_groups(case: Case, phases: dict[str, str], since: datetime, now: datetime) -> Plan:
    becomes = (
        f"{quoted(case.workflow.nodes[key].label for key in phases if phases[key] == phase)} becomes {phase}."
        for phase in sorted(set(phases.values()))
    )
    return Plan(
        "close-group",
        "Close the group",
        effects=(*becomes, *outlook.what_follows(case)),
        costs=(
            "The phase is worked out from the items that have a node. One that Argo never started stays undone.",
            *outlook.waking_risks(case, since, now),
        ),
        writes=(_ending(case, {key: {"phase": phase} for key, phase in phases.items()}, now),),
        goal=IsTakenUp.after(case, list(phases)),
    )


def links(lost: list[LostTask]) -> dict[str, Json]:
    """The fields to set, by node."""
    changes: dict[str, Json] = {}
    for task, attempt in lost:
        changes.setdefault(attempt.id, {"children": list(attempt.children)})["children"].append(task.id)
    return changes


def link_tasks(case: Case, lost: list[LostTask], since: datetime, now: datetime) -> Plan:
    children = links(lost)
    patch = {"status": nodes_patch(case.workflow, children)}
    return Plan(
        "link-task",
        "Link the task to the step before it",
        effects=(
            "Argo can then work out the DAG's phase and outputs. No step's result changes.",
            *outlook.what_follows(case),
        ),
        costs=tuple(outlook.waking_risks(case, since, now)),
        writes=(merge(f"Add a child to {count(len(children), 'node')}", Kind.WORKFLOW, case.workflow.meta, patch),),
        goal=Progresses.beyond(case.workflow),
    )


def abandoned_members(case: Case, steps: list[Node]) -> list[Node]:
    """The open container nodes of those steps that have ended, and whose pods will never tell of them."""
    silent = {step.id for step in steps if not step.is_live and _says_nothing(case, step)}
    return [node for node in case.workflow.live_nodes if node.type == "Container" and node.boundary_id in silent]


def _says_nothing(case: Case, step: Node) -> bool:
    """Its pod is gone, or was evicted and lost the states of its containers."""
    if (pod := case.step_pods.get(step.id)) is None:
        return case.knows(Kind.POD)
    return pod.has_ended and not any(
        container.state == "terminated" and not container.is_init for container in pod.containers
    )


def close_members(case: Case, steps: list[Node], since: datetime, now: datetime) -> Plan:
    """For container sets whose pods are gone. It writes what later versions of Argo do."""
    members = abandoned_members(case, steps)
    return Plan(
        "close-members",
        "Record its containers as ended",
        effects=(
            f"{quoted(node.label for node in members)} becomes Error.",
            *outlook.what_follows(case),
        ),
        costs=tuple(outlook.waking_risks(case, since, now)),
        writes=(_ending(case, {node.id: MEMBER_DELETED for node in members}, now),),
        goal=IsTakenUp.after(case, [node.id for node in members]),
    )


def fail_groups(case: Case, groups: list[Node], since: datetime, now: datetime) -> Plan:
    fields = {"phase": "Failed", "message": "a step refers to an output that was never made"}
    return Plan(
        "fail-group",
        "Fail the step that cannot start",
        effects=("Argo treats it as any failed step, so retries and exit handlers apply.", *outlook.clean_up(case)),
        costs=("That step and those after it in its template never run.", *outlook.waking_risks(case, since, now)),
        writes=(_ending(case, {group.id: fields for group in groups}, now),),
        goal=IsTakenUp.after(case, [group.id for group in groups]),
    )


def fail_waiting_steps(case: Case, waiting: list[Node], now: datetime) -> Plan:
    fields = {"phase": "Failed", "message": f"Stopped with strategy '{case.workflow.shutdown}'"}
    return Plan(
        "fail-waiting-steps",
        "Fail the steps that wait for a lock",
        effects=outlook.what_follows(case),
        costs=(f"{quoted(node.label for node in waiting)} is recorded as Failed, and never runs.",),
        writes=(_ending(case, {node.id: fields for node in waiting}, now),),
        goal=ShutsDown(),
    )


def end_run(case: Case) -> Plan:
    plan = shutdown.terminate_as_remedy(case)
    if case.workflow.status.phase == "Pending":
        return plan.costing("Argo 3.5 records a run that waited for a lock as Succeeded, although nothing ran.")
    return plan


def _ending(case: Case, changes: dict[str, Json], now: datetime) -> Write:
    ended = {key: fields | {"finishedAt": timestamp(now)} for key, fields in changes.items()}
    patch = {"status": nodes_patch(case.workflow, ended)}
    return merge(f"Set the phase and end time of {count(len(ended), 'node')}", Kind.WORKFLOW, case.workflow.meta, patch)
