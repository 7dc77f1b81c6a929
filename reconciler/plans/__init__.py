"""Plans: the writes of a change, what it costs, and the goal that shows that it worked."""

from reconciler.plans.goals import CollectionStarts, Completes, Goal, Goes, Starts, stored_goal
from reconciler.plans.offloaded import within_reach
from reconciler.plans.plan import LeftBehind, Plan, Safety, advice
from reconciler.plans.writes import Method, Write, digest, merge, nodes_patch, timestamp

__all__ = [
    "CollectionStarts",
    "Completes",
    "Goal",
    "Goes",
    "LeftBehind",
    "Method",
    "Plan",
    "Safety",
    "Starts",
    "Write",
    "advice",
    "digest",
    "merge",
    "nodes_patch",
    "stored_goal",
    "timestamp",
    "within_reach",
]
