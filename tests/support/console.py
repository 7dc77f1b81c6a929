"""The console in the test's own process, on a real database and API server."""

from dataclasses import replace

import pytest

from console import site
from reconciler.cluster.kube import KubeCluster
from reconciler.cluster.reading import read_all
from reconciler.config import Settings
from reconciler.engine.passes import run_pass
from reconciler.engine.target import Target
from reconciler.models import Workflow


class InProcess:
    def __init__(self, kube, client):
        self.kube, self.client = kube, client
        self.target = Target.register(KubeCluster(None, Settings()), Settings())
        self.reopen()

    def reopen(self, namespaces=("",), **options):
        site.open_site(site.Site(replace(self.target, namespaces=namespaces), **options))

    def mirror(self):
        run_pass(self.target, read_all(self.target.cluster, [""], self.target.settings), 0, lambda _: None)

    def load(self, recording, kube=None):
        """Put a recording in the cluster and the mirror, and return its row."""
        kube = kube or self.kube
        name = kube.load(recording)
        self.mirror()
        return Workflow.objects.get(namespace=kube.namespace, name=name)


@pytest.fixture
def console(transactional_db, kube, client, django_user_model, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(kube.kubeconfig))
    client.force_login(django_user_model.objects.create_user("operator"))
    return InProcess(kube, client)


def url_of(row, rest=""):
    return f"/workflows/{row.namespace}/{row.name}/{row.uid}/{rest}"
