"""The remedies for pods, seen to work on real controllers and a real API server."""

import pytest

from tests.support import scenarios_pods
from tests.support.kinds import KINDS
from tests.support.remedies import Desk
from tests.support.waiting import until

OLD_AND_NEW = ["v3.5.10", "v4.1.2"]
FINALIZER = "workflows.argoproj.io/status"


@pytest.fixture
def repair(refloat):
    def run(stage, kind, remedy):
        name = f"{stage.kube.namespace}/{stage.name}"
        done = refloat.use(stage.kube.kubeconfig)("repair", name, "--remedy", remedy, "--grace", "0s", "--yes")
        assert "Worked." in done.stdout, done.stdout + done.stderr
        first = refloat.rows("action")[0]
        assert (first["kind"], first["name"], first["outcome"]) == (kind, remedy, "verified")

    return run


def pods_created(stage):
    return stage.controller.output().count("Created pod")


@pytest.mark.parametrize("version", OLD_AND_NEW)
@pytest.mark.parametrize(
    ("kind", "scenario"),
    [
        ("node-lost", scenarios_pods.machine_lost),
        ("wait-container-hung", scenarios_pods.wait_container_hangs),
        ("container-death-unnoticed", scenarios_pods.set_member_runs_out_of_memory),
    ],
)
def test_it_fails_the_step_of_a_force_deleted_pod_without_running_it_again(argo, repair, version, kind, scenario):
    stage = argo(version)
    scenario(stage)

    repair(stage, kind, "force-delete-pod")
    stage.wait_for_end()

    assert stage.status()["phase"] == "Failed"
    assert stage.kube.list("Pod") == []
    assert pods_created(stage) == 1


def test_it_lets_argo_retry_the_step_of_a_lost_machine(argo, repair):
    stage = argo("v4.1.2")
    scenarios_pods.machine_lost(stage, retryStrategy={"retryPolicy": "Always", "limit": 1})

    repair(stage, "node-lost", "force-delete-pod")
    with stage.play():
        stage.wait_for_end()

    assert stage.status()["phase"] == "Succeeded"


def test_it_terminates_a_run_whose_image_cannot_be_pulled(argo, repair):
    stage = argo("v4.1.2")
    scenarios_pods.image_cannot_be_pulled(stage)

    repair(stage, "pod-cannot-start", "terminate-run")
    stage.wait_for_end()

    assert stage.status()["phase"] == "Failed"


@pytest.mark.parametrize("version", OLD_AND_NEW)
def test_it_gets_argo_to_create_a_missing_pod(argo, repair, version):
    stage = argo(version)
    scenarios_pods.pod_deleted_unseen(stage)

    repair(stage, "pod-vanished", "nudge")
    with stage.play():
        stage.wait_for_end()

    assert stage.status()["phase"] == "Succeeded"


@pytest.mark.parametrize("version", OLD_AND_NEW)
def test_it_deletes_a_daemon_that_outlives_its_run(argo, refloat, version):
    stage = argo(version)
    daemon = scenarios_pods.daemon_ignores_signal(stage)

    with Desk(refloat, stage.kube) as desk:
        desk.repair(stage.name, "pod-outlives-workflow", "delete-pod")
    stage.wait_for_end()

    assert stage.status()["phase"] == "Succeeded"
    assert stage.kube.get("Pod", daemon["metadata"]["name"]) is None
    assert pods_created(stage) == 2


def test_it_releases_the_pod_of_a_deleted_run(argo, repair):
    stage = argo("v3.6.0", {"ARGO_POD_STATUS_CAPTURE_FINALIZER": "true"})
    scenarios_pods.finalizer_outlives_workflow(stage)

    repair(stage, "pod-outlives-workflow", "release-pod")

    until(lambda: not stage.kube.list("Pod"), "the pod to go")


def add_held_pod(kube, owner_uid, *other_finalizers):
    """A pod of the run "nightly" that has been Terminating for a long time."""
    owner = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Workflow", "name": "nightly", "uid": owner_uid}
    metadata = {
        "name": "held",
        "labels": {"workflows.argoproj.io/workflow": "nightly"},
        "ownerReferences": [owner],
        "finalizers": [*other_finalizers, FINALIZER],
    }
    spec = {"containers": [{"name": "main", "image": "example.test/tool:1"}]}
    kube.create({"kind": "Pod", "metadata": metadata, "spec": spec, "status": {"phase": "Failed"}})
    kube.delete("Pod", "held")
    kube.plane.overwrite_metadata(KINDS["Pod"], kube.namespace, "held", {"deletionTimestamp": "2020-01-01T00:00:00Z"})


def test_a_pass_releases_a_deleted_runs_pod_and_spares_its_namesake_and_other_finalizers(kube, refloat):
    add_held_pod(kube, "an-earlier-run", "example.test/audit")
    namesake = kube.add_workflow("nightly")

    done = refloat.use(kube.kubeconfig)("reconcile", "-n", kube.namespace, "--apply")

    assert done.returncode == 0, done.stdout + done.stderr
    assert kube.get("Pod", "held")["metadata"]["finalizers"] == ["example.test/audit"]
    [action], [incident] = refloat.rows("action"), refloat.rows("incident")
    assert (action["name"], action["outcome"]) == ("release-pod", "verified")
    assert incident["repaired_by_id"] == action["id"]
    assert [row["uid"] for row in refloat.rows("workflow") if not row["gone_at"]] == [namesake]


def test_the_watcher_opens_an_incident_for_a_deleted_runs_pod_and_a_repair_closes_it(kube, refloat):
    uid = kube.add_workflow("nightly")
    refloat.use(kube.kubeconfig)("reconcile", "-n", kube.namespace)
    refloat.start("reconcile", "-n", kube.namespace, "--watch")
    kube.delete("Workflow", "nightly")
    add_held_pod(kube, uid)
    until(lambda: refloat.rows("incident"), "an incident", seconds=60)
    assert kube.get("Pod", "held")

    done = refloat("repair", f"{kube.namespace}/nightly", "--yes")

    assert done.returncode == 0, done.stdout + done.stderr
    assert kube.get("Pod", "held") is None
    assert [(row["uid"], row["stuck_kind"]) for row in refloat.rows("workflow")] == [(uid, "")]
    assert refloat.rows("incident")[0]["repaired_by_id"] == refloat.rows("action")[0]["id"]
