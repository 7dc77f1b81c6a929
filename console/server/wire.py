"""Twisted would store a body of any size, and parse a form in it, before the application hears of the request."""

import asyncio
from typing import Any

from daphne.http_protocol import HTTPFactory, WebRequest

from console.server import limits

_LINGER_SECONDS = 5  # a client that is still sending would otherwise get a reset, and not the answer


class BoundedFactory(HTTPFactory):  # type: ignore[misc]
    def buildProtocol(self, address: Any) -> Any:
        protocol = super().buildProtocol(address)
        protocol.requestFactory = _BoundedRequest
        return protocol


class _BoundedRequest(WebRequest):  # type: ignore[misc]
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options, parsePOSTFormSubmission=False)
        self._size = 0
        self._is_refused = False

    def gotLength(self, length: int | None) -> None:
        super().gotLength(length)
        self._refuse_beyond_the_limit(length or 0)

    def handleContentChunk(self, data: bytes) -> None:
        self._size += len(data)
        self._refuse_beyond_the_limit(self._size)
        if not self._is_refused:
            super().handleContentChunk(data)

    def requestReceived(self, *line: bytes) -> None:
        if self._size:  # for a chunked body too, so that the gateway need not count
            self.requestHeaders.setRawHeaders(b"content-length", [b"%d" % self._size])
        if not self._is_refused:
            super().requestReceived(*line)

    def _refuse_beyond_the_limit(self, size: int) -> None:
        if size > limits.LARGEST_DUMP and not self._is_refused:
            self._is_refused = True
            body = limits.too_large(limits.LARGEST_DUMP)
            transport = self.channel.transport
            head = b"HTTP/1.1 413 Content Too Large\r\nContent-Type: application/json\r\nConnection: close\r\n"
            transport.write(head + b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
            asyncio.get_event_loop().call_later(_LINGER_SECONDS, transport.abortConnection)
