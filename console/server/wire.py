"""Twisted would store a body of any size, and parse a form in it, before the application hears of the request."""

import asyncio
from typing import Any

from daphne.http_protocol import HTTPFactory, WebRequest
from twisted.web.http import HTTPChannel

from console.server import limits

_LINGER_SECONDS = 5  # a client that is still sending would otherwise get a reset, and not the answer


class _BoundedChannel(HTTPChannel):
    """Twisted's own answer to long headers is a bare 400, or none, which tells nobody that cookies have piled up."""

    totalHeadersSize = limits.LARGEST_HEADERS
    _is_refused = False

    def dataReceived(self, data: bytes) -> None:
        if not self._is_refused:
            super().dataReceived(data)  # type: ignore[no-untyped-call]

    def lineReceived(self, line: bytes) -> None:
        if self._is_refused or self._receivedHeaderSize + len(line) > self.totalHeadersSize:
            self.lineLengthExceeded(line)
        else:
            super().lineReceived(line)  # type: ignore[no-untyped-call]

    def lineLengthExceeded(self, line: bytes) -> None:
        if not self._is_refused:
            self._is_refused = True
            _refuse(self.transport, b"431 Request Header Fields Too Large", limits.headers_too_large())


class BoundedFactory(HTTPFactory):  # type: ignore[misc]
    protocol = _BoundedChannel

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
            _refuse(self.channel.transport, b"413 Content Too Large", limits.too_large(limits.LARGEST_DUMP))


def _refuse(transport: Any, status: bytes, body: bytes) -> None:
    head = b"HTTP/1.1 %b\r\nContent-Type: application/json\r\nConnection: close\r\n" % status
    transport.write(head + b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
    asyncio.get_event_loop().call_later(_LINGER_SECONDS, transport.abortConnection)
