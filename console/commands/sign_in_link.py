"""Print a link that signs one person in to the console, once. Run it with the console's data folder."""

import getpass
import re
from argparse import ArgumentParser, Namespace

from reconciler.commands.terminal import say
from reconciler.config import Settings
from reconciler.database import open_database
from reconciler.errors import RefloatError

DEFAULT_PORT = 8470


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--user", metavar="NAME", help="the name for the audit log (default: your login name)")
    text = "where the console is reached (default: %(default)s)"
    parser.add_argument("--url", default=f"http://127.0.0.1:{DEFAULT_PORT}", help=text)


def run(options: Namespace, settings: Settings) -> int:
    if options.user is not None and not re.fullmatch(r"[\w.@+-]{1,150}", options.user):
        raise RefloatError(f"{options.user!r} is not a user name; use up to 150 letters, digits and . @ + - _.")
    open_database(settings)
    say(sign_in_url(options.url, options.user or default_user()))
    return 0


def sign_in_url(base: str, username: str) -> str:
    from django.urls import reverse

    from console.access.models import SignInLink

    return base.rstrip("/") + reverse("sign-in", query={"token": SignInLink.issue(username)})


def default_user() -> str:
    try:
        return getpass.getuser()
    except (OSError, KeyError):  # a container's user may have no name
        return "operator"
