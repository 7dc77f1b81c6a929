"""A proxy through which the cluster's time passes faster: every timestamp, and the Date header, is stretched."""

import re
import time
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import lru_cache

from tests.support.plane import ControlPlane
from tests.support.proxy import Proxy

SPEED = 10
_TIMESTAMP = re.compile(rb'(?<=")20\d\d-\d\d-\d\dT\d\d:\d\d:\d\d(?=(?:\.\d+)?Z")')


class FastProxy(Proxy):
    def __init__(self, plane: ControlPlane) -> None:
        super().__init__(plane)
        self._origin = int(time.time())

    def now(self) -> float:
        return self._origin + (time.time() - self._origin) * SPEED

    def outgoing(self, body: bytes) -> bytes:
        return _TIMESTAMP.sub(lambda found: _stretched(found[0], self._origin, 1 / SPEED), body)

    def incoming(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        """Line by line, so that no timestamp is cut in two."""
        rest = b""
        for chunk in chunks:
            lines, newline, rest = (rest + chunk).rpartition(b"\n")
            if newline:
                yield _TIMESTAMP.sub(lambda found: _stretched(found[0], self._origin, SPEED), lines + newline)
        if rest:
            yield _TIMESTAMP.sub(lambda found: _stretched(found[0], self._origin, SPEED), rest)


@lru_cache(maxsize=10_000)
def _stretched(timestamp: bytes, origin: int, factor: float) -> bytes:
    seconds = datetime.fromisoformat(timestamp.decode()).replace(tzinfo=UTC).timestamp() - origin
    return datetime.fromtimestamp(origin + seconds * factor, UTC).strftime("%Y-%m-%dT%H:%M:%S").encode()
