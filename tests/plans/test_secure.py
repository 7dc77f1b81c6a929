import pytest

from tests.support.cases import Scene

EDITED = "secure-template-edited.v4.1.2"
HOOKED = {"name": "inner", "hooks": {"exit": {"template": "notify"}}}


def test_it_sets_only_the_open_entry_in_either_form():
    new, old = Scene(EDITED), Scene("secure-template-edited.v3.6.0")

    assert new.remedy().writes[0].body["status"] == {"nodes": {new.node("render")["id"]: {"taskResultSynced": True}}}
    assert old.remedy().writes[0].body["status"] == {"taskResultsCompletionStatus": {old.node("render")["id"]: True}}


@pytest.mark.parametrize("phase", ["Running", "Failed"])
def test_it_copies_outputs_before_argo_deletes_the_result(phase):
    scene = Scene(EDITED)
    scene.node("render")["phase"] = phase
    outputs = scene.result("render")["outputs"] = {"parameters": [{"name": "pages", "value": "12"}]}

    assert scene.remedy().writes[0].body["status"]["nodes"][scene.node("render")["id"]]["outputs"] == outputs


@pytest.mark.parametrize(
    ("recording", "words"),
    [
        ("harm-secure-skips-exit-handler.v4.1.2", "exit handler never runs"),
        ("harm-secure-forgets-uploaded-artifact.v4.1.2", "deleting the workflow will hang"),
        ("harm-secure-with-daemon-never-ends.v4.1.2", 'Daemon "database"'),
    ],
)
def test_it_names_what_failing_skipped_on_a_real_controller(recording, words):
    assert words in " ".join(Scene(recording).remedy("let-it-fail").costs)


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"hooks": {"exit": {"template": "notify"}}}, "exit handler never runs"),
        ({"hooks": {"failed": {"template": "notify"}}}, 'hooks "failed"'),
        ({"volumeClaimTemplates": [{"metadata": {"name": "scratch"}}]}, 'volume claims made from "scratch"'),
    ],
)
def test_it_asks_when_the_spec_has_clean_up_to_skip(fields, words):
    scene = Scene(EDITED)
    scene.spec.update(fields)

    assert words in " ".join(scene.remedy("let-it-fail").costs)


@pytest.mark.parametrize("step", [HOOKED, {"name": "outer", "inline": {"dag": {"tasks": [HOOKED]}}}])
def test_it_asks_when_a_step_has_a_hook(step):
    scene = Scene(EDITED)
    scene.template(scene.name)["steps"].append([step])

    assert 'Hooks of "inner"' in " ".join(scene.remedy("let-it-fail").costs)


def test_it_ends_a_daemon_in_the_same_write():
    scene = Scene("harm-secure-with-daemon-never-ends.v4.1.2")
    [write] = scene.remedy().writes

    assert write.body["status"]["nodes"][scene.node("database")["id"]] == {"daemoned": None, "phase": "Succeeded"}


def test_it_foretells_a_ttl_of_zero_and_takes_a_deleted_run_as_repaired():
    plan = Scene("harm-ttl-deletes-the-repaired-run.v4.1.2").remedy()

    assert any("TTL deletes the workflow as soon as" in each for each in plan.effects)
    assert plan.goal.is_met(None)


def test_it_waives_secure_only_for_an_administrator_who_confirms():
    plan = Scene(EDITED).remedy("finish-on-stored-template")

    assert (plan.safety, plan.needs_admin) == ("confirm", True)
    assert [write.body["spec"] for write in plan.writes] == [{"suspend": False}]
