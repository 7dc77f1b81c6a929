"""Roles from real RoleBindings."""

import pytest

from console.access import reviews
from tests.support import until
from tests.support.console import InProcess, client_of, url_of, user_with

LIST, ACT = ["list"], ["list", "patch", "create"]


@pytest.fixture(autouse=True)
def from_kubernetes(configure, monkeypatch):
    configure(roles_from="kubernetes", kubernetes_user_prefix="oidc:", kubernetes_group_prefix="oidc:")
    monkeypatch.setattr(reviews, "_answers", {})
    monkeypatch.setattr(reviews, "_PATIENCE_SECONDS", 20)


def bind(kube, kind, name, verbs, logs=False):
    rules = [{"apiGroups": ["argoproj.io"], "resources": ["workflows"], "verbs": verbs}]
    rules += [{"apiGroups": [""], "resources": ["pods/log"], "verbs": ["get"]}] * logs
    reference = {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "team"}
    kube.create({"kind": "Role", "metadata": {"name": "team"}, "rules": rules})
    subjects = [{"kind": kind, "name": f"oidc:{name}"}]
    kube.create({"kind": "RoleBinding", "metadata": {"name": "team"}, "roleRef": reference, "subjects": subjects})


def roles_of(client):
    return {(each["role"], each["namespace"]) for each in client.get("/api/v1/me").json()["roles"]}


def comes_to_have(client, roles):
    return until(lambda: reviews._answers.clear() or roles_of(client) == roles, f"the roles {roles}")


@pytest.mark.parametrize(("verbs", "role"), [(LIST, "viewer"), (ACT, "operator"), ([*ACT, "delete"], "admin")])
def test_a_rolebinding_for_a_user_or_a_group_gives_its_role(console, verbs, role):
    other, third = console.kube.another(), console.kube.another()
    for kube in (console.kube, other, third):
        kube.add_workflow("run")
    console.mirror()
    bind(console.kube, "User", "ana", verbs)
    bind(other, "Group", "ml", LIST)
    ana = client_of(user_with("ana", "admin", groups=["ml"]))  # a stored role counts for nothing
    assert comes_to_have(ana, {(role, console.kube.namespace), ("viewer", other.namespace)})
    assert len(ana.get("/api/v1/workflows").json()["items"]) == 2
    assert ana.get("/people/").status_code == 403


@pytest.mark.parametrize("logs", [False, True])
def test_logs_need_their_own_right(console, logs):
    row = console.load("stopped-before-exit-hook.v3.5.2")
    bind(console.kube, "User", "ana", LIST, logs)
    ana, pod = client_of(user_with("ana")), console.kube.list("Pod")[0]["metadata"]["uid"]
    comes_to_have(ana, {("viewer", row.namespace)})
    paths = [url_of(row, f"logs/{pod}/main/{end}/") for end in ("download", "stream")]
    paths.append(f"/api/v1/workflows/{row.uid}/logs/{pod}/main")
    assert [ana.get(path).status_code != 403 for path in paths] == [logs] * 3


def test_a_provider_cannot_hand_out_system_masters(console, configure):
    configure(kubernetes_group_prefix="")
    assert roles_of(client_of(user_with("eve", groups=["system:masters"]))) == set()


def test_it_asks_once_in_a_while_and_closes_when_it_gets_no_answer(transactional_db, kube, proxy, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(proxy.kubeconfig))
    row = InProcess(kube, None).load("stopped-before-exit-hook.v3.5.2")
    bind(kube, "User", "ana", LIST)
    comes_to_have(ana := client_of(user_with("ana")), {("viewer", row.namespace)})
    proxy.refuse()
    assert ana.get(url_of(row)).status_code == 200
    for name in ("VALID_SECONDS", "_RENEW_SECONDS"):
        monkeypatch.setattr(reviews, name, 0.5)
    answer = until(lambda: (answer := ana.get(url_of(row))).status_code == 403 and answer.text, "the end of the cache")
    assert "has not said what you may do" in answer
    proxy.resume()
    monkeypatch.setattr(reviews, "_PATIENCE_SECONDS", 0.1)
    until(lambda: ana.get(url_of(row)).status_code == 200, "the next answer")
