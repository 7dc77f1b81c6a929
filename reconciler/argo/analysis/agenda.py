"""What the controller should do next with a run that stands still: the groups to close, and the steps to start."""

from dataclasses import dataclass
from datetime import datetime
from graphlib import CycleError, TopologicalSorter
from weakref import WeakKeyDictionary

from reconciler.argo.case import Case
from reconciler.argo.objects import BAD, TERMINAL, Json, Node, Workflow, mapping, text
from reconciler.argo.spec.depends import continues_on, is_to_run
from reconciler.argo.spec.retries import Retries
from reconciler.argo.spec.templates import call_name, calls_of, dependencies_of, has_exit_hook, is_loop


@dataclass(frozen=True)
class ReadyCall:
    """A step or task that has no node, although all that it waits for has ended."""

    call: Json
    boundary: Node
    group: Node  # its StepGroup if that exists, else the boundary

    @property
    def name(self) -> str:
        return text(self.call.get("name"))


class Agenda:
    def __init__(self, workflow: Workflow, now: datetime) -> None:
        self._workflow = workflow
        self.now = now
        self.due: dict[str, str] = {}  # the phase that each open group should have, by node ID, innermost first
        self.ready: list[ReadyCall] = []
        deciders = {
            "Retry": self._retry,
            "TaskGroup": self._task_group,
            "StepGroup": self._step_group,
            "Steps": self._steps,
            "DAG": self._dag,
        }
        # A member's name extends its group's, so the longest names first is children first.
        for node in sorted(workflow.live_nodes, key=lambda node: -len(node.name)):
            if node.is_group and not node.daemoned and (phase := deciders[node.type](node)):
                self.due[node.id] = phase

    @property
    def run_phase(self) -> str:
        """The phase that the whole run should have, or nothing while it has more to do."""
        workflow = self._workflow
        phase = self._phase(workflow.root)
        if phase not in TERMINAL or any(not self._phase(node) for node in workflow.live_nodes):
            return ""
        if not has_exit_hook(workflow.effective_spec) or workflow.shutdown == "Terminate":
            return phase
        handler = self._phase(workflow.nodes_by_name.get(f"{workflow.name}.onExit"))
        return handler and (handler if handler in BAD and phase == "Succeeded" else phase)

    def _phase(self, node: Node | None) -> str:
        """How it has ended or should, or nothing."""
        if node is None:
            return ""
        if not node.is_live:
            return node.phase
        return "Daemoned" if node.daemoned else self.due.get(node.id, "")

    def _retry(self, retry: Node) -> str:
        retries = Retries.of(self._workflow, retry)
        phase = self._phase(retries.attempts[-1]) if retries.attempts else ""
        if phase not in BAD or self._workflow.shutdown:
            return phase if phase in TERMINAL else ""
        return phase if retries.is_used_up or not retries.covers(phase) or retries.is_out_of_time(self.now) else ""

    def _task_group(self, group: Node) -> str:
        boundary = self._workflow.boundary_of(group)
        items = members_of(self._workflow, group)
        call = calls_of(self._workflow, boundary).by_name.get(call_name(group)) if boundary else None
        phases = [self._phase(item) for item in items]
        if not (boundary and call and items and all(phases) and self._has_every_item(boundary, call, len(items))):
            return ""
        return next((phase for phase in reversed(phases) if phase in BAD), "Succeeded")

    def _has_every_item(self, boundary: Node, call: Json, started: int) -> bool:
        if isinstance(items := call.get("withItems"), list):
            return started >= len(items)
        if (count := str(mapping(call, "withSequence").get("count", ""))).isdecimal():
            return started >= int(count[:9])
        holders = (calls_of(self._workflow, boundary).template, self._workflow.effective_spec)
        return not is_loop(call) or not any("parallelism" in holder for holder in holders)

    def _step_group(self, group: Node) -> str:
        if not (boundary := self._workflow.boundary_of(group)):
            return ""
        row = calls_of(self._workflow, boundary).rows.get(group.name.removeprefix(boundary.name), [])
        started: dict[str, list[str]] = {}
        for member in members_of(self._workflow, group):
            started.setdefault(call_name(member), []).append(self._phase(member))
        self.ready += [ReadyCall(call, boundary, group) for call in row if text(call.get("name")) not in started]
        steps = [(call, started.get(text(call.get("name")), [""])) for call in row]
        if not steps or not all(all(ends) and self._has_every_item(boundary, call, len(ends)) for call, ends in steps):
            return ""
        has_failed = any(phase in BAD and not continues_on(call, phase) for call, ends in steps for phase in ends)
        return "Failed" if has_failed else "Succeeded"

    def _steps(self, steps: Node) -> str:
        rows = calls_of(self._workflow, steps).rows
        previous = None
        for index, row in rows.items():
            group = self._workflow.nodes_by_name.get(steps.name + index)
            if group is None and not (previous and previous.is_live):
                self.ready += [ReadyCall(call, steps, steps) for call in row]
            if (phase := self._phase(group)) != "Succeeded":
                return "Failed" if phase in BAD else ""
            previous = group
        return "Succeeded" if rows else ""

    def _dag(self, dag: Node) -> str:
        calls = calls_of(self._workflow, dag)
        tasks = calls.by_name
        needs = {name: dependencies_of(task) for name, task in tasks.items()}
        depended_on = {need for named in needs.values() for need in named}
        if not tasks or mapping(calls.template, "dag").get("target") or not depended_on <= tasks.keys():
            return ""
        try:
            order = list(TopologicalSorter(needs).static_order())
        except CycleError:
            return ""
        phases: dict[str, str] = {}
        branches: dict[str, str] = {}  # a task that did not run passes on the failure before it
        for name in order:
            node = self._workflow.nodes_by_name.get(f"{dag.name}.{name}")
            phase = phases[name] = self._phase(node)
            if node is None and all(phases[need] for need in needs[name]):
                runs = is_to_run(tasks[name], tasks, phases)
                phases[name] = "Omitted" if runs is False else ""
                if runs:
                    self.ready.append(ReadyCall(tasks[name], dag, dag))
            inherited = next((branches[need] for need in needs[name] if branches[need] in BAD), "")
            branches[name] = phase if phase in TERMINAL else inherited
        if not all(phases.values()):
            return ""
        ends = ((tasks[name], branches[name]) for name in tasks if name not in depended_on)
        return next((phase for task, phase in ends if phase in BAD and not continues_on(task, phase)), "Succeeded")


_AGENDAS: WeakKeyDictionary[Case, Agenda] = WeakKeyDictionary()


def agenda_of(case: Case, now: datetime) -> Agenda:
    """Several rules ask in turn, and a large run's takes long to work out."""
    agenda = _AGENDAS.get(case)
    if agenda is None or agenda.now != now:
        agenda = _AGENDAS[case] = Agenda(case.workflow, now)
    return agenda


def members_of(workflow: Workflow, group: Node) -> list[Node]:
    """Of a StepGroup, TaskGroup or Retry node, whose `children` may also hold what comes after it."""
    prefix = group.name + ("." if group.type == "StepGroup" else "(")
    children = (workflow.nodes[key] for key in group.children if key in workflow.nodes)
    return [child for child in children if child.name.startswith(prefix)]
