import shlex
from collections.abc import Iterator
from datetime import datetime, timedelta

from reconciler.argo.case import Case
from reconciler.argo.kinds import Kind
from reconciler.argo.types import text
from reconciler.plans import pods
from reconciler.plans.plan import advice
from reconciler.rules import facts, pod_steps
from reconciler.rules.finding import Finding, evidence
from reconciler.rules.pod_steps import Step, Trouble
from reconciler.rules.rule import rule

_FLOOR = timedelta(minutes=2)
_KILLED = "The pod's other containers are killed, and the step's outputs are lost."


@rule("A dead container holds up its step", grace=timedelta(minutes=5), rank=32)
def container_death_unnoticed(case: Case, now: datetime) -> Finding | None:
    """A container of a step has died, and the rest of the step waits for it for ever.

    ## Why it happens

    A member of a container set that is killed, as for lack of memory, leaves no word for the members that depend on
    it. Older versions also miss a failed init container, or leave a set's members open when its pod is deleted.

    ## How Refloat knows

    A container has failed, and every member that still runs depends on it. Or the step has ended and its pod is gone,
    while its members are still recorded as running and nothing else works.

    ## What to do

    - **Give up the step, and force-delete the pod** (`force-delete-pod`). Its task result is closed first, the step
      ends as Error, and its retry strategy applies. If memory ran out, raise the limit before the next run.
      On 3.5 a member can stay recorded as Running afterwards, which shows as finished-with-live-nodes.
    - **End the run** (`end-from-outside`) when there is no pod left to delete.

    ## What does not help

    Deleting the pod by hand leaves its task result open: Argo then either waits for ever, or runs the step again.
    """
    troubles = [*_dead_containers(case), *_abandoned_members(case)]
    found = pod_steps.oldest_first(each for each in troubles if now - each.since >= _FLOOR)
    if not found:
        return None
    since, waiting = found[0].since, pod_steps.pods_of(found)
    command = shlex.join(["refloat", "force-finish", case.workflow.full_name])
    end_run = advice("end-from-outside", "End the run", f"Run `{command}`, and submit it again.")
    return Finding(
        since=since,
        cause=found[0].reason,
        summary=f"A container of step {pod_steps.steps_of(found)} has died, and the rest of the step waits for it.",
        evidence=evidence(*pod_steps.details(found)),
        nodes=pod_steps.nodes_of(found),
        remedies=(pods.force_delete(case, waiting, _KILLED, since, now) if waiting else end_run,),
    )


def _dead_containers(case: Case) -> Iterator[Trouble]:
    for step in pod_steps.live_steps(case):
        pod = step.pod
        failed = [each for each in pod.containers if each.exit_code and each.finished_at]
        if not failed or pod.meta.deletion_timestamp:
            continue
        if pod.phase == "Pending":
            is_idle = not any(each.state == "running" for each in pod.containers)
            dead = next((each for each in failed if each.is_init and is_idle), None)
        else:
            dead = failed[0] if _only_dependants_run(case, step, {each.name for each in failed}) else None
        if dead:
            detail = f"In pod {pod.meta.name}, container {dead.name} has ended: {dead.ending}."
            cause = "A container ran out of memory" if dead.reason == "OOMKilled" else "A container failed"
            yield Trouble.of(step, pod_steps.last_change(case, pod), cause, detail)


def _only_dependants_run(case: Case, step: Step, failed: set[str]) -> bool:
    members = {text(each.get("name")): each.get("dependencies") for each in pod_steps.set_members(case, step)}
    needs = {name: set(map(text, named)) for name, named in members.items() if isinstance(named, list)}
    doomed = set(failed)
    while more := {name for name, named in needs.items() if name not in doomed and named & doomed}:
        doomed |= more
    running = {each.name for each in step.pod.containers if each.name in members and each.state != "terminated"}
    return bool(running) and running <= doomed


def _abandoned_members(case: Case) -> Iterator[Trouble]:
    workflow = case.workflow
    if not pod_steps.is_under_way(case) or not case.knows(Kind.POD):
        return
    for key in {node.boundary_id for node in workflow.live_nodes if node.type == "Container"}:
        node = workflow.nodes.get(key)
        # While the report is open, that is what the run waits for.
        is_over = node and node.type == "Pod" and not node.is_live and key not in workflow.unreported
        if node and is_over and key not in case.step_pods and not case.is_at_work:
            detail = f'Step "{node.label}" is {node.phase} and its pod is gone, but its containers are still open.'
            yield Trouble(key, node.label, facts.since(case), "A container set's pod is gone", detail)
