"""Waits that real controllers leave unended, and healthy ones that look alike."""

import json

import pytest

from tests.support.remedies import Desk
from tests.support.specs import as_dag, call, container, in_sequence
from tests.support.waiting import until


@pytest.fixture(params=["v3.5.10", "v4.1.2"])
def stage(argo, request):
    return argo(request.param)


@pytest.fixture
def desk(refloat, stage):
    with Desk(refloat, stage.kube) as opened:
        yield opened


def mutex(stage):
    return {"mutex": {"name": "ledger"}} if stage.controller.version < "v3.6" else {"mutexes": [{"name": "ledger"}]}


def submit_another(stage, name, spec, **metadata):
    stage.name = name
    stage.kube.create({"kind": "Workflow", "metadata": {"name": name, **metadata}, "spec": spec})
    until(lambda: "Waiting for" in json.dumps(stage.status()), f"{name} to queue")


def ends_as(stage):
    with stage.play():
        stage.wait_for_end()
    return stage.status()["phase"]


def test_a_nudge_ends_a_pause_whose_timer_was_lost(stage, desk):
    """The step's start is moved back behind the controller's back, so that its own timer is far too late."""
    stage.submit(
        "job", in_sequence([call("pause", "pause"), call("work")], {"name": "pause", "suspend": {"duration": "2h"}})
    )
    until(lambda: stage.phases().get("pause") == "Running", "the pause")
    assert desk.finding("job") is None
    assert desk.finding("job", minutes=180)["kind"] == "timer-overdue"
    [key] = [key for key, node in stage.nodes().items() if node["type"] == "Suspend"]
    moved = {"status": {"nodes": {key: {"startedAt": "2020-01-01T00:00:00Z"}}}}

    with stage.controller.frozen():
        stage.patch(moved)
        desk.proxy.after(lambda method, _: method == "PATCH", stage.controller.thaw)
        desk.repair("job", "timer-overdue", "nudge", minutes=0)

    assert ends_as(stage) == "Succeeded"


def test_stopping_ends_a_step_that_retries_without_end(stage, desk):
    stage.submit("job", in_sequence([call("send", "send")], container("send", retryStrategy={"retryPolicy": "Always"})))
    for attempt in range(10):
        stage.kubelet.finish(stage.pod(f".send({attempt})"), exit_code=2)
    stage.begin(".send(10)")
    desk.proxy.after(lambda method, _: method == "PATCH", lambda: stage.kubelet.finish(stage.pod(".send(10)"), 143))

    desk.repair("job", "retries-without-end", "stop-run", minutes=90)

    assert ends_as(stage) == "Failed"


def test_removing_another_tools_finalizer_lets_the_run_go(stage, desk):
    stage.submit("job", in_sequence([call("work")]))
    stage.patch({"metadata": {"finalizers": ["example.test/notify"]}})
    ends_as(stage)
    stage.kube.delete("Workflow", "job")

    desk.repair("job", "held-by-finalizer", "drop-finalizer")

    assert stage.workflow() is None


def test_a_restart_frees_a_lock_that_a_deleted_run_left(stage, desk):
    spec = in_sequence([call("work")], synchronization=mutex(stage))
    stage.submit("holder", spec)
    stage.begin(".work")
    submit_another(stage, "waiter", spec)

    # A sound controller sweeps up such a lock within a minute, so this one is kept from that.
    with stage.controller.frozen():
        stage.kube.patch("Workflow", "holder", {"status": {"synchronization": None}})
        stage.kube.delete("Workflow", "holder")
        finding = desk.finding("waiter")

    assert (finding["kind"], finding["remedies"][0]["name"]) == ("lock-leaked", "restart-controller")
    assert "was deleted" in finding["summary"]
    stage.controller.start()

    assert ends_as(stage) == "Succeeded"


def test_a_run_behind_a_stuck_holder_goes_on_once_that_is_repaired(stage, desk):
    spec = in_sequence([call("work")], synchronization=mutex(stage))
    stage.submit("holder", spec)
    pod = stage.begin(".work")
    submit_another(stage, "waiter", spec)
    assert desk.finding("waiter") is None
    stage.kubelet.end(pod)

    assert desk.finding("waiter")["kind"] == "behind-stuck-run"
    assert "refloat repair" in desk.act("repair", "waiter", "--dry-run")
    desk.repair("holder", "task-result-incomplete", "mark-reported")

    assert ends_as(stage) == "Succeeded"


def test_terminating_a_child_ends_its_wait_for_its_parents_mutex(stage, desk):
    manifest = json.dumps({"apiVersion": "argoproj.io/v1alpha1", "kind": "Workflow", "metadata": {"name": "child"}})
    start = {
        "name": "start",
        "resource": {"action": "create", "manifest": manifest, "successCondition": "status.phase"},
    }
    stage.submit("parent", in_sequence([call("start", "start")], start, synchronization=mutex(stage)))
    stage.begin(".start")
    submit_another(stage, "child", in_sequence([call("work")], synchronization=mutex(stage)))

    desk.repair("child", "parent-holds-slot", "terminate-run")

    assert stage.completed()


@pytest.mark.parametrize("waits_for", ["a lock", "a cache"])
def test_a_step_that_first_waited_under_the_workflows_retry_strategy_is_healthy(stage, desk, waits_for):
    memoized = {"memoize": {"key": "k", "cache": {"configMap": {"name": "cache"}}}}
    work = container("work", **(memoized if waits_for == "a cache" else {"synchronization": mutex(stage)}))
    spec = in_sequence([call("work", "work")], work, retryStrategy={"limit": 1})
    stage.submit("first", spec)
    pod = stage.begin("first(0)[0].work(0)")
    if waits_for == "a lock":
        submit_another(stage, "second", spec)
        stage.kubelet.finish(pod)
        stage.begin("second(0)[0].work(0)")
    stage.settle()

    report = desk.report()

    assert (report["findings"], report["warnings"]) == ([], [])


def test_a_disruption_budget_that_cannot_be_created_is_named(stage, desk):
    stage.controller.start()
    spec = in_sequence([call("work")], podDisruptionBudget={"minAvailable": 1, "maxUnavailable": 1})
    stage.kube.create({"kind": "Workflow", "metadata": {"name": "job"}, "spec": spec})
    until(lambda: "PDB creation failed" in stage.controller.output(), "the controller to fail", seconds=60)

    assert desk.finding("job")["cause"] == "Its disruption budget may be refused"


@pytest.mark.parametrize(("exit_code", "phase"), [(0, "Succeeded"), (1, "Failed")])
def test_linking_a_task_that_argo_hung_on_a_retried_hook_lets_it_close_the_dag(stage, desk, exit_code, phase):
    calls = [call("load", hooks={"exit": {"template": "tool"}}), call("publish", depends="load")]
    stage.submit("job", as_dag(calls, retryStrategy={"limit": 1, "retryPolicy": "OnError"}))
    stage.kubelet.finish(stage.pod(".load(0)"), exit_code=exit_code)
    with stage.play():
        until(lambda: stage.phases().get("publish") in ("Succeeded", "Omitted"), "the last task")
        stage.settle()
    assert stage.status()["phase"] == "Running"

    desk.repair("job", "parent-not-closed", "link-task")

    assert ends_as(stage) == phase


@pytest.mark.parametrize(
    ("has_reported", "kind", "remedy"),
    [(True, "container-death-unnoticed", "close-members"), (False, "task-result-incomplete", "mark-reported")],
)
def test_closing_the_members_of_a_deleted_container_set_ends_the_run(argo, refloat, has_reported, kind, remedy):
    stage = argo("v3.5.10")
    members = [container("first")["container"] | {"name": "first"}, container("main")["container"] | {"name": "main"}]
    members[1]["dependencies"] = ["first"]
    calls = [call("build", "build"), call("publish", depends="build")]
    stage.submit("job", as_dag(calls, {"name": "build", "containerSet": {"containers": members}}))
    pod = stage.begin(".build")
    stage.kubelet.report(pod, completed=has_reported)
    stage.settle()
    stage.kube.delete("Pod", pod["metadata"]["name"])
    until(lambda: stage.phases()["build"] == "Error", "Argo to miss the pod")
    stage.settle()

    with Desk(refloat, stage.kube) as desk:
        desk.repair("job", kind, remedy)

    assert ends_as(stage) == "Error"
