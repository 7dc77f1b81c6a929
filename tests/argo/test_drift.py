"""Stored specs are written as Argo's JoinWorkflowSpec and Go's JSON encoder leave them."""

import pytest

from reconciler.argo import drift_of
from tests.support import recordings
from tests.support.cases import Scene

UNTOUCHED = "healthy-secure-template-untouched.v4.1.2"


def scene_of(stored, template, own=None, defaults=None):
    """The template was last edited at an unknown time, so that nothing is excused by its age."""
    scene = Scene(UNTOUCHED)
    del scene.spec["activeDeadlineSeconds"], scene.spec["serviceAccountName"]  # from the recording's own defaults
    scene.spec.update(stored)
    scene.one("WorkflowTemplate")["spec"].update(template)
    scene.one("WorkflowTemplate")["metadata"]["generation"] = 2
    scene.workflow["spec"].update(own or {})
    scene.one("ConfigMap")["data"]["workflowDefaults"] = repr({"spec": defaults or {}})
    return scene


def paths(scene):
    return [change.path for change in drift_of(scene.case()).changes]


def parameters(*items):
    return {"arguments": {"parameters": list(items)}}


def artifact(**fields):
    return {"arguments": {"artifacts": [{"name": "data", **fields}]}}


def container(**fields):
    return {"templateDefaults": {"container": fields}}


def cpu(amount):
    return container(resources={"limits": {"cpu": amount}})


def env(**reference):
    return container(env=[{"name": "CPUS", "valueFrom": {"resourceFieldRef": {"resource": "limits.cpu", **reference}}}])


A, B = {"name": "a", "value": "1"}, {"name": "b", "value": "2"}
DESCRIBED = {"name": "a", "default": "0", "description": "How many", "enum": ["0", "1"]}
MOUNT, OTHER_MOUNT = {"name": "a", "mountPath": "/a"}, {"name": "b", "mountPath": "/b"}

# stored, template, the run's own spec, defaults
SAME = {
    "a default": ({"priority": 1}, {}, {}, {"priority": 1}),
    "an overridden default": ({"priority": 2}, {"priority": 2}, {}, {"priority": 1}),
    "an overridden field of the template": ({"priority": 3}, {"priority": 2}, {"priority": 3}),
    "arguments from two places": (parameters(B, A), parameters(A), parameters(B)),
    "an argument taken whole": (parameters(A), parameters(DESCRIBED), parameters(A)),
    "an argument mixed, as by older versions": (parameters(DESCRIBED | A), parameters(DESCRIBED), parameters(A)),
    "an argument with no value": (
        parameters(A | {"enum": ["1"]}),
        parameters(A),
        parameters({"name": "a", "enum": ["1"]}),
    ),
    "an artifact in another store": (artifact(gcs={"key": "b"}), artifact(s3={"key": "a"}), artifact(gcs={"key": "b"})),
    "an artifact that inherits only its bucket": (
        artifact(s3={"bucket": "x", "key": "b"}),
        artifact(s3={"bucket": "x", "key": "a"}, optional=True),
        artifact(s3={"key": "b"}),
    ),
    "a number for text": (parameters(A), parameters(A | {"value": 1})),
    "mounts from two places": (
        container(volumeMounts=[OTHER_MOUNT, MOUNT]),
        container(volumeMounts=[OTHER_MOUNT]),
        {},
        container(volumeMounts=[MOUNT]),
    ),
    "a hook replaced whole": (
        {"hooks": {"exit": {"template": "b"}}},
        {"hooks": {"exit": {"template": "b"}}},
        {},
        {"hooks": {"exit": {"template": "a", "expression": "true"}}},
    ),
    "a fraction": (cpu("500m"), cpu(0.5)),
    "a fraction with no zero": (cpu("500m"), cpu(".5")),
    "a larger unit": (cpu("1Gi"), cpu("1024Mi")),
    "an exponent": (cpu("100e3"), cpu("1e5")),
    "a false that Go drops": (container(name=""), container(tty=False)),
    "a zero that Go adds": (env(divisor="0"), env()),
    "a stop that is not stored yet": ({}, {}, {"shutdown": "Stop"}),
}
CHANGED = {
    "priority": ({"priority": 1}, {}),
    "parallelism": ({"parallelism": 1}, {}, {}, {"parallelism": 2}),
    "activeDeadlineSeconds": ({}, {}, {"activeDeadlineSeconds": 60}),
    "hostNetwork": ({"hostNetwork": False}, {"hostNetwork": True}),
    "arguments.parameters[a].value": (parameters(A), parameters(A | {"value": "2"})),
    "arguments.parameters[b]": (parameters(A), parameters(A, B)),
    "templateDefaults.container.env": (container(env=[A, B]), container(env=[B, A])),
    "templateDefaults.container.resources.limits.cpu": (cpu("1G"), cpu("1Gi")),
}


@pytest.mark.parametrize("name", SAME)
def test_it_sees_no_change_where_argo_sees_none(name):
    assert paths(scene_of(*SAME[name])) == []


@pytest.mark.parametrize("path", CHANGED)
def test_it_names_the_field_that_changed(path):
    assert paths(scene_of(*CHANGED[path])) == [path]


@pytest.mark.parametrize("name", [name for name in recordings.names() if "template-untouched" in name])
def test_it_sees_no_change_in_what_a_real_controller_stored(name):
    scene = Scene(name)
    scene.one("WorkflowTemplate")["metadata"]["generation"] = 2

    assert paths(scene) == []


def test_it_takes_an_extra_field_for_a_default_when_the_settings_were_not_seen():
    assert paths(scene_of({"serviceAccountName": "runner"}, {}).unseen("ConfigMap")) == []


@pytest.mark.parametrize(("generation", "written", "expected"), [(1, None, []), (2, -60, []), (2, 1, ["podGc"])])
def test_it_takes_a_field_for_one_that_argo_ignores_when_it_is_older_than_the_run(generation, written, expected):
    scene = scene_of({}, {"podGc": "typo"})
    managers = [{"time": scene.time(written)}] if written else []
    scene.one("WorkflowTemplate")["metadata"].update(generation=generation, managedFields=managers)

    assert paths(scene) == expected


def test_it_compares_with_the_cluster_template_and_not_its_namesake():
    scene = Scene(UNTOUCHED)
    namesake = scene.one("WorkflowTemplate")
    for spec in (scene.spec, scene.workflow["spec"]):
        spec["workflowTemplateRef"]["clusterScope"] = True
    assert drift_of(scene.case()).is_deleted

    scene.add("ClusterWorkflowTemplate", namesake["metadata"]["name"], {"namespace": ""}, spec=namesake["spec"])
    namesake["spec"] = {"entrypoint": "other"}
    assert not drift_of(scene.case()).is_seen

    drift = drift_of(scene.unseen("ClusterWorkflowTemplate").case())
    assert (drift.is_deleted, drift.is_template_known) == (False, False)
