"""A workflow as things inside things. Argo's `children` are successors; this is containment."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum

from reconciler.argo import Node

PLANNED = "Planned"  # the phase of a step that is only in the spec
_BY_URGENCY = ("Running", "Pending", "Error", "Failed", "Succeeded", "Skipped", "Omitted", PLANNED)


class Shape(StrEnum):
    STEP = "step"
    JOINT = "joint"  # a StepGroup: the point between two rows of steps
    FRAME = "frame"  # a DAG, Steps or container set, with edges inside
    FAN = "fan"  # members that run side by side
    RETRY = "retry"


@dataclass(eq=False, slots=True)
class Item:
    id: str
    label: str
    shape: Shape
    node: Node | None = None  # None for a planned step, and for a group that is ours and not Argo's
    parent: "Item | None" = None
    members: list["Item"] = field(default_factory=list)
    edges: set[tuple["Item", "Item"]] = field(default_factory=set)  # between members
    phase: str = PLANNED
    size: int = 1  # itself and all inside it

    def add(self, member: "Item") -> "Item":
        member.parent = self
        self.members.append(member)
        return member

    def lineage(self) -> Iterator["Item"]:
        """Itself, then each item around it."""
        item: Item | None = self
        while item:
            yield item
            item = item.parent

    def walk(self) -> Iterator["Item"]:
        """Itself and all inside it, each before its members."""
        stack = [self]
        while stack:
            yield (item := stack.pop())
            stack += reversed(item.members)

    def predecessors(self) -> defaultdict["Item", list["Item"]]:
        """For each member, those that lead to it."""
        before = defaultdict(list)
        for source, target in self.edges:
            before[target].append(source)
        return before

    def counts(self) -> Counter[str]:
        """By phase: the members of a fan or a retry, and the steps at any depth of a frame."""
        if self.shape is not Shape.FRAME:
            return Counter(member.phase for member in self.members)
        total: Counter[str] = Counter()
        for member in self.members:
            if member.members and member.shape is not Shape.RETRY:
                total += member.counts()
            elif member.shape is not Shape.JOINT:
                total[member.phase] += 1
        return total


def overall_phase(phases: set[str]) -> str:
    return next((phase for phase in _BY_URGENCY if phase in phases), "Unknown")


def natural_order(item: Item) -> tuple[str, str]:
    """ "shard(10)" after "shard(9)"."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), item.label), item.id
