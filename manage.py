#!/usr/bin/env python
"""Refloat's commands, and Django's own for development."""

import os
import sys

from console import cli


def main() -> int:
    if len(sys.argv) < 2 or sys.argv[1] in (*(name.split()[0] for name in cli.COMMANDS), "-h", "--help"):
        cli.start()
    from django.core.management import execute_from_command_line

    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "console.settings")
    execute_from_command_line(sys.argv)
    return 0


if __name__ == "__main__":
    sys.exit(main())
