"""Unfinished steps with their pods, and the sentences that the rules about pods share."""

import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from reconciler.argo.case import Case
from reconciler.argo.nodes import Node
from reconciler.argo.pods import Container, Pod
from reconciler.argo.templates import template_of
from reconciler.argo.types import Json, mapping, mappings, text
from reconciler.phrases import quoted
from reconciler.rules import facts

_MOST_LINES = 5


@dataclass(frozen=True)
class Step:
    pod: Pod
    node: Node | None  # None when the nodes are offloaded

    @property
    def label(self) -> str:
        return self.node.label if self.node else self.pod.meta.name


@dataclass(frozen=True)
class Trouble:
    """What is wrong with one step."""

    node_id: str
    step: str
    since: datetime
    reason: str
    detail: str
    pod: Pod | None = None

    @classmethod
    def of(cls, step: Step, since: datetime, reason: str, detail: str) -> "Trouble":
        return cls(step.pod.node_id, step.label, since, reason, detail, step.pod)


def is_under_way(case: Case) -> bool:
    return not (case.workflow.is_terminal or case.workflow.is_completed)


def live_steps(case: Case) -> Iterator[Step]:
    """Neither the pod nor the node has ended."""
    workflow = case.workflow
    for key, pod in case.step_pods.items() if is_under_way(case) else ():
        node = workflow.nodes.get(key)
        if not pod.has_ended and (node.is_live if node else not workflow.nodes_known):
            yield Step(pod, node)


def podless_nodes(case: Case) -> Iterator[Node]:
    """Live steps of which no pod was seen, and that wait for no lock."""
    for node in case.workflow.live_nodes if is_under_way(case) else ():
        if node.type == "Pod" and node.id not in case.step_pods and not node.awaited_lock:
            yield node


def has_working_pod(case: Case) -> bool:
    return any(pod.phase == "Running" for pod in case.running_pods)


def template_for(case: Case, step: Step) -> Json:
    return (template_of(case.workflow, step.node) if step.node else None) or {}


def set_members(case: Case, step: Step) -> list[Json]:
    return mappings(mapping(template_for(case, step), "containerSet").get("containers"))


def work_ended_at(case: Case, step: Step) -> datetime | None:
    """When the last of the step's own containers ended, if all have. Only the template says which those are."""
    if not any(each.state == "terminated" and not each.is_init for each in step.pod.containers):
        return None
    if not template_for(case, step):
        return None
    names = [text(member.get("name")) for member in set_members(case, step)] or ["main"]
    ends = [each.finished_at for each in step.pod.containers if each.name in names and each.finished_at]
    return max(ends) if len(ends) == len(names) else None


def still_running(pod: Pod) -> list[Container]:
    """Without Argo's own container, unless that is `main`, and those that Kubernetes itself stops."""
    writer = pod.writer
    running = (each for each in pod.containers if each.state == "running" and not each.is_init)
    return [each for each in running if each is not writer or each.name == "main"]


def last_change(case: Case, pod: Pod) -> datetime:
    times = (time for each in pod.containers for time in (each.started_at, each.finished_at))
    return facts.since(case, pod.meta.creation_timestamp, pod.scheduling_at, *times)


def oldest_first(troubles: Iterable[Trouble]) -> list[Trouble]:
    return sorted(troubles, key=lambda each: (each.since, each.node_id))


def steps_of(troubles: Sequence[Trouble]) -> str:
    return quoted(each.step for each in troubles)


def nodes_of(troubles: Sequence[Trouble]) -> tuple[str, ...]:
    return tuple(each.node_id for each in troubles if each.node_id)


def pods_of(troubles: Sequence[Trouble]) -> list[Pod]:
    return [each.pod for each in troubles if each.pod]


def details(troubles: Sequence[Trouble]) -> Iterator[str]:
    yield from (each.detail for each in troubles[:_MOST_LINES])
    if len(troubles) > _MOST_LINES:
        yield f"The same holds for {len(troubles) - _MOST_LINES:,} more."


def kubectl(case: Case, *words: str) -> str:
    return f"`{shlex.join(['kubectl', '-n', case.workflow.namespace or 'NAMESPACE', *words])}`"
