"""A scene as SVG, in fragments that can be replaced one by one, and the difference between two drawings."""

import hashlib
from dataclasses import dataclass
from html import escape

from console.graph.items import PLANNED, Item, Shape
from console.graph.scene import CELL, Box, Line, Scene
from reconciler.utils import count, format_duration

PHASES = ("Succeeded", "Running", "Pending", "Failed", "Error", "Skipped", "Omitted", PLANNED)
_LETTER_WIDTH = 7.0
_CELL_LETTERS = int((CELL[0] - 36) / _LETTER_WIDTH)
_RING = "M11 12a5 5 0 1 0 10 0a5 5 0 1 0-10 0"
_MARKS = {
    "succeeded": "m11 12.5 3.5 3.5 6-7.5",
    "failed": "m12 8 8 8m0-8-8 8",
    "error": _RING + "m5-2.5v2.5m0 2.5v.1",
    "running": _RING + "m5-5v10m2-9v8",
    "pending": _RING + "m5-2.5v2.5l2 1",
    "skipped": "m12 8.5 3.5 3.5-3.5 3.5m5-7 3.5 3.5-3.5 3.5",
    "omitted": "M12 12h8",
    "planned": _RING,
    "unknown": "M16 12v.1",
}
_TYPES_WORTH_NAMING = ("Suspend", "HTTP", "Plugin", "Container")


@dataclass(frozen=True, eq=False)
class Drawing:
    size: tuple[int, int]
    focus: str
    fragments: dict[str, str]  # by element ID, in painting order
    shape: str  # equal for two drawings in which nothing has moved
    digest: str

    def changes_since(self, earlier: "Drawing") -> list[str] | None:
        """The fragments that differ, or None when the whole must be drawn again."""
        if earlier.shape != self.shape:
            return None
        return [fragment for key, fragment in self.fragments.items() if earlier.fragments[key] != fragment]

    @property
    def svg(self) -> str:
        return "".join(self.fragments.values())


def draw(scene: Scene) -> Drawing:
    frames = [box for box in scene.boxes if box.is_open]
    fragments = dict(map(_box, frames)) | dict(map(_line, scene.lines))
    fragments |= dict(_box(box) for box in scene.boxes if not box.is_open)
    # Apart from their boxes, since they are what a change inside a large group alters.
    fragments |= dict(_counts(box) for box in scene.boxes if _has_counts(box))
    places = [(box.corner, box.size) for box in scene.boxes], [line.points for line in scene.lines], list(fragments)
    return Drawing(scene.size, scene.focus, fragments, _digest(repr(places)), _digest("".join(fragments.values())))


def phase_class(phase: str) -> str:
    return phase.lower() if phase in PHASES else "unknown"


def _digest(text: str) -> str:
    return hashlib.blake2s(text.encode(errors="replace"), digest_size=8).hexdigest()


def _line(line: Line) -> tuple[str, str]:
    key = "e" + _digest(f"{line.source.id} {line.target.id}")
    points = line.points
    path = f"M{points[0][0]} {points[0][1]}H{points[1][0]}"
    for (x0, y0), (x1, y1), (x2, _) in zip(points[1::2], points[2::2], points[3::2], strict=False):
        middle = (x0 + x1) // 2
        path += f"C{middle} {y0} {middle} {y1} {x1} {y1}H{x2}"
    classes = "edge" + " on-path" * line.is_on_path + " planned" * (line.target.phase == PLANNED)
    classes += " arrow" * (line.target.shape is not Shape.JOINT)
    return key, f'<path id="{key}" class="{classes}" d="{path}"/>'


def _box(box: Box) -> tuple[str, str]:
    item = box.item
    (x, y) = box.corner
    (width, height) = box.size
    key = "n" + _digest(item.id)
    phase = phase_class(item.phase)
    classes = f"box {phase}" + " open" * box.is_open + " blamed" * box.is_blamed + " on-path" * box.is_on_path
    fold = f' data-fold="{"open" if box.is_open else "shut"}"' if item.members else ""
    state = "not started" if item.phase == PLANNED else item.phase
    title = escape(f"{item.label}: {state}" + (", blocking the run" if box.is_blamed else ""))
    if box.size == CELL and not (item.members or box.is_blamed) and len(item.label) <= _CELL_LETTERS:
        # There are thousands of these, so each has as few elements as will do. A <use> costs a tree of its own.
        return key, (
            f'<g id="{key}" class="{classes} cell" data-node="{escape(item.id)}" transform="translate({x} {y})" '
            f'role="img" aria-label="{title}"><rect width="{width}" height="{height}"/><path d="{_MARKS[phase]}"/>'
            f'<text x="29" y="16">{escape(item.label)}</text></g>'
        )
    if item.shape is Shape.JOINT and box.size != CELL:
        classes += " joint"
        body = ""
    else:
        body = _contents(box, "blamed" if box.is_blamed else phase)
    return key, (
        f'<g id="{key}" class="{classes}" data-node="{escape(item.id)}"{fold} transform="translate({x} {y})">'
        f'<title>{title}</title><rect width="{width}" height="{height}"/>{body}</g>'
    )


def _contents(box: Box, icon: str) -> str:
    item = box.item
    (width, height) = box.size
    is_cell = height == CELL[1]
    top = 5 if is_cell else 8
    suffix = f" × {len(item.members):,}" if item.shape is Shape.FAN and item.members else ""
    room = int((width - (56 if item.members else 36)) / _LETTER_WIDTH) - len(suffix)
    parts = [
        f'<use href="#i-{icon}" x="9" y="{top}" width="14" height="14"/>',
        f'<text x="29" y="{top + 11}">{escape(_fitted(item.label, room))}{suffix}</text>',
    ]
    if item.members:
        chevron = "M-4 2 0-2 4 2" if box.is_open else "M-4-2 0 2 4-2"
        parts.append(
            f'<g class="fold" transform="translate({width - 15} {top + 7})"><circle r="11"/><path d="{chevron}"/></g>'
        )
    if not is_cell and not _has_counts(box):
        parts.append(f'<text class="caption" x="29" y="36">{escape(_about(box))}</text>')
    return "".join(parts)


def _about(box: Box) -> str:
    item = box.item
    node = item.node
    if node is None:
        return "not started"
    if node.type == "Suspend" and node.is_live:
        return "suspended"
    facts = [item.phase]
    if box.is_blamed:
        facts.append("blocking")
    elif item.shape is Shape.RETRY:
        facts.append(count(len(item.members), "attempt"))
    elif node.daemoned or node.type in _TYPES_WORTH_NAMING:
        facts.append("daemon" if node.daemoned else node.type)
    elif node.started_at and node.finished_at and node.type != "Skipped" and not node.is_live:
        facts.append(format_duration(node.finished_at - node.started_at))
    return _fitted(" · ".join(facts), 24)


def _has_counts(box: Box) -> bool:
    return bool(box.item.members) and box.item.shape is not Shape.RETRY and box.size != CELL


def _counts(box: Box) -> tuple[str, str]:
    key = "c" + _digest(box.item.id)
    parts = []
    x = 29
    for phase, number in _by_class(box.item):
        label = f"{number:,}"
        if x + 14 + 6 * len(label) > box.size[0]:
            break
        parts.append(f'<use class="{phase}" href="#i-{phase}" x="{x}" width="10" height="10"/>')
        parts.append(f'<text x="{x + 12}" y="9">{label}</text>')
        x += 19 + 6 * len(label)
    if box.hidden:
        parts.append(f'<text x="{x + 8}" y="9">{box.hidden:,} more are not drawn; find them by name</text>')
    place = f"translate({box.corner[0]} {box.corner[1] + 27})"
    return key, f'<g id="{key}" class="counts" transform="{place}">{"".join(parts)}</g>'


def _by_class(item: Item) -> list[tuple[str, int]]:
    """The most pressing first, since a narrow box may not have room for all."""
    order = ("failed", "error", "running", "pending", "succeeded", "skipped", "omitted", "planned", "unknown")
    totals = dict.fromkeys(order, 0)
    for phase, number in item.counts().items():
        totals[phase_class(phase)] += number
    return [(phase, number) for phase, number in totals.items() if number]


def _fitted(label: str, room: int) -> str:
    """Cut in the middle: the end of a name is often what tells it from its neighbours."""
    if len(label) <= room:
        return label
    tail = max(1, room // 2)
    return f"{label[: max(0, room - tail - 1)]}…{label[-tail:]}"
