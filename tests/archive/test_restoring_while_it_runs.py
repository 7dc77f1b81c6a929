"""A backup is restored into a console that has already mirrored the cluster."""

from tests.support import until
from tests.support.held import hold
from tests.support.replicas import Replica


def test_acknowledgements_come_back_and_runs_that_have_left_since_are_archived(refloat, kube, tmp_path):
    refloat.use(kube.kubeconfig)
    hold(kube, 2, minutes_ago=60)
    refloat("reconcile", "-n", kube.namespace)
    assert refloat("incident", "ack", f"{kube.namespace}/held-0").returncode == 0
    backup = tmp_path / "backup.jsonl"
    assert refloat("archive", "export", backup).returncode == 0
    kube.patch("Workflow", "held-1", {"metadata": {"finalizers": None}})

    anew = {"REFLOAT_HOME": str(tmp_path / "anew"), "REFLOAT_DATABASE_URL": ""}
    console = Replica(refloat, "-n", kube.namespace, env=anew)
    console.await_banner("held-0")
    for _ in range(2):
        done = refloat("archive", "import", backup, env=anew)
        assert (done.returncode, done.stderr) == (0, "")
    until(lambda: console.api("/workflows?where=archived&name=held-1")["items"], "the run that left to be archived")
    [incident] = [each for each in console.api("/incidents")["items"] if each["state"] == "open"]
    assert (bool(incident["acknowledged_by"]), len(incident["remarks"])) == (True, 1)
