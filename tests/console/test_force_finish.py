import re

from tests.support import until
from tests.support.console import url_of


def test_the_menu_offers_it_only_for_a_stuck_run(console):
    stuck = console.load("resource-step-deadline.v4.1.2")
    healthy = console.load("healthy-suspend-node.v4.1.2", console.kube.another())

    assert "do-force-finish" in console.client.get(url_of(stuck, "")).text
    assert "do-force-finish" not in console.client.get(url_of(healthy, "")).text


def test_it_shows_the_losses_and_asks_for_the_typed_name(console):
    row = console.load("resource-step-deadline.v4.1.2")
    url = url_of(row, "actions/force-finish/")
    preview = console.client.get(url).text
    fingerprint = re.search(r'name="fingerprint" value="(\w+)"', preview)[1]

    assert "Pod GC does not run" in preview
    answer = console.client.post(url, {"fingerprint": fingerprint, "typed_name": "another"})
    assert "not this workflow&#x27;s name" in answer.text


def test_the_api_runs_it_only_with_the_fingerprint_of_a_preview(console):
    row = console.load("resource-step-deadline.v4.1.2")

    def post(**body):
        address = f"/api/v1/workflows/{row.uid}/actions"
        return console.client.post(address, {"name": "force-finish", **body}, "application/json")

    assert "has a cost" in post().text
    assert post(fingerprint=post(dry_run=True).json()["fingerprint"]).status_code == 202
    until(lambda: console.kube.get("Workflow", row.name)["status"]["phase"] == "Failed", "the run to be finished")
