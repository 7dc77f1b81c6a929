import json
from datetime import UTC, datetime
from pathlib import Path

from reconciler.argo import Kind, keys
from reconciler.cluster import Listed
from reconciler.conf import Settings
from reconciler.rules import Diagnosis
from reconciler.rules.why.why import why_of
from reconciler.watch import cache
from reconciler.watch.cache import packed
from reconciler.watch.view import Change, View
from tests.support.cases import Scene


def pack(workflow):
    return packed(Kind.WORKFLOW, json.dumps(workflow).encode())


def view_of(workflows):
    view = View("", Settings(home=Path()))
    view.apply(Kind.WORKFLOW, Listed([pack(each) for each in workflows], datetime.now(UTC)))
    return view


def bare(name):
    return {"metadata": {"namespace": "a", "name": name, "uid": name}}


def test_runs_that_are_deleted_together_do_not_each_keep_a_copy_of_the_fleet():
    workflows = [bare(f"run-{number}") for number in range(50)]
    view = view_of(workflows)
    for each in workflows:
        view.apply(Kind.WORKFLOW, Change(pack(each), is_deletion=True))

    assert [case.workflow.name for case in view.deleted] == [each["metadata"]["name"] for each in workflows]
    assert len({case.fleet for case in view.deleted}) == 1
    assert not view.inventory.fleet.runs


def test_a_run_that_came_and_went_after_another_deletion_still_says_what_it_waited_for():
    scene = Scene("healthy-waiting-on-mutex.v4.1.2")
    view = view_of([bare("first"), *(each for each in scene.all("Workflow") if each is not scene.workflow)])
    view.apply(Kind.WORKFLOW, Change(pack(bare("first")), is_deletion=True))
    view.apply(Kind.WORKFLOW, Change(pack(scene.workflow), is_deletion=True))

    assert why_of(Diagnosis(view.deleted[-1])).text.startswith("Waiting for mutex")


def test_a_large_runs_pods_are_packed_once_however_many_change(monkeypatch):
    def pod(number):
        metadata = {"namespace": "a", "name": f"pod-{number}", "labels": {keys.WORKFLOW: "wide"}}
        return packed(Kind.POD, json.dumps({"metadata": metadata}).encode())

    monkeypatch.setattr(cache, "LARGE_NODES", 0)
    view, packings, bundled = view_of([bare("wide")]), [], cache._bundled
    monkeypatch.setattr(cache, "_bundled", lambda parts: packings.append(len(parts)) or bundled(parts))
    for number, is_deletion in [*((number, False) for number in range(40)), (3, True)]:
        view.apply(Kind.POD, Change(pod(number), is_deletion))
        view.pack()
    with view.opened([("a", "wide")]):
        assert (len(view.case(("a", "wide")).pods), packings) == (39, [39])
