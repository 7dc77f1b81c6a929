"""The demo's stories of more than one run: CronWorkflows, and a template whose runs fail after an edit."""

import time
from datetime import UTC, datetime

from reconciler.demo.tape import RECORDED_SCHEDULE
from reconciler.plans import timestamp
from tests.support.specs import call, container, in_sequence
from tests.support.waiting import until

_SECONDS_BETWEEN_RUNS = 40


def cron_held_by_a_hung_step(stage, name):
    spec = in_sequence([call("aggregate", "aggregate")], container("aggregate"))
    # Argo itself ends the cron once the hung run has ended, so no tick is due after the end of the tape.
    ending = {"expression": "cronworkflow.succeeded >= 7"}
    _create_cron(stage, name, spec, concurrencyPolicy="Forbid", successfulJobsHistoryLimit=10, stopStrategy=ending)
    for seconds in (13, 12, 14, 13, 14, 12):
        _await_next_run(stage)
        _work(stage, "aggregate", seconds)
    _await_next_run(stage)
    stage.begin(f"{stage.name}[0].aggregate")
    stage.settle()


def cron_suspended_after_some_runs(stage, name):
    _create_cron(stage, name, in_sequence([call("warm")]))
    for seconds in (5, 7, 6):
        _await_next_run(stage)
        _work(stage, "warm", seconds)
    until(lambda: not stage.kube.get("CronWorkflow", name)["status"].get("active"), "the cron to see its run end")
    stage.kube.patch("CronWorkflow", name, {"spec": {"suspend": True}})


def cron_without_its_template(stage, name):
    _create_cron(stage, name, {"workflowTemplateRef": {"name": "retention-policy"}}, schedules=["0 * * * *"])
    until(lambda: "retention-policy" in stage.controller.output(), "the controller to reject the cron")


def out_of_memory_after_an_edit(stage, name):
    template = name.rpartition("-")[0]
    stage.kube.create({"kind": "WorkflowTemplate", "metadata": {"name": template}, "spec": _resizing("3.8", "2Gi")})
    _start_controller(stage)
    _submit_from(stage, template, f"{template}-b2k7d")
    _work(stage, "resize", 9)
    stage.kube.patch("WorkflowTemplate", template, {"spec": _resizing("4.0", "512Mi")})
    for run in (*(f"{template}-{suffix}" for suffix in ("x5m9c", "h4t8w", "r6f2z", "l9v3p")), name):
        time.sleep(_SECONDS_BETWEEN_RUNS)
        _submit_from(stage, template, run)
        _run_out_of_memory(stage, stage.begin(f"{run}[0].resize"))
        until(stage.completed, "the run to fail")


def _resizing(tag, memory):
    resize = container("resize")
    resize["container"] |= {"image": f"example.test/resizer:{tag}", "resources": {"limits": {"memory": memory}}}
    return in_sequence([call("resize", "resize")], resize)


def _run_out_of_memory(stage, pod):
    time.sleep(3)
    statuses = stage.kube.get("Pod", pod["metadata"]["name"])["status"]["containerStatuses"]
    for status in statuses:
        ending = {"exitCode": 0, "reason": "Completed"}
        if status["name"] == "main":
            ending = {"exitCode": 137, "reason": "OOMKilled"}
        times = {"startedAt": status["state"]["running"]["startedAt"], "finishedAt": timestamp(datetime.now(UTC))}
        status |= {"state": {"terminated": ending | times}, "ready": False}
    stage.kubelet.report(pod, completed=True)
    stage.kubelet.end(pod, {"main": 137}, containerStatuses=statuses)


def _submit_from(stage, template, name):
    stage.name = name
    spec = {"workflowTemplateRef": {"name": template}}
    stage.kube.create({"kind": "Workflow", "metadata": {"name": name}, "spec": spec})


def _start_controller(stage):
    stage.controller.env["CRON_SYNC_PERIOD"] = "1s"
    stage.controller.start()
    until(lambda: "Starting CronWorkflow controller" in stage.controller.output(), "the controller", seconds=90)


def _create_cron(stage, name, workflow_spec, **fields):
    _start_controller(stage)
    # Created close to a tick, it would seem to have missed that one.
    until(lambda: 5 < time.time() % 60 < 55, "a tick to pass")
    spec = {"schedules": [RECORDED_SCHEDULE], "workflowSpec": workflow_spec, **fields}
    stage.kube.create({"kind": "CronWorkflow", "metadata": {"name": name}, "spec": spec})


def _await_next_run(stage):
    def newer():
        return [run["metadata"]["name"] for run in stage.kube.list("Workflow") if run["metadata"]["name"] > latest]

    latest = stage.name or ""
    (stage.name,) = until(newer, "the next tick's run", seconds=90)


def _work(stage, step, seconds):
    pod = stage.pod(f"{stage.name}[0].{step}")
    stage.kubelet.report(pod, completed=False)
    stage.kubelet.run(pod)
    time.sleep(seconds)
    stage.kubelet.finish(pod)
    until(stage.completed, "the run to succeed")
