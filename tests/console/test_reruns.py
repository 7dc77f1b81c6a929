from tests.console.test_api import act, ended
from tests.support import until
from tests.support.console import url_of

DIAMOND = "healthy-run-diamond-with-failure.v4.1.2"


def test_the_api_previews_a_retry_and_names_the_run_that_a_resubmit_made(console):
    row = console.load(DIAMOND)
    nodes = console.kube.get("Workflow", row.name)["status"]["nodes"]
    preview = act(console, row, name="retry", dry_run=True).json()
    assert sorted(nodes[key]["phase"] for key in preview["again"]) == ["Failed", "Omitted"]
    assert act(console, row, name="retry", argument="absent", dry_run=True).status_code == 409

    fingerprint = act(console, row, name="resubmit", dry_run=True).json()["fingerprint"]
    answer = act(console, row, name="resubmit", fingerprint=fingerprint)
    (new,) = until(lambda: [w for w in console.kube.list("Workflow") if w["metadata"]["uid"] != row.uid], "a new run")
    console.kube.patch("Workflow", new["metadata"]["name"], {"status": {"phase": "Running"}})
    action = ended(console, answer)
    assert (action["outcome"], action["new_run"]) == ("verified", new["metadata"]["uid"])
    assert f"/{new['metadata']['uid']}/" in console.client.get(f"/audit/{action['id']}/").text


def test_a_read_only_console_does_not_repair_a_copy(console):
    row = console.load("stopped-before-exit-hook.v3.5.2")
    console.kube.delete("Workflow", row.name)
    console.mirror()
    console.reopen(is_read_only=True)
    assert "--read-only" in console.client.get(url_of(row, "actions/close-nodes/")).text
    assert act(console, row, name="repair").status_code == 403
