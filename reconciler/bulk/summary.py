"""Many previews as one: each distinct line once, with the workflows that it is true of."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import msgspec

from reconciler.bulk.previews import Entry


class Group(msgspec.Struct, frozen=True):
    text: str
    workflows: list[str]


class Summary(msgspec.Struct, frozen=True):
    plans: list[Group]
    cautions: list[Group]
    effects: list[Group]
    costs: list[Group]
    losses: list[str]
    left_out: list[Group]
    changes: list[Group]
    refusals: list[str]  # why those were left out to which the action applies

    @property
    def size(self) -> int:
        return sum(len(group.workflows) for group in self.plans)


def summarise(entries: Sequence[Entry]) -> Summary:
    chosen = [(entry.full_name, entry.agreed) for entry in entries if entry.agreed]
    return Summary(
        plans=_grouped((name, [agreed.title]) for name, agreed in chosen),
        cautions=_grouped((name, agreed.cautions) for name, agreed in chosen),
        effects=_grouped((name, agreed.effects) for name, agreed in chosen),
        costs=_grouped((name, agreed.costs) for name, agreed in chosen),
        losses=[f"{name}: {loss}" for name, agreed in chosen for loss in agreed.losses],
        left_out=_grouped((entry.full_name, [entry.why_not]) for entry in entries if not entry.agreed),
        changes=_grouped((name, list(map(str, agreed.changes))) for name, agreed in chosen),
        refusals=list(dict.fromkeys(entry.why_not for entry in entries if entry.is_refused)),
    )


def _grouped(lines_by_workflow: Iterable[tuple[str, Sequence[str]]]) -> list[Group]:
    """The most common first."""
    names = defaultdict(list)
    for name, lines in lines_by_workflow:
        for line in dict.fromkeys(lines):
            names[line].append(name)
    return sorted((Group(*item) for item in names.items()), key=lambda group: -len(group.workflows))
