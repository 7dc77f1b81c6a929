from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support import until
from tests.support.log_server import LogServer, add_event
from tests.support.shapes import dag, fan_out, node_id


@pytest.fixture
def node(kube):
    with LogServer(kube) as server:
        yield server


@pytest.fixture
def open_run(page, serve, refloat, kube):
    def start(query, kubeconfig=None, **env):
        refloat.use(kubeconfig or kube.kubeconfig)
        console = serve("-n", kube.namespace, env=env)
        (row,) = until(lambda: refloat.rows("workflow"), "the mirror")
        page.goto(f"{console.url}/workflows/{kube.namespace}/{row['name']}/{row['uid']}/?{query}")
        return console

    yield start
    page.goto("about:blank")  # or the tab goes on asking while the server stops


@pytest.mark.slow
def test_a_log_streams_through_cuts_with_each_line_once(page, open_run, refloat, node, kube, proxy):
    kube.create(dag("run", {"a": []}, {"a": "Running"}))
    pod, written = node.add_pod("run", "a", is_started=False), []
    named = {"REFLOAT_CLUSTER_NAME": "one"}  # or its two addresses would count as two clusters
    console = open_run("tab=logs", proxy.kubeconfig, **named)

    def write_more():
        more = [f"line {len(written) + index}" for index in range(14)]
        written.extend(more)
        node.write(pod, *more)
        expect(page.locator("#log-lines > div")).to_have_text(written)

    expect(page.get_by_text("This container has not started")).to_be_visible()
    node.kubelet.run(pod)
    write_more()
    for cut in (node.cut, proxy.cut):
        asked = len(node.requests)
        cut()
        until(lambda: len(node.requests) > asked, "the log to be opened again")  # noqa: B023
        write_more()
    proxy.refuse()
    expect(page.get_by_text("The log cannot be reached")).to_be_visible()
    proxy.resume()
    console.running.stop()
    expect(page.locator("#log-state")).to_have_text("Reconnecting…")
    # Directly from here on: the proxy does not pass on that a silent log was closed.
    refloat.use(kube.kubeconfig).start("serve", "--port", console.port, env=named)
    write_more()

    until(lambda: len(node.readers) == 1, "the cut logs to close")
    address = page.url
    page.goto(console.url)
    until(lambda: not node.readers, "the node to be left alone")
    page.goto(address)
    write_more()
    node.write(pod, "no newline", end=b"")
    node.end(pod)
    expect(page.locator("#log-state")).to_have_text("Ended")
    expect(page.locator("#log-lines > div")).to_have_text([*written, "no newline"])


@pytest.mark.slow
def test_finding_a_step_and_searching_its_log(page, open_run, node, kube):
    kube.create(fan_out("run", 1000, {"shard-500": "Failed"}))
    failed, other = node.add_pod("run", "shard-500"), node.add_pod("run", "shard-999")
    node.write(failed, *(f"row {index}" for index in range(6000)))
    node.write(failed, b"\x1b[31mOops (1)\x1b[0m <img src=x> \xff", "x" * 100_000, "oops (1) and OOPS (1)")
    node.write(other, "saving outputs", container="wait")
    open_run("tab=logs")
    lines, matches = page.locator("#log-lines > div"), page.locator("#log-matches")
    expect(lines.last).to_have_text("oops (1) and OOPS (1)")
    expect(lines.last).to_be_in_viewport()
    expect(lines.nth(-3)).to_have_text("Oops (1) <img src=x> �")
    expect(lines.nth(-2)).to_have_text("x" * 8000 + " … (cut)")
    node.write(failed, "one more")
    expect(lines.last).to_have_text("one more")
    expect(page.locator("#log-count")).to_have_text("the last 5,000 lines")

    page.get_by_label("Search the log").fill("oops (1)")
    expect(matches).to_have_text("3 of 3")
    page.get_by_label("Next match").click()
    expect(matches).to_have_text("1 of 3")
    expect(page.get_by_label("Follow")).not_to_be_checked()
    node.write(failed, "oops (1) again")
    expect(matches).to_have_text("1 of 4")
    page.get_by_label("Previous match").click()
    expect(matches).to_have_text("4 of 4")
    page.get_by_label("Search the log").fill("row 2222")
    expect(page.locator("mark.current", has_text="row 2222")).to_be_in_viewport()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    assert download.value.suggested_filename == "run-shard-500-main.log"
    assert Path(download.value.path()).read_text().startswith("row 0\nrow 1\n")

    expect(page.locator("#log-steps a")).to_have_count(100)
    page.get_by_label("Find a step").fill("999")
    expect(page.locator("#log-steps a")).to_have_count(1)
    page.locator("#log-steps a").click()
    expect(page.locator("#log-title")).to_contain_text("shard-999")
    page.get_by_role("link", name="wait", exact=True).click()
    expect(lines).to_have_text(["saving outputs"])


@pytest.mark.slow
def test_kept_lines_outlast_the_pod(page, open_run, refloat, node, kube):
    kube.create(dag("run", {"a": []}, {"a": "Running"}))
    open_run("tab=logs", REFLOAT_KEEP_LOG_LINES="2")
    expect(page.get_by_text("a has no pod yet")).to_be_visible()
    pod = node.add_pod("run", "a")
    node.write(pod, "one", "two", "three")
    expect(page.locator("#log-lines > div")).to_have_count(3)
    node.end(pod, 1)
    until(lambda: len(refloat.rows("logtail")) == 3, "the tail of each container")
    node.delete(pod)
    page.reload()
    expect(page.locator("#log-notice")).to_contain_text("which Refloat kept when the pod failed")
    expect(page.locator("#log-lines > div")).to_have_text(["two", "three"])


@pytest.mark.slow
def test_events_follow_the_selection_and_refresh(page, open_run, node, kube):
    workflow = kube.create(dag("run", {"a": ["b"], "b": []}, {"b": "Running"}))
    first, second = node.add_pod("run", "a"), node.add_pod("run", "b")
    add_event(kube, first, "Pulled")
    add_event(kube, second, "FailedMount", "<b>no such volume</b>", type="Warning")
    node.write(first, "hello")
    open_run(f"node={node_id('run', 'b')}")
    expect(page.locator("#node-events")).to_contain_text("<b>no such volume</b>")
    page.locator(f'[data-node="{node_id("run", "a")}"]').click()
    expect(page.locator("#node-events li b")).to_have_text(["Pulled"])
    expect(page.locator("#node h2")).to_have_text("a")
    page.get_by_role("link", name="Show the log").click()
    expect(page.locator("#log-lines")).to_have_text("hello")
    page.get_by_role("link", name="Events", exact=True).click()
    expect(page.locator("#events tbody b")).to_have_text(["FailedMount", "Pulled"])
    add_event(kube, workflow, "WorkflowFailed")
    expect(page.locator("#events tbody b")).to_have_text(["FailedMount", "WorkflowFailed", "Pulled"])


@pytest.mark.slow
def test_a_slow_node_holds_up_neither_pages_nor_the_mirror(page, open_run, refloat, node, kube):
    kube.create(dag("run", {"a": []}, {"a": "Failed"}))
    pod = node.add_pod("run", "a")
    node.write(pod, "at last")
    node.may_answer.clear()
    node.end(pod, 1)
    console = open_run("tab=logs", REFLOAT_KEEP_LOG_LINES="2")
    until(lambda: len(node.requests) >= 2, "the tab and the keeper to ask")
    kube.finish("run")
    expect(page.locator("#heading")).to_contain_text("Failed")
    assert page.request.get(console.url).ok
    node.may_answer.set()
    expect(page.locator("#log-lines")).to_have_text("at last")
