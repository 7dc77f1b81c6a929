"""A Node on loopback whose kubelet serves logs, so that they come through the real API server."""

import secrets
import select
import ssl
import threading
from collections import defaultdict
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from tests.support.kubelet import PREFIX, Kubelet
from tests.support.shapes import node_id

_EPOCH = datetime(2026, 1, 5, 10, tzinfo=UTC)


class LogServer:
    """`with LogServer(kube) as node`. Lines are stamped three to an instant and twelve to a second."""

    def __init__(self, kube):
        self.kube, self.kubelet = kube, Kubelet(kube)
        self.name = f"node-{secrets.token_hex(4)}"
        self.logs = defaultdict(list)  # (pod, container): [(time, bytes)]
        self.requests = []  # (pod, container)
        self.readers = set()
        self.ended = set()
        self.may_answer = threading.Event()
        self.may_answer.set()

    def __enter__(self):
        folder = self.kube.plane.folder
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(folder / "server.crt", folder / "server.key")
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Reader)
        self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self._server.node = self
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        status = {
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": self._server.server_port}},
        }
        self.kube.create({"kind": "Node", "metadata": {"name": self.name}, "status": status})
        return self

    def __exit__(self, *_):
        self.may_answer.set()
        self.cut()
        self._server.shutdown()
        self._server.server_close()

    def add_pod(self, workflow, task, is_started=True):
        """The pod of a task of `shapes.dag`, named WORKFLOW-TASK."""
        uid = self.kube.get("Workflow", workflow)["metadata"]["uid"]
        metadata = {
            "name": f"{workflow}-{task}",
            "labels": {PREFIX + "workflow": workflow},
            "annotations": {PREFIX + "node-id": node_id(workflow, task)},
            "ownerReferences": [
                {"apiVersion": "argoproj.io/v1alpha1", "kind": "Workflow", "name": workflow, "uid": uid}
            ],
        }
        init, *others = ({"name": name, "image": "example.test/worker:1"} for name in ("init", "wait", "main"))
        spec = {"nodeName": self.name, "restartPolicy": "Never", "initContainers": [init], "containers": others}
        pod = self.kube.create({"kind": "Pod", "metadata": metadata, "spec": spec})
        if is_started:
            self.kubelet.run(pod)
        return pod

    def write(self, pod, *lines, container="main", end=b"\n"):
        log = self.logs[pod["metadata"]["name"], container]
        for line in lines:
            time = _EPOCH + timedelta(seconds=len(log) // 3 / 4)
            log.append((time, (line if isinstance(line, bytes) else line.encode()) + end))

    def end(self, pod, exit_code=0):
        self.kubelet.end(pod, {"main": exit_code})
        self.ended.add(pod["metadata"]["name"])

    def delete(self, pod):
        path = f"/api/v1/namespaces/{self.kube.namespace}/pods/{pod['metadata']['name']}"
        self.kube.plane.request("DELETE", path, {"gracePeriodSeconds": 0})

    def cut(self):
        """Drop every open log in the middle of a line."""
        for reader in self.readers.copy():
            reader.is_cut = True


class _Reader(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    is_cut = False

    def do_GET(self):
        node, url = self.server.node, urlsplit(self.path)
        key, self.close_connection = tuple(url.path.split("/")[-2:]), True
        node.requests.append(key)
        node.may_answer.wait()
        node.readers.add(self)
        with suppress(OSError):
            self._serve(node, key, dict(parse_qsl(url.query)))
        node.readers.discard(self)

    def _serve(self, node, key, query):
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.send_header("Connection", "close")
        self.end_headers()
        log, since = node.logs[key], datetime.fromisoformat(query.get("sinceTime", _EPOCH.isoformat()))
        sent = max(0, len(log) - int(query.get("tailLines", len(log))))
        while not self.is_cut:
            is_last = query.get("follow") != "true" or key[0] in node.ended
            fresh = log[sent:]
            sent += len(fresh)
            if body := b"".join(_stamp(time) + text for time, text in fresh if time >= since):
                self._send(body)
            if is_last:
                return self._send(b"")
            if select.select([self.connection], [], [], 0.02)[0]:  # the API server has hung up
                return None
        return self._send(_stamp(_EPOCH) + b"half a li")

    def _send(self, chunk):
        self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))

    def log_message(self, *_):
        pass


def _stamp(time):
    return f"{time:%Y-%m-%dT%H:%M:%S.%f}000Z ".encode()


def add_event(kube, about, reason, message="", **fields):
    subject = {"kind": about["kind"]} | {key: about["metadata"][key] for key in ("namespace", "name", "uid")}
    said = {"involvedObject": subject, "reason": reason, "message": message, "type": "Normal"}
    return kube.create({"kind": "Event", "metadata": {"name": f"event-{secrets.token_hex(6)}"}, **said, **fields})
