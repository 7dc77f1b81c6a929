"""Which nodes a retry forgets, so that Argo runs them again, and which groups it opens again around them.

`children` are successors, not members. Each node is visited a fixed number of times, so cycles do no harm.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from reconciler.argo import BAD, Node, Workflow

WORK = frozenset({"Pod", "Container", "HTTP", "Plugin"})
_FRAMES = frozenset({"DAG", "Steps", "StepGroup", "TaskGroup"})


@dataclass(frozen=True)
class Rewind:
    dropped: frozenset[str]
    reopened: frozenset[str]
    left_failed: tuple[Node, ...]  # what failed for good, and is neither
    runs_something: bool  # more than an exit handler that worked


def rewind(workflow: Workflow, chosen: Node | None = None) -> Rewind:
    """From every step that failed, and from the chosen one too."""
    return _Rewinder(workflow).run(chosen)


class _Rewinder:
    def __init__(self, workflow: Workflow) -> None:
        self._workflow = workflow
        self._nodes = workflow.nodes
        self._children = {key: [c for c in node.children if c in self._nodes] for key, node in self._nodes.items()}
        self._parents: defaultdict[str, list[str]] = defaultdict(list)
        for key in sorted(self._nodes):
            for child in self._children[key]:
                self._parents[child].append(key)
        # A member's name extends that of what holds it.
        self._outermost_first = sorted(self._nodes.values(), key=lambda node: len(node.name))
        self._dropped = set[str]()
        self._reopened = set[str]()
        self._climbed = set[str]()
        self._opened_around = set[str]()
        self._followed = set[str]()

    def run(self, chosen: Node | None) -> Rewind:
        workflow = self._workflow
        nodes = self._nodes
        picked = {self._whole_step(chosen).id} if chosen else set()
        handler = {key for key, node in nodes.items() if node.name.startswith(f"{workflow.name}.onExit")}
        failures = self._failures(picked)
        seeds = (picked | {node.id for node in failures if node.type in WORK}) - handler
        from_the_root = _reach([workflow.name] if workflow.root else [], self._children, set())
        for key in (*from_the_root, *nodes):
            if key in seeds and key not in self._dropped:
                seed = self._pod_of(nodes[key])
                _reach([seed.id], self._children, self._dropped)
                self._climb(seed)
                self._drop_what_follows_around(seed)
        dropped = self._dropped | handler
        kept = [node for node in failures if node.id not in dropped and node.id not in self._reopened]
        has_succeeded = workflow.root is not None and workflow.root.phase == "Succeeded"
        only_handler_failed = has_succeeded and any(node.id in handler for node in failures)
        runs_something = bool(seeds or picked or only_handler_failed or not nodes)
        return Rewind(frozenset(dropped), frozenset(self._reopened - dropped), tuple(kept), runs_something)

    def _failures(self, picked: set[str]) -> list[Node]:
        """Those that the run did not go on from, and that no later attempt has replaced."""
        successes = [
            key
            for key, node in self._nodes.items()
            if node.phase == "Succeeded" and node.type != "Container" and key not in picked
        ]
        in_hook = self._inside(self._is_hook)
        # A hook runs after a failure too, so its success does not mean that the run went on.
        went_on = set[str]()
        went_on_in_hook = set[str]()
        _reach((key for key in successes if key not in in_hook), self._parents, went_on)
        _reach(successes, self._parents, went_on_in_hook)
        settled = self._inside(lambda node: self._is_replaced(node) or not went_on.isdisjoint(self._successors(node)))
        return [
            node
            for key, node in self._nodes.items()
            if node.phase in BAD
            and key not in settled
            and self._whole_step(node).id not in (went_on_in_hook if key in in_hook else went_on)
        ]

    def _climb(self, seed: Node) -> None:
        node: Node | None = seed
        while node and node.id not in self._climbed:
            self._climbed.add(node.id)
            if node.type in _FRAMES:
                self._open_around(node)
                break
            if node.type == "Retry" and node.phase in BAD:
                self._reopened.add(node.id)
            node = self._parent(node)
        self._open_around(self._workflow.boundary_of(seed))  # a broken chain of parents does not lead there

    def _open_around(self, group: Node | None) -> None:
        while group and group.id not in self._opened_around:
            self._opened_around.add(group.id)
            self._reopened.add(group.id)
            if (parent := self._parent(group)) and parent.type == "Retry":
                self._reopened.add(parent.id)
                group = parent
            if (parent := self._parent(group)) and parent.type in ("StepGroup", "TaskGroup"):
                self._reopened.add(parent.id)
            group = self._workflow.boundary_of(group)

    def _drop_what_follows_around(self, node: Node) -> None:
        """The exit hook of a group hangs on the group, and so does what follows a retried one."""
        while (group := self._stem_of(node) or self._workflow.boundary_of(node)) and group.id not in self._followed:
            self._followed.add(group.id)
            hook = self._workflow.nodes_by_name.get(f"{group.name}.onExit")
            _reach([*self._successors(group), *([hook.id] if hook else [])], self._children, self._dropped)
            node = group

    def _successors(self, group: Node) -> list[str]:
        """Those of a group's children that are neither its members nor its hooks."""
        own = tuple(group.name + mark for mark in ".[(")
        return [key for key in self._children[group.id] if group.is_group and not self._nodes[key].name.startswith(own)]

    def _parent(self, node: Node) -> Node | None:
        parents = self._parents.get(node.id)
        return self._nodes[parents[-1]] if parents else None

    def _pod_of(self, node: Node) -> Node:
        pod = self._workflow.nodes_by_name.get(node.name.rpartition(".")[0]) if node.type == "Container" else None
        return pod or node

    def _stem_of(self, node: Node) -> Node | None:
        """The Retry of an attempt, or the TaskGroup of an item."""
        return self._workflow.nodes_by_name.get(node.name.rpartition("(")[0]) if node.name.endswith(")") else None

    def _whole_step(self, node: Node) -> Node:
        """A container cannot run again without its pod, nor an attempt under a Retry that has ended."""
        node = self._pod_of(node)
        return retry if (retry := self._stem_of(node)) and retry.type == "Retry" else node

    def _is_hook(self, node: Node) -> bool:
        owner = node.name.rpartition(".")[0]
        return node.name.endswith(".onExit") or (owner.endswith(".hooks") and owner not in self._workflow.nodes_by_name)

    def _is_replaced(self, node: Node) -> bool:
        """Argo goes on with the last attempt only, so an earlier group that was opened would never close."""
        stem, _, number = node.name.removesuffix(")").rpartition("(")
        if node.type not in _FRAMES or self._whole_step(node) is node or not (number.isdecimal() and len(number) < 9):
            return False
        return f"{stem}({int(number) + 1})" in self._workflow.nodes_by_name

    def _inside(self, matches: Callable[[Node], bool]) -> set[str]:
        found = set[str]()
        for node in self._outermost_first:
            if matches(node) or node.boundary_id in found or ((stem := self._stem_of(node)) and stem.id in found):
                found.add(node.id)
        return found


def _reach(starts: Iterable[str], links: Mapping[str, Sequence[str]], seen: set[str]) -> list[str]:
    """Add all that these lead to, themselves included, to `seen`. Returns what was added, breadth first."""
    found = [key for key in dict.fromkeys(starts) if key not in seen]
    seen.update(found)
    for key in found:
        for other in links.get(key, ()):
            if other not in seen:
                seen.add(other)
                found.append(other)
    return found
