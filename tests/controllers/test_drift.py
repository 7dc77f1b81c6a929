"""Refloat's comparison of a template with a stored spec, against the controller's own."""

import pytest

from tests.support.specs import call, container, in_sequence
from tests.support.waiting import until


@pytest.mark.parametrize("version", ["v3.5.10", "v3.7.18", "v4.1.2"])
def test_it_sees_a_change_only_once_the_template_has_one(argo, refloat, version):
    stage = argo(version)
    build = container("build")
    build["container"] |= {
        "resources": {"limits": {"cpu": "0.5", "memory": "1024Mi"}},
        "env": [{"name": "CPUS", "valueFrom": {"resourceFieldRef": {"resource": "limits.cpu"}}}],
        "tty": False,
    }
    described = {"name": "size", "value": "s", "description": "How big", "enum": ["s", "m"]}
    arguments = {"parameters": [described, {"name": "zone", "value": "a"}]}
    spec = in_sequence([call("build", "build")], build, arguments=arguments, volumes=[{"name": "a", "emptyDir": {}}])
    stage.kube.create({"kind": "WorkflowTemplate", "metadata": {"name": "pipeline"}, "spec": spec})
    stage.submit(
        "run",
        {"workflowTemplateRef": {"name": "pipeline"}, "arguments": {"parameters": [{"name": "size", "value": "m"}]}},
        workflowRestrictions={"templateReferencing": "Secure"},
        workflowDefaults={"spec": {"priority": 1, "volumes": [{"name": "b", "emptyDir": {}}]}},
    )
    stage.begin(".build")
    stage.settle()
    refloat.use(stage.kube.kubeconfig)

    def warnings_after(edit):
        stage.kube.patch("WorkflowTemplate", "pipeline", {"spec": edit})
        return [each["kind"] for each in refloat.json("diagnose", "-n", stage.kube.namespace)["warnings"]]

    # An edit that repeats a default changes nothing for Argo, and leaves the template no excuse of age.
    assert warnings_after({"priority": 1}) == []
    stage.reconcile()
    assert "may not change" not in stage.controller.output()

    assert warnings_after({"templates": spec["templates"][::-1]}) == ["template-changed-mid-run"]
    until(lambda: "may not change" in stage.poke(), "the controller to refuse the run")
