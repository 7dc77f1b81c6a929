import pytest

from reconciler.cluster.client.kube import KubeCluster
from reconciler.conf import Settings


@pytest.fixture
def connect(monkeypatch):
    def connected(*kubeconfigs, context=None):
        monkeypatch.setenv("KUBECONFIG", ":".join(map(str, kubeconfigs)))
        return KubeCluster(context, Settings())

    return connected
