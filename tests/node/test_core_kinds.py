"""The core kinds with real containers, freed by `refloat reconcile --apply`.

The fifth, terminal-not-finalized, is a fault of 3.5.3 to 3.5.5 only.
"""

import json

from tests.support.containers import DEAF, FOR_EVER, await_state, running, shell
from tests.support.kubelet import label
from tests.support.specs import as_dag, call, in_sequence
from tests.support.waiting import until

TOOL = shell("tool")
UNTIL_TOLD = "until [ -e /tmp/go ]; do sleep 0.2; done"


def free(stage, refloat, kind):
    """Returns the names of the actions."""
    reconcile = ("reconcile", "--grace", "0s", "-n", stage.kube.namespace)
    refloat.use(stage.kube.kubeconfig)
    until(lambda: kind in [each["kind"] for each in refloat.json(*reconcile)["findings"]], kind, seconds=120)
    done = refloat(*reconcile, "--apply")
    print(done.stdout)
    assert done.returncode == 0, done.stdout + done.stderr
    stage.wait_for_end()
    assert {row["outcome"] for row in refloat.rows("action")} == {"verified"}
    assert stage.live_nodes() == {}
    return [row["name"] for row in refloat.rows("action")]


def submit_under_secure(stage, build):
    spec = in_sequence([call("build", "build"), call("publish")], build, TOOL)
    stage.kube.create({"kind": "WorkflowTemplate", "metadata": {"name": "pipeline"}, "spec": spec})
    secure = {"templateReferencing": "Secure"}
    stage.submit("pipeline-run", {"workflowTemplateRef": {"name": "pipeline"}}, workflowRestrictions=secure)
    pod = await_state(stage.kube, stage.pod(".build"), "running")
    until(stage.awaited_results, "an open task result")
    stage.kube.patch("WorkflowTemplate", "pipeline", {"spec": {"activeDeadlineSeconds": 86400}})
    stage.reconcile()
    return pod


def test_template_changed_mid_run(stage, refloat, desk):
    pod = submit_under_secure(stage, shell("build", UNTIL_TOLD))
    desk.kubectl("exec", pod["metadata"]["name"], "-c", "main", "--", "touch", "/tmp/go")

    assert free(stage, refloat, "template-changed-mid-run") == ["let-it-fail", "close-nodes"]
    assert (stage.status()["phase"], stage.phases()["build"]) == ("Error", "Succeeded")


def test_a_template_edit_is_blamed_for_a_sidecar_that_is_never_signalled(stage, desk, plane):
    pod = submit_under_secure(stage, shell("build", UNTIL_TOLD, sidecars=[running(FOR_EVER, name="proxy")]))
    desk.kubectl("exec", pod["metadata"]["name"], "-c", "main", "--", "touch", "/tmp/go")
    await_state(stage.kube, pod, "terminated", "wait")
    stage.settle()

    finding = desk.finding(stage.name)
    desk.repair(stage.name, "template-changed-mid-run", finding["remedies"][0]["name"])

    stage.wait_for_end()
    if plane.is_running(pod, "proxy"):
        desk.repair(stage.name, "pod-outlives-workflow", "kill-sidecar")
    assert not plane.is_running(pod, "proxy")
    assert stage.phases()["build"] == "Succeeded"
    assert not [each for each in stage.kube.list("Pod") if each["metadata"].get("finalizers")]


def test_task_result_incomplete(stage, refloat):
    order = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"generateName": "order-"}}
    manifest = json.dumps(order | {"data": {"try": "{{retries}}"}})
    resource = {"action": "create", "manifest": manifest, "successCondition": "data.try == 1"}
    provision = {"name": "provision", "resource": resource, "retryStrategy": {"retryPolicy": "Always", "limit": 1}}
    stage.submit("order", in_sequence([call("provision", "provision"), call("announce")], provision, TOOL))
    pod = await_state(stage.kube, stage.pod(".provision(0)"), "running")
    until(stage.awaited_results, "an open task result")
    stage.kube.plane.signal(pod, "main", "SIGKILL")  # as when it runs out of memory
    until(lambda: stage.phases()["provision(0)"] == "Failed", "the step to fail")
    stage.settle()

    assert free(stage, refloat, "task-result-incomplete") == ["mark-reported"]
    assert stage.status()["phase"] == "Succeeded"


def test_finished_with_live_nodes_records_a_step_with_a_killed_sidecar_as_succeeded(stage, refloat):
    tidy = shell("tidy", "sleep 8", sidecars=[running(DEAF, name="proxy")])
    calls = [call("render", "render", hooks={"exit": {"template": "tidy"}}), call("upload", depends="render")]
    render = shell("render", initContainers=[running(FOR_EVER, name="fetch")])
    stage.submit("stopped", as_dag(calls, render, tidy, TOOL, onExit="tool"))
    await_state(stage.kube, stage.pod(".render"), "running", "fetch")
    stage.patch({"spec": {"shutdown": "Stop"}})
    hook = stage.pod(".render.onExit")
    until(stage.completed, "the run to complete", seconds=90)
    await_state(stage.kube, hook, "terminated", "wait")
    stage.kube.plane.signal(hook, "proxy", "SIGKILL")
    until(lambda: stage.pod(".render.onExit")["status"]["phase"] == "Failed", "the hook's pod to end")

    assert free(stage, refloat, "finished-with-live-nodes") == ["close-nodes"]
    assert stage.phases()["render.onExit"] == "Succeeded"


def test_artifact_gc_finalizer(stage, refloat):
    store = {"endpoint": "127.0.0.1:9", "bucket": "backups", "key": "dump.tgz", "useSDKCreds": True}
    dump = shell("dump", "exit 1", outputs={"artifacts": [{"name": "dump", "path": "/dump", "s3": store}]})
    gc = {"strategy": "OnWorkflowDeletion", "forceFinalizerRemoval": True}
    stage.submit("backup", in_sequence([call("dump", "dump")], dump, artifactGC=gc))
    until(stage.completed, "the run to complete", seconds=90)
    stage.kube.delete("Workflow", stage.name)
    stage.settle()
    assert label(stage.workflow(), "completed") == "true"

    assert free(stage, refloat, "artifact-gc-finalizer") == ["remove-gc-finalizer"]
    assert stage.workflow() is None
