from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from reconciler import RefloatError
from reconciler.alerts import receivers, running
from reconciler.argo import Json
from reconciler.cli import (
    Source,
    announce,
    every_source,
    flags,
    is_terminal,
    metrics_listener,
    print_json,
    progress,
    say,
    warn,
)
from reconciler.cli.base import RefloatCommand
from reconciler.cli.metrics_file import with_metrics_file
from reconciler.cli.report import Report, Subject, notes_on, repair_flags
from reconciler.cli.starting import most_repairs, require_known_cluster, watching
from reconciler.cluster import ClusterError, read_changed
from reconciler.conf import Settings
from reconciler.db import background, setup
from reconciler.models import Action
from reconciler.reconcile.passes import run_pass, runs_at_rest
from reconciler.rules import Category
from reconciler.targets.policy_file import PolicyFile
from reconciler.targets.target import Target
from reconciler.utils import clock, listed


class Command(RefloatCommand):
    help = """Mirror the cluster and record incidents, in one pass for cron or as a daemon. With --apply, repair by the
    policy.

    Exit status: 0 nothing is left stuck, 1 something is, or a repair was not seen to work, 2 could not look,
    or was refused a repair.
    """

    def add_arguments(self, parser: ArgumentParser) -> None:
        flags.add_repairs(parser)
        parser.add_argument("--watch", action="store_true", help="keep running, and follow changes as they happen")
        parser.add_argument("--exit-zero", action="store_true", help="exit 0 even when something is left stuck")
        parser.add_argument("--metrics-file", type=Path, metavar="FILE", help="write metrics here after the pass")
        metrics_listener.add_arguments(parser)
        flags.add_cluster(parser, several_namespaces=True)
        flags.add_output(parser)

    def run(self, options: Namespace, settings: Settings) -> int:
        if options.watch and options.output == "json":
            raise RefloatError("-o json describes one pass; leave out either it or --watch.")
        if options.watch and options.metrics_file:
            raise RefloatError("--metrics-file is for one pass; with --watch, use --metrics-port.")
        if not options.watch and (options.metrics_port is not None or options.metrics_host):
            raise RefloatError("One pass ends too soon to be scraped; add --watch, or use --metrics-file.")
        if options.metrics_file:
            return with_metrics_file(options.metrics_file, settings, lambda: _one_pass(options, settings))
        return (_watch if options.watch else _one_pass)(options, settings)


@dataclass(frozen=True)
class _Outcome:
    report: Report
    actions: list[Action]
    refusals: list[str]
    backlogs: list[str]


def _one_pass(options: Namespace, settings: Settings) -> int:
    policy = receivers.checked_policy(settings)
    outcomes: dict[str, _Outcome] = {}
    with progress() as show:
        sources = every_source(options, settings)
        failures = []
        setup.open_database(settings)
        # Side by side, so that a slow cluster delays no other's repairs.
        passes = [
            background.in_background(partial(_pass_over, source, options, settings, policy, show)) for source in sources
        ]
        for name, outcome in zip((source.cluster.identity.name for source in sources), passes, strict=True):
            try:
                outcomes[name] = outcome.result()
            except ClusterError as error:
                if len(sources) == 1:
                    raise
                failures.append(f"{name}: {error}")
    if options.output == "json":
        _print_as_json(outcomes, failures)
    for name, done in outcomes.items():
        if options.output != "json":
            _print(done, name if len(sources) > 1 else "")
        for problem in [*sorted(set(done.refusals)), *done.backlogs]:
            warn(problem)
    for failure in failures:
        warn(failure)
    if failures or any(outcome.refusals for outcome in outcomes.values()):
        return 2
    return int(
        any(outcome.report.findings or outcome.report.unverified for outcome in outcomes.values())
        and not options.exit_zero
    )


def _pass_over(
    source: Source, options: Namespace, settings: Settings, policy: PolicyFile, show: Callable[[str], None]
) -> _Outcome:
    cluster = source.cluster
    settings = settings.of_cluster(cluster.identity.name)
    most = most_repairs(options)
    require_known_cluster(cluster, options, settings)
    reading = read_changed(cluster, source.namespaces, settings, runs_at_rest(cluster), show)
    target = Target.register(cluster, settings, source.namespaces, options.grace, policy)
    done = run_pass(target, reading, policy.current.brakes.per_pass if most is None else most, show)
    show("Sending alerts")
    backlogs = running.alert_once(target, source.context)
    actions = sorted(done.repairs.actions, key=lambda action: (str(action.workflow), action.pk))
    reading = done.reading
    notes = notes_on(reading.inventory, reading.gaps, cluster)
    hints = repair_flags(source.context, options.grace is not None or policy.current.sets_grace)
    report = Report(cluster.now(), len(reading.inventory.fleet.runs), notes=notes, flags=hints)
    report.add(done.diagnoses)
    crons = {cron.meta.uid: cron for cron in reading.inventory.fleet.crons.values()}
    judged = [incident for incident in done.incidents if incident.category in (Category.STUCK, Category.SCHEDULE)]
    for incident in judged:
        if cron := crons.get(incident.subject.uid):
            report.add_cron(Subject.of(cron), incident.finding_for(flags.local_actor()))
    report.weigh({incident.subject.uid: (incident.standing, incident.verdict) for incident in judged})
    report.unverified = sum(action.outcome == action.Outcome.UNVERIFIED for action in actions)
    return _Outcome(report, actions, done.repairs.refusals, backlogs)


def _print(done: _Outcome, heading: str) -> None:
    if done.report.findings or done.actions or is_terminal():
        if heading:
            say(f"Cluster {heading}", "bold")
        for action in done.actions:
            say(f"{action.workflow}: {action.kind}: {action.name}: {action.get_outcome_display()}. {action.detail}")
        done.report.print_findings()
        done.report.print_unknowns()
        say(done.report.summary())
    for note in done.report.notes:
        warn(f"{heading}: {note}" if heading else note)


def _print_as_json(outcomes: dict[str, _Outcome], failures: list[str]) -> None:
    merged: Json = {"examined": 0, "findings": [], "warnings": [], "notes": list(failures), "quiet": [], "actions": []}
    merged["cannot_tell"] = []
    for name, done in outcomes.items():
        for key, value in (done.report.as_json() | {"actions": list(map(_as_json, done.actions))}).items():
            merged[key] += value if key in ("examined", "notes") else [entry | {"cluster": name} for entry in value]
    print_json(merged)


def _watch(options: Namespace, settings: Settings) -> int:
    with suppress(KeyboardInterrupt), watching(every_source(options, settings), options, settings) as targets:
        names = listed((target.cluster.identity.name for target in targets), most=20)
        announce(f"Watching cluster {names}; {'repairing' if options.apply else 'not repairing'}.")
        while True:  # a signal that reaches another thread would not end a plain wait
            clock.sleep(1)
    return 0


def _as_json(action: Action) -> Json:
    subject = {"namespace": action.namespace, "workflow": action.subject.name, "uid": action.subject.uid}
    return subject | {"kind": action.kind, "name": action.name, "outcome": action.outcome, "detail": action.detail}
