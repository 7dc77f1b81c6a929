from argparse import ArgumentParser, Namespace
from urllib.parse import urlencode

from console.access import accounts
from console.access.models import SignInLink, User
from reconciler.audit import auditing
from reconciler.cli import flags, say
from reconciler.cli.base import RefloatCommand
from reconciler.conf import Settings
from reconciler.db.setup import open_database

DEFAULT_PORT = 8470


class Command(RefloatCommand):
    help = "Print a link that signs one person in to the console, once. Run it with the console's data folder."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--user",
            type=flags.not_empty,
            metavar="NAME",
            help="a user of the console (default: you, who begin as an admin)",
        )
        parser.add_argument(
            "--url",
            help=f"where the console is reached (default: REFLOAT_PUBLIC_URL, or else http://127.0.0.1:{DEFAULT_PORT})",
        )

    def run(self, options: Namespace, settings: Settings) -> None:
        open_database(settings)
        actor = flags.local_actor()
        user = accounts.find(options.user) if options.user else accounts.owner(actor)
        auditing.done(actor, "sign-in-link", user.username)
        say(sign_in_url(options.url or settings.public_url or f"http://127.0.0.1:{DEFAULT_PORT}", user))


def sign_in_url(base: str, user: User) -> str:
    return f"{base.rstrip('/')}/sign-in/?{urlencode({'token': SignInLink.issue(user)})}"
