"""The policy and the brakes, from the command line."""

import json

import pytest

from tests.support.held import hold


def test_nothing_runs_on_half_a_policy(refloat, kube, proxy, tmp_path):
    hold(kube, 1)
    (file := tmp_path / "p.toml").write_text("[[rule]]\naction = 'ignore'\nkinds = ['artifact-gc-finaliser']")
    refloat.use(proxy.kubeconfig).env["REFLOAT_POLICY"] = str(file)
    for command in (["doctor"], ["reconcile", "--apply"], ["serve", "--apply", "--port", "0"]):
        done = refloat(*command)
        assert (done.returncode, "did you mean 'artifact-gc-finalizer'?" in done.stderr) == (2, True)
    assert proxy.requests == []


def test_apply_refuses_a_cluster_that_the_data_folder_has_not_seen(refloat, kube, proxy):
    reconcile = ("reconcile", "-n", kube.namespace, "--grace", "0s")
    refloat.use(kube.kubeconfig)(*reconcile)
    hold(kube, 1)
    refloat.use(proxy.kubeconfig)  # another address, and so another cluster
    for daemon in ([], ["--watch"]):
        done = refloat(*reconcile, "--apply", *daemon)
        assert (done.returncode, "has never seen" in done.stderr, proxy.writes) == (2, True, [])
    assert (refloat(*reconcile, "--apply", "--context", "test").returncode, kube.list("Workflow")) == (0, [])


@pytest.mark.sqlite  # it begins with no data folder
@pytest.mark.slow
def test_a_night_with_a_pause_a_storm_and_a_mute(refloat, kube):
    assert "has not run with the data folder" in refloat("pause", "--reason", "x").stderr
    refloat.use(kube.kubeconfig).env |= {"REFLOAT_BREAKER_STUCK": "1", "LOGNAME": "ana"}
    reconcile = ("reconcile", "--apply", "-n", kube.namespace, "--grace", "0s")
    hold(kube, 2)
    done = refloat(*reconcile)
    assert (done.returncode, "the circuit breaker for this kind is open" in done.stdout) == (1, True)

    refloat("pause", "--reason", "upgrading Argo")
    shown = refloat("brakes").stdout
    assert ("Paused by ana" in shown, "upgrading Argo" in shown, "breaker close artifact-gc" in shown) == (True,) * 3
    assert refloat("breaker", "close", "artifact-gc-finalizer").returncode == 0
    refloat("incident", "mute", f"{kube.namespace}/held-0", "known leak", "--for", "2h")
    assert "ana has paused" in refloat(*reconcile).stdout

    refloat("unpause")
    done = refloat(*reconcile, "-o", "json")
    report = json.loads(done.stdout)
    assert (done.returncode, report["findings"], [each["workflow"] for each in report["quiet"]]) == (0, [], ["held-0"])
    (incident,) = refloat.json("incident", "list")["incidents"]
    assert (incident["standing"], incident["remarks"][0]["text"], len(kube.list("Workflow"))) == (
        "muted",
        "known leak",
        1,
    )
