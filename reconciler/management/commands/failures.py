from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from functools import partial
from itertools import zip_longest

import msgspec

from reconciler import RefloatError
from reconciler.actions.offers import definitions
from reconciler.argo import Json
from reconciler.cli import console_for, every_source, flags, print_json, progress, say, warn
from reconciler.cli.acting import add_parameters, given_parameters
from reconciler.cli.base import RefloatCommand
from reconciler.cli.bulk import act_on_failed
from reconciler.cli.remote import acting as remote_acting
from reconciler.cli.remote import failures as remote
from reconciler.cli.stored import readable_policy
from reconciler.client.console import Console
from reconciler.cluster import ClusterError, read_all
from reconciler.conf import Settings
from reconciler.db.setup import exists, open_database
from reconciler.history import learning
from reconciler.history.changes import Comparison, Excerpt, comparison_for, excerpt_for
from reconciler.history.groups import FailureGroup, FailureGroups, groups_of, start_of, still_failed
from reconciler.mirror import mirror
from reconciler.models import Failure, FailureQuerySet
from reconciler.plans import timestamp
from reconciler.plans.reruns import resubmission, retrying
from reconciler.rules import diagnose
from reconciler.targets.target import Target
from reconciler.utils import clock, count, listed

_MOST_COMPARED = 20
_BLOCKS = " ▁▂▃▄▅▆▇█"


class Command(RefloatCommand):
    help = """Group failed runs, live and archived, by their cause, and say what changed since the last success.

    It first stores the cluster's finished runs. If the cluster cannot be read, it says so and uses what is stored.

    Exit status: 0 it could look, 2 it could not. With --retry or --resubmit, as for `refloat retry`.
    """

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("key", nargs="?", type=flags.not_empty, metavar="KEY", help="only this group, with its log")
        parser.add_argument("--since", default="24h", metavar="D", help="how far back to look (default: 24h)")
        parser.add_argument("--stored", action="store_true", help="do not read the cluster")
        rerun = parser.add_mutually_exclusive_group()
        for name in (retrying.NAME, resubmission.NAME):
            text = f"preview and {name} the runs of the group KEY"
            rerun.add_argument(f"--{name}", dest="action", action="store_const", const=name, help=text)
        flags.add_agreement(parser)
        flags.add_cluster(parser, several_namespaces=True)
        flags.add_output(parser)
        flags.add_server(parser)
        add_parameters(parser.add_argument_group("with --retry or --resubmit"), definitions()[resubmission.NAME])
        parser.add_argument(
            "--latest-template", action="store_true", help="with --retry, take the template as it is now"
        )

    def run(self, options: Namespace, settings: Settings) -> int:
        since = start_of(options.since, clock.now())
        if options.action and (not options.key or options.stored or options.output == "json"):
            raise RefloatError(
                f"--{options.action} needs the KEY of one group, and takes neither --stored nor -o json."
            )
        params = given_parameters(options, definitions()[resubmission.NAME])
        params |= {"latest_template": True} if options.latest_template else {}
        if params and not options.action:
            raise RefloatError("Changes need --retry or --resubmit.")
        if console := console_for(options, settings):
            return _through(console, options, params)
        targets, notes = _catch_up(options, settings)
        with progress() as show:
            show("Reading finished runs")
            learning.learn(since=since)
            learning.learn(seconds=2)  # earlier ones tell whether a cause is new
        failures = Failure.objects.filter(**({"namespace__in": options.namespace} if options.namespace else {}))
        if options.context and targets:
            failures = failures.filter(cluster=targets[0].cluster_id)
        if options.key and not (failures := failures.filter(key=options.key)).since(since).exists():
            raise _no_such_group(options)
        if options.action:
            return _run_again(targets, failures.since(since), options, params)
        if left := learning.unlearnt().count():
            notes.append(f"{count(left, 'earlier run')} still to be read, so a cause that is called new may not be.")
        clusters = {target.cluster_id: target.cluster for target in targets}
        excerpt = excerpt_for(options.key, clusters) if options.key else None
        _report(groups_of(failures, since, clock.now()), comparison_for, excerpt, notes, options)
        return 0


def _through(console: Console, options: Namespace, params: Json) -> int:
    found = remote.groups(console, options)
    if options.key and not found.groups:
        raise _no_such_group(options)
    if options.action:
        request = {"name": options.action, "params": params, "failure_group": options.key, "since": options.since}
        return remote_acting.run_batch(
            console, request, f"failed in the last {options.since} with {found.groups[0].title}", options
        )
    excerpt = remote.excerpt(console, options.key) if options.key else None
    _report(found, partial(remote.comparison, console), excerpt, [], options)
    return 0


def _no_such_group(options: Namespace) -> RefloatError:
    return RefloatError(f"No group {options.key} has failures in the last {options.since}; try a longer --since.")


def _catch_up(options: Namespace, settings: Settings) -> tuple[list[Target], list[str]]:
    """Store the finished runs of each cluster. Return those clusters, and a sentence if they could not be read."""
    had_database = exists(settings)
    targets: list[Target] = []
    try:
        if options.stored and not had_database:
            raise RefloatError(f"Nothing is stored in {settings.home} yet; leave out --stored.")
        for source in () if options.stored else every_source(options, settings):
            with progress() as show:
                reading = read_all(source.cluster, source.namespaces, settings, show)
            open_database(settings)
            target = Target.register(
                source.cluster, settings, source.namespaces, options.grace, readable_policy(settings)
            )
            finished = [case for case in reading.inventory.cases() if case.workflow.is_over]
            now = source.cluster.now()
            mirror.record(target.cluster_id, [diagnose(case, now, target.grace) for case in finished], reading.began_at)
            targets.append(target)
    except ClusterError as error:
        if not had_database or options.action:
            raise
        open_database(settings)
        return targets, [f"Only stored runs are counted, so recent failures may be missing. {error}"]
    open_database(settings)
    return targets, []


def _report(
    found: FailureGroups,
    compare: Callable[[str], Comparison],
    excerpt: Excerpt | None,
    notes: list[str],
    options: Namespace,
) -> None:
    comparisons = [compare(group.key) for group in found.groups[:_MOST_COMPARED]]
    if options.output == "json":
        report = msgspec.to_builtins(found)
        for group, comparison in zip(report["groups"], comparisons, strict=False):
            group.update(comparison=comparison, **({"excerpt": excerpt} if options.key else {}))
        print_json(report | {"notes": notes})
        return
    for group, comparison in zip_longest(found.groups, comparisons):
        _print(group, comparison, options.since.replace(" ", ""))
    if excerpt:
        say(f"The end of the log of {excerpt.run.name}:", "bold")
        for line in excerpt.lines:
            say(f"  {line}")
    say(f"{count(found.failures, 'run')} failed in the last {options.since}, for {count(found.total, 'cause')}.")
    for note in notes:
        warn(note)


def _print(group: FailureGroup, comparison: Comparison | None, since: str) -> None:
    say(f"{group.count:,} × {group.title}{' (new)' * group.is_new}", "bold red")
    chart = "".join(_BLOCKS[-(-size * (len(_BLOCKS) - 1) // max(group.bars))] for size in group.bars)
    say(f"  [{chart}] first seen {timestamp(group.first_seen)}, last {timestamp(group.last_seen)}")
    say(f"  In {group.namespace}: {listed(tally.name for tally in group.templates) or group.latest_run}")
    if group.nodes:
        say(f"  On {listed(f'{tally.name} ({tally.count:,})' for tally in group.nodes)}")
    if comparison and comparison.last_success:
        say(f"  Since {comparison.last_success.name} succeeded:{'' if comparison.changes else ' no change is seen.'}")
        for change in comparison.changes:
            say(f"    {change}", "yellow")
    say(f"  $ refloat failures {group.key} --since {since} --retry", "cyan")
    say()


def _run_again(targets: list[Target], failures: FailureQuerySet, options: Namespace, params: Json) -> int:
    cluster = failures[0].cluster
    if not (target := next((target for target in targets if target.cluster_id == cluster.pk), None)):
        raise RefloatError(f"This group is in cluster {cluster.name}; choose that one with --context.")
    selection = f"failed in the last {options.since} with {failures[0]}"
    return act_on_failed(target, still_failed(failures), options, params, selection)
