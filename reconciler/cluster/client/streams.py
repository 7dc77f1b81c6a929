"""Reading the body of a response as it arrives."""

from collections.abc import Iterator
from contextlib import suppress

import urllib3

from reconciler.cluster.client.transport import Transport
from reconciler.cluster.errors import BrokenWatchError


class ResponseStream:
    def __init__(self, transport: Transport, response: urllib3.BaseHTTPResponse) -> None:
        self._transport = transport
        self._response = response

    def __iter__(self) -> Iterator[bytes]:
        try:
            while chunk := self._response.read1(1 << 16):
                yield chunk
        except (urllib3.exceptions.HTTPError, OSError) as error:
            self._transport.drop_idle_connections()
            raise BrokenWatchError(str(self._transport.unreachable(error))) from None

    def lines(self) -> Iterator[bytes]:
        """Those that are not blank, of any length."""
        pieces: list[bytes] = []
        for chunk in self:
            *ends, rest = chunk.split(b"\n")
            for end in ends:
                if line := b"".join([*pieces, end]).strip():
                    yield line
                pieces.clear()
            pieces.append(rest)

    def interrupt(self) -> None:
        with suppress(ValueError, RuntimeError, OSError):  # it has ended already
            self._response.shutdown()

    def close(self) -> None:
        self._response.close()
        self._response.release_conn()
