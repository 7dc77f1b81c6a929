"""What is drawn of a tree: which items are folded, where each box goes, and what stands out."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

from console.graph import grouping, layout
from console.graph.items import Item, Shape
from console.graph.layout import Point, Size
from console.graph.tree import Tree

STEP: Size = (176, 44)
CELL: Size = (176, 24)
JOINT: Size = (12, 12)
HEADER = 44
PADDING = 10
MOST_CELLS = 5000  # of an opened fan; the rest are counted, and can be found by name
_MOST_PINNED = 5
_SMALL_FRAME = 24
_SMALL_FAN = 4
_LARGE_FAN = 12
_OPENS_UNASKED = 400  # nodes, after which further frames start folded


@dataclass(frozen=True)
class Folds:
    """What a reader has changed from the default. Opening a single step brings it into view."""

    opened: frozenset[str] = frozenset()
    shut: frozenset[str] = frozenset()


@dataclass(frozen=True, slots=True)
class Box:
    item: Item
    corner: Point
    size: Size
    is_open: bool
    is_blamed: bool
    is_on_path: bool
    hidden: int = 0  # members of an opened fan that are not drawn


@dataclass(frozen=True, slots=True)
class Line:
    source: Item
    target: Item
    points: tuple[Point, ...]
    is_on_path: bool


@dataclass(frozen=True, eq=False)
class Scene:
    size: Size
    boxes: list[Box]  # each after those around it
    lines: list[Line]
    focus: str  # the ID of the item to open the page on


@dataclass(slots=True)
class _Measured:
    item: Item
    size: Size
    is_open: bool = False
    inside: list[tuple[Point, "_Measured"]] = field(default_factory=list)
    lines: list[tuple[Item, Item, tuple[Point, ...]]] = field(default_factory=list)


def compose(tree: Tree, blamed: Collection[str] = (), folds: Folds = Folds()) -> Scene:
    return _Composer(tree, blamed, folds).scene()


class _Composer:
    def __init__(self, tree: Tree, blamed: Collection[str], folds: Folds) -> None:
        self._tree = tree
        self._folds = folds
        culprits = [tree.items[blamed_item] for blamed_item in blamed if blamed_item in tree.items]
        self._blamed = set(culprits)
        self._focus = next(iter(culprits or tree.failures), None)
        self._path = _path_to(self._focus)
        asked = [tree.items[fold] for fold in sorted(folds.opened) if fold in tree.items]
        self._holds_asked = {around for item in asked if item.members for around in item.lineage()}
        self._holds_sought = {around for item in (*asked, *culprits, self._focus) if item for around in item.lineage()}
        # For each item, what must stay in sight when it is folded, the most pressing first.
        self._notable: defaultdict[Item, dict[Item, None]] = defaultdict(dict)
        for rank, items in enumerate((culprits, [step for step in asked if not step.members], tree.failures)):
            for item in items:
                for around in item.lineage():
                    if around is not item and (rank < 2 or len(self._notable[around]) < _MOST_PINNED):
                        self._notable[around][item] = None
        self._allowance = _OPENS_UNASKED

    def scene(self) -> Scene:
        top = self._tree.top
        boxes = list[Box]()
        lines = list[Line]()
        if not top.members:
            return Scene((0, 0), [], [], "")
        whole = self._frame(top, origin=(0, 0))
        stack = [((0, 0), whole)]
        while stack:
            (x, y), measured = stack.pop()
            item = measured.item
            if item is not top:
                hidden = len(item.members) - len(measured.inside) if measured.is_open else 0
                flags = (measured.is_open, item in self._blamed, item in self._path)
                boxes.append(Box(item, (x, y), measured.size, *flags, hidden))
            for source, target, points in measured.lines:
                moved = tuple((x + right, y + down) for right, down in points)
                lines.append(Line(source, target, moved, source in self._path and target in self._path))
            stack += [((x + right, y + down), member) for (right, down), member in reversed(measured.inside)]
        running = (box.item for box in boxes if box.item.phase == "Running" and not box.is_open and box.size != JOINT)
        drawn = {box.item for box in boxes}
        focus = (
            next((ancestor for ancestor in self._focus.lineage() if ancestor in drawn), None)
            if self._focus
            else next(running, None)
        )
        return Scene(whole.size, boxes, lines, focus.id if focus else "")

    def _measure(self, item: Item, plain: Size = STEP) -> _Measured:
        if not item.members:
            return _Measured(item, JOINT if item.shape is Shape.JOINT else plain)
        if not self._is_open(item):
            pinned = [_Measured(notable, CELL) for notable in list(self._notable.get(item, ()))[:_MOST_PINNED]]
            return self._around(item, pinned, is_open=False) if pinned else _Measured(item, plain)
        if item.shape is not Shape.FAN:
            return self._frame(item, origin=(PADDING, HEADER))
        shown = [member for index, member in enumerate(item.members) if index < MOST_CELLS or self._matters(member)]
        plain = CELL if len(shown) > _LARGE_FAN else STEP
        return self._around(item, [self._measure(member, plain) for member in shown], is_open=True)

    def _matters(self, item: Item) -> bool:
        return item in self._holds_sought or item.phase in ("Failed", "Error")

    def _is_open(self, item: Item) -> bool:
        if item.id in self._folds.shut:
            return False
        if item in self._holds_asked or item.parent is self._tree.top:
            return True
        if item.shape is Shape.RETRY:
            return item in self._holds_sought and any(member.members for member in item.members)
        if item.shape is Shape.FRAME and item in self._holds_sought:
            return True
        is_small = len(item.members) <= _SMALL_FAN if item.shape is Shape.FAN else item.size <= _SMALL_FRAME
        if not is_small or self._allowance <= 0 or (item.parent and item.parent.shape is not Shape.FRAME):
            return False
        self._allowance -= len(item.members)
        return True

    def _frame(self, item: Item, origin: Point) -> _Measured:
        members = [self._measure(member) for member in grouping.in_running_order(item)]
        index = {member.item: position for position, member in enumerate(members)}
        # An edge that closes a cycle is left out.
        edges = tuple(sorted((index[a], index[b]) for a, b in item.edges if index[a] < index[b]))
        edges = layout.without_shortcuts(edges)
        placed = layout.layered(tuple(member.size for member in members), edges)
        measured = _enclose(item, members, placed, origin, is_open=True)
        for (source, target), route in zip(edges, placed.routes, strict=True):
            points = tuple((x + origin[0], y + origin[1]) for x, y in route)
            measured.lines.append((members[source].item, members[target].item, points))
        return measured

    def _around(self, item: Item, members: list[_Measured], is_open: bool) -> _Measured:
        return _enclose(
            item, members, layout.grid(tuple(member.size for member in members)), (PADDING, HEADER), is_open
        )


def _enclose(item: Item, members: list[_Measured], placed: layout.Layout, origin: Point, is_open: bool) -> _Measured:
    (left, top) = origin
    (width, height) = placed.size
    corners = [(x + left, y + top) for x, y in placed.corners]
    size = (max(width, STEP[0]) + 2 * left, height + top + left)
    return _Measured(item, size, is_open, list(zip(corners, members, strict=True)))


def _path_to(focus: Item | None) -> set[Item]:
    """The item, and at each level around it all that leads there."""
    path: set[Item] = set()
    for item in focus.lineage() if focus else ():
        before = item.parent.predecessors() if item.parent else {}
        stack = [item]
        while stack:
            if (step := stack.pop()) not in path:
                path.add(step)
                stack += before.get(step, [])
    return path
