"""A real controller that keeps every run's nodes, and its archive, in a real database."""

import json

import pytest

from reconciler.models import decompress
from tests.support import scenarios
from tests.support.argo_database import ARCHIVE, NODES, ArgoDatabase
from tests.support.waiting import until


@pytest.fixture
def offloading(argo, refloat, request):
    def new_stage(version, server):
        stage = argo(version, {"ALWAYS_OFFLOAD_NODE_STATUS": "true"})
        theirs = ArgoDatabase(request.getfixturevalue(server), version=None)
        stage.controller.settings["persistence"] = theirs.persistence(stage.kube)

        def nodes():
            if not (version := stage.status().get("offloadNodeStatusVersion")):
                return {}
            [(found,)] = theirs.run(f"SELECT nodes FROM {NODES} WHERE version = %s", [version])
            return json.loads(found) if isinstance(found, str) else found

        stage.nodes = nodes
        refloat.use(stage.kube.kubeconfig).env |= theirs.env
        return stage, theirs

    return new_stage


def stored_nodes(refloat):
    [body] = refloat.rows("workflowbody")
    return json.loads(decompress(body["manifest"]))["status"].get("nodes")


@pytest.mark.parametrize(
    ("version", "server"),
    [("v3.4.17", "postgres"), ("v3.5.10", "mariadb"), ("v3.7.18", "postgres"), ("v4.1.2", "mariadb")],
)
def test_it_follows_offloaded_nodes_and_imports_the_archive(offloading, refloat, tmp_path, version, server):
    stage, theirs = offloading(version, server)
    pod = scenarios.healthy_running(stage)
    assert "nodes" not in stage.status()
    refloat.start("serve", "--port=0", "-n", stage.kube.namespace).line_with("Sign in")
    until(lambda: refloat.rows("workflowbody") and stored_nodes(refloat) == stage.nodes(), "the running graph")

    stage.kubelet.finish(pod)
    with stage.play():
        stage.wait_for_end()
    until(lambda: stored_nodes(refloat) == stage.nodes(), "the finished graph")
    assert [node["phase"] for node in stored_nodes(refloat).values()] == ["Succeeded"] * 3

    until(lambda: theirs.run(f"SELECT 1 FROM {ARCHIVE}"), "Argo to archive it")
    refloat.home = tmp_path / "another"
    assert refloat.json("archive", "import", env={"REFLOAT_HOME": str(refloat.home)})["added"] == 1
    assert stored_nodes(refloat) == stage.nodes()


@pytest.mark.parametrize("version", ["v3.5.10", "v4.1.2"])
def test_a_repair_that_leaves_the_nodes_alone_works(offloading, refloat, version):
    stage, _ = offloading(version, "postgres")
    scenarios.pod_succeeded_without_reporting(stage)
    with stage.play():
        done = refloat("repair", f"{stage.kube.namespace}/{stage.name}", "--grace", "0s", "--yes")
        assert done.returncode == 0, done.stdout + done.stderr
        stage.wait_for_end()
    assert (stage.status()["phase"], stage.live_nodes()) == ("Succeeded", {})
    assert "nodes" not in stage.status()


def test_a_repair_that_would_rewrite_them_is_advice_and_the_advice_works(offloading, refloat):
    stage, _ = offloading("v3.5.10", "postgres")
    scenarios.stopped_before_exit_hook(stage, inner=True)
    [finding] = refloat.json("diagnose", "-n", stage.kube.namespace, "--grace", "0s")["findings"]
    assert (finding["kind"], finding["certainty"]) == ("finished-with-live-nodes", "confirmed")
    assert finding["remedies"][0]["safety"] == "advice"
    assert refloat("repair", f"{stage.kube.namespace}/{stage.name}", "--grace", "0s", "--yes").returncode
    assert "nodes" not in stage.status()

    here = ("-n", stage.kube.namespace, "--grace", "0s")
    refloat("reconcile", *here)
    stage.kube.delete("Workflow", stage.name)
    until(lambda: not stage.kube.list("Pod"), "its pods to go", seconds=60)
    refloat("reconcile", *here)
    with stage.play():
        for command in ("repair", "retry"):
            done = refloat(command, stage.name, *here, "--yes")
            assert done.returncode == 0, done.stdout + done.stderr
        stage.wait_for_end()
    assert (stage.status()["phase"], stage.live_nodes()) == ("Succeeded", {})
