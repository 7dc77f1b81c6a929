"""Receivers of alerts, on loopback."""

import json
import socket
import threading
from collections import defaultdict
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from aiosmtpd.controller import Controller


class Received(NamedTuple):
    path: str
    headers: object
    body: dict


class Hooks:
    """Each first part of a path is a receiver of its own, which `answers` can make refuse and `stalled` hang."""

    def __init__(self):
        self.taken, self.refused = defaultdict(list), defaultdict(list)
        self.answers, self.stalled, self.released = {}, set(), threading.Event()
        self.headers = {}
        hooks = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                name = self.path.split("/")[1]
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                if name in hooks.stalled:
                    hooks.released.wait(60)
                    return
                answer = hooks.answers.get(name, (202, ""))
                status, text = answer(body) if callable(answer) else answer
                (hooks.taken if status < 300 else hooks.refused)[name].append(Received(self.path, self.headers, body))
                self.send_response(status)
                for header in ({"Location": "/elsewhere"} | hooks.headers).items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(text.encode())

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.host = f"127.0.0.1:{self._server.server_port}"

    def url(self, name):
        return f"http://{self.host}/{name}/s3cr3t"

    def table(self, name, more=""):
        return f'[[alert]]\nname = "{name}"\nurl = "{self.url(name)}"\n{more}\n'

    def bodies(self, name):
        return [each.body for each in self.taken[name]]

    def told(self, name):
        return [(each["event"], each["workflow"] or each["about"]) for each in self.bodies(name)]

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.released.set()
        self._server.shutdown()
        self._server.server_close()


class Mailbox:
    def __init__(self):
        self.mails, self.answer = [], "250 OK"
        self._controller = Controller(self, "127.0.0.1", unused_port(), server_hostname="localhost", ready_timeout=30)
        self.url = f"mailto://127.0.0.1:{self._controller.port}?from=refloat@example.com&to=ops@example.com"

    async def handle_DATA(self, server, session, envelope):
        self.mails.append((envelope.rcpt_tos, message_from_bytes(envelope.content, policy=policy.default)))
        return self.answer

    def __enter__(self):
        self._controller.start()
        return self

    def __exit__(self, *_):
        self._controller.stop()


def unused_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
