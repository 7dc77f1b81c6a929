"""Questions, tables and progress on a terminal; plain lines in a pipe."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import msgspec

from reconciler.conf.log_format import is_json, json_line
from reconciler.errors import RefloatError

# Control characters in a workflow's message could move the cursor, or forge a line.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def plain(text: str) -> str:
    return _CONTROL.sub(" ", text)


def say(line: str = "", style: str = "") -> None:
    if style and sys.stdout.isatty():
        from rich.console import Console
        from rich.text import Text

        Console().print(Text(plain(line), style), soft_wrap=True)
    else:
        print(plain(line), flush=True)


def say_sections(sections: Iterable[tuple[str, Sequence[str], str]]) -> None:
    """Each is a heading, its lines and their style. An empty one is left out."""
    for heading, lines, style in sections:
        if lines:
            say(f"{heading}:", "bold")
        for line in lines:
            say(f"  - {line}", style)


def ask(question: str) -> str:
    if not sys.stdin or not sys.stdin.isatty():
        raise RefloatError("Nothing was changed, since there is no terminal to ask on; pass --yes to agree.")
    try:
        return input(plain(question)).strip()
    except EOFError:
        return ""


def warn(line: str) -> None:
    print(json_line("warning", line) if is_json() else f"refloat: {plain(line)}", file=sys.stderr, flush=True)


def announce(line: str, style: str = "") -> None:
    """A daemon's output is collected with its log, so it takes the log's format."""
    if is_json():
        print(json_line("info", " ".join(line.split())), file=sys.stderr, flush=True)
    else:
        say(line, style)


def print_json(value: Any) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(value)) + b"\n")
    sys.stdout.buffer.flush()


def print_table(headers: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for header in headers:
        table.add_column(header, overflow="fold")
    for row in rows:
        table.add_row(*(Text(plain(cell)) for cell in row))
    Console().print(table)


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status("Connecting") as status:
        yield lambda text: status.update(Text(plain(text)))


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int | None], None]]:
    """Call it with how many are done, and of how many if that is known."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
