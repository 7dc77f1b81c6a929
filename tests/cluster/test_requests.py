import json
from datetime import UTC, datetime, timedelta

import pytest

from reconciler.argo import Kind, decode_meta
from reconciler.cluster import errors
from reconciler.plans import writes
from tests.support.proxy import is_write, lists


@pytest.fixture
def cluster(connect, proxy):
    return connect(proxy.kubeconfig)


@pytest.fixture
def five_in_pages_of_two(kube, monkeypatch):
    monkeypatch.setattr("reconciler.cluster.client.kube.PAGE_SIZE", 2)
    for name in "abcde":
        kube.add_workflow(name)


def names_in(cluster, kube):
    return "".join(decode_meta(raw).name for raw in cluster.list(Kind.WORKFLOW, kube.namespace).items)


def is_later_page(method, path):
    return "continue=" in path


@pytest.mark.usefixtures("five_in_pages_of_two")
def test_it_lists_every_page_of_one_snapshot(cluster, kube, proxy):
    proxy.before(is_later_page, lambda: kube.delete("Workflow", "e"))
    assert names_in(cluster, kube) == "abcde"
    assert sum(is_later_page(*request) for request in proxy.requests) >= 2


@pytest.mark.usefixtures("five_in_pages_of_two")
def test_it_starts_a_list_over_when_its_snapshot_expires(cluster, kube, proxy):
    proxy.answer(410, 1, when=is_later_page)
    assert names_in(cluster, kube) == "abcde"


@pytest.mark.usefixtures("five_in_pages_of_two")
def test_it_gives_no_list_rather_than_part_of_one(cluster, kube, proxy):
    proxy.answer(410, 10, when=is_later_page)
    with pytest.raises(errors.ExpiredError):
        names_in(cluster, kube)


@pytest.mark.parametrize("status", [429, 503])
def test_it_asks_a_busy_server_again(cluster, kube, proxy, status):
    kube.add_workflow("a")
    proxy.answer(status, 2, {"Retry-After": "0"}, when=lists("workflows"))
    assert names_in(cluster, kube) == "a"


def test_it_takes_lasting_throttling_for_a_passing_fault(cluster, kube, proxy, monkeypatch):
    monkeypatch.setattr("reconciler.cluster.client.transport._TRIES", 2)
    proxy.answer(429, 2)
    with pytest.raises(errors.TransientError, match="try again later"):
        names_in(cluster, kube)


def test_it_tells_a_missing_object_from_an_answer_that_names_none(cluster, kube, proxy):
    assert cluster.get(Kind.WORKFLOW, kube.namespace, "absent") is None
    proxy.answer(404, 1)
    with pytest.raises(errors.NotFoundError):
        cluster.get(Kind.WORKFLOW, kube.namespace, "absent")


def test_it_keeps_the_servers_time(cluster, kube, proxy):
    proxy.answer(403, 1, {"Date": "Tue, 01 Jan 2002 00:00:00 GMT"})
    with pytest.raises(errors.ForbiddenError):
        names_in(cluster, kube)
    assert abs(cluster.now() - datetime(2002, 1, 1, tzinfo=UTC)) < timedelta(days=1)


def test_it_reads_an_event_of_a_megabyte(cluster, kube):
    version = cluster.list(Kind.WORKFLOW, kube.namespace).version
    kube.add_workflow("a", {"message": "x" * 1_100_000})
    event = next(each for each in cluster.watch(Kind.WORKFLOW, kube.namespace, version) if each.type == "ADDED")
    assert len(json.loads(event.raw)["status"]["message"]) == 1_100_000


GUARDED = {
    "merge": lambda meta: writes.merge("", Kind.WORKFLOW, meta, {"spec": {"shutdown": "Stop"}}),
    "finalizer": lambda meta: writes.drop_finalizer(Kind.WORKFLOW, meta, "example.com/hold"),
    "delete": lambda meta: writes.delete("", Kind.WORKFLOW, meta),
}


@pytest.mark.parametrize("write", GUARDED)
@pytest.mark.parametrize("change", ["edited", "replaced"])
def test_it_writes_only_to_the_object_that_it_read(cluster, kube, write, change):
    kube.add_workflow("a", finalizers=["example.com/hold"])
    meta = decode_meta(cluster.get(Kind.WORKFLOW, kube.namespace, "a"))
    if change == "edited":
        kube.patch("Workflow", "a", {"status": {"message": "moved on"}})
    else:
        kube.patch("Workflow", "a", {"metadata": {"finalizers": None}})
        kube.delete("Workflow", "a")
        kube.add_workflow("a", finalizers=["example.com/hold"])
    before = kube.get("Workflow", "a")
    with pytest.raises(errors.ConflictError):
        cluster.write(GUARDED[write](meta), plan=None, confirm=lambda: None)
    assert kube.get("Workflow", "a") == before


@pytest.mark.parametrize("write", GUARDED)
def test_it_sends_a_write_once_when_the_connection_drops(cluster, kube, proxy, write):
    kube.add_workflow("a", finalizers=["example.com/hold"])
    meta = decode_meta(cluster.get(Kind.WORKFLOW, kube.namespace, "a"))
    proxy.before(is_write, proxy.cut)
    with pytest.raises(errors.UnreachableError):
        cluster.write(GUARDED[write](meta), plan=None, confirm=lambda: None)
    assert len(proxy.writes) == 1


@pytest.mark.parametrize("is_disabled", [False, True])
def test_a_long_list_comes_compressed_unless_the_kubeconfig_says_not(connect, kube, proxy, is_disabled):
    def noting(chunks):
        for chunk in chunks:
            received.append(chunk)
            yield chunk

    config = json.loads(proxy.kubeconfig.read_text())
    config["clusters"][0]["cluster"]["disable-compression"] = is_disabled
    proxy.kubeconfig.write_text(json.dumps(config))
    kube.add_workflow("a", annotations={"filler": "x" * 200_000})
    received, proxy.incoming = [], noting
    assert names_in(connect(proxy.kubeconfig), kube) == "a"
    assert (sum(map(len, received)) > 200_000) == is_disabled
