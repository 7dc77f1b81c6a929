"""The kinds about pods, each with its near misses."""

from datetime import timedelta

import msgspec
import pytest

from reconciler.argo import Kind, Need, Pod
from reconciler.rules import diagnose
from reconciler.rules.quotas import exceeded_quota
from tests.support.cases import Scene

IMAGE = "image-cannot-be-pulled.v4.1.2"
NO_MACHINE = "no-machine-matches-pod.v4.1.2"
QUOTA = "pod-exceeds-quota.v4.1.2"
LOST = "machine-lost-under-pod.v4.1.2"
SIDECAR = "sidecar-ignores-signal.v4.1.2"
OUT_OF_MEMORY = "container-set-member-out-of-memory.v4.1.2"
AGENT = "agent-cannot-mount-token.v4.1.2"
DAEMON = "daemon-ignores-signal.v4.1.2"


def kinds(scene, minutes=60):
    """Whatever matches at all, with a question mark on warnings."""
    diagnosis = scene.diagnosis(minutes)
    assert not diagnosis.faults
    return [each.kind for each in diagnosis.matches] + [f"{each.kind}?" for each in diagnosis.warnings]


def set_state(pod, name, **state):
    statuses = pod["status"]["initContainerStatuses"] + pod["status"]["containerStatuses"]
    next(each for each in statuses if each["name"] == name)["state"] = state


@pytest.mark.parametrize("recording", [IMAGE, NO_MACHINE, QUOTA, LOST, SIDECAR, OUT_OF_MEMORY, AGENT, DAEMON])
def test_a_state_that_has_just_begun_does_not_match(recording):
    assert kinds(Scene(recording), minutes=0) == []


@pytest.mark.parametrize("recording", [IMAGE, NO_MACHINE, QUOTA])
def test_a_nodes_message_alone_gives_a_likely_finding(recording):
    with_pods, alone = Scene(recording).finding(), Scene(recording).unseen("Pod").finding()
    assert (with_pods.certainty, alone.certainty, alone.kind) == ("confirmed", "likely", with_pods.kind)


def test_a_pod_that_was_stored_without_the_newer_fields_still_decodes():
    assert msgspec.json.decode(b'{"meta": {"name": "a"}}', type=Pod).grace_seconds == 30


def test_a_slow_pull_is_not_a_pod_that_cannot_start():
    scene = Scene(IMAGE)
    set_state(scene.pod("encode"), "main", waiting={"reason": "PodInitializing"})
    assert kinds(scene, minutes=25) == []
    assert kinds(scene, minutes=60) == ["pod-cannot-start"]


def test_a_failed_pull_counts_from_the_end_of_a_long_init_container():
    scene = Scene(IMAGE)
    set_state(scene.pod("encode"), "init", terminated={"exitCode": 0, "finishedAt": scene.time(59)})
    assert kinds(scene) == []


def test_a_secret_that_a_running_step_may_create_is_a_warning():
    assert kinds(Scene("secret-for-container-missing.v4.1.2").add_running_step("issue")) == ["pod-cannot-start?"]


@pytest.mark.parametrize(
    ("failed_at", "expected"), [(58, ["A volume cannot be mounted"]), (1, ["No container has started"])]
)
def test_a_failed_mount_counts_only_while_it_is_repeated(failed_at, expected):
    scene = Scene(IMAGE)
    pod, now = scene.pod("encode"), scene.captured_at + timedelta(hours=1)
    for name in ("init", "wait", "main"):
        set_state(pod, name, waiting={"reason": "PodInitializing"})
    about = {"uid": pod["metadata"]["uid"]}
    scene.add("Event", "mount", reason="FailedMount", involvedObject=about, lastTimestamp=scene.time(failed_at))
    inventory = scene.inventory()
    inventory.answer(Need(Kind.EVENT, scene.namespace), [], now)
    assert [each.cause for each in diagnose(inventory.case((scene.namespace, scene.name)), now).stuck] == expected


def test_a_pod_that_queues_for_room_behind_its_own_run_is_not_unschedulable():
    scene = Scene(NO_MACHINE)
    scene.pod("encode")["status"]["conditions"][0]["message"] = "0/4 nodes are available: 4 Insufficient cpu."
    assert scene.finding().cause == "No node has room"
    assert kinds(scene.add_running_step("other")) == []


def test_a_pod_in_a_batch_queue_is_a_warning():
    scene = Scene(NO_MACHINE)
    scene.pod("encode")["spec"]["schedulerName"] = "volcano"
    assert kinds(scene) == ["pod-unschedulable?"]


def test_a_quota_that_the_runs_own_pods_will_free_is_no_refusal():
    scene = Scene(QUOTA).add_running_step("other")
    assert kinds(scene) == ["pod-create-refused"]
    scene.node("encode")["message"] = scene.node("encode")["message"].replace("gpu=4", "gpu=1")
    assert kinds(scene) == []


@pytest.mark.parametrize(
    ("asked", "limit", "never"),
    [("500m", "1", False), ("2Gi", "2G", True), ("1Gi", "1024Mi", False), ("?", "1", False)],
)
def test_it_compares_a_request_with_the_quota_across_units(asked, limit, never):
    message = f"exceeded quota: q, requested: pods=1,x={asked}, used: pods=1,x=0, limited: pods=9,x={limit}"
    assert exceeded_quota(message) == ("q", never)


def test_a_pending_step_has_vanished_only_when_its_pod_is_known_to_be_missing():
    scene = Scene(QUOTA)
    del scene.node("encode")["message"]
    assert (scene.finding().kind, scene.remedy().safety) == ("pod-vanished", "safe")
    assert scene.remedy(minutes=300).safety == "confirm"
    assert kinds(scene.unseen("Pod")) == []


def test_a_running_step_without_a_pod_is_undated_since_it_may_have_just_gone():
    finding = Scene(LOST).without("Pod").finding()
    assert (finding.kind, finding.is_undated) == ("pod-vanished", True)


@pytest.mark.parametrize(("ready", "expected"), [("True", ["pod-not-terminating"]), ("Unknown", ["node-lost"])])
def test_a_machine_is_lost_only_when_it_is_not_ready(ready, expected):
    status = {"conditions": [{"type": "Ready", "status": ready}]}
    assert kinds(Scene(LOST).add("Node", "worker-17", status=status)) == expected


def test_a_lost_machine_that_was_not_seen_is_likely():
    assert Scene(LOST).unseen("Node").finding().certainty == "likely"


def test_a_pod_within_a_long_grace_period_is_not_lost():
    scene = Scene(LOST)
    scene.pod("encode")["metadata"]["deletionTimestamp"] = scene.time(90)
    assert kinds(scene) == []


def test_a_pod_is_deleted_only_after_its_task_result_is_closed():
    writes = Scene(LOST).remedy().writes
    assert [(each.kind, each.verb) for each in writes] == [("WorkflowTaskResult", "patch"), ("Pod", "delete")]
    assert Scene(LOST).unseen("WorkflowTaskResult").remedy().safety == "advice"


def test_a_sidecar_may_use_its_grace_period():
    scene = Scene(SIDECAR)
    scene.pod("encode")["spec"]["terminationGracePeriodSeconds"] = 7200
    assert kinds(scene) == []


def test_a_sidecar_beside_working_containers_is_fine():
    scene = Scene(SIDECAR)
    for name in ("main", "wait"):
        set_state(scene.pod("encode"), name, running={})
    assert kinds(scene) == []


def test_an_upload_of_artifacts_is_given_hours():
    scene = Scene("wait-container-never-exits.v4.1.2")
    set_state(scene.pod("encode"), "main", terminated={"exitCode": 0, "finishedAt": scene.time()})
    assert scene.finding().certainty == "likely"
    scene.template("encode")["outputs"] = {"artifacts": [{"name": "film"}]}
    assert (kinds(scene), kinds(scene, minutes=180)) == ([], ["wait-container-hung"])


def test_a_member_that_does_not_depend_on_the_dead_one_is_still_at_work():
    scene = Scene(OUT_OF_MEMORY)
    for member in scene.template("encode")["containerSet"]["containers"]:
        member.pop("dependencies", None)
    assert kinds(scene) == []


@pytest.mark.parametrize(("exit_code", "expected"), [(1, ["container-death-unnoticed"]), (0, [])])
def test_a_failed_init_container_that_leaves_its_pod_pending_is_a_death(exit_code, expected):
    scene = Scene(IMAGE)
    set_state(scene.pod("encode"), "init", terminated={"exitCode": exit_code, "finishedAt": scene.time()})
    for name in ("wait", "main"):
        set_state(scene.pod("encode"), name, waiting={"reason": "PodInitializing"})
    assert kinds(scene, minutes=25) == expected


def test_members_left_open_by_a_deleted_pod_count_once_its_report_is_closed():
    scene = Scene("container-set-pod-deleted.v3.5.10")
    assert "container-death-unnoticed" not in kinds(scene)
    scene.without("WorkflowTaskResult").status["taskResultsCompletionStatus"] = {}
    assert kinds(scene)[0] == "container-death-unnoticed"


def test_an_agent_that_lacks_its_token_is_told_which_secret():
    assert "Create Secret default.service-account-token" in Scene(AGENT).remedy().effects[0]


def test_an_agent_that_runs_is_reported_once_its_request_would_have_timed_out():
    scene = Scene(AGENT)
    scene.one("Pod")["status"] = {"phase": "Running"}
    assert kinds(scene, minutes=15) == []
    assert kinds(scene) == ["agent-not-working"]


def test_a_plug_in_that_has_answered_may_take_as_long_as_it_likes():
    scene = Scene(AGENT)
    scene.one("Pod")["status"] = {"phase": "Running"}
    scene.node("purge")["type"] = "Plugin"
    scene.one("WorkflowTaskSet")["status"] = {"nodes": {scene.node("purge")["id"]: {"phase": "Running"}}}
    assert kinds(scene) == []


def test_a_long_wait_for_a_resource_is_a_warning_unless_it_has_a_deadline():
    scene = Scene("resource-settled-outside-its-conditions.v4.1.2")
    assert (kinds(scene), kinds(scene, minutes=180)) == ([], ["resource-condition-never-met?"])
    scene.template("await")["activeDeadlineSeconds"] = 86400
    assert kinds(scene, minutes=180) == []


def test_a_daemon_that_has_stopped_does_not_outlive_its_run():
    scene = Scene(DAEMON)
    assert scene.remedy().safety == "confirm"
    scene.pod("database")["status"]["phase"] = "Failed"
    assert kinds(scene) == []


def test_removing_the_finalizer_is_safe_only_when_the_workflow_is_known_to_be_gone():
    scene = Scene("pod-finalizer-after-workflow-deleted.v3.6.0")
    [case] = scene.inventory().orphans()
    [plan] = diagnose(case, scene.captured_at + timedelta(hours=1)).stuck[0].remedies
    assert plan.safety == "safe"
    assert not plan.goal.is_met(case)

    held = {"finalizers": ["workflows.argoproj.io/status"], "deletionTimestamp": scene.time()}
    scene.pod(scene.name)["metadata"] |= held
    assert (scene.remedy().name, scene.remedy().safety) == ("release-pod", "confirm")
    assert list(scene.unseen("Workflow").inventory().orphans()) == []
