from argparse import Namespace

import msgspec

from reconciler.argo import Json
from reconciler.cli import Parser, console_for, flags, print_json, say
from reconciler.cli.base import RefloatCommand
from reconciler.client.console import Console
from reconciler.conf import Settings
from reconciler.db.setup import open_known_database
from reconciler.incidents import remarks
from reconciler.incidents.overview import IncidentRecord, Overview, RemarkRecord, incident_named, named_by, overview_for
from reconciler.models import Remark
from reconciler.plans import timestamp

_REMARKS = {
    "ack": "Say that you are on it.",
    "release": "Hand it back to the policy.",
    "note": "Leave a note on it.",
    "mute": "Silence it for a time.",
    "unmute": "End its silence.",
}


class Command(RefloatCommand):
    help = """Tell the others on call where an incident stands. It changes nothing in the cluster.

    What you say of one run or CronWorkflow holds for all that share its cause.

    While it is acknowledged or muted, it raises no alert and is not repaired unattended. A muted one also
    leaves the exit status of `reconcile` alone.
    """

    def add_verbs(self, parser: Parser) -> None:
        flags.add_output(listing := parser.add_verb(_list))
        flags.add_server(listing)
        for name, text in _REMARKS.items():
            verb = parser.add_verb(_remark, name, text)
            verb.add_argument("workflow", metavar="NS/NAME", help="a run or a CronWorkflow, or else the key of a cause")
            verb.add_argument("text", nargs=None if name == "note" else "?", default="", metavar="TEXT", help="a note")
            verb.add_argument("--cluster", metavar="NAME", help="needed when it is stuck in several")
            flags.add_server(verb)
            verb.set_defaults(what="acknowledge" if name == "ack" else name, length=None, take_over=False)
            if name == "mute":
                verb.add_argument(
                    "--for", dest="length", type=flags.duration, required=True, metavar="D", help="such as 2h"
                )
            if name == "ack":
                verb.add_argument("--take-over", action="store_true", help="although someone else is on it")


def _list(options: Namespace, settings: Settings) -> None:
    """List what needs a person, as last recorded: each cause once, with its verdict and what people have noted."""
    if console := console_for(options, settings):
        overview = console.get("/incidents/overview", Overview)
    else:
        open_known_database(settings)
        overview = overview_for(flags.local_actor())
    if options.output == "json":
        print_json({"incidents": overview.incidents, "causes": [story.cause for story in overview.causes]})
        return
    for story in overview.causes:
        lead = story.lead
        say(
            f"{lead.namespace}/{lead.workflow} in {lead.cluster}: {lead.kind}, since {timestamp(story.cause.since)}",
            "bold",
        )
        say(f"  {story.cause.summary}")
        say(f"  Cause {story.cause.key}: {story.extent}.")
        say(f"  {lead.verdict}" + (f" Until {timestamp(lead.verdict_until)}." if lead.verdict_until else ""))
        for remark in lead.remarks:
            say(f"  {timestamp(remark.created_at)} {remark}" + (f": {remark.text}" if remark.text else ""))
    if not overview.causes:
        say("No incident is open.")


def _remark(options: Namespace, settings: Settings) -> None:
    named_by(options.workflow)  # a mistake in it is named before anything is opened
    console = console_for(options, settings)
    kind, made = _remark_through(console, options) if console else _remark_here(options, settings)
    say(f"{options.workflow} ({kind}): {made}" + (f" until {timestamp(made.until)}." if made.until else "."))


def _remark_here(options: Namespace, settings: Settings) -> tuple[str, RemarkRecord]:
    open_known_database(settings)
    actor = flags.local_actor()
    incident = incident_named(actor, options.workflow, options.cluster)
    made = remarks.remark(incident, actor, Remark.What(options.what), options.text, options.length, options.take_over)
    return incident.kind, RemarkRecord.of(made)


def _remark_through(console: Console, options: Namespace) -> tuple[str, RemarkRecord]:
    incident = console.get("/incidents/named", IncidentRecord, name=options.workflow, cluster=options.cluster)
    body = {
        "what": options.what,
        "text": options.text,
        "length": flags.in_seconds(options.length),
        "take_over": options.take_over,
    }
    return incident.kind, msgspec.convert(
        console.post(f"/incidents/{incident.id}/remarks", Json, body)["remarks"][-1], RemarkRecord
    )
