from collections.abc import Mapping
from functools import cache

from reconciler.rules.crons import SCHEDULE_MISSED
from reconciler.rules.failures import RUNS_FAILING
from reconciler.rules.rule import Description, catalogue


@cache
def every_kind() -> Mapping[str, Description]:
    """Return the kinds of the rules, and the two that are not about a single run."""
    return {**catalogue(), RUNS_FAILING.kind: RUNS_FAILING, SCHEDULE_MISSED.kind: SCHEDULE_MISSED}
