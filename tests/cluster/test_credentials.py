import json
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from reconciler.argo import Kind
from reconciler.cluster import ClusterError, ForbiddenError
from reconciler.cluster.client.kubeconfig import load_credentials


@pytest.fixture
def config(kube):
    return json.loads(kube.kubeconfig.read_text())


@pytest.fixture
def save(tmp_path):
    def saved(content, name="config"):
        (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
        return tmp_path / name

    return saved


def as_user(config, user):
    return config | {"users": [{"name": "test", "user": user}]}


def plugin(code):
    return {"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": sys.executable, "args": ["-c", code]}}


def test_it_reads_the_kubeconfig_again_when_a_token_has_expired(connect, kube, config, save):
    cluster = connect(save(as_user(config, {"token": "expired"})))
    with pytest.raises(ClusterError, match="sign in again"):
        cluster.list(Kind.WORKFLOW, kube.namespace)
    save(config)
    assert cluster.list(Kind.WORKFLOW, kube.namespace).items == []


def test_it_does_not_follow_a_rewritten_kubeconfig_to_another_server(connect, kube, proxy, config, save):
    cluster = connect(save(as_user(config, {"token": "expired"})))
    save(proxy.kubeconfig.read_text())
    with pytest.raises(ClusterError, match="another server"):
        cluster.list(Kind.WORKFLOW, kube.namespace)
    assert proxy.requests == []


def test_it_merges_several_files_as_kubectl_does(connect, kube, config, save, tmp_path):
    other = {"name": "other", "context": {"cluster": "test", "user": "test", "namespace": "elsewhere"}}
    files = [
        tmp_path / "absent",
        save("", "empty"),
        save({key: config[key] for key in ("contexts", "current-context", "users")}, "first"),
        save(as_user(config, {"token": "outranked"}) | {"contexts": [other], "current-context": "other"}, "second"),
    ]
    cluster = connect(*files)
    assert (cluster.user(), cluster.identity.default_namespace) == ("admin", kube.namespace)
    chosen = connect(*files, context="other").identity
    assert (chosen.default_namespace, chosen.key) == ("elsewhere", cluster.identity.key)


def test_it_acts_as_the_impersonated_user_and_with_no_more_rights(connect, kube, config, save):
    impersonating = {"token": kube.plane.token, "as": "ana"}
    cluster = connect(save(as_user(config, impersonating)))
    assert cluster.user() == "ana"
    with pytest.raises(ForbiddenError):
        cluster.list(Kind.WORKFLOW, kube.namespace)
    in_groups = connect(save(as_user(config, impersonating | {"as-groups": ["staff", "system:masters"]})))
    assert in_groups.list(Kind.WORKFLOW, kube.namespace).items == []


def test_it_says_when_the_right_that_is_missing_is_to_impersonate(connect, kube, save):
    limited = json.loads(kube.kubeconfig_to("list").read_text())
    limited["users"][0]["user"]["as"] = "ana"
    with pytest.raises(ClusterError, match="forbidden to impersonate"):
        connect(save(limited)).list(Kind.WORKFLOW, kube.namespace)


def test_it_takes_a_token_file_that_ends_with_a_line_break(connect, kube, config, save):
    user = {"tokenFile": str(save(kube.plane.token + "\n", "token"))}
    assert connect(save(as_user(config, user))).user() == "admin"


def test_it_does_not_quote_a_token_that_it_cannot_send(connect, kube, config, save):
    with pytest.raises(ClusterError, match="line break") as refusal:
        connect(save(as_user(config, {"token": "wrapped\nsecret"}))).list(Kind.WORKFLOW, kube.namespace)
    assert "secret" not in str(refusal.value)


def test_it_signs_in_through_a_plugin(connect, kube, config, save):
    answer = {"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential"}
    answer["status"] = {"token": kube.plane.token}
    assert connect(save(as_user(config, plugin(f"print({json.dumps(answer)!r})")))).user() == "admin"


def test_it_passes_on_why_a_plugin_failed(connect, config, save):
    with pytest.raises(ClusterError, match=r"plugin failed.*session expired"):
        connect(save(as_user(config, plugin("raise SystemExit('session expired')"))))


def test_it_gives_up_on_a_plugin_that_hangs(connect, config, save, monkeypatch):
    monkeypatch.setattr("reconciler.cluster.client.plugins.PLUGIN_SECONDS", 0.2)
    with pytest.raises(ClusterError, match="gave no answer"):
        connect(save(as_user(config, plugin("import time; time.sleep(10)"))))


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"certificate-authority": None}, "TLS certificate"),
        ({"certificate-authority": "absent.crt"}, "cannot be used"),
        ({"server": None}, "names no server"),
        ({"proxy-url": "ftp://127.0.0.1:1"}, "proxy"),
    ],
)
def test_it_says_what_is_wrong_with_a_clusters_entry(connect, kube, config, save, fields, complaint):
    entry = config["clusters"][0]
    entry["cluster"] = {key: value for key, value in (entry["cluster"] | fields).items() if value}
    with pytest.raises(ClusterError, match=complaint):
        connect(save(config)).list(Kind.WORKFLOW, kube.namespace)


def test_one_clusters_failing_plugin_is_not_laid_at_anothers_door(kube, config, save, monkeypatch):
    answer = {"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": "t"}}
    users = {
        "slow": f"import time; time.sleep(2); print({json.dumps(answer)!r})",
        "broken": "raise SystemExit('expired')",
    }
    config["users"] = [{"name": name, "user": plugin(code)} for name, code in users.items()]
    config["contexts"] = [{"name": name, "context": {"cluster": "test", "user": name}} for name in users]
    monkeypatch.setenv("KUBECONFIG", str(save(config)))

    with ThreadPoolExecutor() as pool:
        slow, broken = (pool.submit(load_credentials, name) for name in users)

    assert slow.result().user_name == "slow"
    assert "expired" in str(broken.exception())
