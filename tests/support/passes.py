"""Passes as cron runs them, with receivers of alerts on loopback."""

from datetime import timedelta

import pytest

from reconciler import Actor, Door
from reconciler.alerts.receivers import checked_policy
from reconciler.alerts.running import alert_once
from reconciler.cluster import read_all
from reconciler.cluster.client.kube import KubeCluster
from reconciler.conf import Settings
from reconciler.reconcile.passes import run_pass
from reconciler.targets.target import Target
from tests.support.receivers import Hooks, Mailbox

ANA = Actor("ana", Door.COMMAND)


@pytest.fixture
def hooks(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Hooks() as running:
        yield running


@pytest.fixture
def mailbox():
    with Mailbox() as running:
        yield running


class Cron:
    """Every pass starts from the policy file and the database alone."""

    grace = timedelta()

    def __init__(self, kube, home, policy):
        self.namespaces = [kube.namespace]
        self.kube, self.policy = kube, policy
        self.settings = Settings(home=home, verify_timeout=timedelta(), public_url="https://refloat.example.com")
        self.cluster = KubeCluster(None, self.settings)

    def look(self, most_repairs=0):
        (self.settings.home / "policy.toml").write_text(self.policy)
        namespaces, policy = self.namespaces, checked_policy(self.settings)
        target = Target.register(self.cluster, self.settings, namespaces, self.grace, policy)
        run_pass(target, read_all(self.cluster, namespaces, self.settings), most_repairs, lambda _: None)
        return target

    def __call__(self, most_repairs=0, context=None):
        return alert_once(self.look(most_repairs), context)

    def free(self, *names):
        for name in names:
            self.kube.patch("Workflow", name, {"metadata": {"finalizers": None}})


@pytest.fixture
def cron(transactional_db, kube, hooks, tmp_path, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(kube.kubeconfig))
    return Cron(kube, tmp_path, hooks.table("ops"))
