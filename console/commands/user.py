"""Manage the console's users. A new one has no role until `refloat role grant` gives one.

People who come by OIDC or through a proxy need no adding: they appear at their first visit.
"""

import getpass
import sys
from argparse import ArgumentParser, Namespace

from reconciler.commands import options as shared
from reconciler.commands.terminal import print_json, say
from reconciler.conf.settings import Settings
from reconciler.db.setup import open_database
from reconciler.errors import RefloatError


def add_arguments(parser: ArgumentParser) -> None:
    verb = parser.prog.rpartition(" ")[2]
    parser.set_defaults(verb=verb)
    if verb == "list":
        return shared.add_output(parser)
    parser.add_argument("name", metavar="NAME")
    if verb == "add":
        parser.add_argument("--group", action="append", default=[], help="a group of theirs; may be repeated")
        parser.add_argument("--no-password", action="store_true", help="they sign in only by `refloat sign-in-link`")
    if verb in ("add", "password"):
        parser.epilog = "The password is asked for, or without a terminal is the first line of standard input."
    if verb == "groups":
        parser.add_argument("group", nargs="*", metavar="GROUP", help="all of their groups")
    return None


def run(options: Namespace, settings: Settings) -> int:
    open_database(settings)
    from console.access import accounts

    actor = shared.local_actor()
    match options.verb:
        case "list":
            _list(options.output)
        case "add":
            accounts.add(actor, options.name, "" if options.no_password else _password(), options.group)
            say(f"Added {options.name}. To give them a role: refloat role grant viewer {options.name} -n NAMESPACE")
        case "password":
            accounts.change(actor, accounts.find(options.name).username, password=_password())
            say(f"Changed the password of {options.name}, and ended their sessions.")
        case "groups":
            user = accounts.change(actor, options.name, groups=options.group)
            say(f"The groups of {user}: {', '.join(user.groups) or 'none'}.")
        case "remove":
            accounts.remove(actor, options.name)
            say(f"Removed {options.name}, with their roles and tokens.")
        case verb:
            accounts.change(actor, options.name, is_active=verb == "enable")
            say(f"{options.name} is {verb}d.")
    return 0


def _list(output: str) -> None:
    from console.access.models import User

    users = User.objects.order_by("username")
    if output == "json":
        names = ("means", "is_active", "groups", "last_login")
        print_json({"users": [{"name": u.username} | {name: getattr(u, name) for name in names} for u in users]})
        return
    for user in users:
        groups = f", in {', '.join(user.groups)}" if user.groups else ""
        say(f"{user}: by {user.means}{groups}{'' if user.is_active else ', disabled'}")


def _password() -> str:
    if sys.stdin.isatty():
        if (password := getpass.getpass("Password: ")) != getpass.getpass("Again: "):
            raise RefloatError("The two passwords differ; try again.")
    else:
        password = sys.stdin.buffer.readline(8192).decode("utf-8-sig", "surrogateescape").rstrip("\r\n")
    if not password:
        raise RefloatError("No password was given; type one, or send it as the first line of standard input.")
    return password
