import pytest

from tests.support.cases import Scene
from tests.support.kubelet import PREFIX, REPORTED

KIND = "template-changed-mid-run"
EDITED = "secure-template-edited.v4.1.2"


def texts(finding):
    return "\n".join(each.text for each in finding.evidence)


def remedies(scene):
    return {plan.name: plan.safety for plan in scene.finding().remedies}


def restored():
    """The step has ended and been passed over, but the template is as stored."""
    scene = Scene(EDITED)
    scene.one("WorkflowTemplate")["spec"] = {
        key: item for key, item in scene.spec.items() if key != "workflowTemplateRef"
    }
    return scene


def test_it_shows_what_changed_and_blames_the_step():
    scene = restored()
    scene.one("WorkflowTemplate")["spec"]["serviceAccountName"] = "admin"
    scene.spec["serviceAccountName"] = "runner"

    assert 'Changed `serviceAccountName` from `"runner"` to `"admin"`' in texts(scene.finding())
    assert scene.finding().nodes == (scene.node("render")["id"],)


def test_it_only_warns_while_a_step_runs():
    diagnosis = Scene("secure-template-edited-pod-still-running.v4.1.2").diagnosis()

    assert diagnosis.matches == ()
    assert [(each.kind, each.remedies) for each in diagnosis.warnings] == [(KIND, ())]


def test_it_only_warns_while_a_sibling_runs():
    diagnosis = Scene(EDITED).add_running_step("sibling").diagnosis()

    assert (diagnosis.matches, len(diagnosis.warnings)) == ((), 1)


@pytest.mark.parametrize("kind", ["ConfigMap", "WorkflowTemplate", "Pod", "WorkflowTaskResult"])
def test_it_is_only_likely_when_a_part_was_not_seen(kind):
    scene = Scene(EDITED).unseen(kind)

    assert (scene.finding().kind, scene.finding().certainty) == (KIND, "likely")
    assert set(remedies(scene).values()) == {"confirm"}
    assert scene.diagnosis(minutes=10).stuck == ()


def assert_the_template_is_not_blamed(scene):
    assert scene.diagnosis(minutes=1).matches == ()
    assert [finding.kind for finding in scene.diagnosis().matches] == ["status-not-advancing"]


def test_it_finds_nothing_when_the_template_is_as_stored():
    assert_the_template_is_not_blamed(restored())


def test_it_finds_nothing_under_strict():
    scene = Scene(EDITED)
    scene.one("ConfigMap")["data"]["workflowRestrictions"] = "templateReferencing: Strict\n"

    assert_the_template_is_not_blamed(scene)


def test_it_finds_nothing_once_secure_has_been_waived():
    scene = Scene(EDITED)
    scene.workflow["spec"]["suspend"] = False

    assert_the_template_is_not_blamed(scene)


def test_it_leaves_a_run_that_nothing_holds_for_argo_to_fail():
    scene = Scene(EDITED)
    scene.node("render")["taskResultSynced"] = True

    assert scene.diagnosis(minutes=15).matches == ()
    assert scene.finding().kind == "unexplained-stall"


def test_it_names_the_template_and_not_the_task_result_when_the_step_was_killed_too():
    scene = Scene(EDITED)
    scene.result("render")["metadata"]["labels"][REPORTED] = "false"

    assert scene.finding().kind == KIND


def test_it_finds_changed_defaults():
    scene = restored()
    scene.one("ConfigMap")["data"]["workflowDefaults"] = "spec:\n  priority: 7\n"

    assert scene.finding().certainty == "confirmed"
    assert "Added `priority`: `7`" in texts(scene.finding())


@pytest.mark.parametrize("added", [{"automountServiceAccountToken": False}, {"retryStrategy": {}}])
def test_it_suspects_an_edit_that_added_only_an_empty_value(added):
    scene = restored()
    scene.one("WorkflowTemplate")["spec"] |= added

    assert (scene.finding().kind, scene.finding().certainty) == (KIND, "likely")


@pytest.mark.parametrize("own", [{"serviceAccountName": "a"}, {"artifactGC": {"serviceAccountName": "a"}}])
def test_it_suspects_a_field_that_an_upgraded_controller_refuses(own):
    scene = restored()
    scene.workflow["spec"] |= own
    scene.spec.update(own)

    assert "serviceAccountName" in scene.finding().summary
    assert remedies(scene) == {"let-it-fail": "confirm"}


@pytest.mark.parametrize(("phase", "remedy"), [("Error", "let-it-fail"), ("Failed", "finish-on-stored-template")])
def test_it_offers_only_the_ending_that_a_terminal_phase_still_allows(phase, remedy):
    scene = Scene("secure-template-edited.v3.5.10")
    scene.status["phase"] = scene.workflow["metadata"]["labels"][PREFIX + "phase"] = phase

    assert list(remedies(scene)) == [remedy]


@pytest.mark.parametrize(("version", "can_fail"), [("v3.6.0", True), ("v4.1.2", False)])
def test_it_patches_no_node_that_is_offloaded(version, can_fail):
    scene = Scene(f"secure-template-edited.{version}").offloaded()

    assert scene.finding().certainty == "likely"
    assert ("let-it-fail" in remedies(scene)) is can_fail
    assert all("nodes" not in w.body.get("status", {}) for plan in scene.finding().remedies for w in plan.writes)


def test_it_records_the_namespace_that_evidence_reveals():
    scene = Scene(EDITED)
    scene.one("ConfigMap")["metadata"]["namespace"] = "argo"

    assert [each.namespace for each in scene.finding().evidence if "ConfigMap" in each.text] == ["argo"]
