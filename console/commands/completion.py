"""Print a script that completes commands and flags. In ~/.bashrc or ~/.zshrc:

eval "$(refloat completion bash)"
"""

import importlib
import os
from argparse import ArgumentParser, Namespace

import argcomplete

from reconciler.conf.settings import Settings


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "fish"))


def run(options: Namespace, settings: Settings) -> int:
    print(argcomplete.shellcode(["refloat"], shell=options.shell))
    return 0


def complete(commands: dict[str, tuple[str, str]]) -> None:
    """Answer that script, and exit. Only the command that was typed is imported."""
    typed = os.environ.get("COMP_LINE", "").split()[1:]
    root = ArgumentParser("refloat")
    root.add_argument("--version", action="store_true")
    groups = {"": root.add_subparsers()}
    for name, (module, text) in commands.items():
        group, _, last = name.rpartition(" ")
        if group not in groups:
            groups[group] = groups[""].add_parser(group).add_subparsers()
        parser = groups[group].add_parser(last, help=text)
        if typed[: len(name.split())] == name.split():
            importlib.import_module(module).add_arguments(parser)
    argcomplete.autocomplete(root, always_complete_options=False)
