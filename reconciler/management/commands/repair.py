from argparse import ArgumentParser, Namespace

from reconciler import RefloatError
from reconciler.actions.offers import with_own_commands
from reconciler.actions.remedy import REPAIR, Remedy
from reconciler.cli.acting import ActionCommand
from reconciler.conf import Settings


class Command(ActionCommand):
    statuses = "0 it worked or nothing was stuck, 1 the workflow is left stuck, 2 could not look or write"

    def __init__(self) -> None:
        super().__init__(Remedy(REPAIR))

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            "--remedy", dest="action", default=REPAIR, metavar="R", help="a name from `diagnose` (default: the first)"
        )

    def run(self, options: Namespace, settings: Settings) -> int:
        if options.action in with_own_commands():
            raise RefloatError(f"{options.action} is not a remedy; use `refloat {options.action}`.")
        return super().run(options, settings)
