"""The image and the chart on a real node, with only the chart's own rights."""

import json
import re
import subprocess

import pytest
import urllib3
from playwright.sync_api import expect

from tests.manual.tables import PROJECT
from tests.support import fleets, until
from tests.support.containers import await_state
from tests.support.databases import Postgres, Redis
from tests.support.held import hold
from tests.support.installs import CHART, Install, import_archive
from tests.support.namespaces import API_ADDRESS
from tests.support.programs import give_up
from tests.support.runs import add_success
from tests.support.specs import call, in_sequence

RELEASED = "d45c6b5"
UNATTENDED = {"enabled": True, "unattended": True}
pytestmark = pytest.mark.timeout(480)


@pytest.fixture(scope="module", autouse=True)
def _image(plane):
    import_archive("refloat-image.tar")


@pytest.fixture
def install(kube):
    with Install(kube) as made:
        yield made


def stuck_run(install, console, prefix="held"):
    hold(install.work, 1, minutes_ago=60, prefix=prefix)
    found = until(lambda: console.api(f"/workflows?kind=any&name={prefix}-0")["items"], "the run to be found", 60)
    return f"/api/v1/workflows/{found[0]['uid']}/actions"


def await_repair(install, name="held-0"):
    until(lambda: install.work.get("Workflow", name) is None, f"{name} to be repaired", 120)


def test_with_the_defaults_it_only_reads_until_repairs_are_turned_on(install, kube):
    fleets.install(argo := kube.another(), fleets.lease(), fleets.deployment(replicas=0), fleets.config_map())
    install.add_volume()
    [installing] = _commands_under("## 2. Install", "docs/deploy/helm.md")
    notes = install.run(installing)
    for line in _commands_under("## 3. Sign in", "docs/deploy/helm.md"):
        assert line.replace("-n refloat", f"-n {kube.namespace}") in notes
    console = install.follow(notes)
    actions = stuck_run(install, console)
    console.await_live()
    assert "held-0" in console.page()
    assert console.ask("POST", actions, {"name": "repair"}).status == 403
    assert [each["namespace"] for each in console.api("/fleet")["controllers"]] == [argo.namespace]

    argo.delete("Deployment", "workflow-controller")
    [upgrading] = _commands_under("## 4. Let it repair", "docs/deploy/helm.md")
    install.run(f"{upgrading} --set metrics.enabled=true")
    console = install.visit(signed_in_at=console)
    assert console.ask("POST", actions, {"name": "repair"}).status == 202
    await_repair(install)
    [pod] = install.pods()
    metrics = urllib3.request("GET", f"http://{pod['status']['podIP']}:9464/metrics")
    assert b"refloat_" in metrics.data
    over_ipv6 = "import urllib.request as r; print(r.urlopen('http://[::1]:8470/healthz').status)"
    assert install.run(f'kubectl exec deployment/refloat -- python3 -c "{over_ipv6}"') == "200\n"


@pytest.mark.parametrize("stage", ["v4.1.2"], indirect=True)
def test_a_person_repairs_a_real_run_in_the_browser(stage, page):
    order = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"generateName": "order-"}}
    manifest = json.dumps(order | {"data": {"try": "{{retries}}"}})
    resource = {"action": "create", "manifest": manifest, "successCondition": "data.try == 1"}
    provision = {"name": "provision", "resource": resource, "retryStrategy": {"retryPolicy": "Always", "limit": 1}}
    stage.submit("order", in_sequence([call("provision", "provision")], provision))
    pod = await_state(stage.kube, stage.pod(".provision(0)"), "running")
    until(stage.awaited_results, "an open task result")
    stage.kube.plane.signal(pod, "main", "SIGKILL")

    with Install(stage.kube.another()) as install:
        install.add_volume()
        notes = install.helm(repairs={"enabled": True}, policy='grace = "0s"')
        link = install.run(re.findall(r"kubectl .*", notes)[-1]).strip()
        page.goto(link.replace("http://127.0.0.1:8470", install.follow(notes).url))
        page.get_by_role("link", name="Mark the step as reported").click(timeout=300_000)
        page.get_by_role("dialog").get_by_role("button", name="Mark the step as reported").click()
        expect(page.locator("#recent")).to_contain_text("Worked", timeout=90_000)
    stage.wait_for_end()
    assert stage.status()["phase"] == "Succeeded"


def test_in_one_namespace_and_as_another_user_it_repairs_there_alone(install, kube):
    hold(elsewhere := kube.another(), 1, minutes_ago=60)
    install.add_volume()
    values = {"namespaces": [install.work.namespace], "controllerNamespaces": [], "runAsUser": 41000}
    console = install.follow(install.helm(repairs=UNATTENDED, **values))
    hold(install.work, 1, minutes_ago=60)
    await_repair(install)
    assert {run["namespace"] for run in console.api("/workflows")["items"]} == {install.work.namespace}
    assert elsewhere.get("Workflow", "held-0")


def test_as_a_cronjob_a_pass_repairs(install):
    install.add_volume()
    hold(install.work, 1, minutes_ago=60)
    retention = {"REFLOAT_KEEP_RUNS": "90d"}
    notes = install.helm(mode="cron", repairs=UNATTENDED, cron={"schedule": "0 0 29 2 *"}, settings=retention)
    install.run(re.search(r"kubectl .*", notes)[0])
    install.run("kubectl wait --for=condition=complete job/refloat-now --timeout=120s")
    assert "Worked" in install.run("kubectl logs job/refloat-now")
    assert "Deleted 0 runs" in install.run("kubectl logs job/refloat-now --container prune")
    await_repair(install)


def test_of_two_replicas_the_one_that_is_left_takes_over(install, kube, tmp_path):
    redis = Redis(tmp_path, API_ADDRESS)
    redis.start()
    install.callback(redis.stop)
    server = install.enter_context(Postgres(for_pods=True))
    urls = {"database": server.url(server.new_database()).replace("127.0.0.1", API_ADDRESS), "redis": redis.url}
    kube.create({"kind": "Secret", "metadata": {"name": "urls"}, "stringData": urls})
    values = {name: {"secret": "urls", "key": name} for name in urls} | {"repairs": UNATTENDED}
    first = install.follow(install.helm(**values))
    hold(install.work, 1, minutes_ago=60)
    await_repair(install)
    [leader] = install.pods()

    install.helm(replicas=2, **values)
    [standby] = {pod["metadata"]["name"] for pod in install.pods()} - {leader["metadata"]["name"]}
    second = install.visit(f"pod/{standby}", signed_in_at=first)
    until(lambda: redis.subscribers() == 2, "both to listen")
    kube.plane.signal(leader, "refloat", "KILL")
    kube.delete("Pod", leader["metadata"]["name"])
    hold(install.work, 1, minutes_ago=60, prefix="later")
    await_repair(install, "later-0")

    def repairs():
        return [each["outcome"] for each in second.api("/audit")["items"] if each["action"] == "remove-gc-finalizer"]

    until(lambda: repairs() == ["verified"] * 2, "each repair to be on record once", 150)


def test_an_upgrade_from_the_last_release_and_a_restore_lose_nothing(install, kube):
    def stored(console):
        runs = {(run["uid"], run["phase"], run["gone_at"]) for run in console.api("/workflows")["items"]}
        incidents = {(each["opened_at"], each["acknowledged_by"]) for each in console.api("/incidents")["items"]}
        by_token = urllib3.request("GET", f"{console.url}/api/v1/me", headers={"Authorization": f"Bearer {token}"})
        return runs, incidents, by_token.status, install.run(f"{inside} role list")

    import_archive(f"refloat-{RELEASED}.tar")
    if subprocess.run(["git", "cat-file", "-e", RELEASED], cwd=PROJECT, check=False).returncode:
        give_up(f"this clone lacks commit {RELEASED}")
    install.run(f"git -C {PROJECT} archive {RELEASED} deploy/helm | tar x")
    install.add_volume()
    values = {"repairs": {"enabled": True}, "controllerNamespaces": []}
    console = install.follow(install.helm("deploy/helm/refloat", image={"tag": RELEASED}, **values))
    inside = "kubectl exec deployment/refloat -- refloat"
    install.run(f"{inside} role grant operator ana@example.com")
    token = install.run(f"{inside} token create dashboard --role viewer").strip()
    stuck_run(install, console)
    install.run(f"{inside} incident ack {install.work.namespace}/held-0")
    add_success(install.work, "archived")
    until(lambda: console.api("/workflows?name=archived")["items"], "the run to be stored")
    install.work.delete("Workflow", "archived")
    until(lambda: console.api("/workflows?where=archived")["items"], "the run to be archived")
    before = stored(console)
    assert [len(before[0]), len(before[1]), before[2], "ana@example.com" in before[3]] == [2, 1, 200, True]

    [upgrading] = _commands_under("\n## Upgrade", "docs/deploy/upgrade.md")
    notes = install.run(f"{upgrading} --set image.tag=")
    assert json.dumps(install.pods()).count(f"refloat:{RELEASED}") == 0
    assert stored(install.visit(signed_in_at=console)) == before

    back_up, restore = _commands_under("## Back up and restore", "docs/deploy/upgrade.md")
    install.run(back_up)
    install.run("helm uninstall refloat --wait && kubectl delete pvc refloat")
    install.add_volume()
    install.helm(**values)
    install.run(restore)
    assert stored(install.follow(notes)) == before


def _commands_under(heading, page):
    section = (PROJECT / page).read_text().partition(heading)[2].partition("\n## ")[0]
    lines = re.findall(r"^(?:kubectl|helm) .*", section, re.MULTILINE)
    return [line.replace("deploy/helm/refloat", str(CHART)) for line in lines]
