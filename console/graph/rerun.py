"""The graph in the preview of a retry, with a word on all that runs again or is kept."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from console.graph.drawing import draw
from console.graph.items import Item, Shape
from console.graph.scene import CELL, Box, Folds, compose
from console.graph.tree import Tree

_MARGIN = 12
_ROOM = 850
_READABLE = 0.7
_MOST_SOUGHT = 5
# The page behind the dialog has the same graph, and finds its boxes by these.
_HANDLES = re.compile(r' (?:id|data-node)="[^"]*"')


@dataclass(frozen=True)
class RerunPicture:
    svg: str
    view_box: str
    width: int
    height: int


def rerun_picture(tree: Tree, again: Collection[str]) -> RerunPicture | None:
    again = frozenset(again)
    steps = [item for item in tree.items.values() if item.id in again and _is_step(item)]
    if not steps:
        return None
    # An attempt is shown by its Retry.
    sought = [item.id for item in steps if not (item.members or (item.parent and item.parent.shape is Shape.RETRY))]
    scene = compose(tree, folds=Folds(opened=frozenset(sought[:_MOST_SOUGHT])))
    marks = [_mark(box, again) for box in scene.boxes if not box.is_open and box.item.shape is not Shape.JOINT]
    width, height = (length + 2 * _MARGIN for length in scene.size)
    scale = max(_READABLE, min(1, _ROOM / width))
    svg = _HANDLES.sub("", draw(scene).svg) + "".join(marks)
    return RerunPicture(svg, f"-{_MARGIN} -{_MARGIN} {width} {height}", round(width * scale), round(height * scale))


def _is_step(item: Item) -> bool:
    return item.node is not None and not item.node.is_group


def _mark(box: Box, again: frozenset[str]) -> str:
    item = box.item
    (x, y) = box.corner
    (width, height) = box.size
    number = sum(member.id in again and _is_step(member) for member in item.walk())
    is_kept = not number and any(_is_step(member) and member.phase == "Succeeded" for member in item.walk())
    if not (number or is_kept):
        return ""
    is_one_step = item.shape is Shape.RETRY and all(map(_is_step, item.members))
    label = "kept" if is_kept else f"{number:,} again" if item.members and not is_one_step else "again"
    ring = "" if is_kept else f'<rect class="ring" rx="6" width="{width}" height="{height}"/>'
    length = 12 + 6 * len(label)
    left = width - length - 5
    top = 5 if box.size == CELL else -7
    return (
        f'<g class="{"kept" if is_kept else "again"}" transform="translate({x} {y})">{ring}'
        f'<rect x="{left}" y="{top}" rx="7" width="{length}" height="14"/>'
        f'<text x="{left + length // 2}" y="{top + 11}">{label}</text></g>'
    )
