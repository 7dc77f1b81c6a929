"""Objects of the wrong shape, and very many nodes."""

import sys
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reconciler.plans.remedies import shutdown
from reconciler.rules import diagnose
from tests.support import recordings
from tests.support.cases import Scene
from tests.support.oddities import retype

STUCK = sorted({row["recording"] for row in recordings.expected() if row["group"] == "core" and row["kind"] != "none"})


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.sampled_from(STUCK), st.randoms(use_true_random=True), st.integers(1, 12))
def test_it_survives_dropped_nulled_and_retyped_fields(recording, random, edits):
    scene = Scene(recording)
    retype(scene.objects, random, edits)

    for case in scene.inventory().cases():
        diagnosis = diagnose(case, scene.captured_at, timedelta())
        assert shutdown.stop(case).costs
        assert not diagnosis.faults
        assert not (case.workflow.problem and diagnosis.matches)
        assert not any(plan.safety == "safe" for each in diagnosis.stuck if each.doubts for plan in each.remedies)


def wide_dag(recording, size, phase, **fields):
    scene = Scene(recording)
    root = scene.template(scene.name)
    root.pop("steps", None)
    tasks = [{"name": f"t{n}", "template": f"t{n}", "hooks": {"exit": {"template": "t0"}}} for n in range(size)]
    root["dag"] = {"tasks": tasks}
    for task in tasks:
        scene.spec["templates"].append({"name": task["name"]})
        node = scene.add_node(task["name"], "Pod", phase, templateName=task["name"], **fields)
        if fields.get("type") == "TaskGroup":
            node["children"] = [scene.add_node(f"{task['name']}(0:a)", "Pod", "Succeeded")["id"]]
    return scene


def lines_run(scene):
    case, count = scene.case(), 0

    def trace(*_):
        nonlocal count
        count += 1
        return trace

    earlier = sys.gettrace()
    sys.settrace(trace)
    try:
        diagnosis = diagnose(case, scene.captured_at, timedelta())
    finally:
        sys.settrace(earlier)
    assert diagnosis.stuck or diagnosis.warnings
    return count


@pytest.mark.parametrize(
    ("recording", "phase", "fields"),
    [
        pytest.param("resource-step-deadline.v4.1.2", "Failed", {"taskResultSynced": False}, id="killed steps"),
        pytest.param("resource-step-deadline.v4.1.2", "Succeeded", {"taskResultSynced": False}, id="unreported steps"),
        pytest.param("stopped-and-exit-hook-may-never-start.v4.1.2", "Failed", {}, id="hooks that never ran"),
        pytest.param("stopped-before-exit-hook.v3.5.2", "Running", {"type": "TaskGroup"}, id="open loops"),
    ],
)
def test_it_does_work_in_proportion_to_the_number_of_nodes(recording, phase, fields):
    small, large = (lines_run(wide_dag(recording, size, phase, **fields)) for size in (100, 400))

    assert large < 5 * small


def test_a_rule_that_fails_costs_only_that_workflow(monkeypatch):
    monkeypatch.setattr("reconciler.rules.kinds.task_result_incomplete.open_reports", lambda case: 1 / 0)
    diagnosis = Scene("resource-step-deadline.v4.1.2").diagnosis()
    assert "ZeroDivisionError" in diagnosis.unknowns[0]
    assert Scene("stopped-before-exit-hook.v3.5.2").finding().kind == "finished-with-live-nodes"
