"""Damaged recordings, through all that handles a workflow without a database."""

import json
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

import msgspec
import pytest
from hypothesis import given

from console.graph.drawing import draw
from console.graph.rerun import rerun_picture
from console.graph.scene import Folds, compose
from console.graph.timeline import timeline_of
from console.graph.tree import build_tree
from console.pages.workflow.node_panel import describe_node
from console.services.runs import Run
from reconciler.actions.definition import NotOfferedError
from reconciler.actions.offers import definitions, offer
from reconciler.actions.remedy import REPAIR
from reconciler.argo import Workflow, pack
from reconciler.dumps import read_bytes
from reconciler.dumps.masking.values import masked, masked_workflow
from reconciler.rules import FindingRecord, diagnose, warnings_of
from reconciler.rules.why.why import why_of
from tests.support import recordings
from tests.support.cases import Scene
from tests.support.oddities import SEEDS, TIMES, nested, odd_scene, places, seeded


def check_rules(case, now):
    for grace in (None, timedelta()):
        diagnosis = diagnose(case, now, grace)
        assert not diagnosis.faults
        assert not (case.workflow.problem and diagnosis.matches)
        why = why_of(diagnosis)
        assert not (why and "Refloat failed" in why.text)
        msgspec.json.encode([why, *map(FindingRecord.of, diagnosis.matches), *warnings_of(diagnosis)])
    assert "Refloat failed" not in str(why_of(replace(diagnosis, stuck=())))


def check_plans(case, now):
    diagnosis = diagnose(case, now, timedelta())
    names = [REPAIR, *definitions(), *(plan.name for finding in diagnosis.stuck for plan in finding.remedies)]
    requests = [(name, "example.test/tool:2" if name == "correct-image" else "") for name in names]
    changes = {"image": "example.test/tool:2", "memory": "1Gi", "deadline": "1h"}
    requests += [(name, changes) for name in ("retry", "resubmit", "restart-step")]
    requests += [("retry", {"latest_template": True}), ("retry", {"parameters": {"mode": "a"}})]
    requests += [(name, step) for step in list(case.workflow.nodes)[:6] for name in ("retry", "skip-step", "approve")]
    requests += [("remove-finalizer", each) for each in case.workflow.meta.finalizers]
    for name, argument in requests:
        with suppress(NotOfferedError):
            plan = offer(diagnosis, name, argument, now=now).plan
            assert plan.title
            assert msgspec.json.encode([plan.writes, plan.effects, plan.costs, plan.cautions])


def check_graph(case, now):
    workflow = case.workflow
    tree = build_tree(workflow)
    assert workflow.nodes.keys() <= tree.items.keys()
    for scene in compose(tree, list(workflow.nodes)[-2:]), compose(tree, folds=Folds(opened=frozenset(tree.items))):
        assert bool(draw(scene).svg.encode()) == bool(tree.items)
    if timeline := timeline_of(tree, case.step_pods):
        assert all(0 <= bar.starts <= timeline.seconds for bar in timeline.bars)
    rerun_picture(tree, workflow.nodes)
    run = Run(workflow, case.step_pods)
    assert all(describe_node(run, key)["item"].id == key for key in tree.items)


def check_masking(case, now):
    hidden = Workflow.parse(masked_workflow(case.workflow.raw))
    assert hidden.meta.uid == case.workflow.meta.uid
    assert case.workflow.problem or hidden.nodes.keys() == case.workflow.nodes.keys()


CHECKS = [check_rules, check_plans, check_graph, check_masking]


def cases_in(scene):
    inventory = scene.inventory()
    live = list(inventory.cases())
    copies = [replace(case, workflow=replace(case.workflow, is_archived=True), pods=()) for case in live[:1]]
    return [*live, *copies, *inventory.orphans()]


def check_all(scene):
    for case in cases_in(scene):
        for check in CHECKS:
            check(case, scene.captured_at + timedelta(hours=1))
    decodable = [each for each in scene.objects if "\\ud800" not in json.dumps(each)]
    assert len(masked({"items": decodable})["items"]) == len(decodable)


@seeded(2)
@given(SEEDS)
@pytest.mark.slow
def test_every_recording_survives_damage(seed):
    for recording in recordings.names():
        check_all(odd_scene(recording, seed))


@pytest.mark.parametrize("kind", ["DAG", "Steps", "StepGroup", "TaskGroup", "Retry", "Pod"])
@pytest.mark.parametrize("phase", ["Running", "Failed"])
@pytest.mark.parametrize("step", [0, 1], ids=["itself", "ring"])
def test_nodes_that_hold_and_follow_each_other_end_every_walk(kind, phase, step):
    scene = Scene("healthy-run-diamond-with-failure.v4.1.2")
    scene.status["phase"] = phase
    nodes = list(scene.status["nodes"].values())
    for node, other in zip(nodes, nodes[step:] + nodes[:step], strict=True):
        node.update(type=kind, phase=phase, boundaryID=other["id"], children=[other["id"]], outboundNodes=[other["id"]])
    check_all(scene)


@seeded(25)
@given(SEEDS)
def test_a_damaged_object_leaves_other_runs_as_they_were(seed):
    scene = Scene("resource-step-deadline.v4.1.2")
    before = scene.finding()
    names = recordings.names()
    scene.objects += odd_scene(names[seed % len(names)], seed).objects
    scene.objects += recordings.load("resource-step-deadline.v4.1.2")  # last, in case they share a name
    assert (scene.finding().kind, scene.finding().summary) == (before.kind, before.summary)


@pytest.mark.parametrize("time", TIMES)
@pytest.mark.parametrize("field", ["startedAt", "finishedAt"])
@pytest.mark.parametrize("recording", ["sidecar-ignores-signal.v4.1.2", "daemon-ignores-signal.v3.5.10"])
def test_times_at_the_ends_of_the_calendar_do_not_overflow(recording, field, time):
    scene = Scene(recording)
    for holder, key in places(scene.objects):
        if key == field:
            holder[key] = time
    check_all(scene)


def test_a_root_inside_a_loop_still_leads_to_its_exit_handler():
    scene = Scene("healthy-daemon-step.v4.1.2")
    scene.spec["onExit"] = scene.spec["entrypoint"]
    scene.status["nodes"][scene.name]["name"] += "(0)"
    check_all(scene)
    [(source, target)] = [edge for edge in build_tree(scene.case().workflow).top.edges if edge[1].label == "onExit"]
    assert source.parent is target.parent


@pytest.mark.parametrize("phase", ["Running", "Failed"])
def test_a_value_too_deep_to_walk_spoils_no_plan_graph_or_dump(phase):
    scene = Scene("secure-template-edited.v4.1.2")
    scene.status["phase"] = phase
    for each in (scene.workflow["spec"], *scene.spec["templates"]):
        each["odd"] = nested({"value": "hunter2"}, 600)
    for case in cases_in(scene):
        check_plans(case, scene.captured_at)
        check_graph(case, scene.captured_at)

    dump = msgspec.json.encode(masked({"kind": "List", "items": scene.objects}))

    assert b"hunter2" not in dump + masked_workflow(scene.case().workflow.raw)
    assert len(read_bytes(dump, "dump.json").objects) == len(scene.objects)


def test_nodes_that_are_not_utf8_are_masked_whole():
    packed = pack(b'{"a": {"message": "\xff"}}')
    raw = json.dumps({"metadata": {"name": "a"}, "status": {"compressedNodes": packed}}).encode()
    assert json.loads(masked_workflow(raw))["status"]["compressedNodes"].startswith("masked-")
