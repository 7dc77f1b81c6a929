"""Every remedy that concerns a pod, advice included, with real containers under real controllers."""

import json

import pytest

from tests.support.containers import DEAF, FOR_EVER, await_state, running, shell
from tests.support.kubelet import PREFIX
from tests.support.node import NODE
from tests.support.specs import call, in_sequence
from tests.support.waiting import until

BRIEF_GRACE = '{"terminationGracePeriodSeconds": 2}'
UNTIL_TOLD = "until [ -e /tmp/go ]; do sleep 0.2; done"


def submit(stage, template, **fields):
    """`template` is named "work", and an ordinary step follows it. Returns its first pod."""
    calls = [call("work", "work"), call("publish")]
    stage.submit("job", in_sequence(calls, template, shell("tool"), podSpecPatch=BRIEF_GRACE, **fields))
    return stage.pod(".work(0)" if "retryStrategy" in template else ".work")


def await_running(stage, pod, container="main"):
    await_state(stage.kube, pod, "running", container)
    until(lambda: stage.kube.list("WorkflowTaskResult"), "the step's task result")
    stage.settle()
    return pod


def ends_as(stage):
    stage.wait_for_end()
    return stage.status()["phase"]


def outlived_by_a_sidecar(stage):
    result = {"parameters": [{"name": "count", "valueFrom": {"path": "/tmp/count"}}]}
    work = shell("work", "sleep 2; echo 7 >/tmp/count", sidecars=[running(DEAF, name="proxy")], outputs=result)
    pod = await_state(stage.kube, submit(stage, work), "terminated", "wait")
    stage.settle()
    return pod


def test_killing_a_sidecar_keeps_the_steps_result(stage, desk, refloat):
    pod = outlived_by_a_sidecar(stage)

    assert '"work" becomes Succeeded' in desk.repair("job", "sidecar-outlives-main", "kill-sidecar")

    assert ends_as(stage) == "Succeeded"
    [node] = [each for each in stage.nodes().values() if each["displayName"] == "work"]
    assert node["outputs"]["parameters"][0]["value"] == "7"
    assert [row["name"] for row in refloat.rows("action")] == ["kill-sidecar", "release-pod"]
    until(lambda: not stage.kube.get("Pod", pod["metadata"]["name"]), "the pod to go")


def test_stopping_a_sidecar_as_advised_ends_the_step(stage, desk):
    outlived_by_a_sidecar(stage)

    desk.follow(desk.finding("job"), "stop-sidecar")

    assert ends_as(stage) == "Succeeded"


@pytest.mark.parametrize(
    ("policy", "promise", "phase"),
    [
        ({}, "is not retried, since the policy OnFailure does not cover Error", "Failed"),
        ({"retryPolicy": "Always"}, 'Argo then starts retry 1 of 2 of "work".', "Succeeded"),
    ],
)
def test_giving_up_a_step_whose_wait_container_hangs_goes_as_promised(stage, desk, plane, policy, promise, phase):
    script = f"[ {{{{retries}}}} != 0 ] || {{ {UNTIL_TOLD}; }}"
    pod = await_running(stage, submit(stage, shell("work", script, retryStrategy={"limit": 2, **policy})))
    plane.signal(pod, "wait", "SIGSTOP")
    desk.kubectl("exec", pod["metadata"]["name"], "-c", "main", "--", "touch", "/tmp/go")
    await_state(stage.kube, pod, "terminated")
    assert desk.follow(desk.finding("job"), "read-wait-log")

    said = desk.repair("job", "wait-container-hung", "force-delete-pod")

    assert promise in said
    assert ('can then start: "publish"' in said) == (phase == "Succeeded")
    assert ends_as(stage) == phase


def test_a_step_whose_wait_container_is_killed_needs_help_only_on_the_older_version(stage, desk, plane):
    pod = await_running(stage, submit(stage, shell("work", UNTIL_TOLD)))
    plane.signal(pod, "wait", "SIGKILL")
    await_state(stage.kube, pod, "terminated", "wait")
    assert desk.finding("job") is None

    desk.kubectl("exec", pod["metadata"]["name"], "-c", "main", "--", "touch", "/tmp/go")

    if stage.controller.version == "v3.5.10":
        until(lambda: stage.phases()["work"] == "Error", "the step to end")
        desk.repair("job", "task-result-incomplete", "mark-reported")
    assert ends_as(stage) == "Failed"
    assert stage.phases()["work"] == "Error"


def test_a_member_that_waits_for_a_killed_one_is_given_up(stage, desk, plane):
    members = [running(FOR_EVER, name="load"), running(name="main", dependencies=["load"])]
    pod = await_running(stage, submit(stage, {"name": "work", "containerSet": {"containers": members}}), "load")
    with stage.controller.paused():  # as when the kill goes unnoticed, since Argo would stop the other member
        plane.signal(pod, "load", "SIGKILL")
        await_state(stage.kube, pod, "terminated", "load")
        assert desk.finding("job")["kind"] == "container-death-unnoticed"
        desk.act("repair", "job", env={"REFLOAT_VERIFY_TIMEOUT": "1s"})

    assert ends_as(stage) == "Failed"
    until(lambda: not plane.is_running(pod, "main"), "the other member to be killed")


def test_the_step_of_a_lost_node_is_given_up_and_retried(stage, desk, plane):
    work = shell("work", f"[ {{{{retries}}}} != 0 ] || {FOR_EVER}", retryStrategy={"retryPolicy": "Always", "limit": 1})
    await_running(stage, submit(stage, work))

    with plane.node_lost():
        assert NODE in desk.repair("job", "node-lost", "force-delete-pod")

    assert ends_as(stage) == "Succeeded"


def test_a_pod_that_its_kubelet_does_not_stop_is_given_up(stage, desk, plane):
    pod = await_running(stage, submit(stage, shell("work", FOR_EVER)))

    with plane.kubelet_stopped():
        stage.kube.delete("Pod", pod["metadata"]["name"])
        desk.repair("job", "pod-not-terminating", "force-delete-pod")

    assert ends_as(stage) == "Failed"


def test_a_daemon_that_ignores_the_signal_is_deleted(stage, desk, plane):
    pod = submit(stage, shell("work", DEAF, daemon=True))
    until(lambda: stage.phases().get("publish") == "Succeeded" and not stage.live_nodes(), "the steps", seconds=90)
    until(stage.completed, "the run to complete")

    desk.repair("job", "pod-outlives-workflow", "delete-pod")

    assert not plane.is_running(pod, "main")
    assert ends_as(stage) == "Succeeded"


@pytest.mark.parametrize(("remedy", "phase"), [("check-probe", "Succeeded"), ("terminate-run", "Failed")])
def test_a_daemon_that_never_gets_ready(stage, desk, remedy, phase):
    probe = {"exec": {"command": ["test", "-e", "/tmp/go"]}, "periodSeconds": 1}
    pod = submit(stage, {"name": "work", "daemon": True, "container": running(FOR_EVER, readinessProbe=probe)})
    await_running(stage, pod)

    if remedy == "check-probe":
        assert "Readiness probe failed" in desk.follow(desk.finding("job"), remedy)
        desk.kubectl("exec", pod["metadata"]["name"], "-c", "main", "--", "touch", "/tmp/go")
    else:
        desk.repair("job", "daemon-not-ready", remedy)

    assert ends_as(stage) == phase


def test_a_daemon_whose_wait_container_died_before_it_got_ready_is_not_blamed_on_its_probe(stage, desk, plane):
    probe = {"exec": {"command": ["test", "-e", "/tmp/go"]}, "periodSeconds": 1}
    pod = submit(stage, {"name": "work", "daemon": True, "container": running(FOR_EVER, readinessProbe=probe)})
    plane.signal(await_running(stage, pod), "wait", "SIGKILL")
    await_state(stage.kube, pod, "terminated", "wait")

    desk.repair("job", "container-death-unnoticed", "force-delete-pod")

    until(lambda: stage.completed() or stage.pod(".work")["metadata"]["uid"] != pod["metadata"]["uid"], "Argo to go on")


def test_a_step_whose_init_container_hangs_starts_again_in_a_new_pod(stage, desk):
    volume = {"name": "node", "hostPath": {"path": f"/run/{stage.kube.namespace}", "type": "DirectoryOrCreate"}}
    script = f"[ -e /node/tried ] || {{ touch /node/tried; echo fetching; {FOR_EVER}; }}"
    fetch = running(script, name="fetch", volumeMounts=[{"name": "node", "mountPath": "/node"}])
    await_state(stage.kube, submit(stage, shell("work", initContainers=[fetch], volumes=[volume])), "running", "fetch")
    assert "fetching" in desk.follow(desk.finding("job", minutes=180), "read-init-log")

    desk.repair("job", "init-container-hung", "recreate-pod", minutes=180)

    assert ends_as(stage) == "Succeeded"


def test_terminating_a_run_whose_pod_cannot_start_ends_it(stage, desk):
    pod = submit(stage, {"name": "work", "container": running() | {"image": "example.test/Busybox:"}})
    await_running(stage, pod, "wait")

    desk.repair("job", "pod-cannot-start", "terminate-run")

    assert ends_as(stage) == "Failed"


def test_deleting_the_pod_of_an_earlier_try_lets_the_retried_step_run(stage, desk):
    old = submit(stage, shell("work"))
    assert ends_as(stage) == "Succeeded"
    until(lambda: stage.pod(".work")["metadata"]["labels"][PREFIX + "completed"] == "true", "the pod's label")
    # A retry from the start that leaves the pods behind, of which only the first is kept here.
    stage.kube.delete("Pod", stage.pod(".publish")["metadata"]["name"])
    stage.patch({"metadata": {"labels": {PREFIX + "completed": None}}, "status": None})
    until(lambda: stage.phases().get("work") == "Pending", "the step to be started again")
    stage.settle()

    desk.repair("job", "old-pod-blocks-step", "recreate-pod")

    assert ends_as(stage) == "Succeeded"
    assert stage.pod(".work")["metadata"]["uid"] != old["metadata"]["uid"]


@pytest.mark.parametrize(
    ("kind", "limit"), [("pod-create-refused", "pods"), ("volume-claim-refused", "persistentvolumeclaims")]
)
def test_raising_a_quota_as_advised_lets_the_run_go_on(stage, desk, kind, limit):
    stage.kube.create({"kind": "ResourceQuota", "metadata": {"name": "team"}, "spec": {"hard": {limit: "0"}}})
    until(lambda: stage.kube.get("ResourceQuota", "team")["status"].get("used"), "the quota to be counted")
    room = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    claims = [{"metadata": {"name": "scratch"}, "spec": room}]
    stage.submit("job", in_sequence([call("work")], shell("tool"), volumeClaimTemplates=claims))
    finding = until(lambda: desk.finding("job"), "a finding")
    assert finding["kind"] == kind
    assert "team" in desk.follow(finding, "lift-refusal")

    stage.kube.patch("ResourceQuota", "team", {"spec": {"hard": {limit: "5"}}})

    assert ends_as(stage) == "Succeeded"


def test_giving_the_agent_its_token_as_advised_gets_the_step_answered(stage, desk):
    request = {"name": "work", "http": {"url": "http://127.0.0.1:9/"}}
    stage.submit("job", in_sequence([call("work", "work")], request))

    def lacks_its_token():
        finding = desk.finding("job")
        return finding and finding["cause"] == "The agent's token Secret is missing" and finding

    assert desk.follow(until(lacks_its_token, "the agent's fault", seconds=60), "mend-agent").endswith("yes\n")
    metadata = {
        "name": "default.service-account-token",
        "annotations": {"kubernetes.io/service-account.name": "default"},
    }
    stage.kube.create({"kind": "Secret", "metadata": metadata, "type": "kubernetes.io/service-account-token"})

    assert ends_as(stage) == "Failed"
    assert "connection refused" in str(stage.nodes())


def test_a_parent_that_holds_its_childs_slot_goes_on_once_the_limit_is_raised(stage, desk):
    child = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Workflow", "metadata": {"generateName": "child-"}}
    manifest = json.dumps(child | {"spec": {"entrypoint": "tool", "templates": [shell("tool")]}})
    resource = {"action": "create", "manifest": manifest, "successCondition": "status.phase == Succeeded"}
    stage.submit("job", in_sequence([call("work", "work")], {"name": "work", "resource": resource}), parallelism=1)
    [finding] = until(
        lambda: [each for each in desk.report(10)["findings"] if each["workflow"] != "job"], "a finding", 90
    )
    assert (finding["kind"], finding["remedies"][0]["name"]) == ("parent-holds-slot", "raise-limit")
    [warning] = desk.report(minutes=180)["warnings"]
    assert "status.phase" in desk.follow(warning, "check-resource")

    stage.controller.start(parallelism=2)

    assert ends_as(stage) == "Succeeded"
