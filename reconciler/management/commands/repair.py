"""Preview a remedy for a stuck workflow, or for many, run it, and wait to see it work.

A run that has left the cluster is repaired in the archive.

Exit status: 0 it worked or nothing was stuck, 1 the workflow is left stuck, 2 could not look or write.
"""

from argparse import ArgumentParser, Namespace

from reconciler.actions.offers import CONTROLS, REPAIR
from reconciler.cli import acting
from reconciler.cli.base import RefloatCommand
from reconciler.conf.settings import Settings
from reconciler.errors import RefloatError


class Command(RefloatCommand):
    help = __doc__

    def add_arguments(self, parser: ArgumentParser) -> None:
        acting.add_arguments(parser, reaches_archive=True)
        parser.add_argument("--remedy", default=REPAIR, metavar="R", help="a name from `diagnose` (default: the first)")

    def run(self, options: Namespace, settings: Settings) -> int:
        if options.remedy in CONTROLS:
            raise RefloatError(f"{options.remedy} is not a remedy; use `refloat {options.remedy}`.")
        return acting.act(options, settings, options.remedy)
