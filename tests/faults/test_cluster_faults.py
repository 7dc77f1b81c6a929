from datetime import UTC, datetime, timedelta

import pytest

from tests.support import until
from tests.support.held import hold
from tests.support.proxy import lists

pytestmark = pytest.mark.slow


def test_the_api_server_restarts(night, plane):
    console = night.serve("--apply")
    plane.stop_api_server()
    console.await_banner("Stale since")
    assert night.archived() == set()
    plane.start_api_server()
    night.change()
    night.get_stuck()
    night.check(console)


def test_the_api_server_is_cut_off(night, proxy):
    console = night.serve("--apply")
    proxy.refuse()
    night.change()
    night.get_stuck()
    console.await_banner("Cannot reach the cluster")
    assert (night.archived(), console.api("/clusters")["clusters"][0]["is_stale"]) == (set(), True)
    proxy.resume()
    night.check(console)


def test_the_api_server_answers_429(night, proxy):
    console = night.serve("--apply")
    proxy.answer(429, 10_000, {"Retry-After": "1"})
    proxy.cut()
    night.change()
    night.get_stuck()
    console.await_banner("answered 429")
    assert night.archived() == set()
    proxy.answer_as_usual()
    night.check(console)


def test_the_watches_are_dropped_in_silence(night, proxy):
    console = night.serve("--apply")
    until(lambda: sum("watch=" in path for _, path in proxy.requests) >= 7, "every watch to open")
    proxy.go_silent()
    fell_silent = datetime.now(UTC)
    night.change()
    night.get_stuck()
    while True:  # until it has noticed, it must not claim to have heard from the cluster
        (coverage,) = night.refloat.rows("coverage")
        if night.archived():
            break
        heard = datetime.fromisoformat(str(coverage["fresh_at"])).replace(tzinfo=UTC)
        assert heard < fell_silent + timedelta(seconds=1) or datetime.now(UTC) - fell_silent > timedelta(seconds=14)
        console.page()
    night.check(console)


def test_history_is_compacted_during_a_gap_in_which_runs_were_deleted(night, plane, proxy):
    console = night.serve("--apply")
    with console.paused():
        proxy.cut()
        night.change()
        night.get_stuck()
        plane.compact()
        plane.stop_api_server()
        plane.start_api_server()
        proxy.requests.clear()
    night.check(console)
    assert any(lists("workflows")(*request) for request in proxy.requests)
    unseen = {row["name"] for row in night.refloat.rows("workflow") if row["left_unseen"]}
    assert unseen == {"leaves", "returns"}


@pytest.mark.parametrize(("minutes", "words"), [(5, "5 min behind"), (-5, "5 min ahead of")])
def test_the_clocks_differ(night, kube, proxy, minutes, words):
    proxy.clock_offset = minutes * 60
    hold(kube, 1, minutes_ago=7 - minutes, prefix="fresh")  # by the cluster's clock; the grace is 10
    hold(kube, 1, minutes_ago=12 - minutes, prefix="overdue")
    console = night.serve()
    console.await_banner(words)
    night.change()
    night.check(console, outcomes=(), writes=0)
    assert [each["workflow"]["name"] for each in console.api("/incidents")["items"]] == ["overdue-0"]
