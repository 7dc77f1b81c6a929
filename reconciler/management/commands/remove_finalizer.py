"""Remove one named finalizer from a workflow, skipping the clean-up that it stands for.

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
        parser.add_argument("finalizer", nargs="?", default="", metavar="FINALIZER", help="needed when it has several")

    def run(self, options: Namespace, settings: Settings) -> int:
        if acting.selects_many(options) and not options.finalizer:  # then the one word given is the finalizer
            options.workflow, options.finalizer = None, options.workflow or ""
        return acting.act(options, settings, "remove-finalizer", options.finalizer)
