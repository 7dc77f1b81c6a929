"""Let unattended repair go on after `refloat pause`."""

from argparse import ArgumentParser, Namespace

from reconciler.automation import brakes
from reconciler.commands import options as shared
from reconciler.commands.terminal import say
from reconciler.conf.settings import Settings
from reconciler.db.setup import open_known_database


def add_arguments(parser: ArgumentParser) -> None:
    """It takes none."""


def run(options: Namespace, settings: Settings) -> int:
    open_known_database(settings)

    say("Unattended repair goes on." if brakes.unpause(shared.local_actor()) else "It was not paused.")
    return 0
