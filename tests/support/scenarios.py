"""Each function drives a stage's controller into one state, and returns once it is there.

A docstring's versions are those on which that state lasts.
"""

from tests.support.kubelet import PREFIX, REPORTED, label
from tests.support.specs import as_dag, call, container, in_sequence
from tests.support.waiting import until

_STORE = {"endpoint": "s3.example.test", "bucket": "backups", "key": "dump.tgz", "useSDKCreds": True}
_ARTIFACT = {"name": "dump", "path": "/dump", "s3": _STORE}


def healthy_running(stage, **fields):
    """A DAG whose first task is running. Returns that pod, for `stage.kubelet.finish`."""
    stage.submit("healthy", as_dag([call("fetch"), call("index", depends="fetch")], **fields))
    return stage.begin(".fetch")


def secure_template_edited(
    stage, *, deleted=False, exit_handler=False, output=False, daemon=False, ttl_zero=False, skipped=0
):
    """v3.5.10 to v4.1.2: under Secure referencing, the template changes while `build` runs; `build` then succeeds.

    With `output`, a later step `publish` takes build's parameter `digest`, which is "digest-value".
    `skipped` steps go first, to make the nodes many.
    """
    calls, templates, fields = [call("build")], [], {}
    if output:
        digest = {"name": "digest", "value": "{{steps.build.outputs.parameters.digest}}"}
        calls = [call("build", "build"), call("publish", "publish", arguments={"parameters": [digest]})]
        templates += [
            container("build", outputs={"parameters": [{"name": "digest", "valueFrom": {"path": "/digest"}}]}),
            container("publish", ["{{inputs.parameters.digest}}"], inputs={"parameters": [{"name": "digest"}]}),
        ]
    if daemon:
        calls.insert(0, call("cache", "cache"))
        templates.append(container("cache", daemon=True))
    if skipped:
        calls.insert(0, call("skipped", when="false", withSequence={"count": str(skipped)}))
    if exit_handler:
        fields["onExit"] = "tool"
    if ttl_zero:
        fields["ttlStrategy"] = {"secondsAfterCompletion": 0}
    spec = in_sequence(calls, *templates, **fields)
    stage.kube.create({"kind": "WorkflowTemplate", "metadata": {"name": "pipeline"}, "spec": spec})
    secure = {"templateReferencing": "Secure"}
    stage.submit("pipeline-run", {"workflowTemplateRef": {"name": "pipeline"}}, workflowRestrictions=secure)
    if daemon:
        stage.begin(".cache", podIP="192.0.2.1", conditions=[{"type": "Ready", "status": "True"}])
    pod = _begin_awaited(stage, ".build")

    if deleted:
        stage.kube.delete("WorkflowTemplate", "pipeline")
    else:
        stage.kube.patch("WorkflowTemplate", "pipeline", {"spec": {"activeDeadlineSeconds": 86400}})
    stage.reconcile()
    stage.kubelet.finish(pod)
    stage.settle()


def failed_without_finished_at(stage):
    """v3.5.4: Failed but never completed, waiting on a task result that does not exist."""
    _terminate_pod_that_reports_by_annotation(stage)
    until(lambda: stage.status()["phase"] == "Failed", "the workflow to fail")


def failed_without_finished_at_executor_killed(stage):
    """v3.5.4: Failed but never completed, because the executor died with its task result open."""
    stage.submit("killed", as_dag([call("check")]))
    stage.kubelet.end(_begin_awaited(stage, ".check"), {"main": 137, "wait": 137})
    until(lambda: stage.status()["phase"] == "Failed", "the workflow to fail")
    stage.settle()


def running_on_a_task_result_that_never_existed(stage):
    """v3.5.10: terminated, with every node ended, but still Running."""
    _terminate_pod_that_reports_by_annotation(stage)


def resource_step_deadline(stage, *, later_step=False):
    """v3.5.10, v3.6.0, v4.1.2: a resource step dies at its deadline with its task result open.

    Versions before 4 start the retry, which succeeds, and so does the later step.
    """
    template = {
        "name": "provision",
        "resource": {"action": "create", "manifest": "{apiVersion: v1, kind: ConfigMap, metadata: {generateName: a-}}"},
        "activeDeadlineSeconds": 900,
        "retryStrategy": {"retryPolicy": "Always", "limit": 1},
    }
    calls = [call("provision", "provision"), *([call("announce")] if later_step else [])]
    stage.submit("deadline", in_sequence(calls, template, podGC={"strategy": "OnWorkflowCompletion"}))
    pod = _begin_awaited(stage, ".provision(0)")
    message = "Pod was active on the node longer than the specified deadline"
    stage.kubelet.end(pod, {"main": 1}, reason="DeadlineExceeded", message=message)
    with stage.play():
        stage.settle()


def pod_succeeded_without_reporting(stage):
    """v3.5.10 to v4.1.2: the first of two steps exits 0 with its task result open."""
    stage.submit("unreported", in_sequence([call("fetch"), call("index")]))
    stage.kubelet.end(_begin_awaited(stage, ".fetch"))
    stage.settle()


def stopped_before_exit_hook(stage, *, inner=False):
    """Completed, with the node of a task's exit hook left live although its pod succeeded.

    v3.5.2 for a leaf task; v3.5.10 to v4.1.2 for an `inner` one, which another task depends on.
    """
    calls = [call("render", hooks={"exit": {"template": "tool"}})]
    if inner:
        calls.append(call("upload", depends="render"))
    stage.submit("stopped", as_dag(calls, onExit="tool"))
    pod = stage.begin(".render", report=False)
    stage.patch({"spec": {"shutdown": "Stop"}})
    stage.kubelet.end(pod, {"main": 143})
    hook = stage.pod(".render.onExit")
    stage.kubelet.run(hook)
    stage.kubelet.finish(stage.pod("stopped.onExit"))
    until(stage.completed, "the workflow to complete")
    stage.kubelet.end(hook)


def deleted_with_no_artifacts(stage, *, force=False):
    """Held by the artifact GC finalizer with nothing to collect: v3.5.10, or with `force` v3.6.0 and v4.1.2."""
    _complete_then_delete(stage, uploaded=False, force=force)
    until(lambda: _deletion_was_processed(stage), "artifact GC to run")


def deleted_and_gc_pod_failed(stage):
    """v3.5.10, v4.1.2: held by the finalizer after the store refused the deletion."""
    _complete_then_delete(stage, uploaded=True)
    stage.kubelet.collect_artifacts(stage.gc_pod(), error="AccessDenied")
    until(lambda: any(c["type"] == "ArtifactGCError" for c in stage.status()["conditions"]), "the GC error")


def deleted_and_gc_pod_unseen_by_its_controller(stage):
    """v3.6.0, v4.1.2: the GC pod succeeded, but lacks the instance ID that its controller watches for."""
    _complete_then_delete(stage, uploaded=True, instanceID="east")
    stage.kubelet.collect_artifacts(stage.gc_pod())
    until(lambda: _deletion_was_processed(stage), "artifact GC to run")


def deleted_after_secure_template_changed(stage):
    """v3.6.0, v4.1.2: a finished run has an artifact to collect, but Secure refuses it before collection starts."""
    stage.kube.create({"kind": "WorkflowTemplate", "metadata": {"name": "backup"}, "spec": _backup()})
    secure = {"templateReferencing": "Secure"}
    stage.submit("backup-run", {"workflowTemplateRef": {"name": "backup"}}, workflowRestrictions=secure)
    stage.kubelet.finish(stage.begin(".dump"), outputs={"artifacts": [_ARTIFACT]})
    until(stage.completed, "the workflow to complete")
    stage.kube.patch("WorkflowTemplate", "backup", {"spec": {"activeDeadlineSeconds": 86400}})
    until(lambda: "already fulfilled" in stage.poke(), "the controller to refuse the run")
    stage.kube.delete("Workflow", stage.name)


def completed_label_reset(stage):
    """v3.5.2: Succeeded, then labelled as not completed, which the controller never undoes."""
    stage.submit("reopened", in_sequence([call("check")]))
    stage.kubelet.finish(stage.begin(".check"))
    until(stage.completed, "the workflow to complete")
    stage.patch({"metadata": {"labels": {PREFIX + "completed": "false"}}})
    stage.settle()


def _backup(**gc):
    dump = container("dump", outputs={"artifacts": [_ARTIFACT]})
    return in_sequence([call("dump", "dump")], dump, artifactGC={"strategy": "OnWorkflowDeletion", **gc})


def _begin_awaited(stage, step):
    pod = stage.begin(step)
    stage.settle()
    assert stage.awaited_results(), "the controller did not record the open task result"
    return pod


def _terminate_pod_that_reports_by_annotation(stage):
    # An executor that may not write task results annotates its pod instead. Terminating labels
    # the pod completed, which takes it out of the controller's sight before its last word.
    stage.submit("terminated", as_dag([call("check")]))
    pod = stage.pod(".check")
    name = pod["metadata"]["name"]
    stage.kube.patch("Pod", name, {"metadata": {"annotations": {REPORTED: "false"}}})
    stage.begin(".check", report=False)
    until(stage.awaited_results, "an open task result")
    stage.patch({"spec": {"shutdown": "Terminate"}})
    until(lambda: label(stage.kube.get("Pod", name), "completed") == "true", "the pod to be labelled completed")
    stage.kube.patch("Pod", name, {"metadata": {"annotations": {REPORTED: "true"}}})
    stage.kubelet.end(pod, {"main": 143})
    stage.settle()


def _complete_then_delete(stage, uploaded, force=False, **settings):
    stage.submit("backup", _backup(forceFinalizerRemoval=True) if force else _backup(), **settings)
    pod = stage.begin(".dump")
    if uploaded:
        stage.kubelet.finish(pod, outputs={"artifacts": [_ARTIFACT]})
    else:
        stage.kubelet.finish(pod, exit_code=1)
    until(stage.completed, "the workflow to complete")
    stage.kube.delete("Workflow", stage.name)


def _deletion_was_processed(stage):
    return stage.status().get("artifactGCStatus", {}).get("strategiesProcessed", {}).get("OnWorkflowDeletion")
