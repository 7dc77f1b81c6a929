"""What a retry, a resubmission or an action on one step may change, and what it refuses."""

import pytest

from reconciler import Role
from reconciler.actions.definition import NotOfferedError
from reconciler.actions.offers import definition_of, offer
from reconciler.plans import patched
from reconciler.policy.authority import role_for
from tests.support.cases import Scene
from tests.support.runs import OUT_OF_MEMORY, ago, run_of
from tests.support.specs import call

SECURE = "healthy-secure-template-untouched.v4.1.2"


@pytest.fixture
def failed():
    parameters = {"mode": "fast", "date": "monday"}
    return Scene.of(run_of("job", "Failed", ago(hours=1), ago(minutes=5), message=OUT_OF_MEMORY, parameters=parameters))


@pytest.fixture
def running():
    scene = Scene.of(run_of("job", "Running", ago(minutes=5)))
    scene.template("load")["outputs"] = {"parameters": [{"name": "rows", "valueFrom": {"path": "/rows"}}]}
    return scene


def plan_of(scene, name="retry", **params):
    return offer(scene.diagnosis(0), name, params, now=scene.captured_at).plan


def refusal_of(scene, name="retry", **params):
    with pytest.raises(NotOfferedError) as caught:
        plan_of(scene, name, **params)
    return str(caught.value)


def spec_after(scene, name="retry", **params):
    body = plan_of(scene, name, **params).writes[-1].body
    return body["spec"] if name == "resubmit" else patched(scene.workflow, body)["spec"]


def read_by_a_later_step(scene, **arguments):
    scene.spec["templates"][0]["steps"].append([call("report", arguments=arguments)])


@pytest.mark.parametrize("name", ["retry", "resubmit"])
def test_only_what_was_asked_for_changes(failed, name):
    spec = spec_after(failed, name, parameters={"mode": "safe"}, memory="2x", deadline="90m")

    assert [entry["value"] for entry in spec["arguments"]["parameters"]] == ["safe", "monday"]
    load = failed.template("load")
    doubled = load["container"] | {"resources": {"limits": {"memory": "2Gi"}}}
    assert spec["templates"] == [
        *failed.spec["templates"][:2],
        load | {"container": doubled, "activeDeadlineSeconds": 5400},
    ]


@pytest.mark.parametrize("name", ["retry", "resubmit"])
@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"parameters": {"mdoe": "safe"}}, 'did you mean "mode"?'),
        ({"memory": "512m"}, "not an amount of memory"),
        ({"memory": "4"}, "not an amount of memory"),
        ({"cpu": "2x"}, "states no cpu to multiply"),
        ({"deadline": "soon"}, "not a deadline"),
        ({"image": "tool:{{x}}"}, "not the name of an image"),
        ({"image": "tool:2", "container": "side"}, 'no container "side"'),
        ({"image": "tool:2", "of_step": "laod"}, "no step 'laod'"),
    ],
)
def test_a_wrong_change_is_refused_with_its_cause(failed, name, params, cause):
    assert cause in refusal_of(failed, name, **params)


def test_a_parameter_keeps_to_its_enum(failed):
    failed.spec["arguments"]["parameters"][0]["enum"] = ["fast", "safe"]
    assert 'one of "fast" and "safe"' in refusal_of(failed, parameters={"mode": "slow"})


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"requests": {"memory": "1Gi"}, "limits": {"memory": "1Gi"}}, {"requests": "2Gi", "limits": "2Gi"}),
        ({"requests": {"memory": "1Gi"}, "limits": {"memory": "8Gi"}}, {"requests": "1Gi", "limits": "2Gi"}),
        ({"requests": {"memory": "4Gi"}, "limits": {"memory": "8Gi"}}, {"requests": "2Gi", "limits": "2Gi"}),
    ],
)
def test_a_request_is_never_left_above_its_limit(failed, before, after):
    failed.template("load")["container"]["resources"] = before
    resources = spec_after(failed, memory="2Gi")["templates"][2]["container"]["resources"]
    assert {side: amounts["memory"] for side, amounts in resources.items()} == after


def test_a_change_that_a_pod_spec_patch_would_undo_is_refused(failed):
    failed.spec["podSpecPatch"] = '{"containers":[{"name":"main","resources":{"limits":{"memory":"1Gi"}}}]}'
    assert "podSpecPatch" in refusal_of(failed, memory="2x")
    assert plan_of(failed, image="tool:2").changes


@pytest.mark.parametrize(
    ("params", "role"),
    [
        ({}, Role.OPERATOR),
        ({"memory": "2x", "cpu": "2", "deadline": "1h"}, Role.OPERATOR),
        ({"parameters": {"mode": "fast"}}, Role.OPERATOR),
        ({"parameters": {"mode": "safe"}}, Role.EDITOR),
        ({"image": "tool:2"}, Role.EDITOR),
    ],
)
@pytest.mark.parametrize("name", ["retry", "resubmit"])
def test_what_can_run_other_code_needs_an_editor(failed, name, params, role):
    assert role_for(plan_of(failed, name, **params)) is role


@pytest.mark.parametrize("referencing", ["Strict", "Secure"])
def test_a_step_is_not_changed_where_runs_must_match_their_templates(referencing):
    scene = Scene(SECURE)
    settings = scene.one("ConfigMap")["data"]
    settings |= {key: value.replace("Secure", referencing) for key, value in settings.items()}

    assert f"templateReferencing: {referencing}" in refusal_of(scene, "restart-step", image="tool:2")
    assert role_for(plan_of(scene, "restart-step")) is Role.OPERATOR


def test_only_an_admin_changes_a_templates_step_while_the_controllers_settings_are_unknown():
    plan = plan_of(Scene(SECURE).unseen("ConfigMap"), "restart-step", memory="1Gi")
    assert (role_for(plan), "Strict or Secure" in plan.costs[-1]) == (Role.ADMIN, True)


@pytest.mark.parametrize(
    "reference", ["{{steps.load.outputs.parameters.rows}}", "{{=asInt(steps['load'].outputs.parameters['rows'])}}"]
)
def test_a_skip_asks_for_what_later_steps_read(running, reference):
    read_by_a_later_step(running, parameters=[{"name": "n", "value": reference}])

    assert 'Step "report" reads "rows"' in refusal_of(running, "skip-step")
    field = definition_of("skip-step").inputs(running.case().workflow, {}, {})[-1]
    assert (field.name, field.hint) == ("outputs.rows", 'Step "report" reads it.')
    assert 'did you mean "rows"' in refusal_of(running, "skip-step", outputs={"row": "0"})
    plan = plan_of(running, "skip-step", outputs={"rows": "0"})
    assert (plan.effects[0], role_for(plan)) == ('Step "report" reads its rows.', Role.EDITOR)


def test_a_skip_is_refused_if_a_later_step_needs_its_artifact(running):
    artifact = {"name": "table", "from": "{{steps.load.outputs.artifacts.table}}"}
    read_by_a_later_step(running, artifacts=[artifact])
    assert 'artifact "table", which cannot be supplied' in refusal_of(running, "skip-step")

    artifact["optional"] = True
    assert role_for(plan_of(running, "skip-step")) is Role.OPERATOR


@pytest.mark.parametrize("name", ["restart-step", "skip-step", "fail-step"])
@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda scene: scene.offloaded(), "offloaded"),
        (lambda scene: scene.unseen("Pod"), "pods could not be listed"),
        (lambda scene: scene.spec.update(shutdown="Stop"), "being shut down"),
        (lambda scene: scene.add_running_step("other"), "Say which step"),
    ],
)
def test_no_step_is_stopped_blindly(running, name, spoil, cause):
    spoil(running)
    assert cause in refusal_of(running, name)


def test_resubmitting_a_crons_run_says_what_it_keeps_and_ignores():
    scheduled = {"workflows.argoproj.io/scheduled-time": "2026-01-05T10:00:00Z"}
    scene = Scene.of(run_of("job", "Failed", ago(hours=1), ago(minutes=5), cron="nightly", annotations=scheduled))
    said = " ".join(plan_of(scene, "resubmit").effects)
    assert ("scheduled time, 2026-01-05T10:00:00Z" in said, "whatever the concurrencyPolicy" in said) == (True, True)


def test_only_a_retry_that_repeats_finished_work_asks_for_the_name(failed):
    assert plan_of(failed).is_ordinary
    succeeded = Scene.of(run_of("job", "Succeeded", ago(hours=1), ago(minutes=5)))
    assert not plan_of(succeeded, step="load").is_ordinary
