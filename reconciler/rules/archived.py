"""Diagnosing the stored copy of a run that has left the cluster."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, timedelta

from reconciler.argo import Case, Fleet, Pod, Workflow
from reconciler.conf import Settings
from reconciler.rules.diagnosis import Diagnosis, diagnose


def archived_case(workflow: Workflow, pods: Iterable[Pod], settings: Settings) -> Case:
    """Its pods went with it, so one that was not seen to end counts as gone."""
    ended = tuple(pod for pod in pods if pod.has_ended)
    return Case(replace(workflow, is_archived=True), Fleet(settings), ended)


def diagnose_archived(case: Case, now: datetime) -> Diagnosis:
    """A copy does not heal by waiting, so there is no grace period."""
    return diagnose(case, now, timedelta())
