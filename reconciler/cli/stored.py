"""What a command that works without a database takes from one, when there is one."""

import os
from dataclasses import replace
from datetime import datetime

import django
from django.apps import apps
from django.db import Error

from reconciler.argo import CronCase
from reconciler.cluster import Cluster, Reading
from reconciler.conf import Settings
from reconciler.db.setup import exists
from reconciler.policy.reading import PolicyError
from reconciler.rules import Diagnosis
from reconciler.rules.crons import diagnose_cron
from reconciler.targets.controllers import Controllers
from reconciler.targets.policy_file import PolicyFile
from reconciler.targets.timings import Timings


def has_history(settings: Settings) -> bool:
    """Start Django if there is a database, and return whether it has this version's tables. It changes nothing."""
    if not exists(settings):
        return False
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "console.settings")
    if not apps.ready:
        django.setup()
    try:
        apps.get_model("reconciler.Baseline").objects.exists()
    except Error:
        return False
    return True


def timings_for(cluster: Cluster, settings: Settings) -> Timings:
    return Timings(cluster, readable_policy(settings), has_history(settings))


def readable_policy(settings: Settings) -> PolicyFile | None:
    try:
        return PolicyFile(settings)
    except PolicyError:  # as when a receiver's variable is set only where the reconciler runs
        return None


def cron_cases(cluster: Cluster, reading: Reading, diagnoses: list[Diagnosis], now: datetime) -> list[CronCase]:
    fleet = reading.inventory.fleet
    controllers = Controllers(cluster, reading.namespaces, fleet.settings)
    troubled = frozenset(found.case.workflow.meta.uid for found in diagnoses if found.stuck or found.needing_attention)
    cases = [controllers.case_of(fleet.crons[name], fleet, now) for name in sorted(fleet.crons)]
    cases = [case for case in cases if diagnose_cron(case, now)]  # history can only excuse one
    if cases and has_history(fleet.settings):
        from reconciler.crons.recording import with_history  # it needs Django started

        stored = apps.get_model("reconciler.CronWorkflow").objects.filter(cluster__key=cluster.identity.key)
        rows = {row.uid: row for row in stored}
        cases = [with_history(case, row) if (row := rows.get(case.cron.meta.uid)) else case for case in cases]
    return [replace(case, troubled=troubled) for case in cases]
