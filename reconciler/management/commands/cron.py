import shlex
from argparse import Namespace
from dataclasses import replace
from inspect import getdoc

from django.db import connection

from reconciler import Actor, Door
from reconciler.actions import requests, runner, takeover
from reconciler.actions.choosing import Request
from reconciler.actions.crons.choosing import BACKFILL, cancel_backfill, cron_definitions
from reconciler.argo import Kind, Name
from reconciler.cli import Parser, connect, console_for, flags, one_source, print_json, progress, say, workflow_name
from reconciler.cli.acting import add_parameters, given_parameters
from reconciler.cli.agreeing import report, why_not_started
from reconciler.cli.base import RefloatCommand
from reconciler.cli.remote import crons as remote
from reconciler.cli.stored import readable_policy
from reconciler.cli.terminal import interrupt_on_sigterm, print_table
from reconciler.cluster import ClusterError, read_all
from reconciler.conf import Settings
from reconciler.crons import recording
from reconciler.crons.reading import read_cron
from reconciler.crons.summaries import CronSummary, summaries_of
from reconciler.crons.ticks import MOST_KEPT
from reconciler.db.setup import open_database
from reconciler.mirror import mirror
from reconciler.models import CronWorkflow
from reconciler.plans import timestamp
from reconciler.rules import diagnose
from reconciler.targets.target import Target

_SIGNS = {"succeeded": "+", "ran": "+", "failed": "x", "running": ">", "missed": "!", "skipped": "-", "unknown": "?"}
_IN_A_STRIP = 20
_SHOWN = 30


class Command(RefloatCommand):
    help = """Show CronWorkflows with their ticks, and suspend, resume, run or backfill one.

    Exit status: 0 it worked, 1 it was not seen to, 2 it does not apply, or could not look or write.
    """

    def add_verbs(self, parser: Parser) -> None:
        flags.add_cluster(listing := parser.add_verb(_list), several_namespaces=True)
        flags.add_output(listing)
        flags.add_server(listing)
        flags.add_output(_with_name(parser.add_verb(_show)))
        for name, definition in cron_definitions().items():
            verb = _with_name(parser.add_verb(_act, definition.verb, getdoc(definition) or ""))
            add_parameters(verb, definition)
            flags.add_agreement(verb)
            verb.set_defaults(action=name)
        _with_name(parser.add_verb(_cancel, "cancel-backfill"))


def _with_name(verb: Parser) -> Parser:
    verb.add_argument("cron", metavar="NS/NAME")
    flags.add_cluster(verb, several_namespaces=False)
    flags.add_server(verb)
    return verb


def _list(options: Namespace, settings: Settings) -> None:
    """List the CronWorkflows, those that start no runs first."""
    console = console_for(options, settings)
    found = remote.listed(console, options) if console else _read(options, settings)
    if options.output == "json":
        print_json({"crons": found})
    elif found:
        print_table(("CronWorkflow", "Schedule", "Last ticks", "Next", "State"), list(map(_row, found)))
        say("+ ran   x failed   > running   ! missed   - skipped   ? unknown", "dim")
    else:
        say("There are no CronWorkflows.")


def _read(options: Namespace, settings: Settings) -> list[CronSummary]:
    source = one_source(options, settings)
    with progress() as show:
        reading = read_all(source.cluster, source.namespaces, settings, show)
    if gap := reading.gaps.get(Kind.CRON):
        raise ClusterError(gap)
    open_database(settings)
    target = Target.register(source.cluster, settings, source.namespaces, options.grace, readable_policy(settings))
    now = source.cluster.now()
    runs = [diagnose(case, now, target.grace) for case in reading.inventory.cases() if case.workflow.cron]
    # Their phases fill in the ticks. Opening incidents is left to `reconcile`, which looks twice.
    mirror.record(target.cluster_id, [run for run in runs if not run.matches], reading.began_at)
    found = []
    for namespace in source.namespaces:
        recording.record_all(target, namespace, reading.inventory.fleet, reading.began_at)
        rows = list(CronWorkflow.objects.within(target.cluster_id, namespace).live().worst_first())
        found += summaries_of(rows, now, _IN_A_STRIP, coming=1)
    return found


def _row(cron: CronSummary) -> tuple[str, ...]:
    strip = "".join(_SIGNS[tick.state] for tick in cron.ticks)
    coming = "".join(f"{tick:%Y-%m-%d %H:%M %Z}" for tick in cron.next_ticks)
    return f"{cron.namespace}/{cron.name}", ", ".join(cron.schedules), strip, coming, cron.why or "On schedule"


def _show(options: Namespace, settings: Settings) -> None:
    """Show one with its last and its next ticks, and why any started no run."""
    if console := console_for(options, settings):
        cron = remote.shown(console, options)
    else:
        fresh = read_cron(*_target(options, settings))
        [cron] = summaries_of([fresh.row], fresh.now, MOST_KEPT, coming=3)
    cron = replace(
        cron, ticks=cron.ticks if options.output == "json" else cron.ticks[-_SHOWN:], next_ticks=cron.next_ticks[:3]
    )
    name = f"{cron.namespace}/{cron.name}"
    if options.output == "json":
        print_json(cron)
        return
    zone = f" in {cron.timezone}" if cron.timezone else ""
    say(f"{name}: {', '.join(cron.schedules)}{zone}, concurrencyPolicy {cron.policy}", "bold")
    say(cron.why or "It is on schedule.", "red" if cron.state == "stopped" else "")
    if cron.why_no_fixed_ticks:
        say(f"{cron.why_no_fixed_ticks} Only those that ran are listed.", "yellow")
    for tick in cron.ticks:
        say(f"  {timestamp(tick.at)}  {tick.state:<9}  {tick.workflow or tick.why}")
    for coming in cron.next_ticks:
        say(f"  Next: {coming:%a %Y-%m-%d %H:%M %Z}")
    if cron.missed:
        context: tuple[str, ...] = ("--context", options.context) if options.context else ()
        context += ("--server", options.server) if options.server else ()
        say(f"  $ {shlex.join(['refloat', 'cron', 'backfill', name, *context])}", "cyan")


def _act(options: Namespace, settings: Settings) -> int:
    given = given_parameters(options, cron_definitions()[options.action])
    if console := console_for(options, settings):
        return remote.act(console, options, given)
    target, name = _target(options, settings)
    actor = Actor(target.cluster.user(), Door.COMMAND)
    takeover.settle_abandoned(target, leaves_events=True)
    shown = requests.preview(target, Request(actor, name, "", options.action, given))
    if (status := why_not_started(shown, options)) is not None:
        return status
    action = requests.submit(target, Request.agreed_to(actor, shown, options.reason), shown.fingerprint)
    interrupt_on_sigterm()
    try:
        with progress() as show:
            show(f"Waiting to see that {shown.expect}")
            runner.execute(target, action, actor)
    except KeyboardInterrupt:
        connection.close()  # it may have been cut short in the middle of a query
        if action.cron and action.name == BACKFILL:
            say(cancel_backfill(action.cron, actor).detail)
        raise
    action.refresh_from_db()
    return int(not report([(shown.title, action)]))


def _cancel(options: Namespace, settings: Settings) -> None:
    """Have a backfill start no more runs. Those that have started go on."""
    if console := console_for(options, settings):
        say(remote.cancel_backfill(console, options))
        return
    target, name = _target(options, settings)
    say(cancel_backfill(read_cron(target, name).row, Actor(target.cluster.user(), Door.COMMAND)).detail)


def _target(options: Namespace, settings: Settings) -> tuple[Target, Name]:
    cluster = connect(options, settings)
    name = workflow_name(options.cron, options, cluster)
    open_database(settings)
    return Target.register(cluster, settings, [name[0]], options.grace, readable_policy(settings)), name
