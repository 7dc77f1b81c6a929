"""Run a failed workflow again from where it failed, or from a step. One that has left the cluster is created again.

Exit status: 0 Argo took it up, 1 it was not seen to, 2 could not look or write.
"""

from argparse import ArgumentParser, Namespace

from reconciler.cli import acting
from reconciler.cli.base import RefloatCommand
from reconciler.conf.settings import Settings
from reconciler.plans.reruns import retrying


class Command(RefloatCommand):
    help = __doc__

    def add_arguments(self, parser: ArgumentParser) -> None:
        acting.add_arguments(parser, reaches_archive=True)
        text = "also run this step again, and all that follows it: its name or node ID"
        parser.add_argument("--from", dest="step", default="", metavar="STEP", help=text)

    def run(self, options: Namespace, settings: Settings) -> int:
        return acting.act(options, settings, retrying.NAME, options.step)
