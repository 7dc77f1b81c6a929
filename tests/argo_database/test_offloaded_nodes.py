import json
from dataclasses import replace
from datetime import timedelta

import pytest

from reconciler.actions.definition import NotOfferedError
from reconciler.actions.offers import definitions, offer
from reconciler.argo import Workflow as ArgoWorkflow
from reconciler.argo import with_nodes
from reconciler.cluster.client.kube import KubeCluster
from reconciler.cluster.offloading import ClusterWithNodes
from reconciler.models import Incident, Workflow, WorkflowBody
from reconciler.reconcile.daemon import running
from reconciler.rules import diagnose
from reconciler.targets.target import Target
from tests.support.argo_database import NODES, ArgoDatabase
from tests.support.cases import Scene
from tests.support.console import url_of
from tests.support.recordings import FOLDER
from tests.support.waiting import until

HOOK = "stopped-before-exit-hook.v3.5.2"


@pytest.fixture
def theirs(postgres):
    return ArgoDatabase(postgres)


@pytest.fixture
def connect(console, theirs, kube, monkeypatch):
    monkeypatch.setattr("reconciler.argo_database.nodes._REST_SECONDS", 0)

    def run():
        settings = theirs.settings()
        cluster = ClusterWithNodes(KubeCluster(None, settings), settings.argo_database_url, settings)
        console.target = Target.register(cluster, settings, [kube.namespace])
        return console.target

    return run


def copy_of(row):
    return WorkflowBody.objects.get(workflow=row).parsed()


def test_no_remedy_or_control_of_any_recording_rewrites_offloaded_nodes():
    turned_to_advice = set()
    for path in FOLDER.glob("*.json"):
        scene = Scene(path.stem)
        case, now = scene.case(), scene.captured_at + timedelta(hours=10)
        if not case.workflow.status.nodes:
            continue
        document = json.loads(case.workflow.raw)
        nodes = json.dumps(document["status"].pop("nodes")).encode()
        document["status"]["offloadNodeStatusVersion"] = "fnv:1"
        workflow = ArgoWorkflow.parse(with_nodes(json.dumps(document).encode(), nodes))
        plain, diagnosis = diagnose(case, now), diagnose(replace(case, workflow=workflow), now)
        assert [each.kind for each in diagnosis.stuck] == [each.kind for each in plain.stuck]
        plans = [plan for finding in diagnosis.stuck for plan in finding.remedies]
        turned_to_advice |= {plan.name for plan in plans if "offloaded" in "".join(plan.effects[:1])}
        for name in definitions():
            try:
                plans.append(offer(diagnosis, name, "tool:2" if name == "correct-image" else "", now=now).plan)
            except NotOfferedError:
                continue
        for write in (write for plan in plans for write in plan.writes if write.method == "merge-patch"):
            assert not {"nodes", "compressedNodes"} & write.body.get("status", {}).keys(), path.stem
    assert len(turned_to_advice) > 1
    assert "close-nodes" in turned_to_advice


@pytest.mark.slow
def test_commands_see_the_nodes_with_the_connection_and_say_what_to_set_without(kube, theirs, refloat):
    name = kube.load(HOOK)
    nodes, before = theirs.offload(kube, name), kube.versions()
    refloat.use(kube.kubeconfig)
    here = ("-n", kube.namespace)

    blind = refloat.json("diagnose", *here)
    assert blind["findings"] == []
    assert "Set REFLOAT_ARGO_DATABASE_URL" in blind["notes"][-1]
    [finding] = refloat.json("diagnose", *here, env=theirs.env)["findings"]
    assert (finding["kind"], finding["remedies"][0]["safety"]) == ("finished-with-live-nodes", "advice")
    dump = refloat("dump", name, *here, "--unmasked", env=theirs.env).stdout
    assert [item["status"]["nodes"] for item in json.loads(dump)["items"] if item["kind"] == "Workflow"] == [nodes]
    assert refloat("repair", name, *here, "--yes", env=theirs.env).returncode
    assert kube.versions() == before
    wrong = {"REFLOAT_ARGO_DATABASE_URL": theirs.server.url(theirs.name, "battery")}
    note = refloat.json("reconcile", *here, env=wrong)["notes"][-1]
    assert (name in note, "refused the login" in note, "battery" in note) == (True, True, False)


def test_a_run_that_was_stored_without_its_nodes_gets_them_once_the_connection_is_set(console, kube, theirs, connect):
    nodes = theirs.offload(kube, name := kube.load(HOOK))
    console.mirror()
    row = Workflow.objects.get(namespace=kube.namespace, name=name)
    assert "REFLOAT_ARGO_DATABASE_URL" in console.client.get(url_of(row)).text

    connect()
    console.mirror()
    assert copy_of(row).nodes.keys() == nodes.keys()
    assert "REFLOAT_ARGO_DATABASE_URL" not in console.client.get(url_of(row)).text


@pytest.mark.parametrize("spoil", [f"DROP TABLE {NODES}", f"UPDATE {NODES} SET nodes = '[1]'"])
def test_an_outage_changes_neither_the_graph_nor_the_incident(console, kube, theirs, connect, spoil):
    nodes = theirs.offload(kube, name := kube.load(HOOK))
    connect()
    console.mirror()
    theirs.run(spoil)
    kube.patch("Workflow", name, {"metadata": {"labels": {"seen": "twice"}}})
    connect()  # with an empty cache
    console.mirror()

    row = Workflow.objects.get(namespace=kube.namespace, name=name)
    assert (copy_of(row).nodes_known, copy_of(row).nodes.keys()) == (True, nodes.keys())
    assert copy_of(row).meta.labels["seen"] == "twice"
    assert Incident.objects.open().get(workflow=row).kind == row.stuck_kind == "finished-with-live-nodes"


def test_the_watcher_keeps_the_last_nodes_and_tries_again(console, kube, theirs, connect, monkeypatch, caplog):
    monkeypatch.setattr("reconciler.watch.schedule._LOOK_AGAIN", timedelta(seconds=0.5))
    nodes = theirs.offload(kube, name := kube.load(HOOK))
    with running(connect(), 0):
        row = until(Incident.objects.first, "an incident").workflow
        kube.patch("Workflow", name, {"status": {"offloadNodeStatusVersion": "fnv:2"}})
        until(lambda: not copy_of(row).nodes_known, "the nodes to be out of date")
        assert copy_of(row).nodes.keys() == nodes.keys()
        assert Incident.objects.open().count() == 1
        assert "only the last that were seen" in console.client.get(url_of(row)).text
        assert "lacks this version" in caplog.text

        ended = json.dumps({key: node | {"phase": "Failed"} for key, node in nodes.items()})
        theirs.run(f"UPDATE {NODES} SET version = 'fnv:2', nodes = %s", [ended])
        until(lambda: not Incident.objects.open().exists(), "the incident to close")
        theirs.run(f"DELETE FROM {NODES}")
        kube.delete("Workflow", name)
        until(lambda: Workflow.objects.get(pk=row.pk).gone_at, "the run to be archived")
    assert copy_of(row).nodes_known
    assert {node.phase for node in copy_of(row).nodes.values()} == {"Failed"}


def test_outdated_nodes_are_no_evidence():
    scene = Scene(HOOK)
    assert scene.diagnosis().matches
    scene.status.update(offloadNodeStatusVersion="fnv:2", refloatOutdatedNodes=True)
    assert scene.diagnosis().matches == ()
