from argparse import Namespace
from inspect import getdoc

from reconciler.actions.offers import ON_A_STEP, definitions
from reconciler.cli import Parser
from reconciler.cli.acting import ActionCommand
from reconciler.cli.base import RefloatCommand
from reconciler.conf import Settings


class Command(RefloatCommand):
    help = f"""Restart, skip or fail one step of a running workflow, while its other steps go on.

    The run is suspended until the step's pod has really gone.

    Exit status: {ActionCommand.statuses}.
    """

    def add_verbs(self, parser: Parser) -> None:
        for name, definition in definitions().items():
            if name.endswith(ON_A_STEP):
                verb = parser.add_verb(_act, name.removesuffix(ON_A_STEP), getdoc(definition) or "")
                ActionCommand(definition).add_arguments(verb)


def _act(options: Namespace, settings: Settings) -> int:
    return ActionCommand(definitions()[options.action]).run(options, settings)
