"""What may be repaired unattended, within which limits, and who is told. These classes are the policy file's shape."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from enum import StrEnum
from fnmatch import fnmatchcase

from reconciler.argo import EXEMPT, DoneBy, Meta
from reconciler.utils import Term

DEADLINE_KIND = "deadline-missed"


class Stance(StrEnum):
    IGNORE = "ignore"
    REPORT = "report"
    REPAIR = "repair"


@dataclass(frozen=True)
class Scope:
    """An empty part matches everything."""

    kinds: tuple[str, ...] = ()
    namespaces: tuple[str, ...] = ()  # with * and ?
    selector: tuple[Term, ...] = ()

    def covers(self, kind: str, namespace: str, labels: Mapping[str, str]) -> bool:
        return (
            (not self.kinds or kind in self.kinds)
            and (not self.namespaces or any(fnmatchcase(namespace, pattern) for pattern in self.namespaces))
            and all(term.matches(labels) for term in self.selector)
        )

    def reaches(self, namespaces: Collection[str]) -> bool:
        patterns = self.namespaces or ("*",)
        return any(fnmatchcase(namespace, pattern) for namespace in namespaces for pattern in patterns)


@dataclass(frozen=True)
class Clause:
    scope: Scope
    action: Stance | None = None
    grace: timedelta | None = None
    remedies: tuple[str, ...] = ()  # that may run although they have a cost
    attempts: int | None = None  # on one run, where that is fewer than the brakes allow
    limit: timedelta | None = None  # how long a run may take
    done_by: DoneBy | None = None


@dataclass(frozen=True)
class Receiver:
    name: str
    scope: Scope
    url: str = field(repr=False)


@dataclass(frozen=True)
class Budgets:
    per_pass: int = 25
    per_hour: int = 100
    attempts: int = 3
    backoff: timedelta = timedelta(minutes=10)  # doubles with each attempt


@dataclass(frozen=True)
class BreakerLimits:
    enabled: bool = True
    stuck: int = 10
    percent: int = 25
    window: timedelta = timedelta(minutes=15)
    failures: int = 3
    cool_down: timedelta = timedelta(minutes=30)


@dataclass(frozen=True)
class Ruling:
    stance: Stance
    remedies: tuple[str, ...]
    by: str  # such as "rule 2 of the policy"
    attempts: int


@dataclass(frozen=True)
class Policy:
    default: Stance = Stance.REPAIR
    grace: timedelta | None = None
    clauses: tuple[Clause, ...] = ()
    brakes: Budgets = Budgets()
    breaker: BreakerLimits = BreakerLimits()
    receivers: tuple[Receiver, ...] = ()

    @property
    def sets_grace(self) -> bool:
        return any(grace is not None for grace in (self.grace, *(clause.grace for clause in self.clauses)))

    def ruling(self, kind: str, namespace: str, labels: Mapping[str, str]) -> Ruling:
        for number, clause in enumerate(self.clauses, 1):
            if clause.action and clause.scope.covers(kind, namespace, labels):
                attempts = min(clause.attempts or self.brakes.attempts, self.brakes.attempts)
                return Ruling(clause.action, clause.remedies, f"rule {number} of the policy", attempts)
        return Ruling(self.default, (), "the policy's default", self.brakes.attempts)

    def grace_for(self, kind: str, namespace: str, labels: Mapping[str, str]) -> timedelta | None:
        """None leaves the rule's own."""
        setting = (clause for clause in self.clauses if clause.grace is not None)
        return next((clause.grace for clause in setting if clause.scope.covers(kind, namespace, labels)), self.grace)

    def deadlines_for(self, namespace: str, labels: Mapping[str, str]) -> tuple[timedelta | None, DoneBy | None]:
        """Return the first limit, and the first time of day, that a rule sets for such a run."""
        clauses = [clause for clause in self.clauses if clause.scope.covers(DEADLINE_KIND, namespace, labels)]
        limit = next((clause.limit for clause in clauses if clause.limit is not None), None)
        return limit, next((clause.done_by for clause in clauses if clause.done_by), None)


def is_exempt(meta: Meta) -> bool:
    """Whoever wrote the annotation meant it, however they spelt yes."""
    return meta.annotations.get(EXEMPT, "false").strip().lower() != "false"
