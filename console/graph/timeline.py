"""When each step waited and when it ran, and which steps set the run's length."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime

from console.graph.grouping import in_running_order
from console.graph.items import Item, Shape
from console.graph.tree import Tree
from reconciler.argo import BAD, Pod, latest

_LONG_AGO = datetime.min.replace(tzinfo=UTC)
_NOT_YET = datetime.max.replace(tzinfo=UTC)


@dataclass(frozen=True)
class Bar:
    """Times are in seconds from the run's start. An open end is None."""

    item: Item
    starts: int
    runs: int | None  # None while it waits, or if it never ran
    ends: int | None
    is_split: bool  # False when its pod was never seen, so that waiting cannot be told from running
    is_critical: bool
    is_blamed: bool

    @property
    def is_in_trouble(self) -> bool:
        return self.is_blamed or self.item.phase in BAD

    @property
    def waited(self) -> int | None:
        until = self.ends if self.runs is None else self.runs
        return None if until is None else until - self.starts

    @property
    def ran(self) -> int | None:
        return None if self.runs is None or self.ends is None else self.ends - self.runs


@dataclass(frozen=True)
class Timeline:
    start: datetime
    seconds: int  # up to the last thing that happened
    bars: list[Bar]  # the most telling first


def timeline_of(tree: Tree, pods: Mapping[str, Pod], blamed: Collection[str] = ()) -> Timeline | None:
    """`pods` is by node ID."""
    spans = {item: span for item in tree.items.values() if (span := _span(item, pods))}
    if not spans:
        return None
    start = min(began for began, _, _, _ in spans.values())
    # The run still waits for a step that blocks it, whenever that step's pod ended.
    ends = {item: ended if ended and item.id not in blamed else _NOT_YET for item, (_, _, ended, _) in spans.items()}
    critical = _critical_path(tree, ends)

    def offset(time: datetime | None) -> int | None:
        return None if time is None else int((time - start).total_seconds())

    bars = [
        Bar(item, offset(began) or 0, offset(ran), offset(ended), is_split, item in critical, item.id in blamed)
        for item, (began, ran, ended, is_split) in spans.items()
    ]
    seconds = max(max(bar.starts, bar.runs or 0, bar.ends or 0) for bar in bars)

    def interest(bar: Bar) -> tuple[bool, bool, bool, int]:
        length = (seconds if bar.ends is None else bar.ends) - bar.starts
        return bar.is_blamed, bar.is_in_trouble, bar.is_critical, length

    return Timeline(start, max(1, seconds), sorted(bars, key=interest, reverse=True))


def _span(item: Item, pods: Mapping[str, Pod]) -> tuple[datetime, datetime | None, datetime | None, bool] | None:
    node = item.node
    if not node or not node.started_at or item.shape is not Shape.STEP or node.type == "Skipped":
        return None
    began = node.started_at
    is_container = node.type == "Container"
    pod = pods.get(node.boundary_id if is_container else node.id)
    # In 4.x a step that never reported has no end of its own, and a daemon has one while it still runs.
    ended = pod.ended_at if pod and pod.has_ended and not node.finished_at else None
    ended = ended or (None if node.is_live else node.finished_at or began)
    main = pod.container(node.label if is_container else "main") if pod else None
    if main and (main.started_at or main.state == "waiting"):
        ran = main.started_at
        is_split = True
    elif node.type == "Suspend" or node.phase == "Pending":
        ran = None
        is_split = True
    else:
        ran = began
        is_split = node.type not in ("Pod", "Container")
    ran = latest(began, ran) if ran else None
    return began, ran, latest(began, ran, ended) if ended else None, is_split


def _critical_path(tree: Tree, step_ends: dict[Item, datetime]) -> set[Item]:
    """From the step that ended last, back through whatever each step waited for longest."""
    ends = defaultdict(lambda: _LONG_AGO, step_ends)
    for item in reversed(tree.items.values()):
        if item.members:
            ends[item] = max(ends[member] for member in item.members)
    path: set[Item] = set()
    holders = [tree.top]
    while holders:
        holder = holders.pop()
        before = holder.predecessors()
        candidates = in_running_order(holder)
        # Times have whole seconds, so ties are common; the later in running order then wins.
        ranks = {member: (ends[member], index) for index, member in enumerate(candidates)}
        while step := max(candidates, key=ranks.__getitem__, default=None):
            path.add(step)
            holders.append(step)
            candidates = [predecessor for predecessor in before[step] if predecessor not in path]
    return path
