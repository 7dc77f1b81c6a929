"""What commands share. These parts need no Django; `base` has the base class, which does."""

from reconciler.cli.parser import Parser
from reconciler.cli.sources import Source, connect, console_for, every_source, one_source, workflow_name
from reconciler.cli.terminal import (
    announce,
    ask,
    is_terminal,
    print_json,
    progress,
    progress_bar,
    say,
    warn,
    write_bytes,
)

__all__ = [
    "Parser",
    "Source",
    "announce",
    "ask",
    "connect",
    "console_for",
    "every_source",
    "is_terminal",
    "one_source",
    "print_json",
    "progress",
    "progress_bar",
    "say",
    "warn",
    "workflow_name",
    "write_bytes",
]
