import pytest

from reconciler.models import Incident, Pause
from tests.support.console import client_of, confirm, url_of, user_with

HELD = "deleted-with-no-artifacts.v3.5.10"


def post(client, path, **body):
    return client.post(f"/api/v1{path}", body, content_type="application/json")


@pytest.fixture
def row(console):
    return console.load(HELD)


def test_two_people_cannot_both_think_it_theirs(console, row):
    url = f"/incidents/{Incident.objects.get(workflow=row).pk}/acknowledge/"
    bo = client_of(user_with("bo", "operator"))
    shown = bo.get(url).context["change"].digest
    confirm(console.client, url)
    answer = bo.post(url, {"shown": shown}).text
    assert ("operator is on it now" in answer, "Take it over" in answer) == (True, True)
    assert Incident.objects.get(workflow=row).acknowledged_by == "operator"
    confirm(bo, url)
    assert Incident.objects.get(workflow=row).acknowledged_by == "bo"


def test_a_muted_incident_leaves_triage_and_its_note_stays_text(console, row):
    remarks = f"/incidents/{Incident.objects.get(workflow=row).pk}/remarks"
    assert [post(console.client, remarks, what="mute", length=each).status_code for each in ("", "x", "91d")] == [
        400
    ] * 3
    assert post(console.client, remarks, what="mute", length="1h", text="<b>known</b>").json()["muted_until"]
    console.mirror()
    triage = console.client.get("/").text
    assert ("Nothing needs you" in triage, "1 more is muted or ignored" in triage) == (True, True)
    assert "&lt;b&gt;known&lt;/b&gt;" in console.client.get(url_of(row)).text


def test_the_api_pauses_and_says_who_and_why(console):
    assert post(console.client, "/brakes/pause", reason=" ").status_code == 400
    pause = post(console.client, "/brakes/pause", reason="upgrade", length="1h").json()["pause"]
    assert (pause["by"], pause["reason"], bool(pause["until"])) == ("operator", "upgrade", True)
    assert post(console.client, "/brakes/pause", reason="again").status_code == 409
    assert console.client.delete("/api/v1/brakes/pause").json()["pause"] is None
    assert Pause.objects.get().ended_by == "operator"


def test_a_read_only_or_confined_console_changes_nothing(console, row):
    remarks = f"/incidents/{Incident.objects.get(workflow=row).pk}/remarks"
    console.reopen(is_read_only=True)
    assert post(console.client, "/brakes/pause", reason="x").status_code == 403
    assert post(console.client, remarks, what="acknowledge").status_code == 403
    console.reopen(namespaces=["elsewhere"])
    assert post(console.client, remarks, what="acknowledge").status_code == 404
