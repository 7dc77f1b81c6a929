"""Retry, resubmit and repair in the archive, seen to work on real controllers."""

import json

import pytest

from tests.support import scenarios
from tests.support.kubelet import PREFIX, annotation, label
from tests.support.specs import as_dag, call, container, in_sequence
from tests.support.waiting import until

VERSIONS = ["v3.5.10", "v4.1.2"]


@pytest.fixture
def run(refloat):
    def command(stage, *arguments):
        name = [] if arguments[0] == "reconcile" else [f"{stage.kube.namespace}/{stage.name}", "--yes"]
        scope = ["-n", stage.kube.namespace, "--grace", "0s"]
        done = refloat.use(stage.kube.kubeconfig)(*arguments, *name, *scope)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return command


def phases(stage):
    return {node["displayName"]: node["phase"] for node in stage.nodes().values() if node["type"] == "Pod"}


def pods(stage):
    return {annotation(pod, "node-name"): pod["metadata"]["uid"] for pod in stage.kube.list("Pod")}


def to_the_end(stage):
    with stage.play():
        stage.wait_for_end()
    assert stage.status()["phase"] == "Succeeded", stage.status().get("message")
    assert stage.live_nodes() == {}


def leave_the_cluster(stage):
    stage.kube.delete("Workflow", stage.name)
    with stage.play():
        until(lambda: not stage.workflow(), "the workflow to go")
    until(lambda: not (stage.kube.list("Pod") or stage.kube.list("WorkflowTaskResult")), "its parts to go", seconds=60)


def persistence(stage, postgres):
    database = postgres.new_database()
    account = {"user": postgres.user, "password": postgres.password}
    secret = {"metadata": {"name": "database"}, "stringData": account}
    stage.kube.plane.request("POST", f"/api/v1/namespaces/{stage.kube.namespace}/secrets", secret)
    server = {"host": "127.0.0.1", "port": postgres.port, "database": database, "tableName": "argo_workflows"}
    server |= {"userNameSecret": {"name": "database", "key": "user"}, "ssl": True, "sslMode": "disable"}
    server |= {"passwordSecret": {"name": "database", "key": "password"}}
    stage.controller.start(persistence={"archive": True, "postgresql": server})

    def archived_hooks():
        with postgres.connect(database) as connection:
            rows = connection.execute("SELECT workflow FROM argo_archived_workflows").fetchall()
        nodes = [node for (workflow,) in rows for node in workflow["status"]["nodes"].values()]
        return [node["phase"] for node in nodes if node["name"].endswith(".render.onExit")]

    return archived_hooks


def fail_in_the_middle(stage, spec=None):
    stage.submit("flaky", spec or in_sequence([call("first"), call("second"), call("third")], onExit="tool"))
    stage.kubelet.finish(stage.pod(".first"))
    stage.kubelet.finish(stage.pod(".second"), exit_code=1)
    stage.kubelet.finish(stage.pod(".onExit"))
    until(stage.completed, "the workflow to fail")


@pytest.mark.parametrize(("version", "inner"), [("v3.5.2", False), ("v3.5.10", True), ("v4.1.2", True)])
def test_a_stopped_run_is_archived_repaired_there_retried_and_runs_to_its_end(argo, run, refloat, version, inner):
    stage = argo(version)
    scenarios.stopped_before_exit_hook(stage, inner=inner)
    old_uid = stage.workflow()["metadata"]["uid"]
    refloat.use(stage.kube.kubeconfig)("reconcile", "-n", stage.kube.namespace)
    leave_the_cluster(stage)
    run(stage, "reconcile")
    assert [row["archived_kind"] for row in refloat.rows("workflow")] == ["finished-with-live-nodes"]

    assert '"render.onExit" becomes Succeeded' in run(stage, "repair")
    assert [row["archived_kind"] for row in refloat.rows("workflow")] == [""]
    run(stage, "retry")
    to_the_end(stage)

    # The hook's success must not hide the failure of its task.
    assert {"stopped.render", "stopped.render.onExit", "stopped.onExit"} <= set(pods(stage))
    assert set(phases(stage).values()) == {"Succeeded"}
    run(stage, "reconcile")
    old, new = refloat.rows("workflow")
    assert (old["uid"], old["phase"], new["phase"], new["gone_at"]) == (old_uid, "Failed", "Succeeded", None)
    repair, retry = refloat.rows("action")
    assert [(each["outcome"], each["workflow_id"]) for each in (repair, retry)] == [("verified", old["id"])] * 2
    assert json.loads(retry["goal"])["uid"] == new["uid"]


@pytest.mark.parametrize("version", VERSIONS)
def test_argo_archives_a_repaired_run_again_and_it_can_then_be_retried(argo, run, postgres, version):
    stage = argo(version)
    archived_hooks = persistence(stage, postgres)
    scenarios.stopped_before_exit_hook(stage, inner=True)
    until(lambda: label(stage.workflow(), "workflow-archiving-status") == "Archived", "Argo to archive it")
    assert archived_hooks() in (["Pending"], ["Running"])

    run(stage, "repair")
    assert archived_hooks() == ["Succeeded"]
    assert label(stage.workflow(), "workflow-archiving-status") == "Archived"

    before = pods(stage)
    run(stage, "retry")
    to_the_end(stage)
    assert set(pods(stage)) == {*before, "stopped.upload"}
    assert set(pods(stage).values()).isdisjoint(before.values())


@pytest.mark.parametrize("version", VERSIONS)
def test_retry_from_the_failure_then_from_a_step_and_resubmit(argo, run, refloat, version):
    stage = argo(version)
    fail_in_the_middle(stage)

    def started_by(*arguments):
        before = pods(stage)
        run(stage, *arguments)
        to_the_end(stage)
        return sorted(name.rpartition(".")[2] for name, uid in pods(stage).items() if before.get(name) != uid)

    assert started_by("retry") == ["onExit", "second", "third"]
    assert started_by("retry", "--from", "third") == ["onExit", "third"]

    run(stage, "resubmit")
    stage.name = json.loads(refloat.rows("action")[-1]["goal"])["name"]
    to_the_end(stage)
    assert label(stage.workflow(), "resubmitted-from-workflow") == "flaky"
    assert len(phases(stage)) == 4


@pytest.mark.parametrize("version", VERSIONS)
def test_what_the_first_try_left_does_not_pass_for_the_second(argo, run, version):
    stage = argo(version)
    fail_in_the_middle(stage)
    until(lambda: not stage.kube.list("WorkflowTaskResult"), "Argo to delete the task results")
    stale = {"parameters": [{"name": "digest", "value": "stale"}]}
    stage.kubelet.report(stage.pod(".second"), completed=True, outputs=stale)
    stage.kubelet.report(stage.pod(".first"), completed=False)
    stage.patch({"status": {"taskResultsCompletionStatus": {"flaky-long-gone": False}}})

    run(stage, "retry")
    to_the_end(stage)
    assert "stale" not in json.dumps(stage.nodes())


@pytest.mark.parametrize("version", VERSIONS)
def test_the_artifacts_of_a_retried_run_are_collected_too(argo, run, version):
    stage = argo(version)
    place = {"endpoint": "store.example.test", "bucket": "results", "key": "dump.tgz"}
    artifact = {"name": "dump", "s3": place}
    saves = container("save", outputs={"artifacts": [artifact | {"path": "/dump"}]})
    calls = [call("first", "save"), call("second", depends="first")]
    stage.submit("flaky", as_dag(calls, saves, artifactGC={"strategy": "OnWorkflowCompletion"}))

    def play_to_collection(exit_code):
        stage.kubelet.finish(stage.pod(".first"), outputs={"artifacts": [artifact]})
        stage.kubelet.finish(stage.pod(".second"), exit_code=exit_code)
        stage.kubelet.collect_artifacts(stage.gc_pod())
        until(lambda: PREFIX + "artifact-gc" not in stage.workflow()["metadata"].get("finalizers", []), "its release")

    play_to_collection(exit_code=1)
    assert 'deleted, or was due to delete, dump of "first"' in run(stage, "retry", "--dry-run")
    assert "Artifact GC" not in run(stage, "retry", "--from", "first")
    play_to_collection(exit_code=0)
    assert (stage.status()["phase"], stage.kubelet.collected) == ("Succeeded", ["dump", "dump"])


@pytest.mark.parametrize("version", VERSIONS)
def test_only_the_last_attempt_of_a_group_is_taken_up(argo, run, version):
    stage = argo(version)
    group = {"name": "group", "steps": [[call("fetch")], [call("load")]], "retryStrategy": {"limit": 1}}
    stage.submit("flaky", as_dag([call("job", "group"), call("report", depends="job")], group))
    for attempt in (0, 1):
        stage.kubelet.finish(stage.pod(f"({attempt})[0].fetch"))
        stage.kubelet.finish(stage.pod(f"({attempt})[1].load"), exit_code=1)
    until(stage.completed, "the workflow to fail")

    run(stage, "retry")
    to_the_end(stage)
    assert phases(stage)["report"] == "Succeeded"


@pytest.mark.parametrize("version", VERSIONS)
def test_retry_from_inside_loops_and_groups_runs_all_that_follows(argo, run, version):
    stage = argo(version)
    patient = container("patient", retryStrategy={"limit": 1})
    group = {"name": "group", "steps": [[call("fetch")], [call("load", "patient")]], "retryStrategy": {"limit": 1}}
    calls = [
        call("shard", "patient", withItems=["a", "b"]),
        call("job", "group", depends="shard", hooks={"exit": {"template": "tool"}}),
        call("report", depends="job"),
    ]
    stage.submit("nested", as_dag(calls, patient, group))
    to_the_end(stage)
    load = {"nested.job(0)[1].load(0)", "nested.job.onExit", "nested.report"}
    shard = {"nested.shard(1:b)(0)", "nested.job(0)[0].fetch", *load}

    for step, expected in (("load", load), ("shard(1:b)", shard)):
        before = pods(stage)
        run(stage, "retry", "--from", step)
        to_the_end(stage)
        assert {name for name, uid in pods(stage).items() if before.get(name) != uid} == expected
