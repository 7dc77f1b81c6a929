from datetime import timedelta

import pytest

from reconciler.cluster import read_all
from reconciler.cluster.client.kube import KubeCluster
from reconciler.conf import Settings
from reconciler.reconcile.passes import run_pass
from reconciler.targets.target import Target


@pytest.fixture
def target(transactional_db, kube, proxy, monkeypatch):
    """The test's namespace, through the proxy. No controller will react later, so verification looks only once."""
    monkeypatch.setenv("KUBECONFIG", str(proxy.kubeconfig))
    monkeypatch.setattr("reconciler.cluster.client.transport._LONGEST_PAUSE", 0.2)
    settings = Settings(verify_timeout=timedelta())
    return Target.register(KubeCluster(None, settings), settings, [kube.namespace])


@pytest.fixture
def one_pass():
    def run(target, most_repairs=0):
        reading = read_all(target.cluster, target.namespaces, target.settings)
        return run_pass(target, reading, most_repairs, lambda _: None)

    return run
