"""Retrying and resubmitting with changes, with real containers."""

import pytest

from tests.support.containers import EVERY_LINE
from tests.support.images import import_image
from tests.support.waiting import until
from tests.support.work import in_rows, use

pytestmark = pytest.mark.parametrize("stage", EVERY_LINE, indirect=True)
OTHER_IMAGE = "example.test/busybox:2"
ARGUMENTS = {"parameters": [{"name": "mode", "value": "bad"}]}
# Item a always succeeds. Item b needs the other mode.
PICKY = "echo {{workflow.parameters.mode}} >> /node/$0.note; [ $0 = item_a ] || [ {{workflow.parameters.mode}} = good ]"


def spec_of(work, shape="dag", script=PICKY):
    picky = work.template(
        "picky", script=script, container={"resources": {"limits": {"memory": "100Mi"}}}, retryStrategy={"limit": 1}
    )
    rows = [
        [use("first", "note")],
        [use("each", "picky", trace="item_{{item}}", withItems=["a", "b"])],
        [use("last", "note")],
    ]
    return in_rows(shape, rows, work.noting(), picky, volumes=work.volumes, arguments=ARGUMENTS)


def submit_from_a_template(stage, spec, **settings):
    stage.kube.create({"kind": "WorkflowTemplate", "metadata": {"name": "library"}, "spec": spec})
    stage.submit("job", {"workflowTemplateRef": {"name": "library"}}, **settings)


def ends_as(stage):
    stage.wait_for_end()
    until(lambda: all(pod["status"]["phase"] != "Running" for pod in stage.kube.list("Pod")), "the pods to end")
    return stage.status()["phase"]


def newest_pod(stage):
    pods = [pod for pod in stage.kube.list("Pod") if f"{stage.name}-picky" in pod["metadata"]["name"]]
    pod = max(pods, key=lambda pod: pod["metadata"]["creationTimestamp"])
    main = next(container for container in pod["spec"]["containers"] if container["name"] == "main")
    return (
        main["image"],
        main["resources"]["limits"]["memory"],
        main["resources"]["requests"].get("cpu"),
        pod["spec"].get("activeDeadlineSeconds"),
    )


CHANGES = ("-p", "mode=good", "--image", OTHER_IMAGE, "--memory", "2x", "--cpu", "50m", "--deadline", "10m")
CHANGED = (OTHER_IMAGE, "200Mi", "50m", 600)


@pytest.mark.parametrize(("shape", "source"), [("dag", "inline"), ("steps", "template"), ("dag", "archive")])
def test_a_retry_with_changes_keeps_the_finished_items_of_a_loop(stage, work, act, refloat, shape, source):
    import_image(OTHER_IMAGE)
    if source == "inline":
        stage.submit("job", spec_of(work, shape))
    else:
        submit_from_a_template(stage, spec_of(work, shape))
    assert ends_as(stage) == "Failed"
    if source == "archive":
        refloat("reconcile")
        stage.kube.delete("Workflow", "job")
        until(lambda: not (stage.kube.list("Pod") or stage.kube.list("WorkflowTaskResult")), "what it owned to go")

    said = act("retry", *CHANGES)

    assert "parameter mode: bad -> good" in said
    assert ends_as(stage) == "Succeeded"
    assert newest_pod(stage) == CHANGED
    assert [work.notes(trace) for trace in ("first", "item_a", "item_b", "last")] == [
        [""],
        ["bad"],
        ["bad", "bad", "good"],
        [""],
    ]


@pytest.mark.parametrize("source", ["template", "step"])
def test_a_resubmission_has_the_changes_and_its_template_does_not(stage, work, act, source):
    import_image(OTHER_IMAGE)
    spec = spec_of(work)
    if source == "template":
        submit_from_a_template(stage, spec)
    else:
        stage.kube.create({"kind": "WorkflowTemplate", "metadata": {"name": "library"}, "spec": spec})
        main = {"name": "outer", "steps": [[{"name": "inner", "templateRef": {"name": "library", "template": "main"}}]]}
        stage.submit("job", spec | {"entrypoint": "outer", "templates": [main]})
    assert ends_as(stage) == "Failed"

    act("resubmit", *CHANGES)

    [stage.name] = {run["metadata"]["name"] for run in stage.kube.list("Workflow")} - {"job"}
    assert ends_as(stage) == "Succeeded"
    assert newest_pod(stage) == CHANGED
    assert stage.kube.get("WorkflowTemplate", "library")["spec"] == spec


def test_under_secure_only_parameters_and_the_latest_template_can_be_taken(stage, work, act, refloat):
    submit_from_a_template(stage, spec_of(work), workflowRestrictions={"templateReferencing": "Secure"})
    assert ends_as(stage) == "Failed"
    refused = refloat("retry", f"{stage.kube.namespace}/job", "--memory", "2x", "--yes")
    assert (refused.returncode, "templateReferencing: Secure" in refused.stderr) == (2, True)

    act("retry", "-p", "mode=worse")
    assert (ends_as(stage), work.notes("item_b")[2:]) == ("Failed", ["worse", "worse"])

    fixed = spec_of(work, script="echo fixed >> /node/$0.note")
    stage.kube.patch("WorkflowTemplate", "library", {"spec": fixed})
    changes = act("retry", "--latest-template").partition("What changes:\n")[2].partition("What happens")[0]

    assert [line.partition(":")[0] for line in changes.splitlines()] == [
        "  - template templates.picky.container.command"
    ]
    assert (ends_as(stage), work.notes("item_a"), work.notes("item_b")[4:]) == ("Succeeded", ["bad"], ["fixed"])
