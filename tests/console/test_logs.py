import json
from dataclasses import replace

import pytest
from asgiref.sync import async_to_sync

from reconciler.cluster.client.kube import KubeCluster
from reconciler.conf import Settings
from reconciler.mirror.log_tails import MOST_BYTES
from reconciler.models import Cluster, LogTail, Workflow
from tests.support.console import url_of
from tests.support.log_server import LogServer, add_event
from tests.support.shapes import dag, node_id


@pytest.fixture
def node(kube):
    with LogServer(kube) as server:
        yield server


@pytest.fixture
def pod(console, kube, node):
    kube.create(dag("run", {"a": [], "b": []}, {"a": "Failed"}))
    pod = node.add_pod("run", "a")
    node.write(pod, "one", "\x1b[1mtwo")
    node.end(pod, 1)
    console.mirror()
    return pod


def get(console, rest):
    return console.client.get(url_of(Workflow.objects.get(name="run"), rest))


def log_of(pod, form, container="main"):
    return f"logs/{pod['metadata']['uid']}/{container}/{form}/"


def streamed(console, pod):
    """The last state, its notice, and the lines."""
    response = get(console, log_of(pod, "stream"))

    async def drain():
        return b"".join([part async for part in response.streaming_content])

    body = async_to_sync(drain)() if response.streaming else response.content
    messages = list(filter(None, (json.loads(each[5:]) for each in body.split(b"\n\n") if each)))
    lines = [text for each in messages for _, text in each.get("lines", ())]
    return messages[-1]["state"], messages[-1].get("notice", ""), lines


def use(console, **changes):
    console.target = replace(console.target, **changes)
    console.reopen()


def test_only_this_runs_pods_can_be_read(console, kube, node, pod):
    kube.create(dag("other", {"a": []}))
    stranger = node.add_pod("other", "a")
    console.mirror()
    for form in ("stream", "download"):
        assert get(console, log_of(stranger, form)).status_code == 404
        assert get(console, log_of(pod, form, "unknown")).status_code == 404
    assert get(console, log_of(pod, "stream") + "?after=2026-13-45T00:00:00Z~1").status_code == 400
    console.reopen(namespaces=("elsewhere",))
    for rest in ("logs/", log_of(pod, "stream"), log_of(pod, "download"), "events/", "events/node/", "link/"):
        assert get(console, rest).status_code == 404
    assert node.requests == []


def test_a_namesake_is_never_shown(console, kube, node, pod, proxy, monkeypatch):
    add_event(kube, pod, "Ours")
    monkeypatch.setenv("KUBECONFIG", str(proxy.kubeconfig))
    use(console, cluster=KubeCluster(None, Settings()))

    def replace_pod():
        node.delete(pod)
        add_event(kube, node.add_pod("run", "a"), "Theirs")

    proxy.before(lambda method, path: "/log?" in path, replace_pod)
    for _ in ("while the log is being opened", "before"):
        state, notice, lines = streamed(console, pod)
        assert (state, lines) == ("gone", [])
        assert "REFLOAT_KEEP_LOG_LINES" in notice
    assert get(console, log_of(pod, "download")).status_code == 409
    for rest in ("events/", f"events/node/?node={node_id('run', 'a')}"):
        text = get(console, rest).text
        assert "Ours" in text
        assert "Theirs" not in text


def test_each_obstacle_is_named(console, kube, node, pod, monkeypatch):
    assert "No events" in get(console, "events/").text
    assert "never saw a pod for b" in get(console, f"logs/?node={node_id('run', 'b')}").text
    kube.delete("Node", node.name)
    assert f"Node {node.name} has left the cluster" in streamed(console, pod)[1]
    monkeypatch.setenv("KUBECONFIG", str(kube.kubeconfig_to("get list", "pods workflows")))
    use(console, cluster=KubeCluster(None, Settings()))
    state, notice, _ = streamed(console, pod)
    assert (state, "pods/log" in notice) == ("forbidden", True)
    assert "<code>list</code> on <code>events</code>" in get(console, "events/").text
    console.reopen(is_demo=True)
    assert "The demo has no logs" in streamed(console, pod)[1]
    use(console, cluster_id=Cluster.objects.create(key="another").pk)
    assert streamed(console, pod)[0] == "elsewhere"
    assert "another cluster" in get(console, "events/").text


def test_a_download_is_plain_text_with_a_cap(console, node, pod, monkeypatch):
    response = get(console, log_of(pod, "download"))
    assert (response.text, response["Content-Type"]) == ("one\ntwo\n", "text/plain; charset=utf-8")
    assert response["Content-Disposition"].startswith("attachment")
    monkeypatch.setattr("console.services.logs.DOWNLOAD_BYTES", 6)
    assert get(console, log_of(pod, "download")).text == "one\ntw\n[Refloat cut this log after its first 6 bytes.]\n"


def test_a_pass_keeps_the_tails_of_failed_pods_once(console, node, pod):
    assert not LogTail.objects.exists()
    node.end(node.add_pod("run", "b"))
    node.write(pod, *["x" * 999] * 400, "the end")
    use(console, settings=Settings(keep_log_lines=300))
    console.mirror()
    console.mirror()
    assert sorted(node.requests) == [("run-a", "init"), ("run-a", "main"), ("run-a", "wait")]
    node.delete(pod)
    state, _, lines = streamed(console, pod)
    assert (state, lines) == ("kept", ["x" * 999] * (MOST_BYTES // 1000 - 1) + ["the end"])
    assert get(console, log_of(pod, "download")).text.endswith("the end\n")


def test_events_are_the_newest_first_and_bounded(console, kube, pod, monkeypatch):
    add_event(kube, kube.get("Workflow", "run"), "Newest", lastTimestamp="2026-01-05T10:00:09Z")
    add_event(kube, pod, "Oldest", lastTimestamp="2026-01-05T10:00:01Z")
    add_event(kube, pod, "Repeated", lastTimestamp="2026-01-05T10:00:05Z", count=4)
    monkeypatch.setattr("console.pages.workflow.events._MOST_SHOWN", 2)
    response = get(console, "events/")
    assert [(each.reason, each.times) for each, _ in response.context["shown"].items] == [
        ("Newest", 1),
        ("Repeated", 4),
    ]
    assert "1 not shown" in response.text
    monkeypatch.setattr("console.services.events._MOST_READ", 1)
    monkeypatch.setattr("reconciler.cluster.client.kube.PAGE_SIZE", 1)
    assert "too many events" in get(console, "events/").text
