"""Each fault strikes a real `refloat serve --apply`, while runs come, end and go, and one gets stuck."""

import json

import pytest

from tests.support import until
from tests.support.held import hold
from tests.support.replicas import Replica


class Night:
    def __init__(self, refloat, kube, proxy):
        self.refloat, self.kube, self.proxy = refloat.use(proxy.kubeconfig), kube, proxy
        self._deleted = set()
        for name in ("stays", "ends", "leaves", "returns"):
            kube.add_workflow(name)

    def serve(self, *flags, **options):
        replica = Replica(self.refloat, "-n", self.kube.namespace, *flags, **options)
        replica.await_live()
        return replica

    def change(self):
        self.kube.add_workflow("comes")
        self.kube.finish("ends")
        for name in ("leaves", "returns"):
            self.delete(name)
        self.kube.add_workflow("returns")

    def delete(self, name):
        self._deleted.add(self.kube.get("Workflow", name)["metadata"]["uid"])
        self.kube.delete("Workflow", name)

    def get_stuck(self):
        hold(self.kube, 1, minutes_ago=60)

    def outcomes(self):
        return [row["outcome"] for row in self.refloat.rows("action")]

    def archived(self):
        return {row["uid"] for row in self.refloat.rows("workflow") if row["gone_at"] and row["name"] != "held-0"}

    def check(self, replica, outcomes=("verified",), writes=1):
        """What must hold after every fault."""
        until(lambda: self.outcomes() == list(outcomes), f"the actions to end as {outcomes}", 90)
        until(self._is_mirrored, "the mirror to equal the cluster", 60)
        replica.await_live()
        assert self.archived() == self._deleted
        recorded = [write for row in self.refloat.rows("action") for write in json.loads(row["writes"])]
        assert (len(self.proxy.writes), len(recorded), self.outcomes()) == (writes, writes, list(outcomes))

    def _is_mirrored(self):
        metas = (each["metadata"] for each in self.kube.list("Workflow"))
        stored = {row["uid"]: row["resource_version"] for row in self.refloat.rows("workflow") if not row["gone_at"]}
        return stored == {meta["uid"]: meta["resourceVersion"] for meta in metas}


@pytest.fixture
def night(refloat, kube, proxy):
    return Night(refloat, kube, proxy)
