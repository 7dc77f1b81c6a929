import json

import pytest

from console.access import accounts
from console.access.models import Binding
from console.access.roles import actor_for
from reconciler.actions.choosing import Request
from reconciler.actions.requests import submit
from reconciler.actions.runner import execute
from reconciler.actors import Actor, Door
from reconciler.models import Action, Cluster, Incident, Occurrence, Workflow
from reconciler.policy.reading import parse_policy
from tests.support import until
from tests.support.console import client_of, url_of, user_with
from tests.support.sockets import tab_of

STOPPED, ROOT = "stopped-before-exit-hook.v3.5.2", Actor("root", Door.COMMAND)


def refusal(client, row, name, argument=""):
    body = {"name": name, "argument": argument, "dry_run": True}
    return client.post(f"/api/v1/workflows/{row.uid}/actions", body, "application/json").json()["refusal"]


@pytest.mark.parametrize(
    ("recording", "of_operators", "of_admins"),
    [
        (STOPPED, "close-nodes retry resubmit", "delete"),
        ("resource-step-deadline.v4.1.2", "mark-reported stop terminate suspend", "force-finish"),
        ("deleted-with-no-artifacts.v3.5.10", "remove-gc-finalizer", "remove-finalizer"),
        ("deleted-and-gc-pod-failed.v4.1.2", "", "remove-gc-finalizer rerun-artifact-gc"),
        ("secure-template-edited.v4.1.2", "", "stop terminate suspend finish-on-stored-template"),
    ],
)
def test_each_action_needs_its_role(console, recording, of_operators, of_admins):
    row = console.load(recording)
    viewer, operator, admin = (
        client_of(user_with(f"a-{r}", r, row.namespace)) for r in ("viewer", "operator", "admin")
    )
    for name in of_operators.split():
        assert ("role operator" in refusal(viewer, row, name), refusal(operator, row, name)) == (True, ""), name
    for name in of_admins.split():
        assert ("role admin" in refusal(operator, row, name), refusal(admin, row, name)) == (True, ""), name


def test_an_operator_cannot_use_an_admins_fingerprint_or_a_batch(console):
    row = console.load("secure-template-edited.v4.1.2")
    operator, before = client_of(user_with("bo", "operator", row.namespace)), console.kube.versions()
    url = f"/api/v1/workflows/{row.uid}/actions"
    fingerprint = console.client.post(url, {"name": "stop", "dry_run": True}, "application/json").json()["fingerprint"]
    assert operator.post(url, {"name": "stop", "fingerprint": fingerprint}, "application/json").status_code == 403
    batch = operator.post("/api/v1/batches", {"name": "stop", "uids": [row.uid]}, "application/json").json()
    assert (batch["size"], "role admin" in batch["preview"]["left_out"][0]["text"]) == (0, True)
    assert operator.post(f"/api/v1/batches/{batch['id']}/confirm", {}, "application/json").status_code == 400
    assert Occurrence.objects.filter(actor="bo", name="stop", detail__contains="role admin").count() == 2
    assert console.kube.versions() == before


def test_an_action_that_waits_its_turn_is_not_written_once_its_role_is_gone(console):
    row, actor = console.load(STOPPED), actor_for(user_with("bo", "operator"), Door.API)
    action = submit(console.target, Request(actor, (row.namespace, row.name), row.uid, "repair"), None)
    before = console.kube.versions()
    Binding.objects.filter(subject="bo").delete()
    assert "role operator" in execute(console.target, action, actor)[0].detail
    assert console.kube.versions() == before


def test_a_viewer_is_told_why_each_button_is_off(console):
    row = console.load("resource-step-deadline.v4.1.2")
    page = client_of(user_with("vi", "viewer")).get(url_of(row)).text
    assert "data-dialog" not in page
    assert f'data-why="This needs the role operator in namespace {row.namespace}' in page


def test_roles_come_by_name_by_group_and_by_the_settings(console, configure):
    row, ana = console.load(STOPPED), user_with("ana", groups=["site reliability"])
    client = client_of(ana)
    assert "You have no role yet" in client.get(url_of(row)).text
    binding = Binding.objects.create(subject="group:site reliability", role="viewer", cluster_name=row.cluster.name)
    assert client.get(url_of(row)).status_code == 200
    Cluster.objects.create(key="other", name="other")
    Binding.objects.filter(pk=binding.pk).update(cluster_name="other")
    assert client.get(url_of(row)).status_code == 404
    configure(admins=("group:site reliability",))
    assert client.get("/people/").status_code == 200


def test_the_archive_is_as_closed_as_the_cluster(console):
    row = console.load(STOPPED)
    console.kube.delete("Workflow", row.name)
    console.mirror()
    outsider, insider = (
        client_of(user_with("out", "admin", "other")),
        client_of(user_with("in", "viewer", row.namespace)),
    )
    for path in (f"/api/v1/workflows?q={row.name}", "/api/v1/workflows?where=archived", url_of(row, "manifest.yaml")):
        assert (row.uid in insider.get(path).text, row.uid in outsider.get(path).text) == (True, False)
    assert "role operator" in refusal(insider, row, "resubmit")


def test_a_locks_holder_in_another_namespace_is_not_named(console):
    other, lock = console.kube.another(), "shared/Mutex/ledger"
    message = f"Waiting for {lock} lock. Lock status: 0/1"
    waiting = {"mutex": {"waiting": [{"mutex": lock, "holder": f"{other.namespace}/hidden-holder"}]}}
    holding = {"mutex": {"holding": [{"mutex": lock, "holder": "hidden-holder"}]}}
    other.add_workflow("hidden-holder", {"phase": "Running", "synchronization": holding})
    console.kube.add_workflow("waiter", {"phase": "Pending", "message": message, "synchronization": waiting})
    console.mirror()
    row, viewer = Workflow.objects.get(name="waiter"), client_of(user_with("vi", "viewer", console.kube.namespace))
    for path in (url_of(row), "/workflows/", "/api/v1/workflows", "/fleet/survey/", "/api/v1/fleet"):
        assert "hidden-holder" in console.client.get(path).text, path
        assert "hidden-holder" not in viewer.get(path).text, path
    assert "held by a run in another namespace" in viewer.get(url_of(row)).text
    assert viewer.get(url_of(row, "dump.json")).json()["items"][0]["runs"] == []


def test_the_state_before_an_action_is_narrowed_and_masked(console):
    name = console.kube.load("secure-template-edited.v4.1.2")
    console.kube.another("argo").create(console.kube.get("ConfigMap", "workflow-controller-configmap"))
    console.kube.delete("ConfigMap", "workflow-controller-configmap")
    console.kube.patch("Workflow", name, {"metadata": {"annotations": {"note": "hunter2"}}})
    console.mirror()
    row = Workflow.objects.get(name=name)
    url, body = f"/api/v1/workflows/{row.uid}/actions", {"name": "suspend"}
    preview = console.client.post(url, body | {"dry_run": True}, "application/json").json()
    asked = console.client.post(url, body | {"fingerprint": preview["fingerprint"]}, "application/json")
    path = f"/api/v1/actions/{asked.json()['id']}/before"
    until(lambda: Action.objects.get().ended_at, "the action")
    readers = [console.client, *(client_of(user_with(f"a-{r}", r, row.namespace)) for r in ("admin", "operator"))]
    user_with("a-admin", "viewer")  # which must not unmask the other namespaces
    seen = [("controller-configmap" in text, "hunter2" in text) for text in (each.get(path).text for each in readers)]
    assert seen == [(True, True), (False, True), (False, False)]


def test_the_policy_names_only_ones_own_namespaces(console):
    console.target.policy.current = parse_policy(
        '[[rule]]\nnamespaces = ["ml-*", "payroll"]\naction = "ignore"', "", {}
    )
    lines = client_of(user_with("vi", "viewer", "ml-dev")).get("/api/v1/policy").json()["lines"]
    assert lines[0] == "Rule 1: for every kind in ml-dev, ignore it."
    assert "payroll" in console.client.get("/automation/").text


@pytest.mark.parametrize(
    ("change", "code"),
    [
        pytest.param(lambda client: client.post("/sign-out/"), 4401, id="signed out"),
        pytest.param(lambda _: accounts.change(ROOT, "ana", is_active=False), 4401, id="disabled"),
        pytest.param(lambda _: accounts.revoke(ROOT, Binding.objects.get(namespace="a")), 4403, id="one role revoked"),
        pytest.param(lambda _: accounts.grant(ROOT, "ana", "viewer", "", "a"), 4403, id="demoted"),
        pytest.param(lambda _: accounts.grant(ROOT, "ana", "admin", "", "a"), None, id="promoted"),
    ],
)
def test_an_open_socket_ends_with_its_users_rights(empty_console, change, code):
    user_with("ana", "operator", "a")
    client = client_of(user_with("ana", "operator", "b"))
    with tab_of(client) as tab:
        assert "causes" in tab.show("/", ["causes"])
        change(client)
        answer = tab.show("/audit/", ["actions"])
    assert answer == code if code else "actions" in json.loads(answer)["html"]


@pytest.mark.parametrize(
    ("headers", "is_open"),
    [
        ({"origin": "http://testserver"}, True),
        ({"origin": "http://testserver.example.test"}, False),
        ({"origin": "null"}, False),
        ({"origin": "http://[broken"}, False),
        ({"origin": "http://rebound.example.test", "host": "rebound.example.test"}, False),
    ],
)
def test_the_socket_opens_only_from_our_own_pages(empty_console, headers, is_open):
    with tab_of(client_of(user_with("ana", "viewer")), **headers) as tab:
        assert tab.is_open == is_open


def test_it_shows_only_the_namespaces_that_it_serves(console):
    other = console.kube.another()
    hidden = console.load("stopped-before-exit-hook.v3.5.2", other)
    console.reopen(namespaces=[console.kube.namespace])
    for path in ("/", "/workflows/", "/api/v1/workflows", "/api/v1/incidents"):
        assert hidden.name not in console.client.get(path).text
    direct = [
        url_of(hidden),
        url_of(hidden, "graph/"),
        url_of(hidden, "actions/repair/"),
        url_of(hidden, "manifest.yaml"),
    ]
    for path in [*direct, f"/api/v1/workflows/{hidden.uid}", f"/api/v1/incidents/{Incident.objects.get().pk}"]:
        assert console.client.get(path).status_code == 404


def test_it_withholds_evidence_from_a_namespace_that_it_does_not_serve(console):
    row = console.load("secure-template-edited.v4.1.2")
    console.kube.another("argo").create(console.kube.get("ConfigMap", "workflow-controller-configmap"))
    console.kube.delete("ConfigMap", "workflow-controller-configmap")
    console.mirror()
    assert "argo/workflow-controller-configmap" in console.client.get(url_of(row)).text
    console.reopen(namespaces=[row.namespace])
    page = console.client.get(url_of(row)).text
    assert "Template weekly-report changed" in page
    assert "workflow-controller-configmap" not in page
