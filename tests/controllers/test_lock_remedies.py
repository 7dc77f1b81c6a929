"""The remedies for runs that wait for a lock or a controller, seen to work on a real one."""

import json
import time

import pytest

from tests.support import scenarios_locks
from tests.support.waiting import until

REPAIR = ("repair", "--grace", "0s")


@pytest.fixture
def repair(refloat):
    """Wait out the minute for which these rules stay silent, run a command, and return the verified actions."""

    def run(stage, kind, *command):
        refloat.use(stage.kube.kubeconfig)

        def kinds():
            time.sleep(10)
            report = refloat("diagnose", "-n", stage.kube.namespace, "--grace", "0s", "-o", "json")
            return [each["kind"] for each in json.loads(report.stdout)["findings"]]

        assert until(kinds, "a finding", seconds=120) == [kind]
        done = refloat(*command, f"{stage.kube.namespace}/{stage.name}", "--yes")
        assert done.returncode == 0, done.stdout + done.stderr
        return [row["name"] for row in refloat.rows("action") if row["outcome"] == "verified"]

    return run


@pytest.mark.parametrize(("version", "of_controller", "of_run"), [("v3.5.10", "blue", ""), ("v4.1.2", "", "green")])
def test_it_hands_an_ignored_run_to_the_controller(argo, repair, version, of_controller, of_run):
    stage = argo(version)
    scenarios_locks.instance_id_differs(stage, of_controller, of_run)

    assert repair(stage, "never-picked-up", *REPAIR) == ["set-instance-id"]
    with stage.play():
        stage.wait_for_end()
    assert stage.status()["phase"] == "Succeeded"


def test_a_nudge_makes_argo_read_a_raised_limit(argo, repair):
    stage = argo("v3.5.2")
    scenarios_locks.semaphore_limit_raised(stage)

    assert repair(stage, "lock-free-not-granted", *REPAIR) == ["nudge"]
    assert stage.status()["synchronization"]["semaphore"]["holding"]
    assert stage.kube.get("Workflow", "holder")["status"]["phase"] == "Running"


def test_terminate_ends_a_run_that_waits_for_itself(argo, repair):
    stage = argo("v4.1.2")
    scenarios_locks.step_wants_its_workflows_mutex(stage)

    assert repair(stage, "lock-self-deadlock", *REPAIR, "--remedy", "terminate-run") == ["terminate-run"]
    assert stage.status()["phase"] == "Failed"
    assert not stage.status().get("synchronization")
