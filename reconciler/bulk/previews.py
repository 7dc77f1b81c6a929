"""The preview of one action on many workflows, from a few lists of the cluster."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from reconciler import Actor, RefloatError
from reconciler.actions.choosing import choose_for_copy, offer_with
from reconciler.actions.definition import Arguments, NotOfferedError, Offer
from reconciler.actions.offers import definition_of
from reconciler.actions.previews import Preview, preview_of
from reconciler.cluster import Cluster
from reconciler.cluster.sources import Sources
from reconciler.conf import Settings
from reconciler.models import Workflow
from reconciler.plans import Plan
from reconciler.rules import Diagnosis
from reconciler.targets.target import Target

MOST_WORKFLOWS = 5000
_MOST_ASKED_BY_NAME = 20


@dataclass(frozen=True)
class Entry:
    """One workflow of a set: what would be done to it, or why nothing would."""

    full_name: str
    agreed: Preview | None = None
    kind: str = ""  # of the finding that it repairs
    why_not: str = ""
    is_refused: bool = False  # the action applies, but may not be run


@dataclass(frozen=True)
class BatchPreview:
    action: str
    selection: str  # how the set was chosen, in words
    read_at: datetime
    diagnoses: Sequence[Diagnosis]
    entries: Sequence[Entry]  # one for each diagnosis


def check_size(size: int) -> None:
    if size > MOST_WORKFLOWS:
        raise RefloatError(f"More than {MOST_WORKFLOWS:,} workflows match, which is the limit; narrow the selection.")


def entries_for(
    cluster: Cluster,
    settings: Settings,
    actor: Actor,
    diagnoses: Iterable[Diagnosis],
    action: str,
    arguments: Arguments = "",
) -> list[Entry]:
    rights = _Rights(cluster)
    sources = Sources(cluster, settings)
    entries = []
    for diagnosis in diagnoses:
        name = diagnosis.case.workflow.full_name
        try:
            chosen = offer_with(sources, diagnosis, action, arguments, cluster.now())
            entries.append(_offered(cluster, actor, diagnosis, chosen, rights))
        except NotOfferedError as error:
            entries.append(Entry(name, why_not=_nameless(str(error), action, name)))
    return entries


def entries_for_copies(
    target: Target, actor: Actor, rows: Iterable[Workflow], action: str, arguments: Arguments
) -> dict[Workflow, Entry]:
    """Of archived runs. Whether a run's name is still free is asked when its turn comes."""
    rights = _Rights(target.cluster)
    sources = Sources(target.cluster, target.settings)
    entries = {}
    for row in rows:
        try:
            choice = choose_for_copy(sources, row.body, action, arguments, target.cluster.now())
            entries[row] = _offered(target.cluster, actor, choice.diagnosis, choice.offer, rights)
        except NotOfferedError as error:
            entries[row] = Entry(str(row), why_not=_nameless(str(error), action, str(row)))
    return entries


def _offered(cluster: Cluster, actor: Actor, diagnosis: Diagnosis, chosen: Offer, rights: "_Rights") -> Entry:
    workflow = diagnosis.case.workflow
    shown = preview_of(cluster, actor, workflow, chosen, rights.obstacle)
    if shown.refusal:
        return Entry(workflow.full_name, why_not=shown.refusal, is_refused=True)
    # A body can be a megabyte, and is made afresh when it is sent.
    writes = tuple(replace(write, body=None) for write in shown.writes)
    return Entry(workflow.full_name, replace(shown, writes=writes), chosen.finding.kind if chosen.finding else "")


def _nameless(reason: str, action: str, name: str) -> str:
    """So that workflows left out for one reason can be grouped."""
    reason = reason.removeprefix(f"Cannot {definition_of(action).verb} {name}. ")
    return "It" + reason.removeprefix(name) if reason.startswith(f"{name} ") else reason


class _Rights:
    """Asks once for a whole namespace."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._answers: dict[frozenset[tuple[str, ...]], str] = {}
        self._refusals: Counter[frozenset[tuple[str, ...]]] = Counter()

    def obstacle(self, plan: Plan) -> str:
        needs = frozenset((write.namespace, write.verb, write.kind) for write in plan.every_write)
        if needs not in self._answers:
            anywhere = replace(
                plan, writes=tuple(replace(write, name="") for write in plan.every_write), later_writes=()
            )
            self._answers[needs] = self._cluster.obstacle(anywhere)
        if not self._answers[needs] or self._refusals[needs] >= _MOST_ASKED_BY_NAME:
            return self._answers[needs]
        # A right can also be given for named objects alone.
        refusal = self._cluster.obstacle(plan)
        self._refusals[needs] += bool(refusal)
        return refusal
