import re
import threading

import pytest

from reconciler.argo import Kind, decode_meta
from reconciler.cluster import ClusterError, Listed, UnreachableError, follow
from tests.support.proxy import lists, watches


@pytest.fixture
def updates(connect, kube, proxy):
    """What follows the first list. The watch opens when the next update is asked for."""
    stream = follow(connect(proxy.kubeconfig), Kind.WORKFLOW, kube.namespace, threading.Event())
    assert next(stream).items == []
    proxy.requests.clear()
    yield stream
    stream.close()


def told(update):
    if isinstance(update, Listed):
        return [decode_meta(raw).name for raw in update.items]
    return f"{update.type} {decode_meta(update.raw).name}"


def test_it_tells_each_change_in_order(updates, kube):
    kube.add_workflow("a")
    kube.finish("a")
    kube.delete("Workflow", "a")
    assert [told(next(updates)) for _ in range(3)] == ["ADDED a", "MODIFIED a", "DELETED a"]


def test_it_lists_again_after_a_410_status(updates, kube, proxy):
    proxy.answer(410, 1, when=watches("workflows"))
    kube.add_workflow("a")
    assert told(next(updates)) == ["a"]


def test_it_lists_again_after_a_410_inside_the_stream(updates, kube, proxy):
    proxy.rewrite(watches("workflows"), lambda path: re.sub(r"resourceVersion=\d+", "resourceVersion=1", path))
    kube.add_workflow("a")
    assert told(next(updates)) == ["a"]
    kube.add_workflow("b")
    assert told(next(updates)) == "ADDED b"


@pytest.mark.parametrize("fault", ["cut", "go_silent"])
def test_it_goes_on_from_the_last_event_when_a_connection_dies(updates, kube, proxy, monkeypatch, fault):
    monkeypatch.setattr("reconciler.cluster.client.kube.WATCH_SECONDS", 2)
    kube.add_workflow("a")
    assert told(next(updates)) == "ADDED a"
    getattr(proxy, fault)()
    kube.delete("Workflow", "a")
    assert told(next(updates)) == "DELETED a"
    assert not any(lists("workflows")(*request) for request in proxy.requests)


@pytest.mark.parametrize("status", [401, 429])
def test_it_opens_a_watch_that_was_turned_away_at_first(updates, kube, proxy, status):
    proxy.answer(status, 1, when=watches("workflows"))
    kube.add_workflow("a")
    assert told(next(updates)) == "ADDED a"


def test_it_reports_an_outage_and_then_lists_what_is_left(updates, kube, proxy):
    kube.add_workflow("a")
    assert told(next(updates)) == "ADDED a"
    proxy.refuse()
    assert isinstance(next(updates), UnreachableError)
    kube.delete("Workflow", "a")
    kube.add_workflow("b")
    proxy.resume()
    assert told(next(each for each in updates if not isinstance(each, ClusterError))) == ["b"]


def test_it_polls_what_it_may_not_watch(connect, kube, monkeypatch):
    monkeypatch.setattr("reconciler.cluster.watching._POLL_SECONDS", 0.1)
    stream = follow(connect(kube.kubeconfig_to("list")), Kind.WORKFLOW, kube.namespace, threading.Event())
    assert told(next(stream)) == []
    kube.add_workflow("a")
    assert told(next(stream)) == ["a"]
