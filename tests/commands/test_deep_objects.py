"""One workflow that is nested too deeply to read must not hide the others."""

import pytest

from tests.support.kinds import KINDS
from tests.support.waiting import until


@pytest.fixture
def deep(kube):
    """Python's own JSON cannot write or read it, so it is sent as text, and deleted before the namespace is listed."""
    plugin = '{"a":' * 3000 + '"]}"' + "}" * 3000
    head = '{"apiVersion":"argoproj.io/v1alpha1","kind":"Workflow","metadata":{"name":"deep"}'
    path = KINDS["Workflow"].path(kube.namespace)
    yield lambda: kube.plane.send("POST", path, head + ',"spec":{"templates":[{"plugin":' + plugin + "}]}}")
    kube.plane.send("DELETE", f"{path}/deep")


def test_a_command_reports_the_others_and_names_it(kube, refloat, deep):
    name = kube.load("resource-step-deadline.v4.1.2")
    deep()

    report = refloat.use(kube.kubeconfig).json("diagnose", "-n", kube.namespace)

    assert [(each["workflow"], each["certainty"]) for each in report["findings"]] == [(name, "confirmed")]
    assert report["notes"] == [f"Workflow {kube.namespace}/deep cannot be read (it is nested too deeply)."]
    assert "cannot be read" in refloat("resubmit", "deep", "--dry-run").stderr


def test_a_watcher_goes_on_past_it(kube, refloat, deep):
    kube.add_workflow("before")
    refloat.use(kube.kubeconfig).start("reconcile", "--watch", "-n", kube.namespace).line_with("Watching")
    until(lambda: refloat.rows("workflow"), "the first list")
    deep()
    kube.add_workflow("after")

    until(lambda: len(refloat.rows("workflow")) == 3, "all three runs")
    assert [bool(row["problem"]) for row in sorted(refloat.rows("workflow"), key=lambda row: row["name"])] == [
        False,
        False,
        True,
    ]
