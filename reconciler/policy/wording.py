"""A policy in sentences, so that people can check that it says what they meant."""

from collections.abc import Collection
from dataclasses import replace
from fnmatch import fnmatchcase

from reconciler.policy.policy import Clause, Policy, Scope, Stance
from reconciler.utils import Term, count, format_duration, listed

_STANCES = {Stance.IGNORE: "ignore it", Stance.REPORT: "only report it", Stance.REPAIR: "run a safe remedy"}


def in_words(policy: Policy, namespaces: Collection[str] | None = None) -> list[str]:
    """For a reader confined to `namespaces`, a rule names only those."""
    clauses = (clause if namespaces is None else _narrowed(clause, namespaces) for clause in policy.clauses)
    lines = [f"Rule {number}: {_clause(clause)}." for number, clause in enumerate(clauses, 1) if clause]
    grace = "" if policy.grace is None else f", with a grace period of {format_duration(policy.grace)}"
    lines.append(f"{'Otherwise' if lines else 'For every incident'}: {_STANCES[policy.default]}{grace}.")
    brakes = policy.brakes
    breaker = policy.breaker
    lines.append(
        f"At most {count(brakes.per_pass, 'repair')} a pass and {brakes.per_hour:,} an hour, and "
        f"{count(brakes.attempts, 'attempt')} on one run, with a back-off from {format_duration(brakes.backoff)}."
    )
    if not breaker.enabled:
        return [*lines, "The circuit breaker is off."]
    return [
        *lines,
        f"A kind's circuit breaker opens when more than {count(breaker.stuck, 'workflow')}, and more than "
        f"{breaker.percent}% of those running, become stuck within {format_duration(breaker.window)}, or after "
        f"{count(breaker.failures, 'failed repair')} in a row. "
        f"A trial comes after {format_duration(breaker.cool_down)}.",
    ]


def _narrowed(clause: Clause, namespaces: Collection[str]) -> Clause | None:
    if not (patterns := clause.scope.namespaces):
        return clause
    named = tuple(name for name in sorted(namespaces) if any(fnmatchcase(name, pattern) for pattern in patterns))
    return replace(clause, scope=replace(clause.scope, namespaces=named)) if named else None


def _clause(clause: Clause) -> str:
    parts = [_STANCES[clause.action]] if clause.action else []
    if clause.remedies:
        parts = [f"run {' or '.join(clause.remedies)}, whatever it costs, or else a safe remedy"]
    if clause.attempts:
        parts.append(f"make at most {count(clause.attempts, 'attempt')} on one run")
    if clause.grace is not None:
        parts.append(f"the grace period is {format_duration(clause.grace)}")
    if clause.limit:
        parts.append(f"a run may take {format_duration(clause.limit)}")
    if clause.done_by:
        parts.append(f"a run is due by {clause.done_by}")
    return f"for {_scope(clause.scope)}, {'; '.join(parts)}"


def _scope(scope: Scope) -> str:
    kinds = listed(scope.kinds, most=len(scope.kinds)) or "every kind"
    places = f" in {listed(scope.namespaces, most=len(scope.namespaces))}" if scope.namespaces else ""
    return kinds + places + (f" with labels {', '.join(map(_term, scope.selector))}" if scope.selector else "")


def _term(term: Term) -> str:
    if term.above is not None or term.below is not None:
        return f"{term.key}>{term.above}" if term.above is not None else f"{term.key}<{term.below}"
    if term.values is None:
        return "!" * term.is_negated + term.key
    if len(term.values) == 1:
        return f"{term.key}{'!' * term.is_negated}={min(term.values)}"
    return f"{term.key} {'notin' if term.is_negated else 'in'} ({','.join(sorted(term.values))})"
