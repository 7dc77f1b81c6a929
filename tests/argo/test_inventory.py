import pytest

from reconciler.argo import Kind, keys
from tests.support.cases import Scene

KILLED = "resource-step-deadline.v4.1.2"
SPOILS = {
    "its body": lambda each: each.update(spec=7),
    "its metadata": lambda each: each["metadata"].update(creationTimestamp="yesterday"),
}


@pytest.mark.parametrize("part", SPOILS)
def test_it_does_not_take_an_unreadable_pod_for_an_absent_one(part):
    scene = Scene(KILLED)
    SPOILS[part](scene.one("Pod"))

    assert scene.case().unknown == {Kind.POD}
    assert scene.finding().certainty == "likely"


@pytest.mark.parametrize("part", SPOILS)
def test_it_does_not_take_an_unreadable_template_for_a_deleted_one(part):
    scene = Scene("healthy-secure-template-untouched.v4.1.2")
    SPOILS[part](scene.one("WorkflowTemplate"))
    inventory = scene.inventory()
    inventory.set_listed(Kind.TEMPLATE, scene.namespace)

    assert not inventory.fleet.knows(Kind.TEMPLATE, scene.namespace)


def test_it_leaves_out_what_an_earlier_run_of_the_same_name_owns():
    scene = Scene(KILLED)
    scene.one("Pod")["metadata"]["ownerReferences"][0]["uid"] = "earlier"

    assert scene.case().pods == ()


def test_it_finds_a_pods_node_by_name_where_the_id_is_not_annotated():
    scene = Scene(KILLED)
    del scene.one("Pod")["metadata"]["annotations"][keys.NODE_ID]

    assert list(scene.case().step_pods) == [scene.node("migrate(0)")["id"]]


def test_it_reads_nulls_and_unquoted_labels():
    scene = Scene("stopped-before-exit-hook.v3.5.2")
    scene.workflow["metadata"]["labels"][keys.COMPLETED] = True
    scene.status["conditions"] = None

    assert scene.case().workflow.is_completed


@pytest.mark.parametrize(
    ("cleared", "kept"), [(Kind.CLUSTER_TEMPLATE, ("team", "weekly-report")), (Kind.TEMPLATE, ("", "shared"))]
)
def test_it_keeps_one_kind_of_template_when_the_other_is_listed_anew(cleared, kept):
    inventory = Scene("secure-template-edited.v4.1.2").inventory()
    inventory.put(Kind.CLUSTER_TEMPLATE, b'{"metadata": {"name": "shared"}}')
    inventory.clear(cleared, "")
    assert list(inventory.fleet.templates) == [kept]
