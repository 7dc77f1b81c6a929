import threading
from contextlib import suppress

import urllib3

from tests.support.fleets import add_run, add_troubles, install


def test_the_api_gives_locks_crons_and_controllers(console, kube):
    install(kube)
    add_troubles(kube)
    fleet = console.client.get("/api/v1/fleet").json()
    assert {
        each["label"]: (each["is_leaked"], each["is_deadlocked"], len(each["waiters"])) for each in fleet["locks"]
    } == {
        "mutex catalog": (True, False, 1),
        "mutex ledger": (False, True, 1),
        "mutex stock": (False, True, 1),
        "mutex schema": (False, False, 5),
    }
    assert [(each["missed"], each["blocked_by"]) for each in fleet["crons"]] == [(3, ["billing"])]
    assert [(each["state"], each["version"]) for each in fleet["controllers"]] == [("alive", "3.5.10")]


def test_other_namespaces_are_not_named(console, kube):
    other = kube.another()
    install(other)
    add_troubles(other)
    add_run(kube, "mine", holds=["own"])
    console.reopen(namespaces=(kube.namespace,))
    answer, page = console.client.get("/api/v1/fleet"), console.client.get("/fleet/survey/")
    assert [each["state"] for each in answer.json()["controllers"]] == ["alive"]
    assert "Mutex own" in page.text
    assert other.namespace not in answer.text + page.text


def test_it_needs_signing_in(console):
    console.client.logout()
    assert console.client.get("/api/v1/fleet").status_code == 401
    assert console.client.get("/fleet/survey/").status_code == 302


def test_the_console_exits_quietly_while_it_is_reading_the_fleet(refloat, kube, proxy):
    def ask():
        with suppress(urllib3.exceptions.HTTPError):
            urllib3.request("GET", f"{base}/api/v1/fleet", headers={"Authorization": f"Bearer {token}"}, retries=False)

    def hold_up():
        is_reading.set()
        release.wait(30)

    is_reading, release = threading.Event(), threading.Event()
    token = refloat.use(kube.kubeconfig_to("*", server=proxy.url))("token", "create", "fleet").stdout.strip()
    running = refloat.start("serve", "--port", "0", "-n", kube.namespace)
    base = running.line_with("Sign in:").split()[-1].partition("/sign-in")[0]
    proxy.before(lambda method, path: "/leases" in path, hold_up)
    threading.Thread(target=ask).start()
    assert is_reading.wait(30)
    threading.Timer(3, release.set).start()

    assert (running.stop(), "Traceback" in running.output) == (0, False)
