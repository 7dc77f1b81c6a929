"""What a run is waiting for, and whether that can still come."""

from reconciler.rules.waits.account import overdue, waits_of
from reconciler.rules.waits.containers import RUNNING
from reconciler.rules.waits.obstacles import VOLUME_REASONS, names_a_missing_object
from reconciler.rules.waits.pods import ARGOS_CLEAN_UP
from reconciler.rules.waits.queues import AFTER_RESYNC, children_in, last_releases, place_of, runs_ahead_of
from reconciler.rules.waits.quoting import finding_of, pods_of, steps_of, unexcused_first
from reconciler.rules.waits.starting import GATED, UNANSWERED, WAITING_TO_START
from reconciler.rules.waits.wait import On, Wait

__all__ = [
    "AFTER_RESYNC",
    "ARGOS_CLEAN_UP",
    "GATED",
    "RUNNING",
    "UNANSWERED",
    "VOLUME_REASONS",
    "WAITING_TO_START",
    "On",
    "Wait",
    "children_in",
    "finding_of",
    "last_releases",
    "names_a_missing_object",
    "overdue",
    "place_of",
    "pods_of",
    "runs_ahead_of",
    "steps_of",
    "unexcused_first",
    "waits_of",
]
