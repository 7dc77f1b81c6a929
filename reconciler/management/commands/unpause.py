from argparse import Namespace

from reconciler.automation import brakes
from reconciler.cli import flags, say
from reconciler.cli.base import RefloatCommand
from reconciler.conf import Settings
from reconciler.db.setup import open_known_database


class Command(RefloatCommand):
    help = "Let unattended repair go on after `refloat pause`."

    def run(self, options: Namespace, settings: Settings) -> None:
        open_known_database(settings)

        say("Unattended repair goes on." if brakes.unpause(flags.local_actor()) else "It was not paused.")
