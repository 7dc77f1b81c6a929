"""Steps that have not started, taken from the spec.

Each gets the ID that its node will have, so that the picture holds still when it starts.
"""

from dataclasses import dataclass

from console.graph.items import Item, Shape
from reconciler.argo import (
    Json,
    Workflow,
    dependencies_of,
    has_exit_hook,
    mapping,
    mappings,
    name_hash,
    rows_of,
    template_of,
    text,
)


def add_planned(workflow: Workflow, top: Item, items: dict[str, Item]) -> None:
    planner = _Planner(workflow.name, set(items))
    for item in list(items.values()):
        # All that a succeeded template will ever run has a node.
        if item.node and item.node.type in ("DAG", "Steps") and item.phase != "Succeeded":
            planner.fill(item, item.node.name, template_of(workflow, item.node) or {})
    root = items.get(workflow.name)
    if not items and workflow.nodes_known and (entry := _entrypoint(workflow.effective_spec)):
        root = planner.plan(top, workflow.name, workflow.name, Shape.STEP)
        planner.fill(root, workflow.name, entry)
        root.shape = Shape.FRAME if root.members else Shape.STEP
    handler = f"{workflow.name}.onExit"
    if root and has_exit_hook(workflow.effective_spec) and handler not in workflow.nodes_by_name:
        # An odd root can lie inside another.
        outermost = next(ancestor for ancestor in root.lineage() if ancestor.parent is top)
        top.edges.add((outermost, planner.plan(top, handler, "onExit", Shape.STEP)))


def _entrypoint(spec: Json) -> Json | None:
    return next(
        (template for template in mappings(spec.get("templates")) if template.get("name") == spec.get("entrypoint")),
        None,
    )


@dataclass
class _Planner:
    run_name: str
    taken: set[str]

    def plan(self, holder: Item, node_name: str, label: str, shape: Shape) -> Item:
        item_id = node_name if node_name == self.run_name else f"{self.run_name}-{name_hash(node_name)}"
        while item_id in self.taken:
            item_id += "+"
        self.taken.add(item_id)
        return holder.add(Item(item_id, label, shape))

    def fill(self, frame: Item, frame_name: str, template: Json) -> None:
        started = {member.label: member for member in frame.members}
        planned: set[Item] = set()

        def item_for(label: str, node_name: str, shape: Shape = Shape.STEP) -> Item:
            if label not in started:
                started[label] = self.plan(frame, node_name, label, shape)
                planned.add(started[label])
            return started[label]

        def link(source: Item, target: Item) -> None:
            if target in planned and source is not target:
                frame.edges.add((source, target))

        tasks = {text(task.get("name")): task for task in mappings(mapping(template, "dag").get("tasks"))}
        for name in tasks:
            item_for(name, f"{frame_name}.{name}")
        for name, task in tasks.items():
            for dependency in filter(tasks.__contains__, dependencies_of(task)):
                link(started[dependency], started[name])

        previous: list[Item] = []
        for index, row in enumerate(rows_of(template)):
            joint = item_for(f"[{index}]", f"{frame_name}[{index}]", Shape.JOINT)
            for step in previous:
                link(step, joint)
            previous = [item_for(name, f"{frame_name}[{index}].{name}") for name in (text(e.get("name")) for e in row)]
            for step in previous:
                link(joint, step)
