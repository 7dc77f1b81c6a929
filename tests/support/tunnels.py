"""A forward proxy on loopback that speaks HTTP CONNECT and SOCKS5. Whatever is asked for, it leads to one server."""

import base64
import select
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress


class _Handler(socketserver.StreamRequestHandler):
    rbufsize = 0

    def handle(self):
        with suppress(OSError):
            is_socks = self.connection.recv(1, socket.MSG_PEEK) == b"\x05"
            self.server.seen.add(self._socks() if is_socks else self._connect())
            with socket.create_connection(self.server.upstream) as upstream:
                self._relay({self.connection: upstream, upstream: self.connection})

    def _connect(self):
        host = self.rfile.readline().split()[1].decode().rpartition(":")[0]
        credentials = ""
        while line := self.rfile.readline().strip():
            if line.lower().startswith(b"proxy-authorization:"):
                credentials = base64.b64decode(line.split()[-1]).decode()
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        return "http", host, credentials

    def _socks(self):
        self.rfile.read(1)
        credentials = ""
        if 2 in self._counted():
            self.wfile.write(b"\x05\x02")
            self.rfile.read(1)
            credentials = f"{self._counted().decode()}:{self._counted().decode()}"
            self.wfile.write(b"\x01\x00")
        else:
            self.wfile.write(b"\x05\x00")
        is_name = self.rfile.read(4)[3] == 3
        host = self._counted().decode() if is_name else socket.inet_ntoa(self.rfile.read(4))
        self.rfile.read(2)
        self.wfile.write(b"\x05\x00\x00\x01" + bytes(6))
        return "socks5", host, credentials

    def _counted(self):
        return self.rfile.read(self.rfile.read(1)[0])

    def _relay(self, other):
        while ready := select.select(list(other), [], [], 10)[0]:
            if not (data := ready[0].recv(65536)):
                return
            other[ready[0]].sendall(data)


@contextmanager
def tunnel_to(upstream):
    """Its `seen` holds the protocol, the host and the credentials of each tunnel."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Handler) as server:
        server.daemon_threads = True
        server.upstream = upstream
        server.seen = set()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
