"""Every unfinished run is accounted for: it is stuck, or waits for something plausible, or cannot be judged."""

import random
from dataclasses import replace
from datetime import timedelta

import pytest

from reconciler.rules import Diagnosis, diagnose
from reconciler.rules.waits import On, waits_of
from reconciler.rules.why.why import why_of
from tests.support import recordings
from tests.support.cases import Scene
from tests.support.kubelet import PREFIX, REPORTED

RUNNING = "healthy-mutex-granted-after-wait.v4.1.2"
IMAGE = "image-cannot-be-pulled.v4.1.2"
WEEK = 7 * 24 * 60
ENDLESS = {On.CONTAINER, On.PERSON, On.QUEUE, On.AGENT, On.TIMER}


def kinds(scene, minutes=60):
    """Whatever matches at all, with a question mark on warnings."""
    diagnosis = scene.diagnosis(minutes)
    assert not diagnosis.faults
    return [each.kind for each in diagnosis.matches] + [f"{each.kind}?" for each in diagnosis.warnings]


def sentence(scene):
    return why_of(Diagnosis(scene.case())).text


def set_states(pod, **states):
    for status in pod["status"]["initContainerStatuses"] + pod["status"]["containerStatuses"]:
        status["state"] = states.get(status["name"], status["state"])


def the_pod(scene):
    [wait] = waits_of(scene.case())
    return next(each for each in scene.all("Pod") if each["metadata"]["name"] == wait.pod.meta.name)


def starting():
    """The pod has a node, and no container has started."""
    scene = Scene(IMAGE)
    scene.pod("encode")["spec"]["nodeName"] = "worker-1"
    waiting = {"waiting": {"reason": "PodInitializing"}}
    set_states(scene.pod("encode"), init=waiting, wait=waiting, main=waiting)
    return scene


def disturb(scene, chance):
    """One change that a cluster can really undergo."""
    pods, nodes = scene.all("Pod"), list(scene.status.get("nodes", {}).values())
    if pods and chance.random() < 0.6:
        pod = chance.choice(pods)
        change = chance.choice(["gone", "deleted", "Pending", "Failed", "Succeeded", "Unknown"])
        if change == "gone":
            scene.objects.remove(pod)
        elif change == "deleted":
            pod["metadata"]["deletionTimestamp"] = scene.time()
        else:
            pod["status"]["phase"] = change
    elif nodes:
        chance.choice(nodes)["phase"] = chance.choice(["Pending", "Running", "Succeeded", "Failed"])


@pytest.mark.parametrize("seed", range(4))
def test_after_a_week_an_unfinished_run_is_stuck_or_waits_for_what_can_take_that_long(seed):
    chance, judged = random.Random(seed), 0
    for name in recordings.names():
        scene = Scene(name)
        for _ in range(seed if scene.workflow and "status" in scene.workflow else 0):
            disturb(scene, chance)
        if scene.workflow is None or scene.case().workflow.is_over:
            continue
        diagnosis, judged = scene.diagnosis(WEEK), judged + 1
        assert not diagnosis.faults, name
        waits = waits_of(diagnosis.case)
        assert waits, name
        assert diagnosis.stuck or all(wait.is_excused or wait.bound is None for wait in waits), name
        assert diagnosis.stuck or any(wait.on in ENDLESS or wait.is_excused for wait in waits), name
    assert judged > 100


def test_a_wait_that_no_rule_names_is_quoted_by_the_catch_all():
    scene = Scene(RUNNING)
    the_pod(scene)["status"]["phase"] = "Unknown"

    assert kinds(scene, minutes=10) == []
    assert scene.finding().kind == "unexplained-stall"
    assert "has the phase Unknown" in scene.finding().evidence[0].text


def test_a_nested_group_that_stands_still_is_found_while_another_branch_works():
    scene = Scene("healthy-daemon-step.v4.1.2")
    assert kinds(scene) == []

    group = scene.add_node("checks", "DAG", "Running")
    assert scene.finding().nodes == (group["id"],)

    scene.spec["parallelism"] = 2
    assert kinds(scene) == []


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda scene: scene.unseen("Pod"), "get pods -l"),
        (lambda scene: scene.offloaded().without("Pod", "WorkflowTaskResult"), "REFLOAT_ARGO_DATABASE_URL"),
        (lambda scene: scene.workflow.pop("status"), "Its status is missing"),
    ],
)
def test_it_cannot_tell_without_what_it_needs_and_says_how_to_get_that(change, words):
    scene = Scene(RUNNING)
    assert scene.diagnosis().unknowns == ()

    change(scene)

    assert words in " ".join(scene.diagnosis().unknowns)
    assert sentence(scene).startswith("Cannot tell")


def test_a_pod_that_does_not_start_cannot_be_judged_without_events_and_is_stuck_in_the_end():
    scene = starting().unseen("Event")

    assert "get events" in scene.diagnosis(minutes=10).unknowns[0]
    assert (scene.finding().cause, scene.finding().certainty) == ("No container has started", "likely")


@pytest.mark.parametrize(
    ("reason", "kind", "expected"),
    [
        ("FailedCreatePodSandBox", "Warning", ["pod-cannot-start"]),
        ("FailedAttachVolume", "Warning", ["pod-cannot-start"]),
        ("DNSConfigForming", "Warning", []),
        ("Pulling", "Normal", []),
    ],
)
def test_any_warning_that_keeps_a_pod_from_starting_counts(reason, kind, expected):
    scene = starting()
    scene.add(
        "Event", "event", type=kind, reason=reason, involvedObject={"uid": scene.pod("encode")["metadata"]["uid"]}
    )

    assert kinds(scene, minutes=15) == expected


@pytest.mark.parametrize(("has_inputs", "minutes"), [(False, 20), (True, 120)])
def test_an_init_container_is_given_longer_when_it_downloads(has_inputs, minutes):
    scene = starting()
    set_states(scene.pod("encode"), init={"running": {"startedAt": scene.time()}})
    scene.template("encode")["inputs"] = {"artifacts": [{"name": "film"}] * has_inputs}

    assert (kinds(scene, minutes - 1), kinds(scene, minutes)) == ([], ["init-container-hung"])


@pytest.mark.parametrize(
    ("gate", "expected"),
    [("example.test/approval", "pod-unschedulable"), ("kueue.x-k8s.io/admission", "pod-unschedulable?")],
)
def test_a_scheduling_gate_is_named_and_a_batch_queues_is_only_a_warning(gate, expected):
    scene = Scene("no-machine-matches-pod.v4.1.2")
    scene.pod("encode")["spec"]["schedulingGates"] = [{"name": gate}]

    assert kinds(scene) == [expected]
    assert gate in sentence(scene)


@pytest.mark.parametrize(
    ("message", "kind"),
    [
        ("PodInitializing", "pod-vanished"),
        ("ImagePullBackOff: Back-off pulling image", "pod-vanished"),
        ("Timeout: request did not complete", "pod-create-refused"),
        ("etcdserver: leader changed", "pod-create-refused"),
    ],
)
def test_a_message_that_a_pod_left_is_no_refusal_and_any_other_is_quoted(message, kind):
    scene = Scene("pod-exceeds-quota.v4.1.2")
    scene.node("encode")["message"] = message

    assert scene.finding().kind == kind
    assert (message in scene.finding().evidence[0].text) == (kind == "pod-create-refused")


def test_a_daemon_is_given_the_delays_of_its_own_probes():
    scene = Scene("healthy-daemon-step.v4.1.2")
    [daemon] = [each for each in scene.status["nodes"].values() if each.pop("daemoned", False)]
    daemon["phase"] = "Pending"
    for status in scene.pod(daemon["displayName"])["status"]["containerStatuses"]:
        status["ready"] = status["name"] == "wait"
    assert kinds(scene) == ["daemon-not-ready"]

    scene.template(daemon["displayName"])["container"]["startupProbe"] = {"failureThreshold": 360}
    assert kinds(scene) == []


@pytest.mark.parametrize(("started", "expected"), [(10, "old-pod-blocks-step"), (-10, "status-not-advancing")])
def test_a_completed_pod_blocks_only_a_step_that_is_younger(started, expected):
    scene = Scene("controller-down-while-pod-finished.v4.1.2")
    [node] = [each for each in scene.status["nodes"].values() if each["type"] == "Pod"]
    node |= {"phase": "Pending", "startedAt": scene.time(started)}
    scene.one("Pod")["metadata"]["labels"][PREFIX + "completed"] = "true"

    assert kinds(scene) == [expected]


@pytest.mark.parametrize(
    ("duration", "expected"),
    [
        ("60", ["timer-overdue"]),
        ("{{inputs.parameters.pause}}", ["timer-overdue"]),
        ("2h", []),
        ("{{=1}}", []),
        ("", []),
    ],
)
def test_a_pause_is_overdue_only_when_its_end_is_known_and_past(duration, expected):
    scene = Scene("healthy-suspend-node.v4.1.2")
    [node] = [each for each in scene.status["nodes"].values() if each["type"] == "Suspend"]
    node["inputs"] = {"parameters": [{"name": "pause", "value": "5m"}]}
    scene.template(node["displayName"])["suspend"] = {"duration": duration}

    assert kinds(scene) == expected


def test_a_backoff_is_overdue_only_beyond_what_its_message_rounds_off():
    scene = Scene("healthy-retry-in-backoff.v4.1.2")
    assert (kinds(scene, minutes=34), kinds(scene, minutes=36)) == ([], ["timer-overdue"])

    [retry] = [each for each in scene.status["nodes"].values() if each["type"] == "Retry"]
    retry["message"] = "Backoff for 1 days 2 hours"
    assert (kinds(scene, minutes=27 * 60), kinds(scene, minutes=28 * 60)) == ([], ["timer-overdue"])


def failing_again(messages, **strategy):
    scene = Scene(RUNNING)
    scene.spec["retryStrategy"] = strategy or {"retryPolicy": "Always"}
    retry = scene.add_node("send", "Retry", "Running")
    attempts = (scene.add_node(f"send({n})", "Pod", "Failed", message=said) for n, said in enumerate(messages))
    retry["children"] = [each["id"] for each in attempts]
    return scene


@pytest.mark.parametrize(
    ("messages", "strategy", "expected"),
    [
        ([f"no answer from 10.0.0.{n}" for n in range(10)], {}, ["retries-without-end"]),
        (["Error (exit code 2)"] * 10, {"limit": 99999}, ["retries-without-end"]),
        (["Error (exit code 2)"] * 9, {}, []),
        (["Error (exit code 2)"] * 10 + ["Error (exit code 3)"], {}, []),
        (["Error (exit code 2)"] * 10, {"limit": 50}, []),
        (["Error (exit code 2)"] * 10, {"backoff": {"maxDuration": "9h"}}, []),
    ],
)
def test_retries_are_endless_only_with_no_limit_and_one_failure(messages, strategy, expected):
    assert kinds(failing_again(messages, **strategy), minutes=61) == expected


def test_another_tools_finalizer_is_named_and_can_be_removed():
    scene = Scene("healthy-run-nested-steps.v4.1.2")
    scene.workflow["metadata"]["finalizers"] = ["example.test/notify"]
    assert kinds(scene) == []

    scene.workflow["metadata"]["deletionTimestamp"] = scene.time()

    assert (scene.finding().kind, scene.finding().cause) == ("held-by-finalizer", "Finalizer example.test/notify")
    assert (scene.remedy().name, scene.remedy().safety) == ("drop-finalizer", "confirm")
    assert scene.remedy().writes[0].body[-2]["value"] == "example.test/notify"


def test_a_collection_pod_that_cannot_start_is_found():
    scene = Scene("healthy-gc-pod-working.v4.1.2")
    [pod] = [each for each in scene.all("Pod") if each["metadata"]["labels"].get(PREFIX + "component")]
    waiting = {"name": "main", "state": {"waiting": {"reason": "ImagePullBackOff"}}}
    pod["status"] = {"phase": "Pending", "containerStatuses": [waiting]}

    assert [plan.name for plan in scene.finding().remedies] == ["supply-what-is-missing"]


@pytest.mark.parametrize(("requested", "minutes"), [("50Gi", 5), ("5Gi", 30)])
def test_a_refused_volume_claim_is_found_sooner_when_it_can_never_fit(requested, minutes):
    scene = Scene("healthy-run-nested-steps.v4.1.2").without("Pod")
    quota = f"exceeded quota: disk, requested: storage={requested}, used: storage=18Gi, limited: storage=20Gi"
    scene.workflow["metadata"]["labels"] = {}
    message = f"Waiting for a PVC to be created. {quota}"
    scene.workflow["status"] = {"phase": "Pending", "startedAt": scene.time(), "message": message}

    assert scene.diagnosis(minutes - 1).stuck == ()
    assert scene.finding(minutes).kind == "volume-claim-refused"


def test_a_step_that_is_retried_under_the_workflows_strategy_needs_no_pod_of_its_own():
    """Argo gives such a node the type Pod when it first waited for a lock or a cache."""
    scene = Scene(RUNNING).add_running_step("send(0)")
    scene.add_node("send", "Pod", "Pending")
    assert kinds(scene) == ["pod-vanished"]

    scene.spec["retryStrategy"] = {"limit": 1}
    assert kinds(scene) == []


def test_an_artifact_plug_in_is_argos_own_while_the_upload_lasts():
    scene = Scene("healthy-stopped-while-outputs-upload.v3.5.4")
    pod = scene.one("Pod")
    set_states(pod, main={"terminated": {"exitCode": 143, "finishedAt": scene.time()}})
    pod["status"]["containerStatuses"].append({"name": "artifact-plugin-s3", "state": {"running": {}}})

    assert kinds(scene, minutes=15) == []


def test_a_controller_that_creates_no_agent_pods_is_not_blamed_for_that():
    scene = Scene("agent-cannot-mount-token.v4.1.2").without("Pod")
    assert kinds(scene) == ["agent-not-working"]

    scene.one("ConfigMap")["data"]["disableAgentPodCreation"] = "true"
    assert kinds(scene) == []


def test_a_standstill_dates_from_the_end_of_the_last_pod():
    scene = Scene("task-group-left-running-injected.v3.5.10")
    set_states(scene.all("Pod")[0], main={"terminated": {"exitCode": 0, "finishedAt": scene.time(59)}})

    assert (kinds(scene), kinds(scene, minutes=70)) == ([], ["parent-not-closed"])


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda pod: set_states(pod, wait={"terminated": {"exitCode": 137}}), "bound to end as Error"),
        (
            lambda pod: set_states(pod, main={"terminated": {"exitCode": 0, "finishedAt": "2026-12-25T00:00:00Z"}}),
            "saving",
        ),
        (lambda pod: pod["metadata"].update(deletionTimestamp="2999-01-01T00:00:00Z"), "1 pod being deleted"),
    ],
)
def test_the_sentence_gives_a_pods_real_state(change, words):
    scene = Scene(RUNNING)
    change(the_pod(scene))

    assert words in sentence(scene)


def test_an_evicted_pod_with_no_end_time_is_still_seen_to_be_unrecorded():
    scene = Scene(RUNNING).without("WorkflowTaskResult")
    the_pod(scene)["status"] = {"phase": "Failed", "reason": "Evicted"}

    assert kinds(scene) == ["status-not-advancing"]


@pytest.mark.parametrize("change", ["resumed_at", "reported_at", "pod_deleted_at"])
def test_nothing_is_stuck_until_argo_has_had_time_to_take_up_a_change_that_was_witnessed(change):
    scene = Scene("evicted-step-keeps-its-mutex.v4.1.2")
    scene.one("WorkflowTaskResult")["metadata"]["labels"][REPORTED] = "true"
    changed_at = scene.captured_at + timedelta(hours=1)
    case = replace(scene.case(), **{change: changed_at})

    assert diagnose(case, changed_at + timedelta(seconds=15)).stuck == ()
    assert diagnose(case, changed_at + timedelta(hours=1)).stuck
