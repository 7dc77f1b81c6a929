import pytest

from reconciler.cluster.kube import KubeCluster
from reconciler.config import Settings


@pytest.fixture
def connect(monkeypatch):
    def connected(*kubeconfigs, context=None):
        monkeypatch.setenv("KUBECONFIG", ":".join(map(str, kubeconfigs)))
        return KubeCluster(context, Settings())

    return connected
