"""The base class of Refloat's management commands."""

import sys
from argparse import Namespace
from collections.abc import Callable
from inspect import cleandoc
from types import SimpleNamespace
from typing import Any, cast

from django.core.management import get_commands
from django.core.management.base import BaseCommand, CommandError

from reconciler import RefloatError
from reconciler.cli.parser import Parser, Run
from reconciler.cli.sources import settings_for
from reconciler.cli.terminal import output_to, warn
from reconciler.conf import Settings, load_settings
from reconciler.db.setup import open_database, storage_faults_explained


class ExitStatusError(CommandError):
    """The command ran to its end, and its output says why the status is not 0."""


class _DjangosOptions(BaseCommand):
    suppressed_base_arguments = {
        *("--version", "--verbosity", "--settings", "--pythonpath", "--traceback", "--no-color", "--force-color")
    }
    requires_system_checks = []


class _Parser(Parser):
    def failure(self, message: str) -> Exception:
        return CommandError(message, returncode=2)


class RefloatCommand(BaseCommand):
    """A subclass defines `add_arguments` and `run`, or else `add_verbs`.

    Under `call_command`, an exit status other than 0 is the `returncode` of a `CommandError`.
    """

    requires_system_checks = []
    opens_database = False  # otherwise it does so itself, once it has checked its arguments

    def run(self, options: Namespace, settings: Settings) -> int | None:
        """Do the work, and return the exit status. None means 0."""
        return cast(Run, options.run)(options, settings)

    def add_arguments(self, parser: Any) -> None:
        self.add_verbs(parser)

    def add_verbs(self, parser: Parser) -> None:
        """Call `parser.add_verb` for each subcommand, if it has any."""

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> Any:
        standard = _DjangosOptions().create_parser(prog_name, subcommand, add_help=False)
        parser = _Parser(f"refloat {subcommand.replace('_', '-')}", description=cleandoc(self.help), parents=[standard])
        self.add_arguments(parser)
        return parser

    def handle(self, *args: str, **options: Any) -> None:
        try:
            settings = settings_for(Namespace(**options), load_settings())
            with output_to(options.get("stdout"), options.get("stderr")), storage_faults_explained(settings):
                if self.opens_database:
                    open_database(settings)
                status = self.run(Namespace(**options), settings)
        except RefloatError as error:
            raise CommandError(str(error), returncode=2) from error
        if status:
            raise ExitStatusError(f"The command ended with status {status}.", returncode=int(status))

    def run_from_argv(self, argv: list[str]) -> None:
        """Report an error in Refloat's log format, which Django's own method does not know."""
        try:
            self.execute(**vars(self.create_parser(argv[0], argv[1]).parse_args(argv[2:])))
        except CommandError as error:
            if not isinstance(error, ExitStatusError):
                warn(str(error))
            sys.exit(error.returncode)


def register_command(app: str, name: str, make: Callable[[], BaseCommand]) -> None:
    """Add a command that has no module of that name, which is all that Django looks for."""
    module: Any = SimpleNamespace(Command=make)
    sys.modules[f"{app}.management.commands.{name}"] = module
    get_commands()[name] = app
