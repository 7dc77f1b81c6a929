import re
from argparse import Namespace

from django.db.models import Q

from reconciler import RefloatError
from reconciler.argo import Json
from reconciler.cli import Parser, flags, print_json, say
from reconciler.cli.base import RefloatCommand
from reconciler.conf import Settings
from reconciler.db.setup import open_known_database
from reconciler.incidents import remarks
from reconciler.incidents.causes import CauseRecord, causes_of, members_by_cause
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
    help = """Tell the others on call where an incident stands. It changes nothing in the cluster.

    What you say of one run or CronWorkflow holds for all that share its cause.

    While it is acknowledged or muted, it raises no alert and is not repaired unattended. A muted one also
    leaves the exit status of `reconcile` alone.
    """

    def add_verbs(self, parser: Parser) -> None:
        flags.add_output(parser.add_verb(_list))
        for name, text in _REMARKS.items():
            verb = parser.add_verb(_remark, name, text)
            verb.add_argument("workflow", metavar="NS/NAME", help="a run or a CronWorkflow, or else the key of a cause")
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
    """List what needs a person, as last recorded: each cause once, with its verdict and what people have noted."""
    open_known_database(settings)
    causes = causes_of(members_by_cause(Incident.objects.leading()), flags.local_actor())
    if options.output == "json":
        roots = Incident.objects.roots().select_related("workflow", "cluster").prefetch_related("remarks")
        print_json(
            {
                "incidents": list(map(_as_json, roots.order_by("since", "pk"))),
                "causes": list(map(CauseRecord.of, causes)),
            }
        )
        return
    for cause in causes:
        lead = cause.lead
        say(f"{lead.subject} in {lead.cluster}: {lead.kind}, since {timestamp(cause.since)}", "bold")
        say(f"  {cause.finding.summary}")
        say(f"  Cause {cause.key}: {cause.extent}.")
        say(f"  {lead.verdict}" + (f" Until {timestamp(lead.verdict_until)}." if lead.verdict_until else ""))
        for remark in lead.remarks.all():
            say(f"  {timestamp(remark.created_at)} {remark}" + (f": {remark.text}" if remark.text else ""))
    if not causes:
        say("No incident is open.")


def _as_json(incident: Incident) -> Json:
    subject = {"cluster": incident.cluster.name, "namespace": incident.namespace, "workflow": incident.subject.name}
    fields = (
        "id",
        "kind",
        "cause_key",
        "since",
        "standing",
        "verdict",
        "verdict_until",
        "acknowledged_by",
        "muted_until",
    )
    remarks = [
        {name: getattr(remark, name) for name in ("actor", "what", "text", "until", "created_at")}
        for remark in incident.remarks.all()
    ]
    return subject | {name: getattr(incident, name) for name in fields} | {"remarks": remarks}


def _remark(options: Namespace, settings: Settings) -> None:
    namespace, _, name = options.workflow.partition("/")
    is_key = bool(re.fullmatch("[0-9a-f]{16}", options.workflow))
    if not (is_key or (namespace and name and options.workflow.isprintable())):
        raise RefloatError(f"{options.workflow!r} is not a workflow's name; write NAMESPACE/NAME.")
    open_known_database(settings)
    named = (
        Q(cause_key=options.workflow) if is_key else Q(Q(workflow__name=name) | Q(cron__name=name), namespace=namespace)
    )
    roots = Incident.objects.leading().filter(named).select_related("cluster")
    found = [root for root in roots.order_by("is_behind", "-pk") if options.cluster in (None, root.cluster.name)]
    if not found:
        raise RefloatError(f"{options.workflow} has no open incident; `refloat incident list` shows those that do.")
    if len({incident.cluster_id for incident in found}) > 1:
        raise RefloatError(
            f"It is stuck in {listed(incident.cluster.name for incident in found)}; name one with --cluster."
        )
    what = Remark.What(options.what)
    made = remarks.remark(found[0], flags.local_actor(), what, options.text, options.length, options.take_over)
    say(f"{options.workflow} ({found[0].kind}): {made}" + (f" until {timestamp(made.until)}." if made.until else "."))
