"""Questions, tables and progress on a terminal; plain lines in a pipe."""

import re
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TextIO

import msgspec

from reconciler import RefloatError
from reconciler.conf.log_format import is_json, json_line

# Control characters in a workflow's message could move the cursor, or forge a line.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


_streams: ContextVar[tuple[TextIO | None, TextIO | None]] = ContextVar("streams", default=(None, None))


@contextmanager
def output_to(stdout: TextIO | None, stderr: TextIO | None) -> Iterator[None]:
    """Send this thread's output to the streams that `call_command` was given."""
    token = _streams.set((stdout, stderr))
    try:
        yield
    finally:
        _streams.reset(token)


def _stdout() -> TextIO:
    return _streams.get()[0] or sys.stdout


def _stderr() -> TextIO:
    return _streams.get()[1] or sys.stderr


def is_terminal() -> bool:
    return _stdout().isatty()


def plain(text: str) -> str:
    return _CONTROL.sub(" ", text)


def say(line: str = "", style: str = "") -> None:
    if style and is_terminal():
        from rich.console import Console

        Console(file=_stdout()).out(plain(line), style=style, highlight=False)
    else:
        print(plain(line), file=_stdout(), flush=True)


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
    print(json_line("warning", line) if is_json() else f"refloat: {plain(line)}", file=_stderr(), flush=True)


def announce(line: str, style: str = "") -> None:
    """A daemon's output is collected with its log, so it takes the log's format."""
    if is_json():
        print(json_line("info", " ".join(line.split())), file=_stderr(), flush=True)
    else:
        say(line, style)


def write_bytes(data: bytes) -> None:
    """Write UTF-8 as it is, whatever the locale."""
    if buffer := getattr(_stdout(), "buffer", None):
        buffer.write(data)
    else:
        _stdout().write(data.decode())


def print_json(value: Any) -> None:
    write_bytes(msgspec.json.format(msgspec.json.encode(value)) + b"\n")
    _stdout().flush()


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
    Console(file=_stdout()).print(table)


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    if not _stderr().isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.text import Text

    with Console(file=_stderr()).status("Connecting") as status:
        yield lambda text: status.update(Text(plain(text)))


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int | None], None]]:
    """Call it with how many are done, and of how many if that is known."""
    if not _stderr().isatty():
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(file=_stderr()), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def interrupt_on_sigterm() -> None:
    """Make SIGTERM act like Ctrl-C. Only the main thread may, and `call_command` can run on another."""
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, signal.default_int_handler)
