import csv
import io
import json
from datetime import timedelta

import pytest
from django.utils import timezone

from reconciler.actors import Actor, Door
from reconciler.archive.retention import prune
from reconciler.audit import auditing
from reconciler.conf import Retention
from reconciler.models import Action, Occurrence
from tests.support import until
from tests.support.console import client_of, confirm, user_with

ANA = Actor("ana", Door.PAGE)


@pytest.fixture
def row(console):
    """A viewer was refused a repair, an operator then ran it, and an admin paused."""
    row = console.load("stopped-before-exit-hook.v3.5.2")
    for name, role in (("vi", "viewer"), ("op", "operator")):
        client = client_of(user_with(name, role, row.namespace))
        client.post(f"/api/v1/workflows/{row.uid}/actions", {"name": "repair", "reason": name}, "application/json")
    until(lambda: Action.objects.get().ended_at, "the repair")
    confirm(console.client, "/automation/pause/", text="upgrade")
    return row


def found(client, **query):
    return [(each["actor"], each["outcome"]) for each in client.get("/api/v1/audit", query).json()["items"]]


def test_it_filters_actions_and_refusals_alike(console, row):
    paused, worked, refused = ("operator", "done"), ("op", "verified"), ("vi", "refused")
    assert found(console.client) == found(console.client, since="1h") == [paused, worked, refused]
    assert found(console.client, person="vi") == found(console.client, outcome="refused") == [refused]
    for query in ({"action": "close-nodes"}, *({"workflow": each} for each in (row.name, str(row), row.uid))):
        assert found(console.client, **query) == [worked, refused]
    assert found(console.client, until="1h") == found(console.client, workflow=f"other/{row.name}") == []
    assert found(client_of(user_with("vi"))) == [worked, refused]
    assert found(client_of(user_with("out", "admin", "other"))) == []
    page = console.client.get("/audit/?person=vi").text
    assert ("This needs the role operator" in page, "</svg>Worked" in page) == (True, False)
    assert "Write a time like" in console.client.get("/audit/?since=soon").text


def test_paging_meets_each_record_once_even_when_all_have_one_time(console, row):
    now, ids, cursor = timezone.now(), [], ""
    Action.objects.update(created_at=now)
    Occurrence.objects.update(created_at=now)
    while cursor is not None:
        page = console.client.get("/api/v1/audit", {"limit": 1, "cursor": cursor}).json()
        ids, cursor = [*ids, page["items"][0]["id"]], page["next_cursor"]
    assert len(ids) == len(set(ids)) == 3


def test_an_export_keeps_text_as_text(empty_console):
    reasons = ["=cmd|' /C calc'!A0", "+1", "-1", "@SUM(A1)", "\t=1", " =1", 'a "b",\nc;=1', "größe"]
    for reason in reasons:
        auditing.done(Actor(reason, Door.PAGE), "pause", reason=reason)
    client = client_of(user_with("root", "admin"))
    rows = list(csv.DictReader(io.StringIO(client.get("/audit/export.csv").content.decode("utf-8-sig"))))[::-1]
    assert [each["reason"] for each in rows] == [each["actor"] for each in rows]
    assert [each["reason"] for each in rows] == ["'" + each for each in reasons[:6]] + reasons[6:]
    lines = client.get("/api/v1/audit/export?action=pause").text.splitlines()
    assert [json.loads(line)["reason"] for line in lines] == reasons[::-1]


def test_a_loop_of_refusals_cannot_fill_the_log(db):
    for number in range(200):
        auditing.refused(ANA, f"stop-{number // 2}", "No.")
    auditing.refused(Actor("bo", Door.PAGE), "stop", "No.")
    assert Occurrence.objects.values("name").distinct().count() == Occurrence.objects.count() == 61


def test_only_retention_removes_a_record(db):
    for name in ("old", "new"):
        auditing.done(ANA, name)
    Occurrence.objects.filter(name="old").update(created_at=timezone.now() - timedelta(days=9))
    assert prune(Retention(None, None, timedelta(days=7))).audit_records == 1
    assert Occurrence.objects.get().name == "new"
