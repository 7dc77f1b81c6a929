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
from reconciler.actions.definition import (
    Arguments,
    BaseDefinition,
    Definition,
    NotOfferedError,
    NotStuckError,
    pairs_in,
)
from reconciler.actions.previews import Preview, preview_of
from reconciler.argo import Name
from reconciler.cli import connect, console_for, flags, workflow_name
from reconciler.cli.agreeing import report, report_still_stuck, why_not_started
from reconciler.cli.base import RefloatCommand
from reconciler.cli.bulk import act_on_many
from reconciler.cli.remote import acting as remote
from reconciler.cli.stored import has_history, timings_for
from reconciler.cli.terminal import interrupt_on_sigterm, progress, say, warn
from reconciler.cluster import Cluster, GoneError, read_case
from reconciler.conf import Settings
from reconciler.db.setup import exists, open_database
from reconciler.models import Action
from reconciler.plans.reruns import resubmission, retrying
from reconciler.rules import ANY_KIND, Diagnosis, Finding, Grace, still_stuck, stuck_kinds
from reconciler.targets.target import Target
from reconciler.utils import parse_selector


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
        flags.add_server(parser)
        flags.add_cluster(parser, several_namespaces=False)

    def run(self, options: Namespace, settings: Settings) -> int:
        fields = self.definition.fields
        given = given_parameters(options, self.definition)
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
        # An unset shell variable must not come to mean every workflow.
        if options.selector is not None and not parse_selector(options.selector):
            raise RefloatError("The selector is empty; write one such as team=ml.")
        if console := console_for(options, settings):
            return (remote.act_on_many if selects_many else remote.act_on_one)(console, options, given)
        return (act_on_many if selects_many else _act_on_one)(options, settings, given)


def add_parameters(parser: argparse._ActionsContainer, definition: BaseDefinition) -> None:
    shapes: dict[object, dict[str, Any]] = {
        "boolean": {"action": "store_true"},
        "object": {"action": "append", "metavar": "NAME=VALUE"},
    }
    for name, field in definition.fields.items():
        shape = shapes.get(field.get("type"), {"metavar": name.removeprefix("of_").upper()})
        if field["flag"]:
            parser.add_argument(*field["flag"].split(","), dest=name, default=None, help=field["description"], **shape)
        else:
            parser.add_argument(name, nargs="?", help=field["description"], **shape)


def given_parameters(options: Namespace, definition: BaseDefinition) -> dict[str, Any]:
    given = {name: value for name in definition.fields if (value := getattr(options, name)) is not None}
    return {name: pairs_in(value) if isinstance(value, list) else value for name, value in given.items()}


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
    if not options.dry_run:
        _finish_what_was_cut_short(cluster, settings, name)
    try:
        choice = _choose(cluster, settings, options.grace, Request(actor, name, options.uid, options.action, arguments))
    except NotStuckError as error:
        say(str(error))
        return 0
    shown = preview_of(cluster, actor, choice.fresh.case.workflow, choice.offer)
    if (status := why_not_started(shown, options)) is not None:
        return status
    request = Request.agreed_to(actor, shown, options.reason)
    if shown.refusal:
        if exists(settings):
            open_database(settings)
            requests.refuse(Target.register(cluster, settings), request, shown)
        raise RefloatError(shown.refusal)

    open_database(settings)
    target = Target.register(cluster, settings, [name[0]], options.grace)
    # An interrupted command would otherwise hold the workflow until a daemon runs.
    takeover.settle_abandoned(target, leaves_events=True)
    with progress() as show:
        show(f"Waiting to see that {shown.expect}")
        actions = _execute(target, requests.submit(target, request, shown.fingerprint), actor)
    return _report(target, actions, shown, choice.diagnosis)


def _finish_what_was_cut_short(cluster: Cluster, settings: Settings, name: Name) -> None:
    """A command that was killed may have left this very run suspended."""
    place = {"cluster__key": cluster.identity.key, "namespace": name[0], "workflow__name": name[1]}
    if has_history(settings) and Action.objects.under_way().filter(**place).exists():
        open_database(settings)
        for action in takeover.finish_hold_on(Target.register(cluster, settings, [name[0]]), name):
            say(f"First, {action.name} by {action.actor} was cut short, and is seen through.")
            say(f"{action.get_outcome_display()}. {action.detail}")


def _execute(target: Target, action: Action, actor: Actor) -> list[Action]:
    if not runner.definition_for(action).holds_the_run:
        return runner.execute(target, action, actor)
    interrupt_on_sigterm()
    running = runner.start(target, action, actor)
    try:
        return running.ended.result()
    except KeyboardInterrupt:
        warn("The run is suspended until this ends, so it goes on. Ctrl-C again leaves it to the next process.")
        return running.ended.result()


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
    worked = report([(action.preview["title"], action) for action in actions])
    after = read_case(target.cluster, (shown.namespace, shown.workflow), target.settings)
    left: Sequence[Finding] = ()
    if after and after.case.workflow.meta.uid == shown.uid and shown.name not in (retrying.NAME, resubmission.NAME):
        left = still_stuck(before, after.case, after.now, target.grace)
    report_still_stuck((finding.kind, finding.summary) for finding in left)
    return int(bool(left) or not worked)
