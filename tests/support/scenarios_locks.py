"""Scenarios in which a run waits for a lock or for a controller. A docstring's versions are those on which it lasts."""

import time

from tests.support.kubelet import PREFIX
from tests.support.specs import call, container, in_sequence
from tests.support.waiting import until

INSTANCE = PREFIX + "controller-instanceid"


def instance_id_differs(stage, of_controller, of_run):
    """Every version: the controller runs one workflow, and ignores a second whose instance ID is not its own."""
    spec = in_sequence([call("dump")])
    stage.submit("taken", spec, **({"instanceID": of_controller} if of_controller else {}))
    stage.name = "ignored"
    labels = {INSTANCE: of_run} if of_run else {}
    stage.kube.create({"kind": "Workflow", "metadata": {"name": stage.name, "labels": labels}, "spec": spec})


def semaphore_limit_raised(stage):
    """v3.5.2: one run holds a semaphore and a second waits, when its limit goes from 1 to 2."""
    stage.kube.create({"kind": "ConfigMap", "metadata": {"name": "limits"}, "data": {"publishers": "1"}})
    lock = {"semaphore": {"configMapKeyRef": {"name": "limits", "key": "publishers"}}}
    spec = in_sequence([call("publish", "locked")], container("locked", synchronization=lock))
    stage.submit("holder", spec)
    stage.begin(".publish")
    stage.name = "waiter"
    stage.kube.create({"kind": "Workflow", "metadata": {"name": stage.name}, "spec": spec})
    _await_a_waiting_step(stage)
    # Its last write brings one more pass, which would see the new limit.
    _await_quiet(stage)
    stage.kube.patch("ConfigMap", "limits", {"data": {"publishers": "2"}})


def step_wants_its_workflows_mutex(stage):
    """v3.6.0 on: the workflow holds the mutex that its only step asks for."""
    lock = {"mutexes": [{"name": "catalog"}]}
    step = container("locked", synchronization=lock)
    stage.submit("publish", in_sequence([call("publish", "locked")], step, synchronization=lock))
    _await_a_waiting_step(stage)


def _await_a_waiting_step(stage):
    until(lambda: any(node.get("synchronizationStatus") for node in stage.nodes().values()), "a step to wait")


def _await_quiet(stage):
    """Until the controller has made no pass for several of its requeue periods."""

    def is_quiet():
        before = stage.controller.output().count("Processing workflow")
        time.sleep(5)
        return stage.controller.output().count("Processing workflow") == before

    until(is_quiet, "the controller to fall quiet", seconds=60)
