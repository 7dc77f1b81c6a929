"""Every recording against its expected answer."""

from datetime import timedelta

import pytest

from reconciler.plans import Safety
from reconciler.rules import catalogue, diagnose
from tests.support import recordings
from tests.support.cases import Scene


def rows(keep):
    chosen = [row for row in recordings.expected() if keep(row)]
    return pytest.mark.parametrize("row", chosen, ids=lambda row: f"{row['recording']}+{row['minutes_later']}m")


def is_stuck(row):
    return row["group"] == "core" and row["kind"] != "none"


def has_safe_remedy(finding):
    return any(plan.safety is Safety.SAFE for plan in finding.remedies)


@rows(is_stuck)
def test_it_names_the_kind_and_its_safety(row):
    finding = Scene(row["recording"]).finding(row["minutes_later"])

    assert (finding.kind, finding.certainty) == (row["kind"], "confirmed")
    assert row["safe_remedy"] in ("-", "yes" if has_safe_remedy(finding) else "no")
    assert finding.evidence


def diagnoses_of(row):
    scene = Scene(row["recording"])
    now, inventory = scene.captured_at + timedelta(minutes=row["minutes_later"]), scene.inventory()
    diagnoses = [diagnose(case, now) for case in (*inventory.cases(), *inventory.orphans())]
    assert [each.faults for each in diagnoses if each.faults] == []
    return diagnoses


@rows(lambda row: row["kind"] == "none")
def test_it_raises_no_false_alarm(row):
    assert [finding.kind for each in diagnoses_of(row) for finding in each.stuck] == []


@rows(lambda row: row["kind"] != "none" and not is_stuck(row))
def test_it_names_the_root_cause_of_the_other_kinds(row):
    roots = [each.stuck[0] for each in diagnoses_of(row) if each.stuck]
    (finding, *_) = (each for each in roots if each.kind in row["kind"].split("|"))

    assert row["safe_remedy"] in ("-", "yes" if has_safe_remedy(finding) else "no")
    assert finding.evidence
    assert finding.remedies


@rows(is_stuck)
def test_it_finds_the_same_with_no_timestamps(row):
    scene = Scene(row["recording"])
    times = {"startedAt", "finishedAt", "startTime", "creationTimestamp"}
    has_ended = scene.status.get("finishedAt")
    scene.objects = [_without(each, times) for each in scene.objects]
    if has_ended:  # here its absence is itself a fault
        next(e for e in scene.all("Workflow") if e["metadata"]["name"] == scene.name)["status"]["finishedAt"] = (
            has_ended
        )

    assert scene.finding().kind == row["kind"]


@rows(is_stuck)
def test_it_guards_every_write_with_the_uid_and_version_that_it_read(row):
    scene = Scene(row["recording"])
    read = {(each["kind"], each["metadata"]["name"]): each["metadata"] for each in scene.objects}
    writes = [write for plan in scene.finding().remedies for write in plan.writes]

    assert writes
    for write in writes:
        if isinstance(write.body, list):
            guard = {step["path"].removeprefix("/metadata/"): step.get("value") for step in write.body}
        else:
            guard = write.body.get("preconditions") or write.body["metadata"]
        meta = read[write.kind, write.name]
        assert (guard["uid"], guard["resourceVersion"]) == (meta["uid"], meta["resourceVersion"])


@rows(is_stuck)
def test_it_never_deletes_a_steps_pod_which_argo_would_run_again(row):
    scene = Scene(row["recording"])
    writes = [write for plan in scene.finding().remedies for write in plan.writes]
    deleted = {write.name for write in writes if write.verb == "delete"}

    assert deleted.isdisjoint(pod.meta.name for pod in scene.case().step_pods.values())


@rows(is_stuck)
def test_it_never_takes_the_stuck_state_for_a_remedys_goal(row):
    scene = Scene(row["recording"])

    assert [plan.name for plan in scene.finding().remedies if plan.goal.is_met(scene.case())] == []


@rows(is_stuck)
def test_it_offers_nothing_safe_on_the_workflow_alone(row):
    scene = Scene(row["recording"])
    needs_pods = any(node["type"] == "Pod" and node["phase"] == "Running" for node in scene.status["nodes"].values())
    scene.unseen("Pod", "WorkflowTaskResult", "WorkflowArtifactGCTask", "WorkflowTemplate", "ConfigMap")
    findings = scene.diagnosis().stuck

    if row["kind"] != "finished-with-live-nodes" or needs_pods:
        assert [(each.certainty, has_safe_remedy(each)) for each in findings] in ([], [("likely", False)])
    else:  # only groups are open, and they have no pods
        assert [each.certainty for each in findings] == ["confirmed"]


@pytest.mark.parametrize("kind", catalogue())
def test_it_has_a_help_page_that_names_each_remedy(kind):
    scenes = [Scene(row["recording"]) for row in recordings.expected() if is_stuck(row) and row["kind"] == kind]
    offered = {plan.name for scene in scenes for plan in scene.finding().remedies}

    assert catalogue()[kind].synopsis
    assert [name for name in offered if f"`{name}`" not in catalogue()[kind].help] == []


def _without(value, keys):
    if isinstance(value, dict):
        return {key: _without(item, keys) for key, item in value.items() if key not in keys}
    return [_without(item, keys) for item in value] if isinstance(value, list) else value
