import pytest

from console.api.schemas import Workflow
from reconciler.history.learning import learn
from tests.support import until
from tests.support.runs import add_history, add_running
from tests.support.shapes import dag


def act(console, row, **body):
    return console.client.post(f"/api/v1/workflows/{row.uid}/actions", body, "application/json")


def ended(console, answer):
    assert answer.status_code == 202, answer.text

    def finished():
        action = console.client.get(f"/api/v1/actions/{answer.json()['id']}").json()
        return action if action["state"] == "ended" else None

    return until(finished, "the end of the action")


def test_it_describes_a_stuck_workflow(console):
    row = console.load("resource-step-deadline.v4.1.2")
    workflow = console.client.get(f"/api/v1/workflows/{row.uid}").json()
    (incident,) = console.client.get("/api/v1/incidents").json()["items"]
    assert (workflow["stuck_kind"], workflow["manifest"]["metadata"]["uid"]) == ("task-result-incomplete", row.uid)
    assert workflow["findings"] == [incident["finding"]]
    assert (incident["state"], incident["workflow"]["name"]) == ("open", row.name)
    assert [each["safety"] for each in incident["finding"]["remedies"]] == ["safe", "confirm"]


def test_it_repairs_and_records_who_did(console):
    row = console.load("stopped-before-exit-hook.v3.5.2")
    action = ended(console, act(console, row, name="repair", reason="tidy up"))
    assert [action[key] for key in ("name", "outcome", "actor", "door", "reason")] == [
        "close-nodes",
        "verified",
        "operator",
        "api",
        "tidy up",
    ]
    (incident,) = console.client.get("/api/v1/incidents?state=closed").json()["items"]
    assert (incident["state"], incident["repaired_by"]) == ("repaired", action["id"])
    before = console.client.get(f"/api/v1/actions/{action['id']}/before").json()
    assert {item["kind"] for item in before["items"]} == {"RefloatDump", "Workflow", "Pod"}
    assert console.client.get("/api/v1/actions").json()["items"] == [action]


def test_it_runs_a_costly_action_only_with_the_fingerprint_of_its_preview(console):
    row = console.load("deleted-and-gc-pod-failed.v4.1.2")
    before = console.kube.versions()
    preview = act(console, row, name="remove-gc-finalizer", dry_run=True).json()
    assert "s3://exports/ledger/2026-12.tgz" in preview["losses"][0]
    assert preview["cluster"] == console.target.cluster.identity.name
    assert act(console, row, name="remove-gc-finalizer").status_code == 400
    assert act(console, row, name="remove-gc-finalizer", fingerprint="stale").status_code == 409
    assert console.kube.versions() == before
    done = ended(console, act(console, row, name="remove-gc-finalizer", fingerprint=preview["fingerprint"]))
    assert done["outcome"] == "verified"
    assert console.kube.get("Workflow", row.name) is None


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        pytest.param({"name": "repair", "dryrun": True}, 400, "dryrun", id="misspelt key"),
        pytest.param({}, 400, "name", id="no name"),
        pytest.param({"name": "fix"}, 409, "close-nodes", id="no such remedy"),
        pytest.param({"name": "stop"}, 409, "already ended", id="nothing to stop"),
        pytest.param({"name": "repair", "reason": "x" * 1001}, 400, "1,000", id="long reason"),
    ],
)
def test_it_refuses_a_bad_action_and_writes_nothing(console, body, status, words):
    row = console.load("stopped-before-exit-hook.v3.5.2")
    before, answer = console.kube.versions(), act(console, row, **body)
    assert answer.status_code == answer.json()["error"]["status"] == status
    assert words in answer.json()["error"]["message"]
    assert console.kube.versions() == before


def test_it_refuses_every_action_when_read_only(console):
    row = console.load("stopped-before-exit-hook.v3.5.2")
    console.reopen(is_read_only=True)
    assert "--read-only" in act(console, row, name="repair", dry_run=True).json()["refusal"]
    assert act(console, row, name="repair").status_code == 403


def test_it_pages_through_every_workflow_once(console):
    for index in range(7):
        console.kube.create(dag(f"run-{index}", {"a": []}))
    console.mirror()
    names, cursor = [], ""
    while cursor is not None:
        page = console.client.get("/api/v1/workflows", {"limit": 3, "cursor": cursor}).json()
        names, cursor = names + [each["name"] for each in page["items"]], page["next_cursor"]
    assert sorted(names) == [f"run-{index}" for index in range(7)]


@pytest.mark.parametrize(
    "path",
    [
        "workflows?cursor=zzz",
        "workflows?limit=0",
        "workflows?phase=Asleep",
        "incidents?cursor=W10",
        "actions?cursor=%C3%A9",
    ],
)
def test_it_names_what_is_wrong_with_a_query(console, path):
    answer = console.client.get(f"/api/v1/{path}")
    assert answer.status_code == 400
    assert path.split("?")[1].split("=")[0] in answer.json()["error"]["message"]


@pytest.mark.parametrize("path", ["workflows/nothing", "actions/99999999999999999999999", "elsewhere"])
def test_it_answers_404_in_json(console, path):
    assert console.client.get(f"/api/v1/{path}").json()["error"]["status"] == 404


def test_it_publishes_its_schema(console):
    assert "/api/v1/workflows/{uid}/actions" in console.client.get("/api/v1/openapi.json").json()["paths"]


def test_a_row_of_the_list_is_the_start_of_the_runs_own_record(console):
    console.load("healthy-waiting-on-mutex.v4.1.2")
    add_history(console.kube)
    add_running(console.kube, "timed", 600)
    console.mirror()
    learn()
    items = console.client.get("/api/v1/workflows").json()["items"]
    assert any(item["pace"] and item["pace"]["expected_end"] for item in items)
    for item in items:
        whole = console.client.get(f"/api/v1/workflows/{item['uid']}").json()
        assert list(item.items()) == list(whole.items())[: len(Workflow.model_fields)]


@pytest.mark.parametrize("path", ["/", "/live/", "/api/v1/me"])
def test_a_late_answer_to_an_ended_session_does_not_delete_the_cookie_of_the_next(console, settings, path):
    console.client.cookies[settings.SESSION_COOKIE_NAME] = "ended" * 6
    reply = console.client.get(path)
    assert (reply.status_code in (302, 401), settings.SESSION_COOKIE_NAME in reply.cookies) == (True, False)
