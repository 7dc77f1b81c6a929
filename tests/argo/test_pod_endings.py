import pytest

from reconciler.argo import Container, Meta, Node, Pod, call_name, outcome_of
from tests.support.cases import Scene

WORKFLOW = Scene("healthy-run-container-set.v4.1.2").case().workflow


def failed_pod(codes, message=""):
    def container(name, code):
        state = "running" if code is None else "terminated"
        return Container(name, is_init=name.startswith("init"), state=state, exit_code=code)

    return Pod(Meta(), "Failed", message=message, containers=tuple(map(container, codes, codes.values())))


@pytest.mark.parametrize(
    ("codes", "expected"),
    [
        ({"wait": 0, "main": 0, "proxy": 137}, "Succeeded"),
        ({"wait": 0, "main": 0, "proxy": 143}, "Succeeded"),
        ({"wait": 0, "main": 0, "proxy": 1}, "Failed"),
        ({"wait": 0, "main": 143, "proxy": 143}, "Failed"),
        ({"wait": 137, "main": 0}, "Error"),
        ({"wait": 137, "main": 1}, "Failed"),
        ({"wait": None, "main": 0, "proxy": 137}, "Failed"),
        ({"init": 1}, "Error"),
        ({"init": 0, "init-mine": 1}, "Failed"),
        ({"init": 0, "init-sidecar": 143, "wait": 0, "main": 0}, "Succeeded"),
        ({"supervisor": 1, "main": 65}, "Error"),
        ({"supervisor": 1, "main": 2}, "Failed"),
        ({}, "Failed"),
    ],
)
def test_a_failed_pod_is_judged_by_its_containers(codes, expected):
    assert outcome_of(WORKFLOW, None, failed_pod(codes)) == expected


def test_a_pods_own_message_overrides_them():
    assert outcome_of(WORKFLOW, None, failed_pod({"wait": 0, "main": 0, "proxy": 137}, "Evicted")) == "Failed"


def test_a_killed_member_of_a_container_set_is_no_sidecar():
    members = [node for node in WORKFLOW.nodes.values() if node.type == "Container"]
    codes = {"wait": 0} | {node.label: 0 for node in members} | {members[0].label: 137}

    assert outcome_of(WORKFLOW, WORKFLOW.nodes[members[0].boundary_id], failed_pod(codes)) == "Failed"


@pytest.mark.parametrize(
    ("name", "shown", "expected"),
    [
        ("w[0].load", "load", "load"),
        ("w[0].load", "Load.the-data", "load"),
        ("w.load(3:a.png)(1)", "Pretty", "load"),
        ("w.load(3:a.png)", "load(3:a.png)", "load"),
        ("w.hooks.load", "load", "load"),
        ("w.load.hooks.running", "load.hooks.running", ""),
        ("w.load(0:a).onExit", "load(0:a).onExit", ""),
    ],
)
def test_a_steps_name_does_not_depend_on_how_it_is_displayed(name, shown, expected):
    assert call_name(Node(name=name, display_name=shown)) == expected
