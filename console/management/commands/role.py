from argparse import Namespace

from console.access import accounts
from console.access.models import Binding
from reconciler import ROLES, RefloatError
from reconciler.cli import Parser, flags, print_json, say, warn
from reconciler.cli.base import RefloatCommand
from reconciler.conf import Settings
from reconciler.models import Cluster


class Command(RefloatCommand):
    help = """Manage who may do what in the console.

    viewer     sees runs, their logs and their audit records
    operator   also stops, suspends, resumes, retries, approves and acts on steps, and runs repairs that lose nothing
    editor     also sets an image, a parameter or an output, which is running code as the workflow's service account
    admin      also deletes, forces, and runs the repairs with a cost; granted everywhere, also pauses and manages users
    """
    opens_database = True

    def add_verbs(self, parser: Parser) -> None:
        grant = parser.add_verb(_grant)
        grant.add_argument("role", choices=ROLES)
        for verb in (grant, parser.add_verb(_revoke)):
            verb.add_argument("subject", metavar="WHO", help="a user's name, or group:NAME")
            verb.add_argument(
                "--cluster", type=flags.not_empty, metavar="NAME", help="only in this cluster (default: all)"
            )
            flags.add_namespaces(verb)
        flags.add_output(parser.add_verb(_list))


def _grant(options: Namespace, settings: Settings) -> None:
    """Give a user or a group a role."""
    cluster = options.cluster or ""
    for namespace in options.namespace or [""]:
        say(f"{accounts.grant(flags.local_actor(), options.subject, options.role, cluster, namespace)}.")
    if cluster and not Cluster.objects.filter(name=cluster).exists():
        warn(f"No cluster named {cluster} has been seen yet; the role counts once one is.")


def _revoke(options: Namespace, settings: Settings) -> None:
    """Take a role away."""
    namespaces = set(options.namespace or [""])
    subject = options.subject if options.subject.isprintable() else ""
    held = Binding.objects.filter(subject=subject, cluster_name=options.cluster or "", namespace__in=namespaces)
    if len(held) < len(namespaces):
        raise RefloatError(f"{options.subject} has no role in exactly that place; see `refloat role list`.")
    for binding in held:
        say(f"Revoked: {binding}.")
        accounts.revoke(flags.local_actor(), binding)


def _list(options: Namespace, settings: Settings) -> None:
    """Show every role that was granted."""
    if options.output == "json":
        rows = Binding.objects.values_list("subject", "role", "cluster_name", "namespace")
        print_json(
            {"roles": [dict(zip(("subject", "role", "cluster", "namespace"), row, strict=True)) for row in rows]}
        )
        return
    for admin in settings.admins:
        say(f"{admin} is admin everywhere, by REFLOAT_ADMINS")
    for binding in Binding.objects.all():
        say(str(binding))
