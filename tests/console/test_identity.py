"""Telling one run from another: on its page, in a search, and side by side."""

import pytest

from reconciler.models import Workflow
from tests.support.console import client_of, url_of, user_with
from tests.support.kubelet import PREFIX
from tests.support.runs import add_failure, add_success

ANNOTATIONS = {PREFIX + "title": "Nightly <ledger>", "pipelines.kubeflow.org/run_name": "tuning-42"}
VALUES = ["nightly <ledger", "tuning-42", "customer=acme"]
NAMES = ["ana@example.com", "team=billing", "tool:7", "memory=3gi", "node-z"]


@pytest.fixture
def runs(console, kube):
    def mirror():
        parts = {"image": "example.test/tool:7", "memory": "3Gi", "host": "node-z", "annotations": ANNOTATIONS}
        add_failure(kube, "bad", parameters={"customer": "ACME", "mode": "a"}, **parts)
        labels = {"team": "billing", PREFIX + "creator-email": "ana.at.example.com"}
        kube.patch("Workflow", "bad", {"metadata": {"labels": labels}})
        add_success(kube, "good", parameters={"customer": "Initech", "mode": "a"})
        console.mirror()
        return Workflow.objects.order_by("name")

    return mirror


def found(console, words):
    return [run["name"] for run in console.client.get("/api/v1/workflows", {"q": words}).json()["items"]]


def test_a_run_is_shown_and_found_by_what_people_know_of_it(console, runs):
    bad, _ = runs()
    page = console.client.get(url_of(bad)).text
    assert all(part in page for part in ("Nightly &lt;ledger&gt;", "tuning-42", "ACME", "ana@example.com", "billing"))
    assert {words: found(console, words) for words in VALUES + NAMES} == {words: ["bad"] for words in VALUES + NAMES}
    steps = console.client.get(f"/api/v1/workflows/{bad.uid}/graph").json()["nodes"]
    assert [(step["image"], step["host"]) for step in steps if step["type"] == "Pod"] == [
        ("example.test/tool:7", "node-z")
    ]


def test_under_masking_no_value_is_shown_found_or_compared(console, runs, configure):
    configure(mask_values=True)
    bad, good = runs()
    assert [words for words in VALUES + NAMES if found(console, words)] == NAMES
    pages = (url_of(bad), url_of(bad, f"compare/?with={good.uid}"), f"/api/v1/workflows/{bad.uid}", "/workflows/")
    assert not [page for page in pages if any(word in console.client.get(page).text for word in ("ACME", "Nightly"))]


def test_two_runs_are_set_side_by_side(console, runs):
    bad, good = runs()
    assert f"?with={good.uid}" in console.client.get(url_of(bad, "compare/")).text
    assert "Initech" in console.client.get(url_of(bad, "compare/"), {"with": good.uid}).text

    sections = console.client.get(f"/api/v1/workflows/{bad.uid}/compare/{good.uid}").json()["sections"]

    rows = {row["name"]: (row["left"], row["right"]) for part in sections for row in part["rows"] if row["differs"]}
    assert (rows["customer"], rows["load: node"]) == (("ACME", "Initech"), ("node-z", "node-a"))
    assert "mode" not in rows


def test_a_run_that_one_may_not_see_is_not_compared_or_offered(console, kube, runs):
    bad, _ = runs()
    with kube.another() as elsewhere:
        secret = add_success(elsewhere, "secret")["metadata"]["uid"]
        console.mirror()
    client = client_of(user_with("bo", "viewer", kube.namespace))

    assert client.get(url_of(bad, "compare/"), {"with": secret}).status_code == 404
    assert client.get(f"/api/v1/workflows/{bad.uid}/compare/{secret}").status_code == 404
    assert secret not in client.get(url_of(bad, "compare/"), {"q": "secret"}).text
