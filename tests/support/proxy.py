"""A plain-HTTP proxy in front of the API server that fails on request: `with Proxy(plane) as proxy`."""

import http.client
import json
import socket
import ssl
import threading
import time
from contextlib import closing, suppress
from email.utils import formatdate
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.programs import free_port

_PER_HOP = {"connection", "content-length", "host", "keep-alive", "transfer-encoding"}
_REASONS = {409: "Conflict", 410: "Expired", 500: "InternalError"}


def is_write(method, path):
    """Reviews store nothing, and an Event only tells of a write."""
    return method != "GET" and "/selfsubject" not in path and not path.partition("?")[0].endswith("/events")


def lists(plural):
    return lambda method, path: f"/{plural}?" in path and "watch=" not in path


def watches(plural):
    return lambda method, path: f"/{plural}?" in path and "watch=" in path


class Proxy:
    """Each `when` is called with a request's method and its path, query included."""

    def __init__(self, plane, namespace="default"):
        self._port = free_port()
        self.url = f"http://127.0.0.1:{self._port}"
        self.kubeconfig = plane.write_kubeconfig(namespace, server=self.url)
        self.requests = []
        self.added_headers = {}
        self.clock_offset = 0  # seconds, added to the Date of each answer
        self._upstream_address = (plane.host, plane.port)
        self._tls = ssl.create_default_context(cafile=plane.ca)
        self._lock = threading.Lock()
        self._server = None
        self._links = set()
        self._answers, self._callbacks, self._afterwards, self._rewrites, self._failures = [], [], [], [], []

    def __enter__(self):
        self.resume()
        return self

    def __exit__(self, *_):
        self.refuse()
        if self._failures:
            raise self._failures[0]

    @property
    def writes(self):
        """The requests that could change something. Refloat's POSTs only ask about its rights."""
        return [request for request in self.requests if is_write(*request)]

    def now(self):
        """For the Date of each answer."""
        return time.time() + self.clock_offset

    def outgoing(self, body):
        """A request's body as the server gets it, with the same length."""
        return body

    def incoming(self, chunks):
        """An answer's body as the client gets it."""
        return chunks

    def cut(self):
        """Close every open connection."""
        for link in self._links.copy():
            link.sever()

    def go_silent(self):
        """Leave the open connections open, but pass nothing more on them. New ones work."""
        for link in self._links.copy():
            link.silent = True

    def refuse(self):
        """Cut the open connections and refuse new ones until `resume`."""
        if self._server:
            self._server.shutdown()
            self._server.server_close()
            self._server = None
        self.cut()

    def resume(self):
        if not self._server:
            self._server = _Server(("127.0.0.1", self._port), _Link)
            self._server.proxy = self
            threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def answer(self, status, times, headers=None, when=lambda method, path: True):
        """Give this error to the next `times` matching requests instead of forwarding them."""
        with self._lock:
            self._answers += [(when, (status, headers or {}))] * times

    def before(self, when, callback):
        """Call `callback()` once, just before the next matching request is forwarded."""
        with self._lock:
            self._callbacks.append((when, callback))

    def after(self, when, callback):
        """Call `callback()` once, between the server's answer to the next matching request and its delivery."""
        with self._lock:
            self._afterwards.append((when, callback))

    def answer_as_usual(self):
        with self._lock:
            self._answers.clear()

    def rewrite(self, when, change):
        """Forward the next matching request to `change(path)` instead."""
        with self._lock:
            self._rewrites.append((when, change))

    def _take(self, queue, method, path):
        with self._lock:
            for index, (when, _) in enumerate(queue):
                if when(method, path):
                    return queue.pop(index)[1]
        return None


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class _Link(BaseHTTPRequestHandler):
    """One client connection."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.proxy = self.server.proxy
        self.silent = False
        self._severed = threading.Event()
        self._upstream = None
        self.proxy._links.add(self)
        try:
            with suppress(OSError, http.client.HTTPException):
                if self.proxy._server is self.server:  # else accepted just as `refuse` was cutting the others
                    super().handle()
            if self.silent:
                self._severed.wait()  # closing would tell the client something
        finally:
            self.proxy._links.discard(self)

    def sever(self):
        self._severed.set()
        for end in filter(None, (self.connection, self._upstream)):
            with suppress(OSError):
                socket.socket.shutdown(end, socket.SHUT_RDWR)  # TLS's own shutdown is not safe during a read

    def _serve(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self._stop_if_silent()
        proxy, request = self.proxy, (self.command, self.path)
        proxy.requests.append(request)
        if answer := proxy._take(proxy._answers, *request):
            self._fail(*answer)
            return
        if callback := proxy._take(proxy._callbacks, *request):
            try:
                callback()
            except Exception as error:
                proxy._failures.append(error)  # raised on exit, where the test can see it
        if change := proxy._take(proxy._rewrites, *request):
            self.path = change(self.path)
        self._forward(body)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _serve

    def _forward(self, body):
        upstream = http.client.HTTPSConnection(*self.proxy._upstream_address, context=self.proxy._tls)
        with closing(upstream):
            headers = dict(_end_to_end(self.headers.items())) | self.proxy.added_headers
            upstream.request(self.command, self.path, self.proxy.outgoing(body) or None, headers)
            self._upstream = upstream.sock
            reply = upstream.getresponse()
            if callback := self.proxy._take(self.proxy._afterwards, self.command, self.path):
                callback()
            date = formatdate(self.proxy.now(), usegmt=True)
            headers = [(name, date if name == "Date" else value) for name, value in _end_to_end(reply.getheaders())]
            self._relay(reply.status, headers, self.proxy.incoming(iter(lambda: reply.read1(65536), b"")))

    def _fail(self, status, headers):
        phrase = HTTPStatus(status).phrase
        reason = _REASONS.get(status, phrase.replace(" ", ""))
        body = {"kind": "Status", "apiVersion": "v1", "status": "Failure"}
        body |= {"code": status, "reason": reason, "message": phrase}
        self._relay(status, {"Content-Type": "application/json", **headers}.items(), [json.dumps(body).encode()])

    def _relay(self, status, headers, chunks):
        self._stop_if_silent()
        self.send_response_only(status)
        for name, value in (*headers, ("Transfer-Encoding", "chunked")):
            self.send_header(name, value)
        self.end_headers()
        for chunk in chunks:
            self._send_chunk(chunk)
        self._send_chunk(b"")

    def _send_chunk(self, chunk):
        self._stop_if_silent()
        self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))

    def _stop_if_silent(self):
        if self.silent:
            raise ConnectionAbortedError


def _end_to_end(headers):
    return [(name, value) for name, value in headers if name.lower() not in _PER_HOP]
