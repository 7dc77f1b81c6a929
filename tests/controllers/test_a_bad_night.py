"""One hung pod, two crons missing their ticks, 12 runs out of memory and 6 with a bad image make four items."""

import re
import shlex
from datetime import UTC, datetime, timedelta

import pytest
import urllib3

from reconciler.plans import timestamp
from tests.support import until
from tests.support.kubelet import PREFIX, label
from tests.support.receivers import Hooks
from tests.support.runs import backdate
from tests.support.specs import call, container, in_sequence

pytestmark = [pytest.mark.slow, pytest.mark.timeout(480)]  # it waits for up to five real ticks


def spec_of(step, image="example.test/tool:1", memory="1Gi"):
    template = container(step)
    template["container"] |= {"image": image, "resources": {"limits": {"memory": memory}}}
    return in_sequence([call(step, step)], template)


def submit(kube, name, template, **labels):
    spec = {"workflowTemplateRef": {"name": template}}
    kube.create({"kind": "Workflow", "metadata": {"name": name, "labels": labels}, "spec": spec})


def pods_of(kube, prefix, number):
    def found():
        pods = [pod for pod in kube.list("Pod") if label(pod, "workflow").startswith(prefix)]
        waiting = [pod for pod in pods if pod["status"]["phase"] == "Pending"]
        return waiting if len(waiting) == number else None

    return until(found, f"{number} pods of {prefix}", 90)


def set_main(stage, pod, phase, state):
    statuses = stage.kube.get("Pod", pod["metadata"]["name"])["status"]["containerStatuses"]
    statuses = [status | {"state": state} if status["name"] == "main" else status for status in statuses]
    stage.kube.patch(
        "Pod", pod["metadata"]["name"], {"status": {"phase": phase, "containerStatuses": statuses}}, "status"
    )


def ago(**length):
    return timestamp(datetime.now(UTC) - timedelta(**length))


def phases(kube, prefix):
    runs = [run for run in kube.list("Workflow") if run["metadata"]["name"].startswith(prefix)]
    return [run["status"]["phase"] if label(run, "completed") == "true" else "open" for run in runs]


def play_the_night(stage, version):
    kube = stage.kube
    kubelet = stage.kubelet
    stage.controller.start()
    for name, spec in (
        ("etl", spec_of("load")),
        ("train", spec_of("fit")),
        ("score", spec_of("score", "example.test/score:typo")),
    ):
        kube.create({"kind": "WorkflowTemplate", "metadata": {"name": name}, "spec": spec})
    for number in range(10):
        submit(kube, f"etl-earlier-{number}", "etl", **{PREFIX + "cron-workflow": "etl"})
    submit(kube, "train-earlier", "train")
    for number, pod in enumerate([*pods_of(kube, "etl-", 10), *pods_of(kube, "train-", 1)]):
        kubelet.run(pod, startTime=ago(seconds=240 + 12 * number))
        kubelet.finish(pod)
    until(lambda: phases(kube, "") == ["Succeeded"] * 11, "the earlier runs", 90)

    every_minute = {"schedule": "* * * * *"} if version < "v3.6" else {"schedules": ["* * * * *"]}
    for name, policy in (("etl", "Forbid"), ("report", "Allow")):
        spec = {"concurrencyPolicy": policy, "workflowSpec": {"workflowTemplateRef": {"name": name}}}
        spec |= every_minute | {"successfulJobsHistoryLimit": 20}
        kube.create({"kind": "CronWorkflow", "metadata": {"name": name}, "spec": spec})

    kube.patch("WorkflowTemplate", "train", {"spec": spec_of("fit", "example.test/tool:2", "256Mi")})
    for number in range(6):
        submit(kube, f"score-{number}", "score")
    for pod in pods_of(kube, "score-", 6):
        backdate(kube, "Pod", pod["metadata"]["name"], minutes=30)
        kubelet.run(pod, startTime=ago(minutes=30))
        message = 'Back-off pulling image "example.test/score:typo"'
        set_main(
            stage, pod, "Pending", {"running": None, "waiting": {"reason": "ImagePullBackOff", "message": message}}
        )
    for number in range(12):
        submit(kube, f"train-{number}", "train")
    for pod in pods_of(kube, "train-", 12):
        kubelet.run(pod)
        kubelet.report(pod, completed=True)
        kubelet.end(pod, {"main": 137}, containerStatuses=out_of_memory(pod))

    [hung] = pods_of(kube, "etl-", 1)
    kubelet.report(hung, completed=False)
    kubelet.run(hung, startTime=ago(hours=2))
    kubelet.run(hung)
    until(lambda: phases(kube, "train-").count("Failed") == 12, "the failures", 90)
    tick = datetime.fromtimestamp(int(label(hung, "workflow").rpartition("-")[2]), UTC)
    until(lambda: datetime.now(UTC) > tick + timedelta(seconds=122), "the next tick to be missed", 130)
    return label(hung, "workflow")


def out_of_memory(pod):
    def status(name):
        ending = {"exitCode": 137, "reason": "OOMKilled"} if name == "main" else {"exitCode": 0, "reason": "Completed"}
        state = {"terminated": ending | {"startedAt": ago(seconds=5), "finishedAt": ago()}}
        return {"name": name, "image": "", "imageID": "", "ready": False, "restartCount": 0, "state": state}

    return [status(container["name"]) for container in pod["spec"]["containers"]]


def by_about(bodies):
    return {body["kind"]: (body["about"], body["count"]) for body in bodies}


TOLD = {
    "step-hung": ("incident", 1),
    "pod-cannot-start": ("incident", 6),
    "runs-failing": ("failing", 12),
    "schedule-missed": ("schedule", 1),
}


@pytest.mark.parametrize("version", ["v3.5.10", "v4.1.2"])
def test_it_says_four_things_once_each_and_each_next_step_works(argo, refloat, version):
    stage = argo(version)
    kube = stage.kube
    hung = play_the_night(stage, version)
    scope = ("--grace", "0s", "-n", kube.namespace)
    served = refloat.beside("served").use(kube.kubeconfig)
    served.started = refloat.started
    refloat.use(kube.kubeconfig)
    with Hooks() as hooks:
        for name, installation in (("cron", refloat), ("served", served)):
            installation.env |= {
                "REFLOAT_POLICY": str(kube.plane.folder / f"{kube.namespace}-{name}.toml"),
                "no_proxy": "127.0.0.1",
            }
            (kube.plane.folder / f"{kube.namespace}-{name}.toml").write_text(hooks.table(name))

        before = kube.versions()
        for _ in range(2):
            assert refloat("reconcile", "--apply", *scope).returncode == 1
        assert refloat.rows("action") == []
        assert {key: at for key, at in kube.versions().items() if key.startswith("Workflow/")}.items() <= before.items()
        causes = {cause["kind"]: cause for cause in refloat.json("incident", "list")["causes"]}
        assert (len(hooks.bodies("cron")), by_about(hooks.bodies("cron"))) == (4, TOLD)
        assert causes.keys() == TOLD.keys()
        assert causes["step-hung"]["crons"] == 1
        assert re.search(r"running 2 h.*; usually 4 to 5 min, over 10 runs", causes["step-hung"]["summary"])
        assert causes["pod-cannot-start"]["title"] == "An image cannot be pulled: example.test/score:typo"
        diagnosed = {finding["kind"] for finding in refloat.json("diagnose", *scope)["findings"]}
        assert diagnosed == {"step-hung", "cron-blocked", "pod-cannot-start", "schedule-missed"}

        link = served.start("serve", "--port", "0", *scope).line_with("Sign in:").split()[-1]
        http = urllib3.PoolManager(retries=False)
        cookies = "; ".join(
            cookie.partition(";")[0] for cookie in http.request("GET", link).headers.getlist("Set-Cookie")
        )
        home = "/".join(link.split("/")[:3]) + "/"

        def triage():
            return http.request("GET", home, headers={"Cookie": cookies}).data.decode()

        until(lambda: len(hooks.bodies("served")) == 4 and "4 things need you" in triage(), "serve's alerts", 90)
        assert by_about(hooks.bodies("served")) == TOLD

        alerts = {body["kind"]: body for body in hooks.bodies("cron")}

        def paste(kind, *more):
            done = refloat(*shlex.split(alerts[kind]["command"])[1:], *more)
            assert done.returncode == 0, done.stdout + done.stderr
            return done.stdout

        shown = paste("runs-failing")
        assert "image fit: example.test/tool:1 -> example.test/tool:2" in shown
        assert "template fit.container.resources.limits.memory: 1Gi -> 256Mi" in shown
        assert "the WorkflowTemplate report does not exist" in paste("schedule-missed")
        assert alerts["pod-cannot-start"]["command"] == ""  # only a person knows the right image
        assert "refloat correct-image" in alerts["pod-cannot-start"]["next_step"]

        kube.create({"kind": "WorkflowTemplate", "metadata": {"name": "report"}, "spec": spec_of("send")})
        assert "change any annotation" in str(causes["schedule-missed"]["remedy"])
        kube.patch("CronWorkflow", "report", {"metadata": {"annotations": {"looked-at": "now"}}})
        stage.name = hung
        for pod in pods_of(kube, "score-", 6):
            stage.kubelet.finish(pod)
        with stage.play():
            paste("step-hung", "--yes")
            stage.name = "none"
            assert "12 worked" in paste("runs-failing", "--retry", "--yes")
            missed = [tick for tick in refloat.json("cron", "show", "report")["ticks"] if tick["state"] == "missed"]
            done = refloat("cron", "backfill", "report", "--yes")
            assert (done.returncode, len(missed) >= 2) == (0, True), done.stdout + done.stderr
            until(lambda: phases(kube, "train-") == ["Succeeded"] * 13, "the retries", 90)
            until(
                lambda: kube.get("CronWorkflow", "report").get("status", {}).get("lastScheduledTime"),
                "its own tick",
                90,
            )
            until(lambda: "Nothing needs you" in triage(), "a calm page", 120)
            assert refloat("reconcile", *scope).returncode == 0
        assert "missed" not in {
            tick["state"] for tick in refloat.json("cron", "show", "report")["ticks"][: len(missed)]
        }
        until(lambda: len(hooks.bodies("served")) == 8, "serve's resolutions")
        for name in ("cron", "served"):
            assert [body["event"] for body in hooks.bodies(name)] == ["opened"] * 4 + ["ended"] * 4
            assert len({body["key"] for body in hooks.bodies(name)}) == 4
