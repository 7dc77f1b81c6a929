"""The wait-for graph: runs point at the locks that they wait for, and locks at the runs that hold them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from graphlib import TopologicalSorter

from console.graph.layout import Point, layered
from reconciler.argo import LockReport
from reconciler.utils import count

MOST_LOCKS = 12
MOST_RUNS = 3  # on each side of a lock
SIZE = (188, 44)
_LETTERS = 25


@dataclass(frozen=True)
class Box:
    shape: str  # run, lock, or ghost for what is not a live run of its own
    title: str
    caption: str
    run: tuple[str, str] | None = None
    is_troubled: bool = False
    corner: Point = (0, 0)

    @property
    def short_title(self) -> str:
        """The end is kept, since that is where the names of runs differ."""
        return self.title if len(self.title) <= _LETTERS else f"{self.title[: _LETTERS - 9]}…{self.title[-8:]}"


@dataclass(frozen=True)
class Graph:
    locks: list[LockReport]
    size: tuple[int, int]
    boxes: list[Box]
    edges: list[tuple[str, bool]]  # each a path, and whether it is part of the trouble


@dataclass
class _Web:
    boxes: dict[str, Box] = field(default_factory=dict)
    after: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))


def wait_graphs(locks: Sequence[LockReport]) -> list[Graph]:
    """One for each group of locks that runs tie together, of the first MOST_LOCKS."""
    drawn = locks[:MOST_LOCKS]
    jammed = [lock for lock in drawn if lock.is_deadlocked]
    in_cycles = {run for lock in jammed for run in lock.holders} & {run for lock in jammed for run in lock.waiters}
    ties = {run for lock in drawn for run in lock.holders} & {run for lock in drawn for run in lock.waiters}
    groups: list[tuple[list[LockReport], set[str]]] = []
    for lock in drawn:
        runs = ties.intersection([*lock.holders, *lock.waiters])
        joined = [group for group in groups if group[1] & runs]
        members = [member for group in joined for member in group[0]] + [lock]
        groups = [group for group in groups if not group[1] & runs]
        groups.append((members, runs.union(*(group[1] for group in joined))))
    groups.sort(key=lambda group: min(map(drawn.index, group[0])))
    return [_laid_out(members, _web(members, ties, in_cycles)) for members, _ in groups]


def _web(locks: list[LockReport], ties: set[str], in_cycles: set[str]) -> _Web:
    web = _Web()

    def side(lock: LockReport, runs: Sequence[str], role: str) -> Iterator[str]:
        for run in sorted(runs, key=lambda run: (run not in in_cycles, run not in ties))[:MOST_RUNS]:
            doing = "in the cycle" if run in in_cycles else "holds and waits" if run in ties else role
            web.boxes.setdefault(run, _run_box("run", run, doing, is_troubled=run in in_cycles))
            yield run
        if (more := len(runs) - MOST_RUNS) > 0:
            web.boxes[f"{role} {lock.name}"] = Box("ghost", f"{more:,} more", role)
            yield f"{role} {lock.name}"

    for lock in locks:
        for waiter in side(lock, lock.waiters, "waiting"):
            web.after[waiter].append(lock.name)
        web.boxes[lock.name] = _lock_box(lock)
        web.after[lock.name] += side(lock, lock.holders, "holding")
        ghosts = [_run_box("ghost", run, "ended or gone", True) for run in lock.former_holders[:MOST_RUNS]]
        if lock.unseen_holders:
            ghosts.append(Box("ghost", count(lock.unseen_holders, "holder"), "out of sight"))
        for number, ghost in enumerate(ghosts):
            web.boxes[f"{number} {lock.name}"] = ghost
            web.after[lock.name].append(f"{number} {lock.name}")
    _unroll(web)
    return web


def _run_box(shape: str, run: str, doing: str, is_troubled: bool) -> Box:
    namespace, _, name = run.partition("/")
    place = namespace if len(namespace) <= 13 else f"{namespace[:12]}…"
    return Box(shape, name, f"{doing} · {place}", (namespace, name), is_troubled)


def _lock_box(lock: LockReport) -> Box:
    noun, _, title = lock.label.partition(" ")
    state = "LEAKED" if lock.is_leaked else "DEADLOCK" if lock.is_deadlocked else ""
    caption = f"{state} · {noun}" if state else f"{noun} · limit {lock.limit or 'unknown'}"
    return Box("lock", title, caption, is_troubled=bool(state))


def _unroll(web: _Web) -> None:
    """Layers cannot hold a cycle, so the arrow that would close one ends at a copy of its target."""
    done: set[str] = set()

    def visit(key: str, path: set[str]) -> None:
        done.add(key)
        for index, target in enumerate(web.after[key]):
            if target in path:
                copy = f"again {target} {key}"
                box = web.boxes[target]
                caption = "CYCLE: back to the start" if box.is_troubled else "the same again"
                web.boxes[copy] = replace(box, shape="ghost", caption=caption)
                web.after[key][index] = copy
            elif target not in done:
                visit(target, path | {target})

    for key in list(web.boxes):
        if key not in done:
            visit(key, {key})


def _laid_out(locks: list[LockReport], web: _Web) -> Graph:
    sorter = TopologicalSorter[str]({key: [] for key in web.boxes})
    pairs = [(source, target) for source, targets in web.after.items() for target in targets]
    for source, target in pairs:
        sorter.add(target, source)
    order = {key: index for index, key in enumerate(sorter.static_order())}
    layout = layered((SIZE,) * len(order), tuple((order[source], order[target]) for source, target in pairs))
    boxes = [replace(web.boxes[key], corner=corner) for key, corner in zip(order, layout.corners, strict=True)]
    troubled = [web.boxes[source].is_troubled and web.boxes[target].is_troubled for source, target in pairs]
    return Graph(locks, layout.size, boxes, list(zip(map(_path, layout.routes), troubled, strict=True)))


def _path(route: Sequence[Point]) -> str:
    parts = ["M{} {}".format(*route[0])]
    for (x, y), (next_x, next_y) in zip(route[1::2], route[2::2], strict=False):
        middle = (x + next_x) // 2
        parts.append(f"L{x} {y}C{middle} {y} {middle} {next_y} {next_x} {next_y}")
    return "".join(parts)
