import pytest

from tests.support import until

pytestmark = [pytest.mark.slow, pytest.mark.sqlite]  # each puts its commands on PostgreSQL by itself


@pytest.fixture
def pair(night, postgres, redis_server, tmp_path):
    """The leader and a standby, which share nothing but the two servers."""
    night.refloat.use_postgres(postgres).env["REFLOAT_REDIS_URL"] = redis_server.url
    leader = night.serve("--apply")
    until(lambda: night.refloat.rows("coverage")[0]["repairer"], "the leader's turn")
    return leader, night.serve("--apply", env={"REFLOAT_HOME": str(tmp_path / "other")}, signed_in_at=leader)


def test_a_tab_on_one_replica_follows_what_another_stores_also_while_redis_restarts(night, kube, pair, redis_server):
    def show(tab, progress):
        kube.patch("Workflow", "stays", {"status": {"progress": progress}})
        tab.await_text(progress)

    leader, standby = pair
    until(lambda: redis_server.subscribers() == 2, "both to listen")
    with standby.tab("/workflows/") as tab:
        show(tab, "1/777")
        redis_server.stop()
        night.change()
        show(tab, "2/777")
        leader.running.line_with("Redis does not answer")
        redis_server.start()
        until(lambda: redis_server.subscribers() == 2, "both to listen again", 60)
        night.get_stuck()
        show(tab, "3/777")
    night.check(standby)


def test_a_standby_takes_over_from_a_leader_that_died(night, pair):
    leader, standby = pair
    leader.kill()
    night.change()
    night.get_stuck()
    night.check(standby)


def test_a_leader_that_wakes_from_a_pause_writes_nothing(night, kube, proxy, pair):
    leader, standby = pair
    (before,) = night.refloat.rows("coverage")
    with leader.paused():  # its watches fill with what will be out of date when it wakes
        night.get_stuck()
        night.change()
        night.check(standby)
        stored = night.refloat.rows("workflow"), night.refloat.rows("incident")
    leader.running.line_with("has taken over the mirror")
    night.check(leader)
    (after,) = night.refloat.rows("coverage")
    assert {after["holder"], after["repairer"]}.isdisjoint({before["holder"], ""})
    assert (night.refloat.rows("workflow"), night.refloat.rows("incident")) == stored


def test_a_leader_that_is_paused_in_the_middle_of_a_repair_does_not_go_on_with_it(night, proxy, pair):
    leader, standby = pair
    pause = leader.paused()
    proxy.before(lambda method, path: "selfsubjectaccessreviews" in path, pause.__enter__)
    night.get_stuck()
    try:
        night.check(standby)
    finally:
        pause.__exit__(None, None, None)
    leader.running.line_with("has taken over the repairs")
    night.check(standby)
