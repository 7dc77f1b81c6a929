import socketserver
import threading

import pytest

from reconciler.argo import Kind
from reconciler.cluster import ClusterError
from reconciler.cluster.client.kube import KubeCluster
from reconciler.conf import Settings


def test_a_read_whose_handshake_breaks_off_is_sent_once_more(kube, tmp_path, monkeypatch):
    hellos = []

    class NotTls(socketserver.BaseRequestHandler):
        def handle(self):
            hellos.append(self.request.recv(65536))
            self.request.sendall(b"This is not a TLS record.")

    with socketserver.TCPServer(("127.0.0.1", 0), NotTls) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"https://127.0.0.1:{server.server_address[1]}"
        (config := tmp_path / "kubeconfig").write_text(kube.kubeconfig.read_text().replace(kube.plane.url, address))
        monkeypatch.setenv("KUBECONFIG", str(config))
        with pytest.raises(ClusterError, match="TLS"):
            KubeCluster(None, Settings()).get(Kind.WORKFLOW, kube.namespace, "run")
        server.shutdown()
    assert len(hellos) == 2
