"""The argument parser of every command."""

import inspect
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Callable
from functools import cached_property
from typing import Any, NoReturn, Self

from reconciler import RefloatError
from reconciler.conf import Settings

Run = Callable[[Namespace, Settings], int | None]


class Parser(ArgumentParser):
    _is_parsing = False

    def __init__(self, prog: str, **options: Any) -> None:
        super().__init__(prog, formatter_class=RawDescriptionHelpFormatter, allow_abbrev=False, **options)

    def add_verb(self, run: Run, name: str = "", text: str = "") -> Self:
        """Add a subcommand, such as `export` to `archive`. By default its function names and describes it."""
        text = text or inspect.getdoc(run) or ""
        summary = text.partition("\n")[0].partition(". ")[0].removesuffix(".")
        verb: Self = self._verbs.add_parser(name or run.__name__.lstrip("_"), help=summary, description=text)
        verb.set_defaults(run=run)
        return verb

    @cached_property
    def _verbs(self) -> Any:
        return self.add_subparsers(title="commands", required=True)

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        """Let flags stand between the other arguments, as kubectl does. To do so, argparse calls this method again."""
        if self._subparsers or self._is_parsing:
            return super().parse_known_args(args, namespace)
        self._is_parsing = True
        try:
            return self.parse_known_intermixed_args(args, namespace)
        finally:
            self._is_parsing = False

    def error(self, message: str) -> NoReturn:
        raise self.failure(f"{message}; see `{self.prog} --help`.")

    def failure(self, message: str) -> Exception:
        return RefloatError(message)
