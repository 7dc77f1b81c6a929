from argparse import Namespace

from console.access import accounts, tokens
from reconciler import ROLES, RefloatError
from reconciler.cli import Parser, flags, print_json, say
from reconciler.cli.base import RefloatCommand
from reconciler.conf import Settings


class Command(RefloatCommand):
    help = "Manage API tokens. A token may do what its owner may, and no more than its own role and place allow."
    opens_database = True

    def add_verbs(self, parser: Parser) -> None:
        create = parser.add_verb(_create)
        create.add_argument("label", metavar="LABEL", help="what it is for")
        create.add_argument("--user", type=flags.not_empty, metavar="NAME", help="its owner (default: you)")
        create.add_argument("--role", choices=ROLES, default="viewer", help="at most this role (default: viewer)")
        create.add_argument("--cluster", type=flags.not_empty, metavar="NAME", help="only in this cluster")
        flags.add_namespaces(create)
        create.add_argument("--for", dest="length", default="30d", metavar="D", help="how long it lasts (default: 30d)")
        parser.add_verb(_revoke).add_argument("id", type=int, metavar="ID", help="as `refloat token list` shows it")
        flags.add_output(parser.add_verb(_list))


def _create(options: Namespace, settings: Settings) -> None:
    """Print a new API token."""
    actor = flags.local_actor()
    user = accounts.find(options.user) if options.user else accounts.owner(actor)
    place = (options.cluster or "", options.namespace)
    say(tokens.issue(actor, user, options.label, options.role, options.length, *place)[1])


def _revoke(options: Namespace, settings: Settings) -> None:
    """End a token."""
    actor = flags.local_actor()
    if (token := tokens.visible_to(actor).filter(pk=options.id).first()) is None:
        raise RefloatError(f"There is no token {options.id}; see `refloat token list`.")
    tokens.revoke(actor, token)
    say(f"Revoked {token}.")


def _list(options: Namespace, settings: Settings) -> None:
    """Show every token, without its secret."""
    visible = tokens.visible_to(flags.local_actor())
    if options.output == "json":
        names = ("id", "label", "role", "namespaces", "state", "created_at", "expires_at", "used_at")
        described = [
            {"user": token.user.username, "cluster": token.cluster_name}
            | {name: getattr(token, name) for name in names}
            for token in visible
        ]
        print_json({"tokens": described})
        return
    for token in visible:
        say(f"{token}: at most {token.scope}, until {token.expires_at:%Y-%m-%d %H:%M} UTC, {token.state}")
