"""What the actions that stop a step share: hold the run, stop the pod, wait until it has gone, and then write once."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from reconciler import Role
from reconciler.actions.definition import Definition, Done, Input, Progress, Send, Wait, param
from reconciler.argo import LONGEST_HOLD, Case, Hold, Kind, Node, Pod, Workflow, hold_of
from reconciler.plans import NoPlanError, Write
from reconciler.plans.steps import holding, stopping
from reconciler.utils import format_duration, listed, quoted

STEP = param("its name or node ID (default: the only one that runs)")
_MOST_CHOICES = 200


class StepDefinition(Definition):
    """Its `Params` has a `step`, which its plan resolves to node IDs with commas between them."""

    role = Role.OPERATOR
    is_in_bulk_bar = False
    holds_the_run = True
    timeout = LONGEST_HOLD

    def last_write(self, case: Case, hold: Hold, nodes: Sequence[Node], params: Any, now: datetime) -> Write:
        raise NotImplementedError

    def is_too_late(self, workflow: Workflow, pod: Pod, params: Any) -> bool:
        """Whether a pod that has not been told to stop yet must now be left alone."""
        return stopping.has_done_its_work(workflow, pod)

    def why_not(self, workflow: Workflow) -> str:
        return stopping.why_no_step_stops(workflow)

    def outcome(self, workflow: Workflow) -> str:
        if workflow.spec.get("suspend") is True:
            return f"{self.success} The run stays suspended, as someone left it."
        return super().outcome(workflow)

    def inputs(self, workflow: Workflow, pods: Mapping[str, Pod], given: Mapping[str, Any]) -> list[Input]:
        running = stopping.running_steps(workflow)
        if given.get("step") or len(running) < 2:
            return [Input("step", "Step", kind="hidden")]
        choices = tuple((node.id, node.label) for node in running[:_MOST_CHOICES])
        return [Input("step", "Step", choices=(("", "Choose one"), *choices), is_required=True)]

    def next_step(self, case: Case, params: Any, progress: Progress) -> Send | Wait | Done:
        if not (hold := self._hold(case, params)):
            return Done()
        nodes = self._nodes_still_ours(case, hold)
        if not (case.knows(Kind.POD) and case.knows(Kind.TASK_RESULT)):
            raise NoPlanError("Its pods or task results could no longer be listed.")
        if pods := holding.pods_of(case, nodes):
            return self._stop(case.workflow, pods, params, progress)
        # Until then, a late pass of the controller could still write the old pod's end over the new state.
        if any(node.phase == "Running" for node in nodes) and not progress.is_overdue:
            return Wait("Argo saw that the pod had gone")
        if writes := tuple(holding.clear_results(case, nodes, self.name)):
            return Send(f"clear {len(progress.sent)}", writes)
        return Send("finish", (self.last_write(case, hold, nodes, params, progress.now),))

    def clean_up(self, case: Case, params: Any, now: datetime) -> tuple[Write, ...]:
        return holding.release(case, hold, now) if (hold := self._hold(case, params)) else ()

    def _hold(self, case: Case, params: Any) -> Hold | None:
        hold = hold_of(case.workflow)
        return hold if hold and (hold.action, ",".join(hold.nodes)) == (self.name, params.step) else None

    def _nodes_still_ours(self, case: Case, hold: Hold) -> list[Node]:
        workflow = case.workflow
        if workflow.is_terminal or workflow.spec.get("suspend") is not True:
            raise NoPlanError(
                f"The run {'ended' if workflow.is_terminal else 'was resumed by someone else'} meanwhile."
            )
        if workflow.is_offloaded or not all(key in workflow.nodes for key in hold.nodes):
            raise NoPlanError("Its nodes can no longer be written.")
        nodes = [workflow.nodes[key] for key in hold.nodes]
        if ended := [node.label for node in nodes if not holding.is_unfinished(node)]:
            raise NoPlanError(f"{quoted(ended)} ended by itself first.")
        return nodes

    def _stop(self, workflow: Workflow, pods: Sequence[Pod], params: Any, progress: Progress) -> Send | Wait:
        names = listed(pod.meta.name for pod in pods)
        if progress.is_overdue:
            raise NoPlanError(f"Pod {names} had not gone after {format_duration(LONGEST_HOLD)}.")
        undeleted = [pod for pod in pods if not pod.meta.deletion_timestamp]
        if late := [pod.meta.name for pod in undeleted if self.is_too_late(workflow, pod, params)]:
            raise NoPlanError(f"Pod {listed(late)} got further by itself first.")
        if visible := [pod for pod in pods if not holding.is_hidden(pod)]:
            return Send(f"hide {len(progress.sent)}", tuple(map(holding.hide, visible)))
        if undeleted:
            return Send(f"stop {len(progress.sent)}", tuple(map(holding.stop, undeleted)))
        return Wait(f"pod {names} had gone")
