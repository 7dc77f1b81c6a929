"""More of the demo's stuck workflows: those held up by a pod, by their own spec, or by a label."""

from tests.support.demo_scenes import succeed
from tests.support.kubelet import PREFIX, annotation
from tests.support.specs import as_dag, call, container, in_sequence
from tests.support.waiting import until


def image_that_cannot_be_pulled(stage, name):
    score = container("score")
    score["container"]["image"] = "example.test/fraud-model:2026.13"
    stage.submit(name, in_sequence([call("fetch"), call("score", "score"), call("alert")], score))
    succeed(stage, ".fetch")
    pod = stage.pod(".score")
    waiting = {"reason": "ImagePullBackOff", "message": f'Back-off pulling image "{score["container"]["image"]}"'}
    stage.kubelet.report(pod, completed=False)
    stage.kubelet.run(pod)
    statuses = stage.kube.get("Pod", pod["metadata"]["name"])["status"]["containerStatuses"]
    statuses = [
        each | {"state": {"waiting": waiting}, "ready": False} if each["name"] == "main" else each for each in statuses
    ]
    _set_status(stage, pod, phase="Pending", containerStatuses=statuses)
    stage.settle()


def pod_that_fits_no_machine(stage, name):
    calls = [call("shard"), call("embed", "embed", depends="shard"), call("index", depends="embed")]
    stage.submit(name, as_dag(calls, container("embed", nodeSelector={"pool": "gpu-large"})))
    succeed(stage, ".shard")
    pod = stage.pod(".embed")
    message = "0/12 nodes are available: 12 node(s) didn't match Pod's node affinity/selector."
    condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message}
    _set_status(stage, pod, conditions=[condition | {"lastTransitionTime": pod["metadata"]["creationTimestamp"]}])
    stage.settle()


def terminated_while_suspended(stage, name):
    stage.submit(name, in_sequence([call("collect"), call("send")]))
    pod = stage.begin(".collect")
    stage.patch({"spec": {"suspend": True}})
    stage.kubelet.finish(pod)
    until(lambda: annotation(pod, "node-id") not in stage.live_nodes(), "the step to end")
    stage.patch({"spec": {"shutdown": "Terminate"}})
    stage.settle()


def labelled_completed_by_mistake(stage, name):
    stage.submit(name, in_sequence([call("export"), call("upload")]))
    pod = stage.begin(".export")
    stage.settle()
    stage.patch({"metadata": {"labels": {PREFIX + "completed": "true"}}})
    stage.kubelet.finish(pod)


def task_that_reads_a_skipped_loop(stage, name):
    scan = container("scan", outputs={"parameters": [{"name": "findings", "valueFrom": {"path": "/findings"}}]})
    report = container("report", inputs={"parameters": [{"name": "findings"}]})
    findings = {"parameters": [{"name": "findings", "value": "{{tasks.scan.outputs.parameters.findings}}"}]}
    calls = [
        call("list"),
        call("scan", "scan", depends="list", withItems=["web", "cli"], when="{{item}} == mobile"),
        call("report", "report", depends="scan", arguments=findings),
    ]
    stage.submit(name, as_dag(calls, scan, report))
    succeed(stage, ".list")
    stage.settle()


def step_that_wants_its_runs_mutex(stage, name):
    lock = {"mutexes": [{"name": "catalog"}]}
    calls = [call("render"), call("publish", "publish")]
    stage.submit(name, in_sequence(calls, container("publish", synchronization=lock), synchronization=lock))
    succeed(stage, ".render")
    until(lambda: any(node.get("synchronizationStatus") for node in stage.nodes().values()), "the step to wait")
    stage.settle()


def waiting_for_approval(stage, name):
    stage.submit(
        name,
        in_sequence([call("stage"), call("approve", "approve"), call("roll-out")], {"name": "approve", "suspend": {}}),
    )
    succeed(stage, ".stage")
    stage.settle()


def _set_status(stage, pod, **status):
    stage.kube.patch("Pod", pod["metadata"]["name"], {"status": status}, "status")
