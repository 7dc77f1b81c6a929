import getpass
import sys
from argparse import Namespace

from console.access import accounts
from console.access.models import User
from reconciler import RefloatError
from reconciler.cli import Parser, flags, print_json, say
from reconciler.cli.base import RefloatCommand
from reconciler.conf import Settings


class Command(RefloatCommand):
    help = """Manage the console's users. A new one has no role until `refloat role grant` gives one.

    People who come by OIDC or through a proxy need no adding: they appear at their first visit.
    """
    opens_database = True

    def add_verbs(self, parser: Parser) -> None:
        flags.add_output(parser.add_verb(_list))
        verbs = {run: parser.add_verb(run) for run in (_add, _password, _groups, _disable, _enable, _remove)}
        for verb in verbs.values():
            verb.add_argument("name", metavar="NAME")
        verbs[_add].add_argument("--group", action="append", default=[], help="a group of theirs; may be repeated")
        verbs[_add].add_argument(
            "--no-password", action="store_true", help="they sign in only by `refloat sign-in-link`"
        )
        verbs[_groups].add_argument("group", nargs="*", metavar="GROUP", help="all of their groups")


def _list(options: Namespace, settings: Settings) -> None:
    """Show every user."""
    users = User.objects.order_by("username")
    if options.output == "json":
        names = ("means", "is_active", "groups", "last_login")
        print_json(
            {"users": [{"name": user.username} | {name: getattr(user, name) for name in names} for user in users]}
        )
        return
    for user in users:
        groups = f", in {', '.join(user.groups)}" if user.groups else ""
        say(f"{user}: by {user.means}{groups}{'' if user.is_active else ', disabled'}")


def _add(options: Namespace, settings: Settings) -> None:
    """Add a local user. The password is asked for, or without a terminal is the first line of standard input."""
    accounts.add(flags.local_actor(), options.name, "" if options.no_password else _read_password(), options.group)
    say(f"Added {options.name}. To give them a role: refloat role grant viewer {options.name} -n NAMESPACE")


def _password(options: Namespace, settings: Settings) -> None:
    """Set a local user's password. It is asked for, or without a terminal is the first line of standard input."""
    accounts.change(flags.local_actor(), accounts.find(options.name).username, password=_read_password())
    say(f"Changed the password of {options.name}, and ended their sessions.")


def _groups(options: Namespace, settings: Settings) -> None:
    """Set a local user's groups."""
    user = accounts.change(flags.local_actor(), options.name, groups=options.group)
    say(f"The groups of {user}: {', '.join(user.groups) or 'none'}.")


def _disable(options: Namespace, settings: Settings) -> None:
    """Shut a user out, with their sessions and tokens."""
    accounts.change(flags.local_actor(), options.name, is_active=False)
    say(f"{options.name} is disabled.")


def _enable(options: Namespace, settings: Settings) -> None:
    """Let a disabled user in again."""
    accounts.change(flags.local_actor(), options.name, is_active=True)
    say(f"{options.name} is enabled.")


def _remove(options: Namespace, settings: Settings) -> None:
    """Remove a user, with their roles and tokens."""
    accounts.remove(flags.local_actor(), options.name)
    say(f"Removed {options.name}, with their roles and tokens.")


def _read_password() -> str:
    if sys.stdin.isatty():
        if (password := getpass.getpass("Password: ")) != getpass.getpass("Again: "):
            raise RefloatError("The two passwords differ; try again.")
    else:
        password = sys.stdin.buffer.readline(8192).decode("utf-8-sig", "surrogateescape").rstrip("\r\n")
    if not password:
        raise RefloatError("No password was given; type one, or send it as the first line of standard input.")
    return password
