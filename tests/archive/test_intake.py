"""What an import may and may not do to a record that is already there."""

import pytest

from reconciler.archive.erasure import purge
from reconciler.archive.intake import Arrival, Tally, take_in
from reconciler.argo import Kind
from reconciler.argo import workflow as argo
from reconciler.conf import Settings
from reconciler.models import Incident, Workflow
from tests.support.console import url_of

STOPPED = "stopped-before-exit-hook.v3.5.2"


def test_a_later_ending_replaces_an_earlier_one_and_never_the_reverse(archived):
    archived("etl", days=2, phase="Failed", uid="a")
    assert archived("etl", days=1, uid="a").phase == "Succeeded"
    assert archived("etl", days=2, phase="Failed", uid="a").phase == "Succeeded"


def test_an_unfinished_run_is_only_the_last_state_seen_until_its_end_arrives(archived):
    assert archived("etl", phase="Running", uid="a").left_unseen
    assert not archived("etl", uid="a").left_unseen


def test_an_import_does_not_bring_back_what_was_erased(archived):
    archived("etl", days=2, uid="a", message="secret")
    purge(Workflow.objects.all(), "ana", lambda _: None)
    assert archived("etl", days=1, uid="a", message="secret").message == ""


@pytest.mark.parametrize("name", ["", "a/b", "a\0b", "..", "x" * 254])
def test_a_run_that_could_have_no_address_is_skipped_and_named(archived, name):
    assert archived(name, uid="the-uid", tally=(tally := Tally())) is None
    assert (tally.skipped, "the-uid" in tally.reasons[0], "no valid name" in tally.reasons[0]) == (1, True, True)


def test_a_nul_anywhere_is_stored(archived):
    node = {"id": "etl", "name": "etl", "type": "Pod", "phase": "Failed", "message": "a\0b \\u0000"}
    row = archived("etl", phase="Failed", message="a\0b", nodes={"etl": node}, labels={"a": "\0"})
    assert "a\ufffdb \\u0000" in row.why["text"]
    assert row.body.parsed().status.message == "a\0b"


def test_an_imported_run_that_is_still_in_the_cluster_turns_out_live_and_stays_so(console, kube):
    kube.add_workflow("etl", {"phase": "Failed", "finishedAt": "2026-01-01T00:00:00Z"})
    raw = console.target.cluster.get(Kind.WORKFLOW, kube.namespace, "etl")
    for _ in range(2):
        take_in(console.target.cluster_id, [Arrival(argo.Workflow.parse(raw))], Settings(), Tally())
        console.mirror()
        row = Workflow.objects.get(namespace=kube.namespace)
        assert (row.gone_at, row.is_imported) == (None, False)


def test_a_run_that_leaves_stays_whole_at_its_address_and_a_namesake_is_another_record(console, kube):
    row = console.load(STOPPED)
    tabs = {tab: url_of(row, f"?tab={tab}") for tab in ("graph", "timeline", "history")}
    pods = row.body.parsed_pods()
    kube.delete("Workflow", row.name)
    for pod in kube.list("Pod"):
        kube.delete("Pod", pod["metadata"]["name"])
    kube.add_workflow(row.name)
    console.mirror()

    old, new = Workflow.objects.filter(namespace=kube.namespace).order_by("pk")
    assert (old.pk, bool(old.gone_at), new.gone_at, old.body.parsed_pods()) == (row.pk, True, None, pods)
    pages = {tab: console.client.get(url).text for tab, url in tabs.items()}
    assert "This is the last state seen" in pages["graph"]
    assert all(f'data-node="{pod.node_id}"' in pages["graph"] for pod in pods)
    assert "onExit" in pages["timeline"]
    assert "Finished with open nodes" in pages["history"]


def test_an_archived_run_is_diagnosed_but_wakes_nobody(console, kube):
    row = console.load(STOPPED)
    kube.delete("Workflow", row.name)
    console.mirror()

    def listed(**query):
        found = console.client.get("/api/v1/workflows", query | {"namespace": kube.namespace}).json()
        return [each["uid"] for each in found["items"]]

    assert "Close the open node" in console.client.get(url_of(row)).text
    assert not Incident.objects.open().filter(workflow=row).exists()
    assert row.name not in console.client.get("/").text
    assert (listed(kind="any"), listed(kind="finished-with-live-nodes", where="archived")) == ([], [row.uid])
