"""End a workflow early. After `stop` its exit handlers still run; after `terminate` they do not.

Exit status: 0 it worked, 1 it was not seen to, 2 could not look or write.
"""

from argparse import ArgumentParser, Namespace

from reconciler.cli import acting
from reconciler.cli.base import RefloatCommand
from reconciler.conf.settings import Settings


class Command(RefloatCommand):
    help = __doc__

    def add_arguments(self, parser: ArgumentParser) -> None:
        acting.add_arguments(parser)

    def run(self, options: Namespace, settings: Settings) -> int:
        return acting.act(options, settings, "terminate")
