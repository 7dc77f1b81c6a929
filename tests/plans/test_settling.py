from datetime import timedelta

import pytest

from reconciler.argo import keys
from tests.support.cases import Scene

KILLED = "resource-step-deadline.v4.1.2"


def costs(scene, **when):
    return " ".join(scene.remedy("mark-reported", **when).costs)


def of_a_cron():
    scene = Scene(KILLED)
    scene.workflow["metadata"]["labels"][keys.CRON] = "nightly"
    return scene


def test_it_writes_one_label_and_says_what_starts():
    scene = Scene(KILLED)
    [write] = scene.remedy().writes
    meta = scene.result("migrate(0)")["metadata"]
    guard = {"uid": meta["uid"], "resourceVersion": meta["resourceVersion"]}

    assert (write.kind, write.name) == ("WorkflowTaskResult", meta["name"])
    assert write.body == {"metadata": {"labels": {keys.REPORTED: "true"}, **guard}}
    assert 'retry 1 of 1 of "migrate"' in scene.remedy().effects[0]


def test_it_sets_only_the_map_entry_when_there_is_no_result():
    scene = Scene("running-on-a-task-result-that-never-existed.v3.5.10")
    [write] = scene.remedy().writes
    [key] = scene.status["taskResultsCompletionStatus"]

    assert write.body["status"] == {"taskResultsCompletionStatus": {key: True}}


def test_it_sets_only_the_nodes_flag_when_the_result_was_deleted():
    scene = Scene(KILLED).without("WorkflowTaskResult")
    [write] = scene.remedy().writes

    assert write.body["status"] == {"nodes": {scene.node("migrate(0)")["id"]: {"taskResultSynced": True}}}


def test_it_stops_the_run_before_it_settles():
    first, second = Scene(KILLED).remedy("stop-and-settle").writes

    assert (first.body["spec"], second.kind) == ({"shutdown": "Stop"}, "WorkflowTaskResult")
    assert first.pause


def test_it_asks_before_it_wakes_a_run_after_two_hours():
    assert costs(Scene(KILLED), minutes=118) == ""
    assert "stuck for over 2 h" in costs(Scene(KILLED), minutes=120)
    assert "stuck for over 30 min" in costs(Scene(KILLED, wake_window=timedelta(minutes=30)))


def test_it_needs_no_window_when_no_pod_can_start():
    assert costs(Scene("resource-step-deadline.v3.5.10"), minutes=6000) == ""


def test_it_counts_an_exit_handler_as_a_pod_that_can_start():
    scene = Scene("resource-step-deadline.v3.5.10")
    scene.spec["onExit"] = "notify"

    assert "stuck for over" in costs(scene, minutes=6000)


def test_it_asks_before_it_wakes_a_deleted_run():
    assert "Someone has deleted this run" in costs(Scene("harm-deleted-run-wakes-up.v4.1.2"))


def test_it_asks_when_the_cron_has_a_later_run():
    scene = of_a_cron()
    scene.add("Workflow", "later", {"labels": {keys.CRON: "nightly"}, "creationTimestamp": scene.time(minutes=30)})

    assert "has started a later run" in costs(scene)


@pytest.mark.parametrize(("scheduled", "safety"), [(30, "confirm"), (-30, "safe")])
def test_it_reads_the_crons_own_record_since_later_runs_are_pruned(scheduled, safety):
    scene = of_a_cron()
    scene.add("CronWorkflow", "nightly", status={"lastScheduledTime": scene.time(minutes=scheduled)})

    assert scene.remedy().safety == safety


def test_it_asks_when_the_cron_cannot_be_read():
    assert "could not be read" in costs(of_a_cron().unseen("CronWorkflow"))


@pytest.mark.parametrize(
    ("recording", "words"),
    [
        ("harm-script-result-is-not-declared.v4.1.2", "never recorded: result"),
        ("harm-memoized-step-poisons-the-cache.v4.1.2", "memoize caches the gap"),
    ],
)
def test_it_asks_when_a_succeeded_step_lacks_an_output(recording, words):
    assert words in costs(Scene(recording))


@pytest.mark.parametrize(
    ("declared", "recorded", "safety"),
    [
        ({"parameters": [{"name": "rows"}]}, {}, "confirm"),
        ({"artifacts": [{"name": "rows"}]}, {}, "confirm"),
        ({"artifacts": [{"name": "rows", "optional": True}]}, {}, "safe"),
        ({"parameters": [{"name": "rows"}]}, {"parameters": [{"name": "rows", "value": "7"}]}, "safe"),
    ],
)
def test_it_compares_declared_outputs_with_those_in_the_result(declared, recorded, safety):
    scene = Scene("pod-succeeded-without-reporting.v4.1.2")
    scene.template("extract")["outputs"] = declared
    scene.result("extract")["outputs"] = recorded

    assert scene.remedy().safety == safety


@pytest.mark.parametrize(
    ("reference", "is_owed"),
    [
        ("{{steps.pick.outputs.result}}", True),
        ("{{=steps['pick'].outputs.result}}", True),
        ("{{steps.pick-again.outputs.result}}", False),
    ],
)
def test_it_reads_the_template_for_an_owed_result_when_the_pod_is_gone(reference, is_owed):
    scene = Scene("harm-script-result-is-not-declared.v4.1.2").without("Pod")
    scene.node("pick")["phase"] = "Succeeded"
    scene.template(scene.name)["steps"][1] = [{"name": "use", "when": reference}]

    assert ("never recorded: result" in costs(scene)) is is_owed


def test_it_keeps_the_preview_short_for_many_retries():
    scene = Scene(KILLED)
    for number in range(50):
        scene.add_node(f"shard{number}", "Retry", "Running")
        scene.add_node(f"shard{number}(0)", "Pod", "Failed", taskResultSynced=False)

    assert "46 more steps may be retried too." in scene.remedy().effects
    assert len(scene.remedy().effects) < 10
