"""The catalogue of rules. A rule is a module in `kinds/` with one function that `@rule` marks."""

import importlib
import inspect
import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from functools import cache

from reconciler.argo import Case, Workflow
from reconciler.rules import kinds
from reconciler.rules.finding import Finding

ANY_KIND = "any"  # in a filter
Check = Callable[[Case, datetime], Finding | None]


class Category(StrEnum):
    """Why something needs a person, in the order of the home page. Only the first makes a run count as stuck."""

    STUCK = "stuck"
    LATE = "late"
    FAILING = "failing"
    SCHEDULE = "schedule"
    APPROVAL = "approval"


@dataclass(frozen=True)
class Description:
    """What people and the policy know a kind by."""

    kind: str
    title: str
    grace: timedelta
    category: Category
    help: str  # in Markdown
    remedies: tuple[str, ...]  # the names of all that it can offer, which a policy may then name

    @property
    def synopsis(self) -> str:
        return " ".join(self.help.partition("\n\n")[0].split())


@dataclass(frozen=True)
class Rule(Description):
    rank: int  # of two findings on one workflow, the lower rank is nearer the root cause
    check: Check
    judges_orphans: bool  # it also runs on what a deleted workflow has left behind
    judges_copies: bool  # and on the stored copy of a run that has left the cluster
    is_timed: bool  # it reads `Case.timing`, which not every reader fills in

    def applies_to(self, workflow: Workflow) -> bool:
        return self.judges_orphans if workflow.is_gone else self.judges_copies or not workflow.is_archived


def rule(
    title: str,
    *,
    grace: timedelta,
    rank: int,
    remedies: tuple[str, ...] = (),
    judges_orphans: bool = False,
    judges_copies: bool = False,
    category: Category = Category.STUCK,
    is_timed: bool = False,
) -> Callable[[Check], Rule]:
    return lambda check: Rule(
        check.__name__.replace("_", "-"),
        title,
        grace,
        category,
        inspect.getdoc(check) or "",
        remedies,
        rank,
        check,
        judges_orphans,
        judges_copies,
        is_timed,
    )


@cache
def catalogue() -> Mapping[str, Rule]:
    modules = (
        importlib.import_module(f"{kinds.__name__}.{module.name}") for module in pkgutil.iter_modules(kinds.__path__)
    )
    rules = [value for module in modules for value in vars(module).values() if isinstance(value, Rule)]
    return {rule.kind: rule for rule in sorted(rules, key=lambda rule: (rule.rank, rule.kind))}


def stuck_kinds() -> dict[str, Rule]:
    return {kind: rule for kind, rule in catalogue().items() if rule.category is Category.STUCK}
