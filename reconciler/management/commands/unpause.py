from argparse import ArgumentParser, Namespace

from reconciler.automation import brakes
from reconciler.cli import console_for, flags, say
from reconciler.cli.base import RefloatCommand
from reconciler.conf import Settings
from reconciler.db.setup import open_known_database


class Command(RefloatCommand):
    help = "Let unattended repair go on after `refloat pause`."

    def add_arguments(self, parser: ArgumentParser) -> None:
        flags.add_server(parser)

    def run(self, options: Namespace, settings: Settings) -> None:
        if console := console_for(options, settings):
            was_paused = console.get("/brakes", brakes.Brakes).pause is not None
            console.request("DELETE", "/brakes/pause", {})
        else:
            open_known_database(settings)
            was_paused = brakes.unpause(flags.local_actor())
        say("Unattended repair goes on." if was_paused else "It was not paused.")
