"""Let unattended repair go on after `refloat pause`."""

from argparse import ArgumentParser, Namespace

from reconciler.commands import options as shared
from reconciler.commands.terminal import say
from reconciler.config import Settings
from reconciler.database import open_known_database


def add_arguments(parser: ArgumentParser) -> None:
    """It takes none."""


def run(options: Namespace, settings: Settings) -> int:
    open_known_database(settings)
    from reconciler.engine import handling

    say("Unattended repair goes on." if handling.unpause(shared.local_actor()) else "It was not paused.")
    return 0
