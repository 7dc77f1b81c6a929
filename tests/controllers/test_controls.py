"""Suspend, resume and delete, as a real controller takes them."""

from tests.support.specs import call, container, in_sequence
from tests.support.waiting import until


def test_it_suspends_resumes_approves_and_deletes(argo, refloat):
    stage = argo("v4.1.2")
    size = {"name": "size", "valueFrom": {"supplied": {}, "default": "small"}}
    gate = {"name": "gate", "suspend": {}, "outputs": {"parameters": [size]}}
    ship = {"name": "ship", "inputs": {"parameters": [{"name": "size"}]}, "container": container("ship")["container"]}
    passed = {"parameters": [{"name": "size", "value": "{{steps.approve.outputs.parameters.size}}"}]}
    calls = [call("build"), call("approve", "gate"), call("ship", "ship", arguments=passed)]
    stage.submit("run", in_sequence(calls, gate, ship))
    build = stage.begin(".build")

    def act(action):
        done = refloat.use(stage.kube.kubeconfig)(action, "run", "--yes")
        assert done.returncode == 0, done.stdout + done.stderr

    def step(name):
        return next((node for node in stage.nodes().values() if node["displayName"] == name), {})

    act("suspend")
    stage.kubelet.finish(build)
    until(lambda: step("build")["phase"] == "Succeeded", "the running step to end")
    stage.settle()
    assert not step("approve")

    act("resume")
    until(lambda: step("approve").get("phase") == "Running", "the approval to wait")
    act("resume")
    assert until(lambda: step("ship"), "the last step")["inputs"]["parameters"] == [{"name": "size", "value": "small"}]

    stage.pod(".ship")
    act("delete")
    assert stage.workflow() is None
    until(lambda: not stage.kube.list("Pod"), "its pods to go", seconds=60)
