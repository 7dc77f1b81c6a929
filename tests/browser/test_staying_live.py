import pytest
import websocket
from playwright.sync_api import expect

from tests.support import until
from tests.support.browser import messages_to, open_run
from tests.support.relay import Relay
from tests.support.shapes import dag, set_phase


@pytest.mark.slow
def test_it_says_since_when_it_is_stale_and_then_catches_up(page, serve, refloat, kube, proxy):
    kube.create(dag("run", {"a": []}, {"a": "Running"}))
    refloat.use(proxy.kubeconfig)
    serve()
    expect(page.get_by_role("heading", name="Nothing needs you")).to_be_visible()
    proxy.refuse()
    expect(page.locator("#freshness")).to_contain_text("Stale since")
    expect(page.locator("#freshness")).to_contain_text("Cannot reach the cluster")
    expect(page.get_by_role("heading", name="Nothing needs you")).to_be_hidden()
    kube.load("stopped-before-exit-hook.v3.5.2")
    proxy.resume()
    expect(page.get_by_text("1 workflow is stuck")).to_be_visible()
    expect(page.locator("#freshness")).to_be_empty()


@pytest.mark.slow
def test_it_outlives_a_restart_of_the_server(page, serve, refloat, kube):
    kube.create(dag("nightly", {"a": []}, {"a": "Running"}))
    refloat.use(kube.kubeconfig)
    console = serve()
    open_run(page, "nightly")
    console.running.stop()
    expect(page.locator("#offline")).to_contain_text("Stale since")
    expect(page.locator("#offline")).to_be_visible()
    set_phase(kube, "nightly", "a", "Failed")
    refloat.start("serve", "--port", console.port)
    expect(page.locator(".box.failed")).to_be_visible()
    expect(page.locator("#offline")).to_be_hidden()


@pytest.mark.slow
def test_it_shows_what_another_process_has_done(page, serve, refloat, kube):
    kube.load("stopped-before-exit-hook.v3.5.2")
    refloat.use(kube.kubeconfig)
    serve()
    page.get_by_role("link", name="Audit").click()
    assert refloat("reconcile", "--apply").returncode == 0
    expect(page.locator("tbody tr").first).to_contain_text("unattended")


def test_signing_out_ends_the_socket_of_another_tab(page, serve):
    console = serve("--demo")
    other = page.context.new_page()
    other.goto(console.url + "/audit/")
    page.locator(".top summary").click()
    page.get_by_role("button", name="Sign out").click()
    expect(other.get_by_role("heading", name="Sign in")).to_be_visible()


def test_the_socket_needs_the_cookie_and_our_own_origin(page, serve):
    console = serve("--demo")
    cookie = "; ".join(f"{each['name']}={each['value']}" for each in page.context.cookies())

    def connect(**options):
        return websocket.create_connection(f"ws://127.0.0.1:{console.port}/live/", 20, http_no_proxy=["*"], **options)

    for options in ({}, {"cookie": cookie, "origin": "http://127.0.0.1:1"}):
        with pytest.raises(websocket.WebSocketBadStatusException, match="403"):
            connect(**options)
    socket = connect(cookie=cookie)
    socket.send('{"page": "/", "regions": {"causes": "old"}}')
    assert 'id=\\"causes\\"' in socket.recv()
    socket.close()


@pytest.mark.slow
def test_it_outlives_a_proxy_that_cuts_idle_connections_and_a_sleep(page, serve, refloat, kube):
    kube.create(dag("nightly", {"a": []}, {"a": "Running"}))
    refloat.use(kube.kubeconfig)
    with Relay(serve().port, idle_seconds=9) as relay:
        page.clock.install()
        messages, sockets = messages_to(page), []
        page.goto(relay.url)
        open_run(page, "nightly")
        messages.clear()
        until(lambda: page.wait_for_timeout(100) or messages, "the first message")
        page.on("websocket", lambda socket: sockets.append(socket))
        until(lambda: page.wait_for_timeout(100) or messages.count("{}") >= 3, "heartbeats past the proxy's limit")
        assert sockets == []  # it has not had to reconnect

        relay.is_silent = True
        page.clock.fast_forward("01:00:00")
        expect(page.locator("#offline")).to_be_visible()
        set_phase(kube, "nightly", "a", "Failed")
        relay.is_silent = False
        expect(page.locator(".box.failed")).to_be_visible()
        expect(page.locator("#offline")).to_be_hidden()
