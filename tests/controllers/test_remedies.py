"""Each remedy that a person can choose, seen to work on a real controller."""

import json

import pytest

from tests.support import demo_scenes, scenarios
from tests.support.kubelet import REPORTED, annotation
from tests.support.waiting import until


@pytest.fixture
def act(refloat):
    """Run a command on the stage's workflow, let the run end, and return the names of the verified actions."""

    def run(stage, *arguments):
        refloat.use(stage.kube.kubeconfig)
        with stage.play():
            done = refloat(*arguments, f"{stage.kube.namespace}/{stage.name}", "--grace", "0s", "--yes")
            assert done.returncode == 0, done.stdout + done.stderr
            stage.wait_for_end()
        return [row["name"] for row in refloat.rows("action") if row["outcome"] == "verified"]

    return run


def node(stage, step):
    return next(each for each in stage.nodes().values() if each["displayName"] == step)


def values(holder):
    return [each["value"] for each in holder["parameters"]]


@pytest.mark.parametrize("version", ["v3.5.10", "v4.1.2"])
def test_it_finishes_on_the_stored_template_with_outputs_and_exit_handler(argo, act, version):
    stage = argo(version)
    scenarios.secure_template_edited(stage, output=True, exit_handler=True)

    assert act(stage, "repair", "--remedy", "finish-on-stored-template") == ["finish-on-stored-template"]
    assert stage.status()["phase"] == "Succeeded"
    assert values(node(stage, "publish")["inputs"]) == ["digest-value"]
    assert node(stage, f"{stage.name}.onExit")["phase"] == "Succeeded"


@pytest.mark.parametrize("version", ["v3.6.0", "v4.1.2"])
def test_it_lets_a_run_with_a_daemon_fail_and_keeps_its_outputs(argo, act, version):
    stage = argo(version)
    scenarios.secure_template_edited(stage, daemon=True, output=True)

    assert act(stage, "repair") == ["let-it-fail", "close-nodes"]
    assert stage.status()["phase"] == "Error"
    assert "templateReferencing: Secure" in stage.status()["message"]
    assert stage.live_nodes() == {}
    assert node(stage, "build")["phase"] == "Succeeded"
    assert values(node(stage, "build")["outputs"]) == ["digest-value"]


def test_it_counts_a_run_that_its_ttl_deletes_at_once_as_repaired(argo, act):
    stage = argo("v3.7.18")
    scenarios.secure_template_edited(stage, deleted=True, ttl_zero=True)

    assert act(stage, "repair")[0] == "let-it-fail"
    until(lambda: stage.workflow() is None, "the TTL to delete the workflow")


def test_it_repairs_inside_compressed_nodes(argo, act):
    stage = argo("v4.1.2", {"MAX_WORKFLOW_SIZE": "12000", "WORKFLOW_COMPRESSION_ALGORITHM": "zstd"})
    scenarios.secure_template_edited(stage, output=True, skipped=60)
    assert "nodes" not in stage.status()

    assert act(stage, "repair") == ["let-it-fail", "close-nodes"]
    assert "templateReferencing: Secure" in stage.status()["message"]
    assert "nodes" not in stage.status()
    assert stage.live_nodes() == {}
    assert values(node(stage, "build")["outputs"]) == ["digest-value"]


@pytest.mark.parametrize(
    ("version", "scenario", "options"),
    [
        ("v4.1.2", scenarios.resource_step_deadline, {"later_step": True}),
        ("v3.6.0", scenarios.pod_succeeded_without_reporting, {}),
    ],
)
def test_it_stops_and_settles_without_starting_a_pod(argo, act, version, scenario, options):
    stage = argo(version)
    scenario(stage, **options)

    assert act(stage, "repair", "--remedy", "stop-and-settle") == ["stop-and-settle"]
    assert stage.status()["phase"] == "Failed"
    assert stage.controller.output().count("Created pod") == 1


def test_it_settles_an_entry_that_has_no_task_result(argo, act):
    stage = argo("v3.5.10")
    scenarios.running_on_a_task_result_that_never_existed(stage)

    assert act(stage, "repair") == ["mark-reported"]
    assert stage.status()["phase"] == "Failed"


def test_a_nudge_frees_an_ended_run_whose_last_update_met_a_conflict(argo, act, kube, proxy):
    stage = argo("v3.5.4")
    stage.kube.kubeconfig = kube.plane.write_kubeconfig(stage.kube.namespace, server=proxy.url)
    proxy.added_headers["Authorization"] = f"Bearer {kube.plane.token}"  # Go's client sends none over plain HTTP
    scenarios.failed_without_finished_at_executor_killed(stage)
    (result,) = stage.kube.list("WorkflowTaskResult")
    with stage.controller.paused():
        stage.kube.patch("WorkflowTaskResult", result["metadata"]["name"], {"metadata": {"labels": {REPORTED: "true"}}})
        # Until the workflow changes, as when the controller's cache holds an old version.
        stale, refusals = stage.workflow(), stage.controller.log.read_text().count("must never update")
        proxy.answer(409, 100, when=lambda method, _: method == "PUT" and stage.workflow() == stale)
    until(lambda: stage.controller.output().count("must never update") > refusals, "the controller to give up")

    assert act(stage, "repair") == ["nudge"]
    assert stage.status()["finishedAt"]


def test_it_finalizes_a_run_from_outside(argo, act):
    stage = argo("v3.5.2")
    scenarios.completed_label_reset(stage)
    finished_at = stage.status()["finishedAt"]

    assert act(stage, "repair") == ["finalize"]
    assert (stage.status()["phase"], stage.status()["finishedAt"]) == ("Succeeded", finished_at)


@pytest.mark.parametrize(
    ("version", "scenario", "remedy"),
    [
        ("v3.5.10", scenarios.deleted_and_gc_pod_failed, "rerun-artifact-gc"),
        ("v4.1.2", scenarios.deleted_and_gc_pod_failed, "rerun-artifact-gc"),
        ("v4.1.2", scenarios.deleted_and_gc_pod_unseen_by_its_controller, "label-gc-pod"),
        ("v3.6.0", scenarios.deleted_after_secure_template_changed, "collect-on-stored-template"),
        ("v4.1.2", scenarios.deleted_after_secure_template_changed, "collect-on-stored-template"),
    ],
)
def test_it_gets_argo_to_collect_the_artifacts_and_let_go(argo, refloat, version, scenario, remedy):
    stage = argo(version)
    scenario(stage)

    # The new pod waits until the command has ended, so that it is Argo that removes the finalizer.
    name = f"{stage.kube.namespace}/{stage.name}"
    done = refloat.use(stage.kube.kubeconfig)("repair", name, "--remedy", remedy, "--grace", "0s", "--yes")
    assert done.returncode == 0, done.stdout + done.stderr
    with stage.play():
        stage.wait_for_end()

    assert [(row["name"], row["outcome"]) for row in refloat.rows("action")] == [(remedy, "verified")]
    assert stage.workflow() is None
    assert stage.kubelet.collected == ["dump"]


@pytest.mark.parametrize("version", ["v3.4.17", "v4.1.2"])
@pytest.mark.parametrize(("command", "later_pods"), [("stop", ["healthy.onExit"]), ("terminate", [])])
def test_it_shuts_down_a_healthy_run(argo, act, version, command, later_pods):
    stage = argo(version)
    scenarios.healthy_running(stage, onExit="tool")

    assert act(stage, command)[0] == command
    assert stage.status()["phase"] == "Failed"
    assert sorted(annotation(pod, "node-name") for pod in stage.kube.list("Pod")) == ["healthy.fetch", *later_pods]


@pytest.mark.parametrize("version", ["v3.5.10", "v4.1.2"])
def test_releasing_frees_a_run_whose_collection_cannot_start_in_a_deleted_namespace(argo, act, refloat, version):
    stage = argo(version)
    demo_scenes.finished_with_an_artifact(stage, "export")
    # No namespace controller runs, so the workflow is deleted as it would.
    stage.kube.plane.request("DELETE", f"/api/v1/namespaces/{stage.kube.namespace}")
    stage.kube.delete("Workflow", "export")
    until(lambda: "is being terminated" in stage.controller.output(), "Argo's collection to be refused")
    assert stage.workflow()

    assert act(stage, "repair") == ["release"]
    assert stage.workflow() is None
    saved = json.loads((refloat.home / "left-behind" / f"{stage.kube.namespace}.jsonl").read_text())
    assert (saved["workflow"], bool(saved["bucket"]), bool(saved["key"])) == ("export", True, True)
