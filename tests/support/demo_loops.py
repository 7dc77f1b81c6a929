"""The demo's healthy workflows. Each function plays one from its submission to its end."""

import random
import time

from tests.support.kubelet import annotation
from tests.support.specs import as_dag, call, container, in_sequence
from tests.support.stage import LIVE
from tests.support.waiting import until


def dag_with_a_failure(stage, name):
    legs = [call(leg, depends="fetch") for leg in ("roads", "rail", "ferries")]
    calls = [call("fetch"), *legs, call("timetable", depends="rail"), call("merge", depends="roads && ferries")]
    stage.submit(name, as_dag(calls))
    _work_to_the_end(stage, failing=(".ferries",))


def nested_steps(stage, name):
    billing = {"name": "billing", "steps": [[call("price", withItems=["emea", "apac", "amer"])], [call("total")]]}
    audit = call("audit", when="{{workflow.parameters.audit}} == yes")
    spec = in_sequence(
        [call("prepare"), call("billing", "billing"), audit, call("send", "send")],
        billing,
        container("send", retryStrategy={"limit": 2}),
        container("notify"),
        onExit="notify",
        arguments={"parameters": [{"name": "audit", "value": "no"}]},
    )
    stage.submit(name, spec)
    _work_to_the_end(stage, failing=(".send(0)",))


def dag_of_shared_templates(stage, name):
    def shared(task, template, **fields):
        return {"name": task, "templateRef": {"name": "ci-library", "template": template}, **fields}

    checks = {"name": "checks", "dag": {"tasks": [call("lint"), call("unit"), call("contract", depends="unit")]}}
    library = {"templates": [container("tool"), checks]}
    stage.kube.create({"kind": "WorkflowTemplate", "metadata": {"name": "ci-library"}, "spec": library})
    verify, package = shared("verify", "checks", depends="clone"), shared("package", "tool", depends="verify")
    stage.submit(name, as_dag([shared("clone", "tool"), verify, package]))
    _work_to_the_end(stage)


def compressed_fan_out(stage, name):
    stage.controller.env["MAX_WORKFLOW_SIZE"] = "16000"  # bytes; above it the controller compresses the nodes
    tiles = call("tile", depends="plan", withSequence={"count": "60"})
    stage.submit(name, as_dag([call("plan"), tiles, call("stitch", depends="tile")]))
    _work_to_the_end(stage, at_once=16)
    assert "compressedNodes" in stage.status()


def _work_to_the_end(stage, failing=(), at_once=100):
    """Let each pod run for a few seconds, long enough for the controller to record it as Running."""
    ends = {}

    def work():
        for pod in stage.kube.list("Pod"):
            step = annotation(pod, "node-name")
            if pod["status"]["phase"] not in LIVE:
                continue
            if step not in ends and len(ends) < at_once:
                stage.kubelet.report(pod, completed=False)
                stage.kubelet.run(pod)
                ends[step] = time.monotonic() + random.uniform(2.5, 5)
            elif step in ends and time.monotonic() >= ends[step]:
                stage.kubelet.finish(pod, exit_code=int(step.endswith(failing)))
                del ends[step]
        time.sleep(0.3)
        return stage.completed()

    until(work, "the workflow to complete", seconds=180)
