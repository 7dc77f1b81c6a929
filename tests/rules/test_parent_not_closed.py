import pytest

from tests.support.cases import Scene

STUCK = "task-group-left-running-injected.v3.5.10"


def task(scene, name):
    return next(each for each in scene.spec["templates"][0]["dag"]["tasks"] if each["name"] == name)


def lines(scene):
    return [each.text for each in scene.finding().evidence]


def with_a_failed_item():
    scene = Scene(STUCK)
    scene.node("compact(0:a)")["phase"] = "Failed"
    return scene


def test_only_the_loop_is_written_so_that_argo_closes_the_rest():
    scene = Scene(STUCK)

    [(key, fields)] = scene.remedy().writes[0].body["status"]["nodes"].items()
    assert (key, fields["phase"]) == (scene.node("compact")["id"], "Succeeded")


def test_the_gap_between_two_passes_does_not_match():
    assert Scene(STUCK).diagnosis(minutes=3).matches == ()


def test_a_failure_that_a_later_task_went_past_does_not_fail_the_run():
    scene = with_a_failed_item()
    task(scene, "compact")["continueOn"] = {"failed": True}

    assert {'TaskGroup "compact" should be Failed.', "The run should be Succeeded."} <= set(lines(scene))


@pytest.mark.parametrize(
    ("depends", "is_omitted"),
    [
        ("compact", True),
        ("compact.Failed", False),
        ("!(compact.Failed || compact.Errored)", True),
        ("compact.Skipped && compact.Omitted || !compact.Succeeded", False),
        ("compact.AnySucceeded", False),
    ],
)
def test_the_run_has_a_phase_only_when_no_task_may_be_left_to_start(depends, is_omitted):
    scene = with_a_failed_item()
    del scene.status["nodes"][scene.node("verify")["id"]]
    task(scene, "verify")["depends"] = depends

    assert [line for line in lines(scene) if "The run" in line] == ["The run should be Failed."] * is_omitted


def test_a_loop_with_an_item_yet_to_start_is_not_closed():
    scene = Scene(STUCK)
    task(scene, "compact")["withItems"].append("c")

    assert scene.finding().kind == "unexplained-stall"


@pytest.mark.parametrize(("limit", "kind"), [(0, "parent-not-closed"), (5, "unexplained-stall")])
def test_a_retry_is_due_only_when_its_attempts_are_used_up(limit, kind):
    scene = Scene("healthy-retry-in-backoff.v4.1.2")
    [retry] = [node for node in scene.status["nodes"].values() if node["type"] == "Retry"]
    del retry["message"]
    scene.template(retry["displayName"])["retryStrategy"] = {"limit": limit}

    assert scene.finding().kind == kind


def with_a_task_under_a_retried_hook():
    """The links are those that 3.5.10 and 4.1.2 make under a workflow-level retry strategy."""
    scene = Scene(STUCK).without("Pod")
    root = scene.status["nodes"][scene.name]
    scene.status["nodes"] = {scene.name: root}
    tasks = [{"name": "load", "template": "tool"}, {"name": "publish", "template": "tool", "depends": "load"}]
    scene.spec["templates"][0]["dag"]["tasks"] = tasks
    kinds = {"load": "Retry", "load(0)": "Pod", "load.onExit": "Retry", "load.onExit(0)": "Pod", "publish": "Pod"}
    ids = {name: scene.add_node(name, kind, "Succeeded")["id"] for name, kind in kinds.items()}
    root["children"] = [ids["load"]]
    scene.node("load")["children"] = [ids["load(0)"], ids["load.onExit"]]
    scene.node("load.onExit")["children"] = [ids["load.onExit(0)"], ids["publish"]]
    return scene


def test_a_task_that_argo_cannot_find_is_linked_to_the_attempt_before_it():
    scene = with_a_task_under_a_retried_hook()

    plan = scene.remedy()

    assert (plan.name, plan.safety) == ("link-task", "safe")
    assert plan.writes[0].body["status"]["nodes"] == {
        scene.node("load(0)")["id"]: {"children": [scene.node("publish")["id"]]}
    }


def test_a_dag_that_is_open_for_no_known_reason_is_only_stopped_with_consent():
    scene = with_a_task_under_a_retried_hook()
    scene.node("load(0)")["children"] = [scene.node("publish")["id"]]

    assert (scene.remedy().name, scene.remedy().safety) == ("stop-run", "confirm")


def test_a_repair_of_an_open_report_links_the_task_too():
    scene = with_a_task_under_a_retried_hook().without("WorkflowTaskResult")
    attempt = scene.node("load(0)")["id"]
    scene.status["taskResultsCompletionStatus"] = {attempt: False}

    [write] = scene.remedy("mark-reported").writes

    assert write.body["status"]["nodes"][attempt]["children"] == [scene.node("publish")["id"]]


def test_a_pod_that_the_status_does_not_name_yet_shows_that_argo_has_moved():
    scene = Scene(STUCK).add_running_step("next")
    del scene.status["nodes"][scene.node("next")["id"]]
    scene.all("Pod")[-1]["metadata"]["creationTimestamp"] = scene.time(60)

    assert scene.diagnosis(minutes=60).matches == ()
