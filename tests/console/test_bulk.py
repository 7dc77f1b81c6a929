import pytest

from reconciler.models import Batch, Workflow
from tests.support import until
from tests.support.console import url_of


def post(console, route="", **body):
    return console.client.post(f"/api/v1/batches{route}", body, "application/json")


def get(console, route):
    return console.client.get(f"/api/v1/{route}").json()


@pytest.fixture
def runs(console):
    uids = [console.kube.add_workflow(name, labels={"team": team}) for name, team in ("ax", "bx", "cy")]
    console.mirror()
    return uids


def test_the_api_previews_confirms_and_reports(console, runs):
    before = console.kube.versions()
    batch = post(console, name="delete", filters={"selector": "team=x"}).json()
    pk = batch["id"]
    assert (batch["size"], batch["state"], len(batch["preview"]["costs"][0]["workflows"])) == (2, "previewed", 2)
    assert post(console, f"/{pk}/confirm").status_code == 400
    assert (console.kube.versions(), get(console, "batches")["items"]) == (before, [])

    assert [post(console, f"/{pk}/confirm", count=2).status_code for _ in range(2)] == [202, 202]
    until(lambda: get(console, f"batches/{pk}")["ended_at"], "the batch to end")
    items, actions = get(console, f"batches/{pk}/items")["items"], get(console, "actions")["items"]
    assert [(each["workflow"]["name"], each["outcome"]) for each in items] == [("a", "verified"), ("b", "verified")]
    assert {each["id"]: each["batch"] for each in actions} == {each["action"]: pk for each in items}
    assert post(console, f"/{pk}/cancel").json()["state"] == "finished"


@pytest.mark.parametrize(
    "choice",
    [{}, {"uids": []}, {"uids": ["\0"]}, {"uids": ["a"], "filters": {}}]
    + [{"filters": each} for each in ({"namespce": "a"}, {"namespace": ""}, {"selector": "=("})],
)
def test_the_api_refuses_a_doubtful_selection(console, runs, choice):
    assert post(console, name="delete", **choice).status_code == 400
    assert not Batch.objects.exists()


def test_a_batch_is_hidden_from_whoever_may_not_see_all_of_it(console, runs):
    pk = post(console, name="suspend", uids=runs).json()["id"]
    console.reopen(["elsewhere"])
    for address in (f"/bulk/{pk}/", f"/bulk/{pk}/losses.txt", f"/api/v1/batches/{pk}/items"):
        assert console.client.get(address).status_code == 404
    assert post(console, f"/{pk}/confirm").status_code == 404
    assert post(console, name="suspend", uids=runs).status_code == 400


def test_a_read_only_console_confirms_nothing(console, runs):
    pk = post(console, name="suspend", uids=runs).json()["id"]
    console.reopen(is_read_only=True)
    assert post(console, f"/{pk}/confirm").status_code == 403
    assert post(console, name="suspend", uids=runs).status_code == 403


def test_the_page_explains_a_bad_request_and_a_run_that_has_gone(console, runs):
    def preview(query="", **form):
        return console.client.post(f"/bulk/{query}", form, follow=True).text

    assert "Choose an action" in preview(uid=runs)
    assert "No workflow was chosen" in preview(do="stop")
    assert "not a label selector" in preview("?selector==(", do="stop", scope="matching")
    console.kube.delete("Workflow", "a")
    shown = preview(do="stop", uid=runs)
    assert ("Stop 2 workflows" in shown, "It has left the cluster." in shown) == (True, True)


def test_a_runs_page_offers_only_what_applies(console, runs):
    row = Workflow.objects.get(name="a")
    shown = console.client.get(url_of(row)).text
    assert not any(f"actions/{name}/" in shown for name in ("resume", "retry", "approve"))
    assert all(url_of(row, f"actions/{name}/") in shown for name in ("suspend", "delete"))
    assert "Loses nothing" in console.client.get(url_of(row, "actions/suspend/")).text
