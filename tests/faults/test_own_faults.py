import resource
import threading

import pytest

from tests.support.databases import Postgres
from tests.support.proxy import is_write

pytestmark = pytest.mark.slow


def test_a_namesake_takes_the_place_of_the_run_that_was_previewed(night, kube, proxy):
    def replace():
        night.delete("stays")
        kube.add_workflow("stays")

    console = night.serve()
    route = f"/api/v1/workflows/{kube.get('Workflow', 'stays')['metadata']['uid']}/actions"
    preview = console.ask("POST", route, {"name": "terminate", "dry_run": True}).json()
    proxy.before(is_write, replace)
    assert console.ask("POST", route, {"name": "terminate", "fingerprint": preview["fingerprint"]}).status == 202
    night.check(console, ["skipped"])
    assert kube.get("Workflow", "stays")["spec"] == {}


def test_it_is_killed_between_the_record_and_the_write(night, kube, proxy):
    console, died = night.serve("--apply"), threading.Event()

    def kill_and_lose_the_write():
        console.kill()
        proxy.cut()
        died.set()
        raise ConnectionAbortedError

    proxy.rewrite(is_write, lambda _: kill_and_lose_the_write())
    night.get_stuck()
    assert died.wait(60)
    night.change()
    night.refloat.expire_claims()
    successor = night.serve("--apply")
    night.check(successor, ["unverified"])  # and the brakes keep it from trying again at once
    assert "Refloat stopped part-way" in night.refloat.rows("action")[0]["detail"]
    assert kube.get("Workflow", "held-0")["metadata"]["finalizers"]


def test_it_is_killed_between_the_write_and_its_check(night, proxy):
    console = night.serve("--apply")
    proxy.after(is_write, console.kill)
    night.get_stuck()
    console.process.wait(60)
    assert night.outcomes() == [""]
    night.change()
    night.refloat.expire_claims()
    night.check(night.serve("--apply"))


@pytest.mark.sqlite
def test_the_disk_is_full(night, kube, proxy):
    console = night.serve("--apply")
    limits = resource.prlimit(console.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(console.process.pid, resource.RLIMIT_FSIZE, (0, limits[1]))  # every write to a file fails
    night.change()
    night.get_stuck()
    console.running.line_with("the database cannot be used")
    console.await_banner("Stale since")
    stays = kube.get("Workflow", "stays")["metadata"]["uid"]
    assert console.ask("POST", f"/api/v1/workflows/{stays}/actions", {"name": "suspend"}).status == 503
    assert (proxy.writes, night.archived()) == ([], set())
    resource.prlimit(console.process.pid, resource.RLIMIT_FSIZE, limits)
    night.check(console)


@pytest.mark.sqlite  # it brings a PostgreSQL of its own
def test_postgresql_restarts(night, proxy):
    with Postgres() as server:
        night.refloat.use_postgres(server)
        console = night.serve("--apply")
        server.stop()
        night.change()
        night.get_stuck()
        answer = console.ask("GET", "/")
        assert (answer.status, b"database" in answer.data, proxy.writes) == (503, True, [])
        server.start()
        night.check(console)
        assert console.running.stop() == 0


def test_a_tab_never_reads(night, kube):
    console = night.serve("--apply")
    with console.tab("/workflows/") as asleep, console.tab("/workflows/") as awake:
        for done in range(20):
            kube.patch("Workflow", "stays", {"status": {"progress": f"{done}/777"}})
            awake.await_text(f"{done}/777")
        night.get_stuck()
        night.check(console)
        sent = [asleep.read(), asleep.read()]
    assert "19/777" in sent[1]  # one message was waiting, and the next has the newest state
