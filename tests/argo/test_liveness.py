"""A Lease that has lapsed proves that a controller is down only if that controller uses it."""

import json
from datetime import timedelta

import pytest

from reconciler.argo import Controller, Kind, Need, pulse_of
from reconciler.rules import diagnose
from tests.support import recordings
from tests.support.cases import Scene

WAITING = "controller-down-while-pod-finished.v4.1.2"


def case_with_lease(scene, renewed):
    inventory = scene.inventory()
    lease = {
        "metadata": {"name": "workflow-controller", "namespace": "argo"},
        "spec": {"renewTime": scene.time(renewed)},
    }
    inventory.answer(Need(Kind.LEASE, "argo"), [json.dumps(lease).encode()], scene.captured_at + timedelta(hours=1))
    return inventory.case((scene.namespace, scene.name))


def add_deployment(scene, namespace="argo", **container):
    spec = {"template": {"spec": {"containers": [{"name": "workflow-controller", **container}]}}}
    return scene.add("Deployment", "workflow-controller", {"namespace": namespace}, spec=spec)


def test_a_lease_from_before_the_run_changes_no_recorded_verdict():
    for name in recordings.names():
        scene = Scene(name)
        if scene.workflow and (scene.workflow.get("status") or {}).get("startedAt"):
            found = diagnose(case_with_lease(scene, renewed=-10_000), scene.captured_at + timedelta(hours=1))
            assert [each.cause for each in found.stuck] == [each.cause for each in scene.diagnosis().stuck], name


@pytest.mark.parametrize(("disabled", "is_down"), [("false", True), ("true", False)])
def test_a_deployment_that_elects_no_leader_has_no_use_for_its_lease(disabled, is_down):
    scene = add_deployment(Scene(WAITING), env=[{"name": "LEADER_ELECTION_DISABLE", "value": disabled}])

    assert (pulse_of(case_with_lease(scene, renewed=0)) is not None) == is_down


def test_a_controller_that_took_a_run_after_its_lease_lapsed_does_not_hold_repairs_back():
    lapsed = Scene(WAITING).captured_at
    controller = Controller("argo", "workflow-controller", state="down", renewed_at=lapsed)

    assert controller.in_view_of(lapsed - timedelta(minutes=5)).state == "down"
    assert controller.in_view_of(lapsed + timedelta(minutes=5)).state == "unknown"


def test_a_config_map_of_another_name_counts_once_a_deployment_names_it():
    scene = Scene("secure-template-edited.v4.1.2")
    scene.one("ConfigMap")["metadata"]["name"] = "argo-settings"
    assert scene.finding().certainty == "likely"

    add_deployment(scene, scene.namespace, args=["--configmap", "argo-settings"])
    assert scene.finding().certainty == "confirmed"
