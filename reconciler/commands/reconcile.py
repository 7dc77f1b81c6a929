"""Mirror the cluster and record incidents, in one pass for cron or as a daemon. With --apply, repair by the policy.

Exit status: 0 nothing is left stuck, 1 something is, or a repair was not seen to work,
2 could not look, or was refused a repair.
"""

import sys
import time
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from reconciler.alerts.receivers import checked_policy
from reconciler.argo.types import Json
from reconciler.cluster.reading import read_all
from reconciler.commands import metrics_listener
from reconciler.commands import options as shared
from reconciler.commands.metrics_file import with_metrics_file
from reconciler.commands.report import Report, notes_on, repair_flags
from reconciler.commands.starting import most_repairs, refuse_a_stranger, start_watching
from reconciler.commands.terminal import announce, print_json, progress, say, warn
from reconciler.config import Settings
from reconciler.database import open_database
from reconciler.errors import RefloatError

if TYPE_CHECKING:
    from reconciler.models import Action


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_repairs(parser)
    parser.add_argument("--watch", action="store_true", help="keep running, and follow changes as they happen")
    parser.add_argument("--exit-zero", action="store_true", help="exit 0 even when something is left stuck")
    parser.add_argument("--metrics-file", type=Path, metavar="FILE", help="write metrics here after the pass")
    metrics_listener.add_arguments(parser)
    shared.add_cluster(parser, several_namespaces=True)
    shared.add_output(parser)


def run(options: Namespace, settings: Settings) -> int:
    if options.watch and options.output == "json":
        raise RefloatError("-o json describes one pass; leave out either it or --watch.")
    if options.watch and options.metrics_file:
        raise RefloatError("--metrics-file is for one pass; with --watch, use --metrics-port.")
    if not options.watch and (options.metrics_port is not None or options.metrics_host):
        raise RefloatError("One pass ends too soon to be scraped; add --watch, or use --metrics-file.")
    if options.metrics_file:
        return with_metrics_file(options.metrics_file, settings, lambda: _one_pass(options, settings))
    return (_watch if options.watch else _one_pass)(options, settings)


def _one_pass(options: Namespace, settings: Settings) -> int:
    policy, most = checked_policy(settings), most_repairs(options)
    with progress() as show:
        cluster = shared.connect(options, settings)
        open_database(settings)
        from reconciler.alerts.running import alert_once
        from reconciler.engine.passes import run_pass
        from reconciler.engine.target import Target

        refuse_a_stranger(cluster, options, settings)
        reading = read_all(cluster, shared.namespaces(options), settings, show)
        target = Target.register(cluster, settings, shared.namespaces(options), options.grace, policy)
        done = run_pass(target, reading, policy.current.brakes.per_pass if most is None else most, show)
        show("Sending alerts")
        backlogs = alert_once(target, options.context)
    notes = notes_on(reading.inventory, reading.gaps, cluster)
    flags = repair_flags(options.context, options.grace is not None or policy.current.sets_grace)
    report = Report(cluster.now(), len(reading.inventory.workflows), notes=notes, flags=flags)
    report.add(done.diagnoses)
    report.weigh({uid: (each.standing, each.verdict) for uid, each in done.incidents.items()})
    actions = sorted(done.repairs.actions, key=lambda action: (str(action.workflow), action.pk))
    report.unverified = sum(action.outcome == action.Outcome.UNVERIFIED for action in actions)
    if options.output == "json":
        print_json(report.as_json() | {"actions": list(map(_as_json, actions))})
    else:
        for action in actions:
            say(f"{action.workflow}: {action.kind}: {action.name}: {action.get_outcome_display()}. {action.detail}")
        report.print_findings()
        if report.findings or actions or sys.stdout.isatty():
            say(report.summary())
        for note in report.notes:
            warn(note)
    for problem in [*sorted(set(done.repairs.refusals)), *backlogs]:
        warn(problem)
    return 2 if done.repairs.refusals else int(bool(report.findings or report.unverified) and not options.exit_zero)


def _watch(options: Namespace, settings: Settings) -> int:
    target = start_watching(shared.connect(options, settings), options, settings)
    from reconciler.alerts.running import alerting
    from reconciler.archive.retention import housekeeping
    from reconciler.engine.daemon import running

    announce(f"Watching cluster {target.cluster.identity.name}; {'repairing' if options.apply else 'not repairing'}.")
    with (
        suppress(KeyboardInterrupt),
        metrics_listener.serving_metrics(options, target),
        running(target, most_repairs(options)),
        housekeeping(settings.retention),
        alerting(target, options.context),
    ):
        while True:  # a signal that reaches another thread would not end a plain wait
            time.sleep(1)
    return 0


def _as_json(action: "Action") -> Json:
    subject = {"namespace": action.namespace, "workflow": action.workflow.name, "uid": action.workflow.uid}
    return subject | {"kind": action.kind, "name": action.name, "outcome": action.outcome, "detail": action.detail}
