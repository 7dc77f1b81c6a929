"""Manage who may do what in the console.

viewer     sees runs, their logs and their audit records
operator   also stops, terminates, suspends, resumes, retries and resubmits, and runs the repairs that lose nothing
admin      also deletes, forces, and runs the repairs with a cost; granted everywhere, also pauses and manages users
"""

from argparse import ArgumentParser, Namespace

from reconciler.actors import ROLES
from reconciler.commands import options as shared
from reconciler.commands.terminal import print_json, say, warn
from reconciler.conf.settings import Settings
from reconciler.db.setup import open_database
from reconciler.errors import RefloatError


def add_arguments(parser: ArgumentParser) -> None:
    verb = parser.prog.rpartition(" ")[2]
    parser.set_defaults(verb=verb)
    if verb == "list":
        shared.add_output(parser)
        return
    if verb == "grant":
        parser.add_argument("role", choices=ROLES)
    parser.add_argument("subject", metavar="WHO", help="a user's name, or group:NAME")
    parser.add_argument("--cluster", type=shared.not_empty, metavar="NAME", help="only in this cluster (default: all)")
    text = "only in this namespace; may be repeated (default: all)"
    parser.add_argument("-n", "--namespace", action="append", type=shared.namespace_name, metavar="NS", help=text)


def run(options: Namespace, settings: Settings) -> int:
    open_database(settings)
    from console.access import accounts
    from console.access.models import Binding
    from reconciler.models import Cluster

    if options.verb == "list":
        if options.output == "json":
            rows = Binding.objects.values_list("subject", "role", "cluster_name", "namespace")
            print_json(
                {"roles": [dict(zip(("subject", "role", "cluster", "namespace"), r, strict=True)) for r in rows]}
            )
        else:
            for line in [
                *(f"{each} is admin everywhere, by REFLOAT_ADMINS" for each in settings.admins),
                *Binding.objects.all(),
            ]:
                say(str(line))
        return 0
    actor, cluster, namespaces = shared.local_actor(), options.cluster or "", options.namespace or [""]
    if options.verb == "grant":
        for namespace in namespaces:
            say(f"{accounts.grant(actor, options.subject, options.role, cluster, namespace)}.")
        if cluster and not Cluster.objects.filter(name=cluster).exists():
            warn(f"No cluster named {cluster} has been seen yet; the role counts once one is.")
        return 0
    subject = options.subject if options.subject.isprintable() else ""
    held = list(Binding.objects.filter(subject=subject, cluster_name=cluster, namespace__in=namespaces))
    if len(held) < len(set(namespaces)):
        raise RefloatError(f"{options.subject} has no role in exactly that place; see `refloat role list`.")
    for binding in held:
        say(f"Revoked: {binding}.")
        accounts.revoke(actor, binding)
    return 0
