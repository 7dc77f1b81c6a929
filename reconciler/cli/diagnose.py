"""Say which workflows are stuck and why, from the cluster or from files. It writes nothing.

Exit status: 0 nothing is stuck, 1 a run is, or a CronWorkflow starts no runs, 2 could not look.
"""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from reconciler import RefloatError
from reconciler.argo import Json, Workflow
from reconciler.cli import console_for, flags, one_source, print_json, progress, say, warn
from reconciler.cli.report import Report, notes_on, repair_flags
from reconciler.cli.sources import settings_for
from reconciler.conf import Settings
from reconciler.rules import Diagnosis, Finding, diagnose_all

if TYPE_CHECKING:
    from reconciler.client.console import Console


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", metavar="FILE", help="a dump, a folder of dumps, or - for standard input")
    parser.add_argument(
        "--complete", action="store_true", help="what the files leave out of a namespace does not exist"
    )
    parser.add_argument("--at", type=_time, metavar="TIME", help="judge as at this time, like 2026-12-25T03:00:00Z")
    flags.add_cluster(parser, several_namespaces=True)
    flags.add_server(parser)
    flags.add_output(parser)


def run(options: Namespace, settings: Settings) -> int:
    problems: list[str] = []
    if options.files and options.server:
        raise RefloatError("Files are diagnosed here; leave out --server.")
    if options.files:
        report, problems = _from_files(options, settings)
    elif console := console_for(options, settings):
        report = _from_console(console, options)
    else:
        report = _from_cluster(options, settings)
    report.flags = repair_flags(options.context, options.grace is not None)
    report.flags += ("--server", options.server) if options.server else ()
    if options.output == "json":
        print_json(report.as_json())
    else:
        report.print_findings()
        report.print_warnings()
        report.print_unknowns()
        if report.findings or not problems:
            say(report.summary())
    for note in problems if options.output == "json" else report.notes:
        warn(note)
    return 2 if problems or (options.files and report.faults) else int(bool(report.findings))


def _from_files(options: Namespace, settings: Settings) -> tuple[Report, list[str]]:
    from reconciler.cli.files import judge_dumps
    from reconciler.dumps import read_paths

    judged = judge_dumps(
        read_paths(options.files), settings, options.complete, options.at, options.grace, options.namespace
    )
    return judged.report, judged.problems


def _from_cluster(options: Namespace, settings: Settings) -> Report:
    from reconciler.cli import stored
    from reconciler.cluster import Reading, read_all, with_second_look

    def judge(reading: Reading) -> list[Diagnosis]:
        if any(not workflow.is_terminal for workflow in reading.inventory.workflows.values()):
            stored.timings_for(cluster, settings).fill(reading.inventory)
        return diagnose_all(reading.inventory, options.at or cluster.now(), options.grace)

    def is_a_guess(_: Workflow, finding: Finding) -> bool:
        """Someone waits for this answer, so only a guess is worth the time, and only about the present."""
        return bool(finding.doubts) and options.at is None and options.grace is None

    settings = settings_for(options, settings)
    with progress() as show:
        cluster = (source := one_source(options, settings)).cluster
        reading = read_all(cluster, source.namespaces, settings, show)
        reading, diagnoses = with_second_look(cluster, reading, judge, is_a_guess, show)
        now = options.at or cluster.now()
        crons = stored.cron_cases(cluster, reading, diagnoses, now)
    return Report.of(now, notes_on(reading.inventory, reading.gaps, cluster), diagnoses, crons, options.grace)


def _from_console(console: "Console", options: Namespace) -> Report:
    if options.at:
        raise RefloatError("A console knows only the present; leave out --at.")
    found = console.get("/findings", Json, namespaces=",".join(options.namespace), cluster=options.context)
    return Report.from_json(found, datetime.fromisoformat(found["now"]))


def _time(text: str) -> datetime:
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a time; write it like 2026-12-25T03:00:00Z") from None
    return time if time.tzinfo else time.replace(tzinfo=UTC)
