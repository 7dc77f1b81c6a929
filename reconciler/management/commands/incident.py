from argparse import Namespace

from reconciler import RefloatError
from reconciler.argo import Json
from reconciler.cli import Parser, flags, print_json, say
from reconciler.cli.base import RefloatCommand
from reconciler.conf import Settings
from reconciler.db.setup import open_known_database
from reconciler.incidents import remarks
from reconciler.models import Incident, Remark
from reconciler.plans import timestamp
from reconciler.utils import listed

_REMARKS = {
    "ack": "Say that you are on it.",
    "release": "Hand it back to the policy.",
    "note": "Leave a note on it.",
    "mute": "Silence it for a time.",
    "unmute": "End its silence.",
}


class Command(RefloatCommand):
    help = """Tell the others on call where a stuck workflow stands. It changes nothing in the cluster.

    While it is acknowledged or muted, it raises no alert and is not repaired unattended. A muted one also
    leaves the exit status of `reconcile` alone.
    """

    def add_verbs(self, parser: Parser) -> None:
        flags.add_output(parser.add_verb(_list))
        for name, text in _REMARKS.items():
            verb = parser.add_verb(_remark, name, text)
            verb.add_argument("workflow", metavar="NS/NAME")
            verb.add_argument("text", nargs=None if name == "note" else "?", default="", metavar="TEXT", help="a note")
            verb.add_argument("--cluster", metavar="NAME", help="needed when it is stuck in several")
            verb.set_defaults(what="acknowledge" if name == "ack" else name, length=None, take_over=False)
            if name == "mute":
                verb.add_argument(
                    "--for", dest="length", type=flags.duration, required=True, metavar="D", help="such as 2h"
                )
            if name == "ack":
                verb.add_argument("--take-over", action="store_true", help="although someone else is on it")


def _list(options: Namespace, settings: Settings) -> None:
    """List the open incidents as last recorded, with what the policy will do about each, and what people have noted."""
    open_known_database(settings)
    roots = Incident.objects.roots().select_related("workflow", "cluster").prefetch_related("remarks")
    incidents = list(roots.order_by("since"))
    if options.output == "json":
        print_json({"incidents": list(map(_as_json, incidents))})
        return
    for incident in incidents:
        say(f"{incident.workflow} in {incident.cluster}: {incident.kind}, since {timestamp(incident.since)}", "bold")
        say(
            f"  {incident.verdict}" + (f" Until {timestamp(incident.verdict_until)}." if incident.verdict_until else "")
        )
        for remark in incident.remarks.all():
            say(f"  {timestamp(remark.created_at)} {remark}" + (f": {remark.text}" if remark.text else ""))
    if not incidents:
        say("No incident is open.")


def _as_json(incident: Incident) -> Json:
    subject = {"cluster": incident.cluster.name, "namespace": incident.namespace, "workflow": incident.workflow.name}
    fields = ("id", "kind", "since", "standing", "verdict", "verdict_until", "acknowledged_by", "muted_until")
    remarks = [
        {name: getattr(remark, name) for name in ("actor", "what", "text", "until", "created_at")}
        for remark in incident.remarks.all()
    ]
    return subject | {name: getattr(incident, name) for name in fields} | {"remarks": remarks}


def _remark(options: Namespace, settings: Settings) -> None:
    namespace, _, name = options.workflow.partition("/")
    if not (namespace and name and options.workflow.isprintable()):
        raise RefloatError(f"{options.workflow!r} is not a workflow's name; write NAMESPACE/NAME.")
    open_known_database(settings)
    roots = Incident.objects.roots().filter(namespace=namespace, workflow__name=name).select_related("cluster")
    found = [root for root in roots.order_by("-pk") if options.cluster in (None, root.cluster.name)]
    if not found:
        raise RefloatError(f"{options.workflow} has no open incident; `refloat incident list` shows those that do.")
    if len({incident.cluster_id for incident in found}) > 1:
        raise RefloatError(
            f"It is stuck in {listed(incident.cluster.name for incident in found)}; name one with --cluster."
        )
    what = Remark.What(options.what)
    made = remarks.remark(found[0], flags.local_actor(), what, options.text, options.length, options.take_over)
    say(f"{options.workflow} ({found[0].kind}): {made}" + (f" until {timestamp(made.until)}." if made.until else "."))
