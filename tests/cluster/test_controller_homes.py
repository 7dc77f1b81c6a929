"""A controller is found where Argo's manifests, its Helm chart and Kubeflow put it."""

from dataclasses import replace

import msgspec
import pytest

from reconciler import Actor, Door
from reconciler.argo import pulse_of
from reconciler.cli.files import judge_dumps
from reconciler.cluster import dump_of, read_afresh
from reconciler.conf import Settings
from reconciler.doctor.reading import read_for_doctor
from reconciler.dumps import read_bytes
from tests.support.fleets import config_map, deployment, install, lease

SECURE = {"workflowRestrictions": "templateReferencing: Secure"}
HELM = "prod-argo-workflows-workflow-controller"
LAYOUTS = {
    "argo": ("workflow-controller", "workflow-controller-configmap"),
    "argo-workflows": (HELM, f"{HELM}-configmap"),
    "kubeflow": ("workflow-controller", "workflow-controller-configmap-7h5m9c"),
}


@pytest.fixture
def read(connect, kube):
    kube.create({"kind": "Workflow", "metadata": {"name": "new"}, "spec": {}})
    return lambda settings: read_afresh(connect(kube.kubeconfig), (kube.namespace, "new"), settings)


def add_controller(kube, layout, *flags, minutes_ago=0):
    name, settings = LAYOUTS[layout]
    controller = deployment(name, args=["--configmap", settings, *flags])
    install(home := kube.another(), controller, config_map(settings, **SECURE), lease(minutes_ago=minutes_ago))
    return home.namespace


def test_the_usual_places_are_searched_by_default():
    assert Settings().controller_homes == tuple(LAYOUTS)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_its_settings_and_its_lease_are_read(kube, read, layout):
    home = add_controller(kube, layout, minutes_ago=30)
    case = read(Settings(controller_namespaces=("nowhere", home))).case
    assert case.fleet.controller_of(case.workflow).is_secure
    assert (pulse_of(case).namespace, pulse_of(case).is_alive) == (home, False)


def test_one_that_manages_only_its_own_namespace_is_passed_over_also_in_a_dump(kube, read):
    homes = (add_controller(kube, "kubeflow", "--namespaced"), add_controller(kube, "argo", minutes_ago=30))
    fresh = read(settings := Settings(controller_namespaces=homes))
    dump = read_bytes(dump_of(fresh, Actor("ana", Door.COMMAND)), "dump")
    for case in (fresh.case, judge_dumps([dump], settings, False, None, None).diagnoses[0].case):
        assert case.fleet.controller_of(case.workflow).namespace == homes[1]
        assert not pulse_of(case).is_alive


def test_a_live_one_further_on_does_not_hide_that_the_first_is_down(kube, read):
    homes = (add_controller(kube, "argo", minutes_ago=30), add_controller(kube, "kubeflow"))
    assert not pulse_of(read(Settings(controller_namespaces=homes)).case).is_alive


def test_the_doctor_names_one_that_is_somewhere_else(connect, kube):
    def advice(settings):
        return msgspec.json.encode(read_for_doctor(connect(kube.kubeconfig), [kube.namespace], settings).risks).decode()

    home = add_controller(kube, "argo-workflows")
    kube.add_workflow("running")
    assert f"Add {home} to REFLOAT_CONTROLLER_NAMESPACES" in advice(Settings())
    assert home not in advice(replace(Settings(), controller_namespaces=(home,)))
