from datetime import datetime, timedelta

from reconciler.argo import Case, Kind, agenda_of, lost_tasks, still_since
from reconciler.plans.remedies import log_advice, shutdown, unblocking
from reconciler.rules import Finding, evidence, facts, rule
from reconciler.utils import quoted

_MOST_GROUPS = 5


@rule(
    "A group was never closed",
    grace=timedelta(minutes=10),
    rank=76,
    remedies=("close-group", "link-task", "stop-run", "read-log"),
)
def parent_not_closed(case: Case, now: datetime) -> Finding | None:
    """Everything inside a DAG, loop, retry or row of steps has ended, but the group, or the run, is still Running.

    ## Why it happens

    The controller misses that the group is done. Such faults have been fixed many times, most lately in 3.7.17 and
    4.0.8, where a loop stayed open, as it can after `argo retry`. Every version loses track of a DAG's last task if the
    step before it has a hook, and both are retried, as under a workflow-level `retryStrategy`.

    ## How Refloat knows

    No pod runs, every step has reported, and the group has nothing left to start. The phase that it should have is
    worked out as Argo does, from its members, `continueOn`, `depends` and the retry limit. A retry in backoff, a
    suspension and a wait for a lock are not reported.

    ## What to do

    - **Close the group** (`close-group`) gives a loop in a DAG its phase, and Argo carries on from there. It needs
      confirmation.
    - **Link the task to the step before it** (`link-task`) lets Argo close a DAG that has lost track of it. It is safe.
    - Other groups pass on outputs that only Argo can work out. **Stop the run** (`stop-run`), which fails it, or first
      **read the controller's log** (`read-log`). A newer controller may close them.

    ## What does not help

    Restarting the same controller.
    """
    if not (since := still_since(case, now)):
        return None
    workflow = case.workflow
    agenda = agenda_of(case, now)
    groups = [workflow.nodes[key] for key in agenda.due]
    run_phase = agenda.run_phase
    if not groups and not run_phase:
        return None
    loops = {group.id: agenda.due[group.id] for group in groups if group.type == "TaskGroup"}
    # Closing a loop over a group that is still open would hide that group from Argo.
    can_close = loops and not any(group.type != "TaskGroup" and _is_within(case, group.name, loops) for group in groups)
    lost = lost_tasks(workflow, {group.id for group in groups if group.type == "DAG"})
    unfound = quoted(link.task.label for link in lost) if lost else ""
    if lost:
        repairs = [unblocking.link_tasks(case, lost, since, now)]
    elif can_close:
        repairs = [unblocking.close_groups(case, loops, since, now)]
    else:
        repairs = [] if workflow.shutdown else [shutdown.stop_as_remedy(case)]
    if groups:
        first = groups[0]
        summary = f'All of "{first.label}" has ended, so it should be {agenda.due[first.id]}, but Argo leaves it open.'
    else:
        summary = f"Every step has ended, so the run should be {run_phase}, but Argo leaves it Running."
    return Finding(
        since=since,
        cause=f"A {groups[0].type} node was left open" if groups else "The run was left open",
        summary=summary,
        evidence=evidence(
            *(f'{group.type} "{group.label}" should be {agenda.due[group.id]}.' for group in groups[:_MOST_GROUPS]),
            unfound and f"Argo cannot find {unfound}, which it has hung on a retried hook.",
            run_phase and f"The run should be {run_phase}.",
            workflow.shutdown and f"{workflow.shutdown} was requested, and has not ended the run.",
        ),
        nodes=tuple(agenda.due),
        remedies=(
            *repairs,
            log_advice.read_log(
                case, "why it stays open", "A newer version of Argo may close it.", log_advice.last_way_out(case)
            ),
        ),
        doubts=tuple(facts.unseen(case, Kind.POD, Kind.TASK_RESULT)),
        is_last_resort=True,
        is_undated=True,
    )


def _is_within(case: Case, name: str, loops: dict[str, str]) -> bool:
    outer = (case.workflow.nodes_by_name.get(name[:index]) for index, mark in enumerate(name) if mark == "(")
    return any(node and node.id in loops for node in outer)
