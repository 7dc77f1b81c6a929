from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection
from django.test import Client
from django.utils import timezone

from console.access.models import Binding, Token, User
from reconciler.models import Action, Occurrence
from tests.support import until
from tests.support.console import client_of, confirm, user_with

STOPPED = "stopped-before-exit-hook.v3.5.2"


def bearer(owner, **scope):
    made = owner.post("/api/v1/tokens", {"label": "ci"} | scope, "application/json").json()
    return Client(headers={"Authorization": f"Bearer {made['secret']}"}, enforce_csrf_checks=True), made


def roles_of(client):
    me = client.get("/api/v1/me").json()
    return [tuple(each.values()) for each in me["roles"]], me["is_overall_admin"]


def test_a_token_may_do_what_both_it_and_its_owner_may(empty_console):
    user_with("ana", "viewer", "a")
    ana, root = client_of(user_with("ana", "admin", "b")), client_of(user_with("root", "admin"))
    wide, narrow = bearer(ana, role="operator")[0], bearer(ana, role="admin", namespaces=["b", "c"], cluster="demo")[0]
    assert roles_of(wide) == ([("viewer", "", "a"), ("operator", "", "b")], False)
    assert roles_of(narrow) == ([("admin", "demo", "b")], False)
    assert [roles_of(bearer(root, **each)[0])[1] for each in ({}, {"role": "admin", "namespaces": ["a"]})] == [
        False
    ] * 2
    assert roles_of(bearer(root, role="admin")[0])[1]
    Binding.objects.filter(namespace="b").delete()
    assert narrow.get("/api/v1/workflows").status_code == 403


@pytest.mark.parametrize(
    "end",
    [
        pytest.param(lambda owner, pk: owner.delete(f"/api/v1/tokens/{pk}"), id="revoked"),
        pytest.param(lambda owner, pk: confirm(owner, f"/account/tokens/{pk}/revoke/"), id="revoked on the page"),
        pytest.param(lambda *_: Token.objects.update(expires_at=timezone.now()), id="expired"),
        pytest.param(lambda *_: User.objects.update(is_active=False), id="owner disabled"),
    ],
)
def test_a_token_ends(empty_console, end):
    script, made = bearer(owner := client_of(user_with("ana", "viewer")))
    assert script.get("/api/v1/workflows").status_code == 200
    end(owner, made["id"])
    assert script.get("/api/v1/workflows").status_code == 401
    assert Occurrence.objects.filter(name="use-token", outcome="refused").exists()


def test_a_token_is_stored_hashed_opens_no_page_and_makes_no_other(empty_console):
    owner = client_of(user_with("ana", "operator"))
    (script, made), (_, other) = bearer(owner, role="operator"), bearer(owner)
    assert made["secret"].removeprefix("refloat_") not in repr([*Token.objects.values(), *Occurrence.objects.values()])
    assert script.get("/").status_code == 302
    assert script.post("/api/v1/tokens", {"label": "more"}, "application/json").status_code == 403
    assert [script.delete(f"/api/v1/tokens/{each['id']}").status_code for each in (other, made)] == [403, 200]


@pytest.mark.parametrize("scope", [{"length": "0"}, {"length": "400d"}, {"namespaces": [""]}, {"label": " "}])
def test_a_bad_scope_is_refused(empty_console, scope):
    answer = client_of(user_with("ana", "viewer")).post("/api/v1/tokens", {"label": "ci"} | scope, "application/json")
    assert (answer.status_code, Token.objects.count()) == (400, 0)


def test_one_idempotency_key_starts_one_action(console):
    row, (script, _) = console.load(STOPPED), bearer(console.client, role="operator")

    def act(name, key="night-1"):
        try:
            url, headers = f"/api/v1/workflows/{row.uid}/actions", {"Idempotency-Key": key}
            return Client(**script.defaults).post(url, {"name": name}, "application/json", headers=headers)
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(act, ["repair"] * 4))
    action = until(lambda: Action.objects.exclude(ended_at=None).first(), "the action")
    assert {(each.status_code, each.json()["id"]) for each in [*answers, act("repair")]} == {(202, action.pk)}
    assert "another request" in act("resubmit").json()["error"]["message"]
    assert act("repair", "night-2").status_code == 409
    assert Action.objects.count() == 1
