from collections import defaultdict
from datetime import datetime, timedelta

from reconciler.argo import Case, Kind, Node, Workflow, still_since, template_of
from reconciler.plans import advice
from reconciler.plans.remedies import unblocking
from reconciler.rules import Finding, evidence, facts, rule
from reconciler.utils import quoted


@rule(
    "Daemons fill its parallelism",
    grace=timedelta(minutes=2),
    rank=66,
    remedies=("raise-parallelism", "raise-at-source"),
)
def inner_parallelism_deadlock(case: Case, now: datetime) -> Finding | None:
    """Daemon steps take every slot that the run's `parallelism` allows, so the steps that use them cannot start.

    ## Why it happens

    A daemon counts as a running pod, and stops only when the steps after it have ended. Those wait for a free slot.

    ## How Refloat knows

    Nothing but daemons has run for minutes, and there are as many as the `parallelism` of the workflow, or of their
    template. Slots that ordinary pods take are not reported, since those pods end.

    ## What to do

    - **Raise its parallelism** (`raise-parallelism`) to one more than the daemons. It needs confirmation.
    - **Raise the limit at its source** (`raise-at-source`) so that later runs do not hang. This is the only way when
      the limit is in a template, or the run follows a WorkflowTemplate.

    ## What does not help

    Waiting, or restarting the controller.
    """
    if not (since := still_since(case, now)) or not (full := _full_limit(case.workflow)):
        return None
    holder, limit, daemons = full
    where = f'template "{holder.template_name or holder.label}"' if holder else "the workflow"
    enough = len(daemons) + 1
    at_source = advice(
        "raise-at-source",
        "Raise the limit at its source",
        f"Set `parallelism` of {where} to at least {enough} where it is defined, and submit the workflow again.",
    )
    # A run keeps to its stored copy of a WorkflowTemplate, whatever its own spec says later.
    can_raise = holder is None and not case.workflow.status.stored_spec and not case.workflow.shutdown
    return Finding(
        since=since,
        cause="Daemons take every slot",
        summary=f"Daemon {quoted(daemon.label for daemon in daemons)} takes every slot, so no other step can start.",
        evidence=evidence(
            f"The parallelism of {where} is {limit}, and a daemon ends only after the steps that use it."
        ),
        nodes=tuple(daemon.id for daemon in daemons),
        remedies=(*([unblocking.raise_parallelism(case, enough, since, now)] if can_raise else []), at_source),
        doubts=tuple(facts.unseen(case, Kind.POD)),
        is_last_resort=True,
        is_undated=True,
    )


def _full_limit(workflow: Workflow) -> tuple[Node | None, int, list[Node]] | None:
    """The Steps or DAG whose limit is used up, or None for the workflow's, with the limit and who uses it."""
    daemons = [node for node in workflow.live_nodes if node.daemoned and node.type == "Pod"]
    inside = defaultdict(list)
    for daemon in daemons:
        inside[daemon.boundary_id].append(daemon)
    scopes = [(workflow.nodes[key], members) for key, members in inside.items() if key in workflow.nodes]
    for holder, members in (*scopes, (None, daemons)):
        limit = ((template_of(workflow, holder) or {}) if holder else workflow.effective_spec).get("parallelism")
        if isinstance(limit, int) and 0 < limit <= len(members):
            return holder, limit, members
    return None
