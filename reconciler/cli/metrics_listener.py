"""`--metrics-port`: metrics and probes on a port of their own, since metrics name namespaces and need no sign-in."""

import logging
import sys
import threading
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

from django.db import connection

from reconciler import RefloatError
from reconciler.cli import announce, flags
from reconciler.monitoring import gauges, metrics
from reconciler.monitoring.gauges import CONTENT_TYPE
from reconciler.monitoring.readiness import readiness
from reconciler.targets.target import Target
from reconciler.utils.listening import listening_on, why_not_listening

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--metrics-port",
        type=flags.port,
        metavar="P",
        help="serve /metrics, /healthz and /readyz on this port, with no sign-in; 0 for any",
    )
    parser.add_argument(
        "--metrics-host", metavar="H", help="the address for --metrics-port (default: loopback); * for all"
    )


@contextmanager
def serving_metrics(options: Namespace, targets: Sequence[Target]) -> Iterator[None]:
    if options.metrics_port is None:
        if options.metrics_host:
            raise RefloatError("--metrics-host does nothing without --metrics-port; give that too.")
        yield
        return
    host = options.metrics_host or "127.0.0.1"
    try:
        server = _Server(host, options.metrics_port, targets)
    except (OSError, UnicodeError) as error:
        cause = why_not_listening(error)
        raise RefloatError(
            f"Cannot serve metrics on {host} port {options.metrics_port} ({cause}); "
            "check --metrics-host and --metrics-port."
        ) from None
    with server:
        threading.Thread(target=server.serve_forever, args=(0.2,), name="metrics", daemon=True).start()
        try:
            announce(f"Metrics:      http://{f'[{host}]' if ':' in host else host}:{server.server_address[1]}/metrics")
            yield
        finally:
            server.shutdown()


class _Server(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, host: str, port: int, targets: Sequence[Target]) -> None:
        self.targets = targets
        self.turns = threading.Semaphore(4)  # so that scrapers cannot use up the database's connections
        listener = listening_on(host, port)
        super().__init__(listener.getsockname(), _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket = listener

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), OSError):  # which is a client that left
            log.exception("Answering a request for metrics failed")


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 10

    def do_GET(self) -> None:
        status, body = self._answer(self.path.partition("?")[0])
        self.send_response_only(status)
        self.send_header("Content-Type", CONTENT_TYPE)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def _answer(self, path: str) -> tuple[int, bytes]:
        if path == "/healthz":
            return 200, b"ok\n"
        if path not in ("/metrics", "/readyz"):
            return 404, b"This port has /metrics, /healthz and /readyz.\n"
        with self.server.turns:
            try:
                if path == "/metrics":
                    return 200, gauges.as_text(metrics.collect())
                status, text = readiness(self.server.targets)
                return status, text.encode()
            finally:
                connection.close()

    def log_message(self, format: str, *args: Any) -> None:
        pass
