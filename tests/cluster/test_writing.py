"""A write takes effect soon after its process last knew that it may write, or never."""

import time

import pytest

from reconciler.argo import Kind, decode_meta
from reconciler.cluster import ClusterError
from reconciler.db.transactions import ClaimLostError
from reconciler.plans import writes


def lose_the_lease():
    raise ClaimLostError


@pytest.mark.parametrize("verb", ["patch", "delete"])
@pytest.mark.parametrize(
    ("confirm", "error"), [(lose_the_lease, ClaimLostError), (lambda: time.sleep(2), ClusterError)]
)
def test_a_process_that_has_lost_its_lease_or_is_paused_writes_nothing(
    connect, kube, monkeypatch, verb, confirm, error
):
    monkeypatch.setattr("reconciler.cluster.client.kube.WRITE_SECONDS", 1)
    kube.add_workflow("a")
    cluster, before = connect(kube.kubeconfig), kube.versions()
    meta = decode_meta(cluster.get(Kind.WORKFLOW, kube.namespace, "a"))
    patch = writes.merge("Stop", Kind.WORKFLOW, meta, {"spec": {"shutdown": "Stop"}})
    write = patch if verb == "patch" else writes.delete("Delete", Kind.WORKFLOW, meta)

    with pytest.raises(error):
        cluster.write(write, None, confirm)

    assert kube.versions() == before
    cluster.write(write, None, lambda: None)
    assert kube.versions() != before
