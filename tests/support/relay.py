"""A TCP proxy on loopback that stands between a browser and the console, and cuts idle connections."""

import select
import socket
import threading
from contextlib import suppress


class Relay:
    def __init__(self, port, idle_seconds):
        self._port, self._idle_seconds = port, idle_seconds
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self.is_silent = False  # while set, whatever is sent is lost

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._pass_on, args=(self._listener.accept()[0],), daemon=True).start()

    def _pass_on(self, client):
        with suppress(OSError), client, socket.create_connection(("127.0.0.1", self._port)) as server:
            while ready := select.select([client, server], [], [], self._idle_seconds)[0]:
                if not (data := ready[0].recv(1 << 16)):
                    return
                if not self.is_silent:
                    (server if ready[0] is client else client).sendall(data)
