"""List the open incidents as last recorded, with what the policy will do about each, and what people have noted."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from reconciler.argo.objects.types import Json
from reconciler.commands import options as shared
from reconciler.commands.terminal import print_json, say
from reconciler.conf.settings import Settings
from reconciler.db.setup import open_known_database
from reconciler.plans.writes import timestamp

if TYPE_CHECKING:
    from reconciler.models import Incident


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_output(parser)


def run(options: Namespace, settings: Settings) -> int:
    open_known_database(settings)
    from reconciler.models import Incident

    roots = Incident.objects.roots().select_related("workflow", "cluster").prefetch_related("remarks")
    incidents = list(roots.order_by("since"))
    if options.output == "json":
        print_json({"incidents": list(map(_as_json, incidents))})
        return 0
    for each in incidents:
        say(f"{each.workflow} in {each.cluster}: {each.kind}, since {timestamp(each.since)}", "bold")
        say(f"  {each.verdict}" + (f" Until {timestamp(each.verdict_until)}." if each.verdict_until else ""))
        for remark in each.remarks.all():
            say(f"  {timestamp(remark.created_at)} {remark}" + (f": {remark.text}" if remark.text else ""))
    if not incidents:
        say("No incident is open.")
    return 0


def _as_json(incident: "Incident") -> Json:
    subject = {"cluster": incident.cluster.name, "namespace": incident.namespace, "workflow": incident.workflow.name}
    fields = ("id", "kind", "since", "standing", "verdict", "verdict_until", "acknowledged_by", "muted_until")
    remarks = [
        {name: getattr(each, name) for name in ("actor", "what", "text", "until", "created_at")}
        for each in incident.remarks.all()
    ]
    return subject | {name: getattr(incident, name) for name in fields} | {"remarks": remarks}
