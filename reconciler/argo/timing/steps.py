"""The steps of a run that are at work, each with how long it may take."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from weakref import WeakKeyDictionary

from reconciler.argo.case import Case
from reconciler.argo.objects import Node, Pod, Workflow, keys, latest, mapping, text
from reconciler.argo.spec.pod_endings import main_containers
from reconciler.argo.spec.templates import is_daemon, template_of
from reconciler.argo.timing.baselines import Baseline
from reconciler.argo.timing.series import step_path
from reconciler.utils import count, format_duration, parse_duration

_SEEN_BEFORE = 3  # an item that is far slower than its siblings is in order up to this multiple of its history
_STEPS: WeakKeyDictionary[Case, list["TimedStep"]] = WeakKeyDictionary()


@dataclass(frozen=True)
class TimedStep:
    node: Node
    pod: Pod
    container: str
    path: str
    started_at: datetime
    usual: Baseline | None  # None without a database
    limit: timedelta | None  # None when there is nothing to compare it with
    comparison: str  # such as "usually 4 to 6 min, over 40 runs"

    def is_overdue(self, now: datetime) -> bool:
        return self.limit is not None and now - self.started_at > self.limit


def overdue_steps(case: Case, now: datetime) -> list[TimedStep]:
    """The oldest first."""
    return [step for step in timed_steps(case) if step.is_overdue(now)]


def timed_steps(case: Case) -> list[TimedStep]:
    if case.workflow.is_terminal or not case.pods:
        return []
    if (steps := _STEPS.get(case)) is None:
        steps = _STEPS[case] = sorted(_timed_steps(case), key=lambda step: (step.started_at, step.node.name))
    return steps


def durations_of(workflow: Workflow, pods: Mapping[str, Pod]) -> dict[str, list[float]]:
    """Return the seconds that each successful step took, by its path. `pods` is by node ID."""
    found = defaultdict(list)
    for node in workflow.nodes.values():
        if node.type != "Pod" or node.phase != "Succeeded" or is_daemon(workflow, node):
            continue
        start = node.started_at
        end = node.finished_at
        # A node's own time includes its wait for a node and an image.
        if (pod := pods.get(node.id)) and pod.has_ended:
            names = main_containers(workflow, node, pod)
            mains = [container for container in pod.containers if container.name in names]
            start = min((main.started_at for main in mains if main.started_at), default=start)
            end = latest(*(main.finished_at for main in mains)) or end
        if start and end:
            found[step_path(workflow, node)].append((end - start).total_seconds())
    return found


def stated_limit(annotations: Mapping[str, object]) -> timedelta | None:
    with suppress(ValueError):
        return parse_duration(text(annotations.get(keys.LIMIT))[:60])
    return None


def _timed_steps(case: Case) -> Iterator[TimedStep]:
    workflow = case.workflow
    at_work = defaultdict(list)
    for pod in case.running_pods:
        node = workflow.nodes.get(pod.node_id)
        if not node or not node.is_live or pod.meta.deletion_timestamp or is_daemon(workflow, node):
            continue
        names = main_containers(workflow, node, pod)
        mains = [main for main in pod.containers if main.name in names and main.state == "running" and main.started_at]
        if mains:
            at_work[step_path(workflow, node)].append((node, pod, mains[0]))
    # Only the items of a loop have siblings, and a large run has many nodes to go through.
    is_looping = any(node.name.count("(") for members in at_work.values() for node, _, _ in members)
    finished = durations_of(workflow, case.step_pods) if is_looping else {}
    baselines = case.timing.baselines
    for path, members in at_work.items():
        usual = None if baselines is None else baselines.get(path, Baseline())
        done = finished.get(path, [])
        siblings = Baseline.of(done if len(done) >= len(members) else [])
        stated = stated_limit(mapping(template_of(workflow, members[0][0]), "metadata", "annotations"))
        limit, comparison = _limit(usual, siblings, stated)
        for node, pod, main in members:
            if main.started_at:
                yield TimedStep(node, pod, main.name, path, main.started_at, usual, limit, comparison)


def _limit(usual: Baseline | None, siblings: Baseline, stated: timedelta | None) -> tuple[timedelta | None, str]:
    """A stated limit comes before the history, and the history, which knows a loop's slowest item, before siblings."""
    others = f"{count(siblings.runs, 'other item')} of its loop took {siblings.span}" if siblings.is_enough else ""
    if stated is not None:
        return stated, f"its limit is {format_duration(stated)}"
    if usual and usual.is_enough:
        return usual.limit(), "; ".join(filter(None, [usual.usually, others]))
    if siblings.is_enough:
        return max(siblings.limit_for_the_last(), usual.longest * _SEEN_BEFORE if usual else timedelta()), others
    return None, usual.usually if usual else "no baseline"
