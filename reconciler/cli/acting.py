"""What the commands that change a workflow share: preview, ask, run, and say what came of it."""

import argparse
import re
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from inspect import getdoc
from typing import Any

from reconciler import Actor, Door, RefloatError
from reconciler.actions import offers, requests, runner, takeover
from reconciler.actions.choosing import Choice, Request, choose
from reconciler.actions.definition import Arguments, BaseDefinition, Definition, NotOfferedError, NotStuckError
from reconciler.actions.previews import Preview, preview_of
from reconciler.cli import connect, flags, workflow_name
from reconciler.cli.base import RefloatCommand
from reconciler.cli.bulk import act_on_many
from reconciler.cli.stored import timings_for
from reconciler.cli.terminal import ask, progress, say, say_sections
from reconciler.cluster import Cluster, GoneError, read_case
from reconciler.conf import Settings
from reconciler.db.setup import exists, open_database
from reconciler.models import Action
from reconciler.plans import Safety
from reconciler.plans.reruns import resubmission, retrying
from reconciler.rules import ANY_KIND, Diagnosis, Finding, Grace, still_stuck, stuck_kinds
from reconciler.targets.target import Target


class ActionCommand(RefloatCommand):
    """The command of one action in the catalogue."""

    statuses = "0 it worked, 1 it was not seen to, 2 it does not apply, or could not look or write"

    def __init__(self, definition: Definition) -> None:
        super().__init__()
        self.definition = definition
        self.help = f"{getdoc(definition)}\n\nExit status: {self.statuses}."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("workflow", nargs="?", metavar="NS/NAME")
        add_parameters(parser, self.definition)
        parser.add_argument(
            "-l",
            "--selector",
            action=_Once,
            metavar="LABELS",
            help="instead of NS/NAME, every workflow with these labels; in all namespaces unless -n is given",
        )
        parser.add_argument(
            "--kind",
            action=_Once,
            choices=[ANY_KIND, *stuck_kinds()],
            metavar="KIND",
            help=f"instead of NS/NAME, every workflow whose root cause is this kind, or `{ANY_KIND}`",
        )
        parser.add_argument(
            "--cause",
            action=_Once,
            metavar="KEY",
            help="instead of NS/NAME, every workflow with this cause, as `refloat incident list` gives it",
        )
        parser.set_defaults(action=self.definition.name, uid="")
        if self.definition.reaches_archive:
            parser.add_argument(
                "--uid",
                default="",
                type=_uid,
                help="this run of that name (default: the one in the cluster, or else the newest in the archive)",
            )
        flags.add_agreement(parser)
        flags.add_cluster(parser, several_namespaces=False)

    def run(self, options: Namespace, settings: Settings) -> int:
        fields = self.definition.fields
        given = {name: value for name in fields if (value := getattr(options, name)) is not None}
        selects_many = any(way is not None for way in (options.selector, options.kind, options.cause))
        unnamed = [name for name, field in fields.items() if not field["flag"] and name not in given]
        if selects_many and unnamed and options.workflow is not None:  # then the word is that parameter
            given[unnamed[0]] = options.workflow
            options.workflow = None
        if selects_many == (options.workflow is not None):
            raise RefloatError(
                f"Give either NS/NAME, or --selector, --kind or --cause; see `refloat {self.definition.name} --help`."
            )
        if options.uid and selects_many:
            raise RefloatError("--uid names one run; give NS/NAME with it.")
        return (act_on_many if selects_many else _act_on_one)(options, settings, given)


def add_parameters(parser: ArgumentParser, definition: BaseDefinition) -> None:
    for name, field in definition.fields.items():
        shape: dict[str, Any] = (
            {"action": "store_true"} if field.get("type") == "boolean" else {"metavar": name.upper()}
        )
        if field["flag"]:
            parser.add_argument(field["flag"], dest=name, default=None, help=field["description"], **shape)
        else:
            parser.add_argument(name, nargs="?", help=field["description"], **shape)


class _Once(argparse.Action):
    """Dropping the first of two selectors would act on more than was meant."""

    def __call__(self, parser: ArgumentParser, options: Namespace, value: object, flag: str | None = None) -> None:
        if getattr(options, self.dest) is not None:
            parser.error(f"{flag} was given twice")
        setattr(options, self.dest, value)


def _uid(text: str) -> str:
    if text and not re.fullmatch(r"[\w.:-]{1,128}", text, re.ASCII):
        raise argparse.ArgumentTypeError(f"{text[:140]!r} is not a UID")
    return text


def _act_on_one(options: Namespace, settings: Settings, arguments: Arguments) -> int:
    cluster = connect(options, settings)
    name = workflow_name(options.workflow, options, cluster)
    actor = Actor(cluster.user(), Door.COMMAND)
    try:
        choice = _choose(cluster, settings, options.grace, Request(actor, name, options.uid, options.action, arguments))
    except NotStuckError as error:
        say(str(error))
        return 0
    shown = preview_of(cluster, actor, choice.fresh.case.workflow, choice.offer.plan)
    print_preview(shown, choice.offer.finding.summary if choice.offer.finding else "")
    request = Request.agreed_to(actor, shown, options.reason)
    if options.dry_run:
        say(f"Dry run: nothing was changed. {shown.refusal}".strip())
        return 0
    if shown.refusal:
        if exists(settings):
            open_database(settings)
            requests.refuse(Target.register(cluster, settings), request, shown)
        raise RefloatError(shown.refusal)
    if not options.yes and not agrees(shown):
        say("Nothing was changed.")
        return 1

    open_database(settings)
    target = Target.register(cluster, settings, [name[0]], options.grace)
    # An interrupted command would otherwise hold the workflow until a daemon runs.
    takeover.settle_abandoned(target, leaves_events=True)
    with progress() as show:
        show(f"Waiting to see that {shown.expect}")
        actions = runner.execute(target, requests.submit(target, request, shown.fingerprint), actor)
    return _report(target, actions, shown, choice.diagnosis)


def _choose(cluster: Cluster, settings: Settings, grace: Grace, request: Request) -> Choice:
    """A preview needs no database while the run is in the cluster, and a misspelt name does not create one."""
    timings = timings_for(cluster, settings)
    try:
        return choose(cluster, settings, grace, timings, request, reaches_archive=False)
    except (GoneError, NotOfferedError):
        if not (offers.definition_of(request.action).reaches_archive and exists(settings)):
            raise
    open_database(settings)
    return choose(cluster, settings, grace, timings, request)


def _report(target: Target, actions: list[Action], shown: Preview, before: Diagnosis) -> int:
    if actions[0].outcome == Action.Outcome.FAILED:
        raise RefloatError(actions[0].detail)
    for action in actions:
        color = "green" if action.outcome == Action.Outcome.VERIFIED else "red"
        say(f"{action.preview['title']}: {action.get_outcome_display()}. {action.detail}", color)
    after = read_case(target.cluster, (shown.namespace, shown.workflow), target.settings)
    left: Sequence[Finding] = ()
    if after and after.case.workflow.meta.uid == shown.uid and shown.name not in (retrying.NAME, resubmission.NAME):
        left = still_stuck(before, after.case, after.now, target.grace)
    for finding in left:
        say(f"Still stuck ({finding.kind}): {finding.summary}", "red")
    return int(bool(left) or any(action.outcome != Action.Outcome.VERIFIED for action in actions))


def print_preview(shown: Preview, problem: str) -> None:
    say(f"{shown.title} ({shown.safety}): {shown.namespace}/{shown.workflow} in cluster {shown.cluster}", "bold")
    if shown.is_from_archive:
        say(f"  From the archive: the run with UID {shown.uid}.")
    if problem:
        say(f"  {problem}")
    alternatives = [
        f"{remedy.title}: refloat repair {shown.namespace}/{shown.workflow} --remedy {remedy.name}"
        for remedy in shown.instead
    ]
    sections = (
        ("Caution", shown.cautions, "yellow"),
        ("What can help", alternatives, "cyan"),
        ("What happens", shown.effects, ""),
        ("What it costs", [*shown.costs, *shown.losses] or (["Nothing is lost."] if shown.writes else []), ""),
        ("Writes", [f"{write.kind} {write.name}: {write.description}" for write in shown.writes], "dim"),
    )
    say_sections(sections)


def agrees(shown: Preview) -> bool:
    if shown.safety is Safety.SAFE:
        return ask("Go ahead? [y/N] ").lower() in ("y", "yes")
    return ask(f"Type its name, {shown.workflow}, to go ahead: ") == shown.workflow
