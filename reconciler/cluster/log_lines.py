"""From the bytes of a log to lines of plain text, and finding one's place in them again."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from reconciler.cluster.errors import TransientError
from reconciler.utils import shortened

LONGEST_LINE = 8000  # bytes
_STAMP = r"[12]\d{3}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d{1,9})?(?:Z|[+-]\d\d:\d\d)"
_STAMPED = re.compile(f"({_STAMP}) ".encode())
_ROOM_FOR_STAMP = 40
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|[ -/]*[0-~])")
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_DISORDER = timedelta(seconds=1)  # stdout and stderr are stamped apart, so their times can cross


class Line(NamedTuple):
    stamp: str
    text: str


class LineSplitter:
    """Holds little more than `longest` bytes, however long a line is."""

    def __init__(self, longest: int = LONGEST_LINE) -> None:
        self._longest = longest
        self._rest = b""

    def feed(self, chunk: bytes) -> list[Line]:
        *whole, rest = (self._rest + chunk).split(b"\n")
        self._rest = rest[: self._longest + _ROOM_FOR_STAMP]
        return [self._parsed(line) for line in whole if line]

    def finish(self) -> list[Line]:
        """The last line, if it has no newline."""
        return self.feed(b"\n")

    def read(self, chunks: Iterable[bytes]) -> Iterator[Line]:
        for chunk in chunks:
            yield from self.feed(chunk)
        yield from self.finish()

    def _parsed(self, raw: bytes) -> Line:
        if not (stamp := _STAMPED.match(raw)):  # the kubelet reports its own faults in the body, under a 200
            raise TransientError(f"The pod's node answered: {shortened(plain(raw), 300).rstrip('.')}.")
        text = raw[stamp.end() :]
        return Line(stamp[1].decode(), plain(text[: self._longest]) + " … (cut)" * (len(text) > self._longest))


def plain(raw: bytes) -> str:
    """Without terminal escapes. A progress bar's carriage returns become spaces."""
    text = _ESCAPES.sub("", raw.decode(errors="replace"))
    return _CONTROLS.sub("", text.strip("\r").replace("\r", " "))


@dataclass(frozen=True)
class Cursor:
    """A place in a log: after this many lines in a row with this time."""

    stamp: str = ""
    count: int = 0

    @classmethod
    def parse(cls, text: str) -> "Cursor":
        if not text:
            return cls()
        if not (found := re.fullmatch(rf"({_STAMP})~(\d{{1,9}})", text)):
            raise ValueError("not a place in a log")
        datetime.fromisoformat(found[1])
        return cls(found[1], int(found[2]))

    def __str__(self) -> str:
        return f"{self.stamp}~{self.count}" if self.stamp else ""

    @property
    def since(self) -> datetime | None:
        """Where to start reading, so as to pass this place. Kubernetes takes only whole seconds."""
        return datetime.fromisoformat(self.stamp) - _DISORDER if self.stamp else None


class Bookmark:
    """Lets through the lines that follow a cursor, and moves it along."""

    def __init__(self, cursor: Cursor) -> None:
        self.cursor = cursor
        self._to_pass = cursor.count

    def unseen(self, lines: list[Line]) -> list[Line]:
        fresh = []
        for line in lines:
            if self._to_pass and self._is_seen(line):
                continue
            self.cursor = Cursor(line.stamp, self.cursor.count + 1 if line.stamp == self.cursor.stamp else 1)
            fresh.append(line)
        return fresh

    def _is_seen(self, line: Line) -> bool:
        if line.stamp == self.cursor.stamp:
            self._to_pass -= 1
        elif datetime.fromisoformat(line.stamp) > datetime.fromisoformat(self.cursor.stamp) + _DISORDER:
            self._to_pass = 0  # the node has rotated that line away
            return False
        return True
