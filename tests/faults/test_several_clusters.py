import json
import socket
from functools import partial

import pytest

from tests.support import until
from tests.support.held import hold
from tests.support.proxy import Proxy
from tests.support.replicas import Replica

pytestmark = pytest.mark.slow


def joined(file, **kubeconfigs):
    """One kubeconfig, with a context for each of these."""
    config = {"apiVersion": "v1", "kind": "Config", "clusters": [], "users": [], "contexts": []}
    for name, path in kubeconfigs.items():
        one = json.loads(path.read_text())
        config["clusters"].append(one["clusters"][0] | {"name": name})
        config["users"].append(one["users"][0] | {"name": name})
        config["contexts"].append({"name": name, "context": {"cluster": name, "user": name}})
    file.write_text(json.dumps(config))
    return file


@pytest.fixture
def two(refloat, kube, proxy, tmp_path):
    """Two namespaces of one API server stand for two clusters, each behind its own address."""
    other = kube.another()
    with Proxy(kube.plane) as other_proxy:
        refloat.use(joined(tmp_path / "kubeconfig", a=proxy.kubeconfig, b=other_proxy.kubeconfig))
        refloat.env["REFLOAT_CLUSTERS"] = f"east=a {kube.namespace}, west=b {other.namespace}"
        yield other, other_proxy


def listed(console):
    return {(each["cluster"], each["name"]) for each in console.api("/workflows")["items"]}


def test_one_that_is_down_shows_as_stale_and_holds_up_no_other(refloat, kube, proxy, two):
    west, wests_proxy = two
    kube.add_workflow("same")
    west.add_workflow("same")
    console = Replica(refloat, "--apply")
    console.await_live()
    assert listed(console) == {("east", "same"), ("west", "same")}

    wests_proxy.refuse()
    hold(kube, 1, minutes_ago=60)
    hold(west, 1, minutes_ago=60)
    console.await_banner("west: Stale since")
    until(lambda: not kube.get("Workflow", "held-0"), "the repair in the east", 60)
    assert [each["name"] for each in console.api("/clusters")["clusters"] if each["is_stale"]] == ["west"]

    wests_proxy.resume()
    until(lambda: not west.get("Workflow", "held-0"), "the repair in the west", 60)
    assert [(path.split("/")[5]) for _, path in proxy.writes + wests_proxy.writes] == [kube.namespace, west.namespace]


def test_one_that_never_answers_holds_up_no_start(refloat, kube, plane, tmp_path):
    kube.add_workflow("here")
    with socket.create_server(("127.0.0.1", 0)) as mute:
        slow = plane.write_kubeconfig(server=f"http://127.0.0.1:{mute.getsockname()[1]}")
        refloat.use(joined(tmp_path / "kubeconfig", slow=slow, quick=kube.kubeconfig))
        console = Replica(refloat, env={"REFLOAT_CLUSTERS": f"slow=slow, typo=none, quick=quick {kube.namespace}"})
        until(lambda: listed(console) == {("quick", "here")}, "the quick cluster's run")
        console.await_banner("typo: No data yet")
        assert "Reading slow for the first time" in (page := console.page()) or "slow: No data yet" in page
        assert console.running.stop() == 0


def test_a_single_pass_reports_on_those_that_answer(refloat, kube, two):
    hold(kube, 1, minutes_ago=60)
    two[1].refuse()
    done = refloat("reconcile", "-o", "json")
    assert (done.returncode, "west" in done.stderr, "Cannot reach" in done.stderr) == (2, True, True)
    assert [each["cluster"] for each in json.loads(done.stdout)["findings"]] == ["east"]


def test_a_command_for_one_cluster_must_name_it(refloat, kube, two):
    hold(kube, 1, minutes_ago=60)
    assert "choose one with --context" in refloat("diagnose").stderr
    assert [refloat("diagnose", "--context", name).returncode for name in ("east", "west", "north")] == [1, 0, 2]


def test_several_namespaces_need_no_right_to_the_cluster(refloat, kube):
    other, unwatched = kube.another(), kube.another()
    kubeconfig = kube.kubeconfig_to("get list watch")
    for kind in ("Role", "RoleBinding"):
        for each in kube.list(kind):
            other.create(each | {"metadata": {"name": each["metadata"]["name"]}})
    console = Replica(refloat.use(kubeconfig), "-n", kube.namespace, "-n", other.namespace)
    for each in (unwatched, kube, other):
        each.add_workflow(f"in-{each.namespace}")
    until(lambda: len(listed(console)) == 2, "both runs")
    console.await_live()
    assert {name for _, name in listed(console)} == {f"in-{kube.namespace}", f"in-{other.namespace}"}


def test_each_has_its_own_argo(refloat, kube, two):
    other, _ = two
    for each in (kube, other):
        each.add_workflow("large", {"phase": "Running", "offloadNodeStatusVersion": "fnv:1"})
    refloat.env |= {
        "REFLOAT_ARGO_URL": "https://argo.example.com",
        "REFLOAT_ARGO_URL__WEST": "https://west.example.com",
    }
    refloat.env["REFLOAT_ARGO_DATABASE_URL__WEST"] = "postgresql://me:hunter22@127.0.0.1:1/west"
    notes = {name: " ".join(refloat.json("diagnose", "--context", name)["notes"]) for name in ("east", "west")}
    assert ("Set REFLOAT_ARGO_DATABASE_URL" in notes["east"], "127.0.0.1:1/west" in notes["west"]) == (True, True)
    assert "127.0.0.1:1/west" in refloat("archive", "import", "--context", "west").stderr

    console = Replica(refloat)
    for each, host in ((kube, "argo"), (other, "west")):
        [run] = until(partial(_runs_in, console, each.namespace), "the run")
        page = console.page(f"/workflows/{each.namespace}/large/{run['uid']}/")
        assert f"https://{host}.example.com/workflows/" in page

    done = refloat("brakes", env={"REFLOAT_ARGO_URL__WETS": "https://west.example.com"})
    assert (done.returncode, "REFLOAT_ARGO_URL__WETS is for no cluster" in done.stderr) == (2, True)


def _runs_in(console, namespace):
    return console.api(f"/workflows?namespace={namespace}")["items"]
