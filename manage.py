#!/usr/bin/env python
"""Run a management command: one of Refloat's, or one of Django's own."""

from console import cli

if __name__ == "__main__":
    cli.start(cli.run_django)
