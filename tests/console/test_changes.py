"""Changes and approvals in pages and the API, and who may make them."""

import json
import re

import pytest

from reconciler.models import Action, Workflow
from tests.access.test_masking import SECRETS, stored_secrets
from tests.console.test_api import act, ended
from tests.support import until
from tests.support.console import client_of, url_of, user_with
from tests.support.runs import add_approval, add_failure, add_running

PULL_FAILS = {"reason": "ImagePullBackOff", "message": "Back-off"}


def mirrored(console, name):
    console.mirror()
    return Workflow.objects.get(name=name)


def submit(console, row, action, **fields):
    """Preview the dialog with these fields, and agree to it."""
    url = url_of(row, f"actions/{action}/")
    fingerprint = re.search(
        r'name="fingerprint" value="(\w+)"', console.client.post(url, fields | {"preview": ""}).text
    )
    return console.client.post(url, fields | {"fingerprint": fingerprint[1], "typed_name": row.name})


def taken_up(kube, name):
    until(lambda: kube.get("Workflow", name)["status"].get("phase") != "Failed", "the retry")
    kube.finish(name, "Succeeded")
    until(lambda: not Action.objects.under_way().filter(workflow__name=name).exists(), "its end")
    return kube.get("Workflow", name)["spec"]


@pytest.mark.parametrize(("role", "status"), [("operator", 403), ("editor", 202)])
@pytest.mark.parametrize("params", [{"parameters": {"mode": "b"}}, {"image": "example.test/tool:2"}])
def test_changing_what_runs_needs_an_editor(console, kube, role, status, params):
    add_failure(kube, "job", parameters={"mode": "a"})
    row = mirrored(console, "job")
    console.client = client_of(user_with("bo", role))
    before = kube.versions()

    preview = act(console, row, name="retry", params=params, dry_run=True).json()
    answer = act(console, row, name="retry", params=params, fingerprint=preview["fingerprint"])

    assert (answer.status_code, "role editor" in preview["refusal"]) == (status, status == 403)
    assert taken_up(kube, "job") if status == 202 else kube.versions() == before


def test_a_fingerprint_does_not_cover_other_values(console, kube):
    add_failure(kube, "job", parameters={"mode": "a"})
    row = mirrored(console, "job")
    fingerprint = act(console, row, name="retry", params={"parameters": {"mode": "b"}}, dry_run=True).json()[
        "fingerprint"
    ]
    answer = act(console, row, name="retry", params={"parameters": {"mode": "c"}}, fingerprint=fingerprint)
    assert answer.status_code == 409


def test_a_run_that_ran_out_of_memory_is_offered_more_and_a_field_left_alone_changes_nothing(console, kube):
    add_failure(kube, "job", parameters={"mode": "a", "note": " two\nlines"})
    row = mirrored(console, "job")
    console.client = client_of(user_with("bo", "operator"))
    for page in "/", url_of(row):
        link = re.search(r'href="([^"]+)"\s[^>]*>Retry with more memory', console.client.get(page).text)[1]
        dialog = console.client.get(link.replace("&amp;", "&")).text
        assert ("<del>1Gi</del>" in dialog, "<ins>2Gi</ins>" in dialog) == (True, True)

    untouched = {f"{prefix}-parameters.note": " two\r\nlines" for prefix in ("was", "param")}
    assert submit(console, row, "retry", **untouched, **{"param-memory": "2x"}).status_code == 302

    spec = taken_up(kube, "job")
    assert spec["templates"][-1]["container"]["resources"] == {"limits": {"memory": "2Gi"}}
    assert spec["arguments"]["parameters"][1]["value"] == " two\nlines"


def test_a_batch_changes_each_run_by_its_own_amount_and_leaves_out_one_without_the_parameter(console, kube):
    for name, memory in ("small", "1Gi"), ("large", "3Gi"):
        add_failure(kube, name, memory=memory, parameters={"mode": "a"})
    add_failure(kube, "other")
    console.mirror()
    body = {"name": "retry", "params": {"memory": "2x", "parameters": {"mode": "b"}}, "filters": {"phase": "Failed"}}

    batch = console.client.post("/api/v1/batches", body, "application/json").json()
    console.client.post(f"/api/v1/batches/{batch['id']}/confirm", {"count": 2}, "application/json")

    assert [group["workflows"] for group in batch["preview"]["left_out"]] == [[f"{kube.namespace}/other"]]
    limits = [taken_up(kube, name)["templates"][-1]["container"]["resources"]["limits"] for name in ("small", "large")]
    assert limits == [{"memory": "2Gi"}, {"memory": "6Gi"}]
    until(lambda: console.client.get(f"/api/v1/batches/{batch['id']}").json()["ended_at"], "the batch")


def test_a_bad_image_opens_a_form_that_holds_it(console, kube):
    add_running(kube, "job", 60, PULL_FAILS, image="example.test/app:typo")
    row = mirrored(console, "job")
    url = url_of(row, "actions/correct-image/")

    assert url in console.client.get("/").text
    assert 'name="param-image" value="example.test/app:typo"' in console.client.get(url).text
    assert "<ins>example.test/app:1</ins>" in console.client.get(url, {"param-image": "example.test/app:1"}).text


def test_under_masking_no_supplied_value_is_kept(console, kube, configure):
    configure(mask_values=True)
    add_failure(kube, "job", parameters={"token": SECRETS["environment"]})
    row = mirrored(console, "job")
    assert SECRETS["environment"] not in console.client.get(url_of(row, "actions/retry/")).text

    submit(console, row, "retry", **{"param-parameters.token": SECRETS["parameter"]})

    assert SECRETS["parameter"] in json.dumps(taken_up(kube, "job"))
    console.mirror()
    assert stored_secrets() == set()


def test_an_approval_asks_the_steps_own_questions_and_records_who_and_why(console, kube):
    add_approval(kube, "release")
    row = mirrored(console, "release")
    console.client = client_of(user_with("bo", "operator"))
    form = console.client.get(url_of(row, "actions/approve/")).text
    assert all(part in form for part in ("Where to deploy", '<option value="staging" selected>', "param-values.ticket"))
    assert "needs a value" not in form  # nothing has been left out yet
    refusals = [
        act(console, row, name="approve", params={"values": values}, dry_run=True).json()["error"]["message"]
        for values in ({}, {"ticket": "7", "env": "moon"})
    ]
    assert ('needs a value for "ticket"' in refusals[0], "must be one of" in refusals[1]) == (True, True)

    params = {"values": {"ticket": "7", "env": "prod"}}
    fingerprint = act(console, row, name="approve", params=params, dry_run=True).json()["fingerprint"]
    answer = act(console, row, name="approve", params=params, fingerprint=fingerprint, reason="Signed off")
    until(
        lambda: (gate := kube.get("Workflow", "release")["status"]["nodes"]["release-2"]).get("finishedAt") and gate,
        "it",
    )
    kube.finish("release", "Succeeded")

    outputs = kube.get("Workflow", "release")["status"]["nodes"]["release-2"]["outputs"]["parameters"]
    assert outputs == [{"name": "env", "value": "prod"}, {"name": "ticket", "value": "7"}]
    assert [ended(console, answer)[key] for key in ("outcome", "actor", "reason")] == ["verified", "bo", "Signed off"]
