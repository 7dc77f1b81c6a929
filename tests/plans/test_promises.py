"""What previews say will happen, and what they must not carry over or store."""

import pytest

from reconciler.plans import outlook
from reconciler.plans.goals import ShutsDown
from reconciler.plans.patches import patched
from reconciler.plans.remedies import shutdown, suspension
from reconciler.plans.reruns import resubmission, retrying
from tests.support.cases import Scene

LOST = "machine-lost-under-pod.v4.1.2"
FAILED = "healthy-run-diamond-with-failure.v4.1.2"
KUBEFLOW = {"pipeline/persistedFinalState": "true", "pipeline/runid": "4f2a", "team": "ml"}


def retried(strategy):
    scene = Scene(LOST)
    attempt = scene.node("encode")
    retry = attempt | {"id": "retry", "type": "Retry", "children": [attempt["id"]]}
    scene.template("encode")["retryStrategy"] = strategy
    attempt |= {"name": attempt["name"] + "(0)", "displayName": "encode(0)"}
    scene.status["nodes"]["retry"] = retry
    scene.template(scene.name)["steps"] = [
        [{"name": "encode", "template": attempt["templateName"]}],
        [{"name": "next"}],
    ]
    return " ".join(scene.remedy().effects)


@pytest.mark.parametrize(
    ("strategy", "words", "goes_on"),
    [
        ({"limit": 2}, "is not retried, since the policy OnFailure does not cover Error", False),
        ({"limit": 0, "retryPolicy": "Always"}, "has used up its retries", False),
        ({"limit": 2, "retryPolicy": "OnError"}, 'starts retry 1 of 2 of "encode".', True),
        ({"limit": 2, "expression": "lastRetry.exitCode == '1'"}, "if the conditions", True),
    ],
)
def test_it_says_whether_a_step_that_is_given_up_is_retried(strategy, words, goes_on):
    said = retried(strategy)

    assert words in said
    assert ('can then start: "next"' in said, 'from running: "next"' in said) == (goes_on, not goes_on)


def test_it_tells_the_tasks_that_a_failure_cuts_off_from_those_that_it_does_not():
    scene = Scene("healthy-mutex-granted-after-wait.v4.1.2")
    tasks = [
        {"name": "lint"},
        {"name": "build", "depends": "lint && other"},
        {"name": "ship", "dependencies": ["build"]},
        {"name": "report", "depends": "lint.Failed"},
        {"name": "other"},
    ]
    scene.spec["templates"].append({"name": "checks", "dag": {"tasks": tasks}})
    scene.add_node("lint", "Pod", "Failed", inside=scene.add_node("checks", "DAG", "Running", templateName="checks"))

    said = list(outlook.what_starts(scene.case().workflow, []))

    assert 'A failure keeps these steps from running: "build" and "ship".' in said
    assert 'Steps that have not run yet can then start: "report" and "other".' in said


def test_a_display_name_does_not_hide_a_lost_result():
    scene = Scene("harm-script-result-is-not-declared.v4.1.2").without("Pod")
    [node] = [each for each in scene.status["nodes"].values() if each["type"] == "Pod"]
    node |= {"phase": "Succeeded", "finishedAt": scene.time(), "displayName": "Pick-a-number"}

    assert "never recorded: result" in scene.remedy().costs[0]


def test_a_new_run_carries_none_of_kubeflows_marks_and_a_retried_one_only_its_id():
    scene = Scene(FAILED)
    scene.workflow["metadata"]["labels"] |= KUBEFLOW

    [created] = resubmission.resubmit(scene.case(), scene.captured_at).writes
    after = patched(scene.workflow, retrying.retry(scene.case(), "", scene.captured_at).writes[-1].body)

    assert created.body["metadata"]["labels"].keys() & KUBEFLOW == {"team"}
    assert after["metadata"]["labels"].keys() & KUBEFLOW == {"team", "pipeline/runid"}


@pytest.mark.parametrize("is_masked", [False, True])
def test_an_approval_quotes_its_default_only_where_values_are_not_masked(is_masked):
    scene = Scene("healthy-suspend-node.v4.1.2", mask_values=is_masked)
    [node] = [each for each in scene.status["nodes"].values() if each["type"] == "Suspend"]
    node["outputs"] = {"parameters": [{"name": "token", "valueFrom": {"supplied": {}, "default": "hunter2"}}]}

    plan = suspension.resume(scene.case(), scene.captured_at)

    assert ("hunter2" in repr((plan.effects, plan.costs, plan.losses, plan.goal))) is not is_masked


def test_an_ending_has_not_worked_while_a_container_runs_on():
    scene = Scene("daemon-ignores-signal.v4.1.2")
    scene.workflow["spec"]["shutdown"] = "Terminate"
    assert not ShutsDown().is_met(scene.case())
    assert "--remedy delete-pod" in ShutsDown().shortfall(scene.case())
    assert resubmission.resubmit(scene.case(), scene.captured_at).costs[0].startswith("A container of this run")

    scene.pod("database")["status"]["phase"] = "Failed"
    assert ShutsDown().is_met(scene.case())
    assert not ShutsDown().is_met(scene.unseen("Pod").case())


def test_an_endings_preview_says_that_a_lock_may_pass_on_first():
    plan = shutdown.stop(Scene("healthy-mutex-granted-after-wait.v4.1.2").case())

    assert "Argo may pass mutex catalog to the next run before these containers have stopped." in plan.effects
