"""The demo's workflows that hold still: stuck ones, and long runs. Each function returns once its run is there."""

from tests.support.kubelet import annotation
from tests.support.specs import as_dag, call, container, in_sequence
from tests.support.waiting import until

_STORE = {"endpoint": "s3.example.test", "bucket": "backups", "key": "orders/dump.tgz", "useSDKCreds": True}
_DUMP = {"name": "dump", "path": "/dump", "s3": _STORE}
_COLLECTED = {"strategy": "OnWorkflowDeletion"}


def migration_killed_at_its_deadline(stage, name):
    manifest = "{apiVersion: batch/v1, kind: Job, metadata: {generateName: migrate-}}"
    migrate = {
        "name": "migrate",
        "resource": {"action": "create", "manifest": manifest, "successCondition": "status.succeeded > 0"},
        "activeDeadlineSeconds": 90,
        "retryStrategy": {"retryPolicy": "Always", "limit": 1},
    }
    stage.submit(name, in_sequence([call("plan"), call("migrate", "migrate"), call("verify")], migrate))
    succeed(stage, ".plan")
    pod = _begin_awaited(stage, ".migrate(0)")
    message = "Pod was active on the node longer than the specified deadline"
    stage.kubelet.end(pod, {"main": 1}, reason="DeadlineExceeded", message=message)
    stage.settle()


def load_that_never_reported(stage, name):
    stage.submit(name, in_sequence([call("extract"), call("transform"), call("load")]))
    succeed(stage, ".extract")
    stage.kubelet.end(_begin_awaited(stage, ".transform"))
    stage.settle()


def failed_but_never_finalized(stage, name):
    calls = [call("ledger"), call("rates"), call("consolidate", depends="ledger && rates")]
    stage.submit(name, as_dag(calls))
    succeed(stage, ".ledger", ".rates")
    stage.kubelet.end(_begin_awaited(stage, ".consolidate"), {"main": 137, "wait": 137})
    until(lambda: stage.status()["phase"] == "Failed", "the workflow to fail")
    stage.settle()


def stopped_before_its_exit_hook(stage, name):
    encode = call("encode", depends="probe", hooks={"exit": {"template": "release-gpu"}})
    calls = [call("probe"), encode, call("publish", depends="encode")]
    stage.submit(name, as_dag(calls, container("release-gpu"), container("notify"), onExit="notify"))
    succeed(stage, ".probe")
    pod = stage.begin(".encode", report=False)
    stage.patch({"spec": {"shutdown": "Stop"}})
    stage.kubelet.end(pod, {"main": 143})
    hook = stage.pod(".encode.onExit")
    stage.kubelet.run(hook)
    stage.kubelet.finish(stage.pod(f"{name}.onExit"))
    until(stage.completed, "the workflow to complete")
    stage.kubelet.end(hook)


def template_edited(stage, name, *, steps, exit_handler=False, still_running=False):
    """Under Secure, the template gets a new image while the second of `steps` runs."""
    template = name.rpartition("-")[0]
    spec = in_sequence([call(step) for step in steps])
    if exit_handler:
        spec |= {"onExit": "release-gpu", "templates": [*spec["templates"], container("release-gpu")]}
    stage.kube.create({"kind": "WorkflowTemplate", "metadata": {"name": template}, "spec": spec})
    secure = {"templateReferencing": "Secure"}
    stage.submit(name, {"workflowTemplateRef": {"name": template}}, workflowRestrictions=secure)
    succeed(stage, f".{steps[0]}")
    pod = _begin_awaited(stage, f".{steps[1]}")
    spec["templates"][1]["container"]["image"] = "example.test/tool:2"
    stage.kube.patch("WorkflowTemplate", template, {"spec": spec})
    stage.reconcile()
    if not still_running:
        stage.kubelet.finish(pod)
    stage.settle()


def deleted_but_collection_failed(stage, name):
    _dump_then_delete(stage, name, outputs={"artifacts": [_DUMP]})
    stage.kubelet.collect_artifacts(stage.gc_pod(), error="AccessDenied")
    until(lambda: any(each["type"] == "ArtifactGCError" for each in stage.status()["conditions"]), "the GC error")


def deleted_with_nothing_to_collect(stage, name):
    _dump_then_delete(stage, name, exit_code=1)
    until(lambda: "OnWorkflowDeletion" in stage.status()["artifactGCStatus"].get("strategiesProcessed", {}), "GC")


def long_backfill(stage, name):
    years = ["2022", "2023", "2024"]
    calls = [call("plan"), call("backfill", depends="plan", withItems=years), call("compact", depends="backfill")]
    stage.submit(name, as_dag(calls, container("unlock-tables"), onExit="unlock-tables"))
    succeed(stage, ".plan", ".backfill(0:2022)")
    stage.begin(".backfill(1:2023)")
    _begin_awaited(stage, ".backfill(2:2024)")


def long_encode(stage, name):
    calls = [call("inventory"), call("reencode"), call("swap")]
    stage.submit(name, in_sequence(calls, container("notify"), onExit="notify"))
    succeed(stage, ".inventory")
    _begin_awaited(stage, ".reencode")


def succeed(stage, *steps):
    for step in steps:
        pod = stage.begin(step)
        stage.kubelet.finish(pod)
        until(lambda pod=pod: annotation(pod, "node-id") not in stage.live_nodes(), f"{step} to end")


def _begin_awaited(stage, step):
    pod = stage.begin(step)
    stage.settle()
    assert stage.awaited_results(), "the controller did not record the open task result"
    return pod


def finished_with_an_artifact(stage, name):
    _dump(stage, name, outputs={"artifacts": [_DUMP]})


def _dump_then_delete(stage, name, **ending):
    _dump(stage, name, **ending)
    stage.kube.delete("Workflow", name)


def _dump(stage, name, **ending):
    dump = container("dump", outputs={"artifacts": [_DUMP]})
    stage.submit(name, in_sequence([call("snapshot"), call("dump", "dump")], dump, artifactGC=_COLLECTED))
    succeed(stage, ".snapshot")
    stage.kubelet.finish(stage.begin(".dump"), **ending)
    until(stage.completed, "the workflow to complete")
