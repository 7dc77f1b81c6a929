"""Start a new run of a live or archived workflow, from the beginning and under a new name.

Exit status: 0 Argo took it up, 1 it was not seen to, 2 could not look or write.
"""

from argparse import ArgumentParser, Namespace

from reconciler.cli import acting
from reconciler.cli.base import RefloatCommand
from reconciler.conf.settings import Settings
from reconciler.plans.reruns import resubmission


class Command(RefloatCommand):
    help = __doc__

    def add_arguments(self, parser: ArgumentParser) -> None:
        acting.add_arguments(parser, reaches_archive=True)

    def run(self, options: Namespace, settings: Settings) -> int:
        return acting.act(options, settings, resubmission.NAME)
