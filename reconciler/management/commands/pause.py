from argparse import ArgumentParser, Namespace

from reconciler.automation import brakes
from reconciler.cli import flags, say
from reconciler.cli.base import RefloatCommand
from reconciler.conf import Settings
from reconciler.db.setup import open_known_database
from reconciler.plans import timestamp


class Command(RefloatCommand):
    help = "Hold all unattended repair, in every process that shares this database. People can still act."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--reason", required=True, help="why, for whoever finds it paused")
        parser.add_argument(
            "--for",
            dest="length",
            type=flags.duration,
            metavar="D",
            help="end by itself after this long (default: only by `refloat unpause`)",
        )

    def run(self, options: Namespace, settings: Settings) -> None:
        open_known_database(settings)

        pause = brakes.pause(flags.local_actor(), options.reason, options.length)
        until = timestamp(pause.ended_at) if pause.ended_at else "`refloat unpause`"
        say(f"Unattended repair is paused until {until}. A repair that has begun to write is seen through.")
