"""From a workflow's nodes to a tree of Items, with the edges between each item's members."""

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from itertools import pairwise

from console.graph import grouping, planned
from console.graph.items import Item, Shape, natural_order, overall_phase
from reconciler.argo import BAD, Node, Workflow
from reconciler.rules.why.failed import first_failure

MAX_DEPTH = 60  # a recursive template can nest without end; deeper nodes are drawn at this depth
_SHAPES = {
    "DAG": Shape.FRAME,
    "Steps": Shape.FRAME,
    "TaskGroup": Shape.FAN,
    "Retry": Shape.RETRY,
    "StepGroup": Shape.JOINT,
}
_NEVER = datetime.max.replace(tzinfo=UTC)


@dataclass(frozen=True, eq=False)
class Tree:
    top: Item  # not drawn: it holds the root, the exit handler and any stray
    items: dict[str, Item]
    fatal: str = ""  # the ID of the first failure that the run was not written to get past

    @cached_property
    def failures(self) -> list[Item]:
        """The steps that failed and that no retry made good: the fatal one, and then the earliest first."""

        def is_fatal(item: Item) -> bool:
            return self.fatal in (item.id, item.parent and item.parent.id)

        found = [
            item
            for item in self.items.values()
            if item.phase in BAD
            and item.shape is not Shape.JOINT
            and not any(member.phase in BAD for member in item.members)
            and not any(_is_made_good(ancestor) for ancestor in item.lineage())
        ]
        return sorted(
            found, key=lambda item: (not is_fatal(item), (item.node and item.node.finished_at) or _NEVER, item.id)
        )


def build_tree(workflow: Workflow) -> Tree:
    top = Item("", "", Shape.FRAME)
    items = _nest(workflow, top)
    _connect(workflow, items)
    planned.add_planned(workflow, top, items)
    for item in list(top.walk()):
        if len(item.members) > 1:
            item.members.sort(key=natural_order)
        if item.shape is Shape.RETRY:
            item.edges = set(pairwise(item.members))
        elif item.shape is Shape.FRAME:
            grouping.group_members(item)
    ordered = list(top.walk())
    for item in reversed(ordered):
        if item.members:
            item.size = 1 + sum(member.size for member in item.members)
            if item.node is None:
                item.phase = overall_phase({member.phase for member in item.members})
    fatal = first_failure(workflow)
    return Tree(top, {item.id: item for item in ordered[1:]}, fatal.id if fatal else "")


def _is_made_good(item: Item) -> bool:
    retry = item.parent
    return bool(retry and retry.shape is Shape.RETRY and (retry.phase == "Succeeded" or retry.members[-1] is not item))


def _nest(workflow: Workflow, top: Item) -> dict[str, Item]:
    items: dict[str, Item] = {}
    by_name: dict[str, Item] = {}
    depths = {top: 0}
    # A member's name extends its container's, so this order places containers first, and no cycle can form.
    for node in sorted(workflow.nodes.values(), key=lambda node: len(node.name)):
        parent = items.get(node.boundary_id, top)
        if node.name.endswith(")") and (stem := node.name.rpartition("(")[0]):
            if stem not in by_name:  # a loop in a Steps template has no node of its own
                fan = Item(f"loop:{stem}", node.label.partition("(")[0], Shape.FAN)
                by_name[stem] = _place(fan, parent, depths)
            if by_name[stem].shape in (Shape.FAN, Shape.RETRY):
                parent = by_name[stem]
        label = node.label.removeprefix(f"{workflow.name}.")  # the exit handler and hooks repeat the workflow's name
        item = Item(node.id, label, _SHAPES.get(node.type, Shape.STEP), node, phase=node.phase or "Unknown")
        items[node.id] = by_name[node.name] = _place(item, parent, depths)
    return items


def _place(item: Item, parent: Item, depths: dict[Item, int]) -> Item:
    if depths[parent] >= MAX_DEPTH and parent.parent:
        parent = parent.parent
    if parent.shape in (Shape.STEP, Shape.JOINT):  # a pod with a container set
        parent.shape = Shape.FRAME
    depths[item] = depths[parent] + 1
    return parent.add(item)


def _connect(workflow: Workflow, items: dict[str, Item]) -> None:
    for node in workflow.nodes.values():
        for child in node.children:
            if child in items:
                _link(items[node.id], items[child])
    # Argo links the exit handler from nothing.
    for item in items.values():
        if item.node and not item.node.boundary_id and (owner := _owner_of_handler(workflow, item.node)):
            _link(items[owner.id], item)


def _owner_of_handler(workflow: Workflow, node: Node) -> Node | None:
    return workflow.nodes_by_name.get(node.name.removesuffix(".onExit")) if node.name.endswith(".onExit") else None


def _link(source: Item, target: Item) -> None:
    """An edge is drawn in the innermost item that holds both ends, between the members that hold each."""
    if source.parent is not target.parent:
        holders = {item.parent: item for item in source.lineage()}
        target = next(item for item in target.lineage() if item.parent in holders)
        source = holders[target.parent]
    if source is not target and source.parent and source.parent.shape is Shape.FRAME:
        source.parent.edges.add((source, target))
