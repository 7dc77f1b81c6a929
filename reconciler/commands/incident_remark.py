"""Tell the others on call where a stuck workflow stands. It changes nothing in the cluster.

While it is acknowledged or muted, it raises no alert and is not repaired unattended. A muted one also leaves the exit
status of `reconcile` alone.
"""

from argparse import ArgumentParser, Namespace

from reconciler.commands import options as shared
from reconciler.commands.terminal import say
from reconciler.conf.settings import Settings
from reconciler.db.setup import open_known_database
from reconciler.errors import RefloatError
from reconciler.plans.writes import timestamp
from reconciler.utils.phrases import listed


def add_arguments(parser: ArgumentParser) -> None:
    verb = parser.prog.rpartition(" ")[2]
    parser.add_argument("workflow", metavar="NS/NAME")
    parser.add_argument("text", nargs=None if verb == "note" else "?", default="", metavar="TEXT", help="a note")
    parser.add_argument("--cluster", metavar="NAME", help="needed when it is stuck in several")
    parser.set_defaults(what="acknowledge" if verb == "ack" else verb, length=None, take_over=False)
    if verb == "mute":
        parser.add_argument("--for", dest="length", type=shared.duration, required=True, metavar="D", help="such as 2h")
    if verb == "ack":
        parser.add_argument("--take-over", action="store_true", help="although someone else is on it")


def run(options: Namespace, settings: Settings) -> int:
    namespace, _, name = options.workflow.partition("/")
    if not (namespace and name and options.workflow.isprintable()):
        raise RefloatError(f"{options.workflow!r} is not a workflow's name; write NAMESPACE/NAME.")
    open_known_database(settings)
    from reconciler.incidents import remarks
    from reconciler.models import Incident, Remark

    roots = Incident.objects.roots().filter(namespace=namespace, workflow__name=name).select_related("cluster")
    found = [each for each in roots.order_by("-pk") if options.cluster in (None, each.cluster.name)]
    if not found:
        raise RefloatError(f"{options.workflow} has no open incident; `refloat incident list` shows those that do.")
    if len({each.cluster_id for each in found}) > 1:
        raise RefloatError(f"It is stuck in {listed(each.cluster.name for each in found)}; name one with --cluster.")
    what = Remark.What(options.what)
    made = remarks.remark(found[0], shared.local_actor(), what, options.text, options.length, options.take_over)
    say(f"{options.workflow} ({found[0].kind}): {made}" + (f" until {timestamp(made.until)}." if made.until else "."))
    return 0
