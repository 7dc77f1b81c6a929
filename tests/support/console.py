"""The console in the test's own process, on a real database and API server."""

import re
from dataclasses import replace

import pytest
from django.test import Client

from console import site
from console.access.models import Binding, User
from reconciler.cluster import read_all
from reconciler.cluster.client.kube import KubeCluster
from reconciler.conf import Settings
from reconciler.conf import parsers as values
from reconciler.models import Workflow
from reconciler.reconcile.passes import run_pass
from reconciler.targets.policy_file import PolicyFile
from reconciler.targets.target import Target


def user_with(name, role="", namespace="", cluster="", **fields):
    if role:
        Binding.objects.create(subject=name, role=role, namespace=namespace, cluster_name=cluster)
    return User.objects.get_or_create(username=name, defaults=fields)[0]


def client_of(user, **options):
    client = Client(**options)
    client.force_login(user)
    return client


class InProcess:
    def __init__(self, kube, client):
        self.kube, self.client = kube, client
        self.target = Target.register(KubeCluster(None, Settings()), Settings(), policy=PolicyFile(None))
        self.reopen()

    def reopen(self, namespaces=("",), links="", **options):
        settings = (
            replace(self.target.settings, workflow_links=values.links(values.OF_A_WORKFLOW, links))
            if links
            else self.target.settings
        )
        site.open_site(site.Site([replace(self.target, namespaces=namespaces, settings=settings)], **options))

    def mirror(self):
        run_pass(self.target, read_all(self.target.cluster, [""], self.target.settings), 0, lambda _: None)

    def load(self, recording, kube=None):
        """Put a recording in the cluster and the mirror, and return its row."""
        kube = kube or self.kube
        name = kube.load(recording)
        self.mirror()
        return Workflow.objects.get(namespace=kube.namespace, name=name)


@pytest.fixture
def console(transactional_db, kube, client, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(kube.kubeconfig))
    client.force_login(user_with("operator", "admin"))
    return InProcess(kube, client)


@pytest.fixture
def configure(settings):
    """Change Refloat's settings as the console reads them."""

    def change(**values):
        settings.REFLOAT = replace(settings.REFLOAT, **values)

    return change


def url_of(row, rest=""):
    return f"/workflows/{row.namespace}/{row.name}/{row.uid}/{rest}"


def confirm(client, url, **fields):
    """Open the dialog of a change, and send its form."""
    shown = re.search(r'name="shown" value="(\w+)"', client.get(url).text)
    return client.post(url, fields | {"shown": shown[1] if shown else ""})
