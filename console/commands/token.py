"""Manage API tokens. A token may do what its owner may, and no more than its own role and place allow."""

from argparse import ArgumentParser, Namespace

from reconciler.actors import ROLES
from reconciler.commands import options as shared
from reconciler.commands.terminal import print_json, say
from reconciler.conf.settings import Settings
from reconciler.db.setup import open_database
from reconciler.errors import RefloatError


def add_arguments(parser: ArgumentParser) -> None:
    verb = parser.prog.rpartition(" ")[2]
    parser.set_defaults(verb=verb)
    if verb == "list":
        shared.add_output(parser)
    elif verb == "revoke":
        parser.add_argument("id", type=int, metavar="ID", help="as `refloat token list` shows it")
    else:
        parser.add_argument("label", metavar="LABEL", help="what it is for")
        parser.add_argument("--user", type=shared.not_empty, metavar="NAME", help="its owner (default: you)")
        parser.add_argument("--role", choices=ROLES, default="viewer", help="at most this role (default: viewer)")
        parser.add_argument("--cluster", type=shared.not_empty, metavar="NAME", help="only in this cluster")
        text = "only in this namespace; may be repeated"
        parser.add_argument("-n", "--namespace", action="append", type=shared.namespace_name, metavar="NS", help=text)
        parser.add_argument("--for", dest="length", default="30d", metavar="D", help="how long it lasts (default: 30d)")


def run(options: Namespace, settings: Settings) -> int:
    open_database(settings)
    from console.access import accounts, tokens

    actor = shared.local_actor()
    if options.verb == "create":
        user = accounts.find(options.user) if options.user else accounts.owner(actor)
        place = (options.cluster or "", options.namespace or ())
        say(tokens.issue(actor, user, options.label, options.role, options.length, *place)[1])
    elif options.verb == "revoke":
        if (token := tokens.visible_to(actor).filter(pk=options.id).first()) is None:
            raise RefloatError(f"There is no token {options.id}; see `refloat token list`.")
        tokens.revoke(actor, token)
        say(f"Revoked {token}.")
    elif options.output == "json":
        names = ("id", "label", "role", "namespaces", "state", "created_at", "expires_at", "used_at")
        described = [
            {"user": each.user.username, "cluster": each.cluster_name} | {name: getattr(each, name) for name in names}
            for each in tokens.visible_to(actor)
        ]
        print_json({"tokens": described})
    else:
        for each in tokens.visible_to(actor):
            say(f"{each}: at most {each.scope}, until {each.expires_at:%Y-%m-%d %H:%M} UTC, {each.state}")
    return 0
