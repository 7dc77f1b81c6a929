from argparse import ArgumentParser, Namespace

from reconciler.automation import brakes
from reconciler.cli import console_for, flags, say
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
        flags.add_server(parser)

    def run(self, options: Namespace, settings: Settings) -> None:
        if console := console_for(options, settings):
            body = {"reason": options.reason, "length": flags.in_seconds(options.length)}
            pause = console.post("/brakes/pause", brakes.Brakes, body).pause
            ends_at = pause and pause.until
        else:
            open_known_database(settings)
            ends_at = brakes.pause(flags.local_actor(), options.reason, options.length).ended_at
        until = timestamp(ends_at) if ends_at else "`refloat unpause`"
        say(f"Unattended repair is paused until {until}. A repair that has begun to write is seen through.")
