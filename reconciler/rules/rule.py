"""The catalogue of rules. A rule is a module in `kinds/` with one function that `@rule` marks."""

import importlib
import inspect
import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache

from reconciler.argo import Case, Workflow
from reconciler.rules import kinds
from reconciler.rules.finding import Finding

ANY_KIND = "any"  # in a filter
Check = Callable[[Case, datetime], Finding | None]


@dataclass(frozen=True)
class Rule:
    kind: str
    title: str
    grace: timedelta
    rank: int  # of two findings on one workflow, the lower rank is nearer the root cause
    check: Check
    remedies: tuple[str, ...]  # the names of all that it can offer, which a policy may then name
    judges_orphans: bool  # it also runs on what a deleted workflow has left behind
    judges_copies: bool  # and on the stored copy of a run that has left the cluster

    def applies_to(self, workflow: Workflow) -> bool:
        return self.judges_orphans if workflow.is_gone else self.judges_copies or not workflow.is_archived

    @property
    def help(self) -> str:
        """The docstring, in Markdown."""
        return inspect.getdoc(self.check) or ""

    @property
    def synopsis(self) -> str:
        return " ".join(self.help.partition("\n\n")[0].split())


def rule(
    title: str,
    *,
    grace: timedelta,
    rank: int,
    remedies: tuple[str, ...] = (),
    judges_orphans: bool = False,
    judges_copies: bool = False,
) -> Callable[[Check], Rule]:
    return lambda check: Rule(
        check.__name__.replace("_", "-"), title, grace, rank, check, remedies, judges_orphans, judges_copies
    )


@cache
def catalogue() -> Mapping[str, Rule]:
    modules = (
        importlib.import_module(f"{kinds.__name__}.{module.name}") for module in pkgutil.iter_modules(kinds.__path__)
    )
    rules = [value for module in modules for value in vars(module).values() if isinstance(value, Rule)]
    return {rule.kind: rule for rule in sorted(rules, key=lambda rule: (rule.rank, rule.kind))}
