from argparse import ArgumentParser, Namespace

import argcomplete

from reconciler.cli import write_bytes
from reconciler.cli.base import RefloatCommand
from reconciler.conf import Settings


class Command(RefloatCommand):
    help = """Print a script that completes commands and flags. In ~/.bashrc or ~/.zshrc:

    eval "$(refloat completion bash)"
    """

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("shell", choices=("bash", "zsh", "fish"))

    def run(self, options: Namespace, settings: Settings) -> None:
        write_bytes(f"{argcomplete.shellcode(['refloat'], shell=options.shell)}\n".encode())
