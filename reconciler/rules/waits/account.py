"""One Wait for each unfinished leaf of a run."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from weakref import WeakKeyDictionary

from reconciler.argo import Case, Node, Workflow, all_templates, is_postponed, keys, set_at
from reconciler.rules import facts
from reconciler.rules.waits import agents, podless, pods, queues, timers
from reconciler.rules.waits.wait import RESYNC, On, Wait
from reconciler.rules.why.sentences import CANNOT_TELL, Why
from reconciler.utils import listed, shortened

_CLAIM_REFUSED = "Waiting for a PVC to be created"
_WAITS: WeakKeyDictionary[Case, tuple[Wait, ...]] = WeakKeyDictionary()


def waits_of(case: Case) -> tuple[Wait, ...]:
    """They hold no clock time, so they are worked out once for all rules and for the run's sentence."""
    if case.is_at_rest:
        return ()
    if (waits := _WAITS.get(case)) is None:
        waits = _WAITS[case] = tuple(_account(case))
    return waits


def overdue(case: Case, now: datetime, *kinds: On) -> list[Wait]:
    """The oldest first."""
    if case.is_at_rest:  # as most of a fleet is, and twenty rules ask
        return []
    found = [wait for wait in waits_of(case) if wait.on in kinds and wait.is_overdue(now)]
    return sorted(found, key=lambda wait: (wait.since, wait.step)) if len(found) > 1 else found


def _account(case: Case) -> Iterator[Wait]:
    workflow = case.workflow
    if workflow.is_gone or workflow.is_archived:
        return
    if workflow.is_completed and not workflow.is_terminal and workflow.status.phase:
        yield _on_controller(case, "Labelled completed, so Argo ignores it")
        return
    waits = list(pods.of_pods(case))
    if not workflow.is_terminal:
        waits += _of_run(case) or _of_leaves(case)
        waits += _of_idle_groups(case) if waits else ()
    if not workflow.is_over and all(wait.is_excused and wait.on is On.LEFTOVER for wait in waits):
        waits.append(_between_steps(case))
    yield from waits
    if workflow.is_deleting and not any(wait.on is On.CONTAINER and wait.node for wait in waits):
        yield from _of_finalizers(case)


def _of_run(case: Case) -> list[Wait]:
    """What holds the run as a whole."""
    workflow = case.workflow
    status = workflow.status
    if status.phase == "Running" and workflow.spec.get("suspend") is not True:
        return []
    since = facts.since(case)
    if _has_lost_its_status(workflow):
        doubt = f"Its status is missing. {facts.command_for(case)} prints the whole object."
        return [Wait(On.UNSEEN, Why(f"{CANNOT_TELL}: its status is missing"), since, doubt=doubt)]
    if not status.phase:
        return [Wait(On.CONTROLLER, Why("Waiting for a controller", since=since), since, RESYNC, "It has no phase.")]
    if is_postponed(workflow):
        return [queues.of_slot(case)]
    if workflow.spec.get("suspend") is True:
        return [Wait(On.PERSON, Why(timers.UNTIL_RESUMED), since)]
    if status.phase == "Pending" and status.message.startswith(_CLAIM_REFUSED):
        seen = f"Argo says: {shortened(status.message, 400)}"
        return [Wait(On.VOLUME_CLAIM, Why(shortened(status.message)), since, timedelta(minutes=5), seen)]
    return []


def _has_lost_its_status(workflow: Workflow) -> bool:
    """As a paste that is cut short has. A new run can copy the label, but each status written raises its generation."""
    if workflow.status.phase or workflow.nodes or workflow.status.started_at:
        return False
    is_unwritten = 0 < workflow.meta.generation <= (2 if workflow.shutdown else 1)
    return not workflow.meta.creation_timestamp or (keys.PHASE in workflow.meta.labels and not is_unwritten)


def _of_leaves(case: Case) -> list[Wait]:
    """Those that have no pod to speak for them."""
    waits = list(queues.of_locks(case))
    for node in case.workflow.live_nodes:
        if node.awaited_lock or node.id in case.step_pods:
            continue
        if node.type == "Pod":
            waits.append(podless.of_step(case, node))
        elif node.type in ("HTTP", "Plugin"):
            waits.append(agents.of_call(case, node))
        elif node.type == "Suspend":
            waits.append(timers.of_pause(case, node))
        elif node.is_backing_off:
            waits.append(timers.of_backoff(case, node))
    return [_unless_shut_down(case, wait) for wait in waits]


def _unless_shut_down(case: Case, wait: Wait) -> Wait:
    """Argo should have ended the step, so what it waited for no longer counts."""
    if wait.node is None or not case.workflow.is_shutting_down(wait.node) or wait.on in (On.UNSEEN, On.AGENT):
        return wait
    return _on_controller(case, "Waiting for Argo to shut it down", wait.node)


def _of_idle_groups(case: Case) -> Iterator[Wait]:
    """A nested Steps or DAG in which nothing is open, while another part of the run works or waits."""
    workflow = case.workflow
    if workflow.shutdown or workflow.spec.get("suspend") is True:
        return
    open_groups = [node for node in workflow.live_nodes if node.type in ("Steps", "DAG")]
    idle = [node for node in open_groups if node.id not in case.busy_groups and _is_wanted(workflow, node)]
    # Under a limit it may only be waiting for its turn.
    if not idle or any("parallelism" in spec for spec in (workflow.effective_spec, *all_templates(workflow))):
        return
    parents = {node.boundary_id for node in workflow.live_nodes if node.type in ("Pod", "Steps", "DAG")}
    parents |= {workflow.nodes[key].boundary_id for key in workflow.unreported if key in workflow.nodes}
    for node in idle:
        if node.id not in parents and not node.awaited_lock:
            yield _on_controller(case, "Waiting for Argo to take the next step", node)


def _is_wanted(workflow: Workflow, group: Node) -> bool:
    """Argo leaves a group open for good when the one around it fails."""
    outer = workflow.boundary_of(group)
    return outer is not None and outer.is_live


def _between_steps(case: Case) -> Wait:
    workflow = case.workflow
    if not workflow.nodes_known:
        doubt = "Its nodes are offloaded to Argo's database. REFLOAT_ARGO_DATABASE_URL lets Refloat read them."
        return Wait(On.UNSEEN, Why(f"{CANNOT_TELL}: its steps are in Argo's database"), facts.since(case), doubt=doubt)
    if workflow.status.phase == "Pending":
        return _on_controller(case, shortened(workflow.status.message) or "Waiting for Argo to start it")
    if any(key not in workflow.nodes or not workflow.nodes[key].daemoned for key in workflow.unreported):
        return _on_controller(case, "Waiting for a step to report its outputs")
    next_move = "shut it down" if workflow.shutdown else "take the next step"
    return _on_controller(case, f"Waiting for Argo to {next_move}")


def _on_controller(case: Case, sentence: str, node: Node | None = None) -> Wait:
    seen = f'{node.type} node "{node.label}" is {node.phase}, and nothing in it runs or waits.' if node else ""
    since = facts.since(case, case.last_step_at, set_at(case.workflow, "shutdown") if case.workflow.shutdown else None)
    return Wait(On.CONTROLLER, Why(sentence), since, RESYNC, seen, node=node, is_undated=True)


def _of_finalizers(case: Case) -> Iterator[Wait]:
    """Argo's own has a rule to itself, which knows what a collection needs."""
    meta = case.workflow.meta
    if others := [name for name in meta.finalizers if name != keys.GC_FINALIZER]:
        since = facts.since(case, meta.deletion_timestamp, case.last_step_at)
        why = Why(f"Deleted, and held by the finalizer {listed(others)}", since=since)
        seen = f"It has a deletion time, and the finalizer {listed(others, most=10)}."
        yield Wait(On.FINALIZER, why, since, timedelta(minutes=5), seen, reason=others[0])
