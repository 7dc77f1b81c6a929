"""What the commands that change a workflow share: preview, ask, run, and say what came of it."""

import argparse
import re
from argparse import ArgumentParser, Namespace
from functools import partial

from reconciler.actions import choosing, requests
from reconciler.actions.choosing import Chooser, Copy
from reconciler.actions.offers import RERUNS, NotStuckError
from reconciler.actions.previews import Preview, preview_of
from reconciler.actions.runner import execute
from reconciler.actions.verification import settle_abandoned
from reconciler.actors import Actor, Door
from reconciler.argo.fleet.fleet import Name
from reconciler.audit import auditing
from reconciler.cli import options as shared
from reconciler.cli.bulk import ANY_KIND, act_on_many
from reconciler.cli.sources import connect
from reconciler.cli.terminal import ask, progress, say, say_sections
from reconciler.cluster.interface import Cluster
from reconciler.cluster.reading import read_case
from reconciler.conf.settings import Settings
from reconciler.db.setup import exists, open_database
from reconciler.errors import RefloatError
from reconciler.models import Action
from reconciler.plans.plan import Safety
from reconciler.rules.diagnosis import diagnose
from reconciler.rules.rule import catalogue
from reconciler.targets.target import Target


class _Once(argparse.Action):
    """Dropping the first of two selectors would act on more than was meant."""

    def __call__(self, parser: ArgumentParser, options: Namespace, value: object, flag: str | None = None) -> None:
        if getattr(options, self.dest) is not None:
            parser.error(f"{flag} was given twice")
        setattr(options, self.dest, value)


def add_arguments(parser: ArgumentParser, reaches_archive: bool = False) -> None:
    parser.add_argument("workflow", nargs="?", metavar="NS/NAME")
    text = "instead of NS/NAME, every workflow with these labels; in all namespaces unless -n is given"
    parser.add_argument("-l", "--selector", action=_Once, metavar="LABELS", help=text)
    text = f"instead of NS/NAME, every workflow whose root cause is this kind, or `{ANY_KIND}`"
    parser.add_argument("--kind", action=_Once, choices=[ANY_KIND, *catalogue()], metavar="KIND", help=text)
    parser.set_defaults(reaches_archive=reaches_archive, uid="")
    if reaches_archive:
        text = "this run of that name (default: the one in the cluster, or else the newest in the archive)"
        parser.add_argument("--uid", default="", type=_uid, help=text)
    parser.add_argument("--dry-run", action="store_true", help="show the preview, and change nothing")
    parser.add_argument("--reason", default="", help="why, for the audit log")
    parser.add_argument("-y", "--yes", action="store_true", help="agree to the preview without being asked")
    shared.add_cluster(parser, several_namespaces=False)


def _uid(text: str) -> str:
    if text and not re.fullmatch(r"[\w.:-]{1,128}", text, re.ASCII):
        raise argparse.ArgumentTypeError(f"{text[:140]!r} is not a UID")
    return text


def selects_many(options: Namespace) -> bool:
    return options.selector is not None or options.kind is not None


def act(options: Namespace, settings: Settings, action: str, argument: str = "") -> int:
    if selects_many(options) == (options.workflow is not None):
        raise RefloatError("Give either NS/NAME, or --selector or --kind.")
    if options.uid and selects_many(options):
        raise RefloatError("--uid names one run; give NS/NAME with it.")
    return (act_on_many if selects_many(options) else _act_on_one)(options, settings, action, argument)


def _act_on_one(options: Namespace, settings: Settings, action: str, argument: str) -> int:
    cluster = connect(options, settings)
    name = shared.workflow_name(options.workflow, options, cluster)
    chooser = Chooser(cluster, settings, options.grace, partial(_find_copy, cluster, options, settings))
    try:
        choice = chooser.choose(name, options.uid, action, argument)
    except NotStuckError as error:
        say(str(error))
        return 0
    actor, chosen = Actor(cluster.user(), Door.COMMAND), choice.offer
    shown = preview_of(cluster, actor, choice.fresh.case.workflow, chosen)
    _print(shown, chosen.finding.summary if chosen.finding else "")
    if options.dry_run:
        say(f"Dry run: nothing was changed. {shown.refusal}".strip())
        return 0
    if shown.refusal:
        _record_refusal(cluster, settings, actor, shown, options.reason)
        raise RefloatError(shown.refusal)
    if not options.yes and not _agrees(shown):
        say("Nothing was changed.")
        return 1

    open_database(settings)
    target = Target.register(cluster, settings, [name[0]], options.grace)
    # An interrupted command would otherwise hold the workflow until a daemon runs.
    settle_abandoned(target, leaves_events=True)
    request = requests.Request(actor, name, shown.uid, shown.name, shown.argument, options.reason)
    with progress() as show:
        show(f"Waiting to see that {shown.expect}")
        actions = execute(target, requests.submit(target, request, shown.fingerprint), actor)
    if actions[0].outcome == Action.Outcome.FAILED:
        raise RefloatError(actions[0].detail)
    for each in actions:
        worked = each.outcome == Action.Outcome.VERIFIED
        say(f"{each.preview['title']}: {each.get_outcome_display()}. {each.detail}", "green" if worked else "red")
    after = read_case(cluster, name, settings)
    left = (
        diagnose(after.case, after.now, options.grace).stuck
        if after and after.case.workflow.meta.uid == shown.uid and action not in RERUNS
        else ()
    )
    for finding in left:
        say(f"Still stuck ({finding.kind}): {finding.summary}", "red")
    return int(bool(left) or any(each.outcome != Action.Outcome.VERIFIED for each in actions))


def _record_refusal(cluster: Cluster, settings: Settings, actor: Actor, shown: Preview, reason: str) -> None:
    if exists(settings):
        open_database(settings)
        place = auditing.Place(
            Target.register(cluster, settings).cluster_id, shown.namespace, shown.workflow, shown.uid
        )
        auditing.refused(actor, shown.name, shown.refusal, place, reason)


def _find_copy(cluster: Cluster, options: Namespace, settings: Settings, name: Name, uid: str) -> Copy | None:
    """A misspelt name does not create a database."""
    if not options.reaches_archive or not exists(settings):
        return None
    open_database(settings)
    return choosing.find(Target.register(cluster, settings), name, uid)


def _print(shown: Preview, problem: str) -> None:
    say(f"{shown.title} ({shown.safety}): {shown.namespace}/{shown.workflow} in cluster {shown.cluster}", "bold")
    if shown.is_from_archive:
        say(f"  From the archive: the run with UID {shown.uid}.")
    if problem:
        say(f"  {problem}")
    alternatives = [
        f"{each.title}: refloat repair {shown.namespace}/{shown.workflow} --remedy {each.name}"
        for each in shown.instead
    ]
    sections = (
        ("Caution", shown.cautions, "yellow"),
        ("What can help", alternatives, "cyan"),
        ("What happens", shown.effects, ""),
        ("What it costs", [*shown.costs, *shown.losses] or (["Nothing is lost."] if shown.writes else []), ""),
        ("Writes", [f"{write.kind} {write.name}: {write.description}" for write in shown.writes], "dim"),
    )
    say_sections(sections)


def _agrees(shown: Preview) -> bool:
    if shown.safety is Safety.SAFE:
        return ask("Go ahead? [y/N] ").lower() in ("y", "yes")
    return ask(f"Type the workflow's name, {shown.workflow}, to go ahead: ") == shown.workflow
