"""A queue is healthy while whoever holds the place is."""

import json
from datetime import timedelta

import pytest

from reconciler.argo import SLOT, Kind
from reconciler.rules import diagnose_all
from tests.support.cases import Scene
from tests.support.kubelet import PREFIX
from tests.support.queues import add_run, empty_scene

POSTPONED = "healthy-postponed-by-parallelism.v4.1.2"


def verdicts(scene, minutes=60, inventory=None):
    """Each stuck run's root finding, by its name."""
    diagnoses = diagnose_all(inventory or scene.inventory(), scene.captured_at + timedelta(minutes=minutes))
    assert not any(each.faults for each in diagnoses)
    return {each.case.workflow.name: each.stuck[0] for each in diagnoses if each.stuck}


def kinds(scene, **options):
    return {name: finding.kind for name, finding in verdicts(scene, **options).items()}


def without_its_pod(scene, name):
    """So the run is stuck."""
    scene.objects = [
        each for each in scene.objects if each["metadata"].get("labels", {}).get(PREFIX + "workflow") != name
    ]


def test_a_queue_behind_a_stuck_holder_is_stuck_to_any_depth():
    scene = empty_scene()
    add_run(scene, "holder", holds=["a"], is_working=True)
    add_run(scene, "second", holds=["b"], waits=[("a", "team/holder")])
    add_run(scene, "third", waits=[("b", "team/second")])
    assert kinds(scene) == {}

    without_its_pod(scene, "holder")

    assert kinds(scene) == {"holder": "pod-vanished", "second": "behind-stuck-run", "third": "behind-stuck-run"}
    assert "refloat repair team/holder" in verdicts(scene)["second"].remedies[0].effects[0]


def test_a_holder_that_waits_for_a_person_is_accounted_for():
    scene = empty_scene()
    add_run(scene, "holder", holds=["a"], suspend=True)
    add_run(scene, "waiter", waits=[("a", "team/holder")])

    assert kinds(scene, minutes=10_000) == {}


def test_a_lock_left_by_a_deleted_run_is_likely_until_a_watcher_has_dated_it():
    scene = empty_scene()
    add_run(scene, "waiter", waits=[("a", "team/deleted")])
    [finding] = verdicts(scene).values()
    assert (finding.kind, finding.certainty, finding.is_undated) == ("lock-leaked", "likely", True)

    inventory = scene.inventory()
    inventory.note_release("team/Mutex/a", scene.captured_at + timedelta(minutes=59, seconds=55))
    assert kinds(scene, inventory=inventory) == {}
    assert verdicts(scene, 63, inventory)["waiter"].certainty == "confirmed"


def test_a_holder_that_was_not_seen_leaves_the_question_open():
    scene = empty_scene()
    add_run(scene, "waiter", waits=[("a", "payments/holder")])
    inventory = scene.inventory()
    inventory.set_listed(Kind.WORKFLOW, "", listed=False)
    inventory.set_listed(Kind.WORKFLOW, "team")

    [diagnosis] = diagnose_all(inventory, scene.captured_at + timedelta(hours=1))

    assert (diagnosis.stuck, "kubectl get workflows -A" in diagnosis.unknowns[0]) == ((), True)


def as_parent(run, metadata):
    manifest = json.dumps({"apiVersion": "argoproj.io/v1alpha1", "kind": "Workflow", "metadata": metadata})
    resource = {"action": "create", "manifest": manifest, "successCondition": "status.phase == Succeeded"}
    run["spec"]["templates"] = [{"name": "start", "resource": resource}]
    for node in run["status"]["nodes"].values():
        node |= {"templateName": "start"} if node["type"] == "Pod" else {}


@pytest.mark.parametrize(
    ("metadata", "owner", "expected"),
    [
        ({"generateName": "child-"}, None, {"child-x7": "parent-holds-slot"}),
        ({"generateName": "{{inputs.parameters.name}}"}, "parent", {"child-x7": "parent-holds-slot"}),
        ({"generateName": "report-"}, None, {}),
        ({"generateName": "child-"}, "another", {}),
    ],
)
def test_a_parent_that_holds_its_childs_mutex_is_known_by_name_or_by_owner(metadata, owner, expected):
    scene = empty_scene()
    as_parent(add_run(scene, "parent", holds=["a"], is_working=True), metadata)
    child = add_run(scene, "child-x7", waits=[("a", "team/parent")])
    child["metadata"]["ownerReferences"] = [{"kind": "Workflow", "name": owner}] if owner else []

    assert kinds(scene) == expected


def test_a_parent_with_another_child_at_work_is_no_deadlock():
    scene = empty_scene()
    as_parent(add_run(scene, "parent", holds=["a"], is_working=True), {"generateName": "child-"})
    add_run(scene, "child-a", waits=[("a", "team/parent")])
    add_run(scene, "child-b", is_working=True)

    assert kinds(scene) == {}


def ahead_of(scene):
    return next(each for each in scene.all("Workflow") if each is not scene.workflow)


def test_a_postponed_run_is_stuck_when_the_run_in_its_slot_is():
    scene = Scene(POSTPONED)
    without_its_pod(scene, ahead_of(scene)["metadata"]["name"])

    assert kinds(scene)[scene.name] == "behind-stuck-run"


def test_a_postponed_run_is_stuck_when_nothing_has_run_for_long():
    scene = Scene(POSTPONED)
    scene.objects.remove(ahead_of(scene))
    assert (kinds(scene, minutes=20), kinds(scene)) == ({}, {scene.name: "parallelism-slot-leak"})

    inventory = scene.inventory()
    inventory.note_release(SLOT, scene.captured_at + timedelta(minutes=59))
    assert kinds(scene, inventory=inventory) == {}


def test_a_namespaces_own_limit_counts_in_place_of_the_controllers():
    scene = Scene("slot-kept-by-finished-workflow.v4.1.2")
    add_run(scene, "busy", is_working=True)
    scene.one("ConfigMap")["data"] |= {"parallelism": "0", "namespaceParallelism": "2"}
    assert kinds(scene) == {scene.name: "parallelism-slot-leak"}

    scene.add("Namespace", "team", {"labels": {PREFIX + "parallelism-limit": "1"}})
    assert kinds(scene) == {}
