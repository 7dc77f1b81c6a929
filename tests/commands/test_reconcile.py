import json
import threading

import pytest

from tests.support.held import hold
from tests.support.proxy import is_write, lists
from tests.support.waiting import until

KILLED_STEP = "resource-step-deadline.v4.1.2"
HELD = "deleted-with-no-artifacts.v3.5.10"


@pytest.fixture
def reconcile(refloat, kube, proxy):
    """The start of the command line, with `refloat` set to go through the proxy."""
    refloat.use(proxy.kubeconfig)
    return "reconcile", "-n", kube.namespace, "--grace", "0s"


def test_it_is_quiet_when_there_is_nothing_to_say(refloat, reconcile, kube):
    kube.load("healthy-run-nested-steps.v4.1.2")
    done = refloat(*reconcile, "--apply")
    assert (done.returncode, done.stdout, done.stderr, len(refloat.rows("workflow"))) == (0, "", "", 1)


@pytest.mark.sqlite
def test_a_pass_leaves_everything_in_the_database_file_itself(refloat, reconcile):
    refloat(*reconcile)
    assert [path.name for path in refloat.home.glob("refloat.sqlite3*")] == ["refloat.sqlite3"]


def test_it_only_records_without_apply_and_needs_only_to_read_one_namespace(refloat, reconcile, kube, proxy):
    name = kube.load(HELD)
    refloat.use(kube.kubeconfig_to("get list", server=proxy.url))
    for flags, status in (([], 1), (["--exit-zero"], 0)):
        done = refloat(*reconcile, *flags)
        assert (done.returncode, name in done.stdout, done.stderr) == (status, True, "")
    assert (len(refloat.rows("incident")), refloat.rows("action"), proxy.writes) == (1, [], [])


def test_it_says_which_right_a_repair_lacks(refloat, reconcile, kube, proxy):
    kube.load(HELD)
    done = refloat.use(kube.kubeconfig_to("get list", server=proxy.url))(*reconcile, "--apply", "--exit-zero")
    assert (done.returncode, "forbidden to patch workflows" in done.stderr, proxy.writes) == (2, True, [])


def test_it_repairs_25_workflows_a_pass_and_records_the_kubernetes_user(refloat, reconcile, kube):
    hold(kube, 27, minutes_ago=60)
    refloat.use(kube.kubeconfig_to("get list patch"))
    first = refloat(*reconcile, "--apply", "-o", "json")
    report = json.loads(first.stdout)
    assert [action["outcome"] for action in report["actions"]] == ["verified"] * 25
    assert (first.returncode, len(report["findings"]), len(kube.list("Workflow"))) == (1, 2, 2)
    assert (refloat(*reconcile, "--apply").returncode, kube.list("Workflow")) == (0, [])
    (user,) = {action["kubernetes_user"] for action in refloat.rows("action")}
    assert user.startswith(f"system:serviceaccount:{kube.namespace}:")


def test_it_exits_1_when_a_repair_is_not_seen_to_work(refloat, reconcile, kube):
    kube.load(KILLED_STEP)
    done = refloat(*reconcile, "--apply", env={"REFLOAT_VERIFY_TIMEOUT": "0s"})
    assert (done.returncode, "Not seen to work" in done.stdout) == (1, True)
    assert "nothing is stuck" not in done.stdout


@pytest.mark.parametrize("other", [[], ["--watch"]], ids=["another pass", "a daemon"])
def test_it_repairs_each_workflow_once_beside(refloat, reconcile, kube, proxy, other):
    hold(kube, 6)
    both_have_seen_them = threading.Barrier(2, timeout=60)
    for _ in range(2):
        proxy.before(lists("cronworkflows"), both_have_seen_them.wait)
    beside = refloat.start(*reconcile, "--apply", *other)
    done = refloat(*reconcile, "--apply")
    until(lambda: [row["outcome"] for row in refloat.rows("action")] == ["verified"] * 6, "six repairs")
    assert (beside.stop() if other else beside.process.wait(60)) == 0, beside.output
    assert (done.returncode, done.stderr, len(proxy.writes), kube.list("Workflow")) == (0, "", 6, [])


def test_it_stops_when_told_to_although_a_repair_is_being_verified(refloat, reconcile, kube, proxy):
    kube.load(KILLED_STEP)
    daemon = refloat.start(*reconcile, "--watch", "--apply")
    until(lambda: any(is_write(*request) for request in proxy.requests), "the repair")
    assert daemon.stop() == 0
    assert (refloat.rows("action")[0]["ended_at"], refloat.rows("coverage")[0]["holder"]) == (None, "")


def test_it_waits_out_an_outage_of_a_cluster_that_it_knows(refloat, reconcile, kube, proxy):
    refloat(*reconcile)
    proxy.refuse()
    refloat.start(*reconcile, "--watch").line_with("stored data is stale")
    kube.load(HELD)
    proxy.resume()
    assert [row["kind"] for row in until(lambda: refloat.rows("incident"), "an incident")] == ["artifact-gc-finalizer"]
    assert proxy.writes == []
