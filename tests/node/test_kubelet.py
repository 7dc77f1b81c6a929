"""What needs a node but no Argo: why pods do not start, how they are deleted, and their logs."""

import json

import pytest
from playwright.sync_api import expect

from tests.support.browser import open_run
from tests.support.containers import DEAF, FOR_EVER, add_step_by_hand, await_state, running, state_of
from tests.support.kinds import KINDS
from tests.support.node import NODE
from tests.support.waiting import until


def await_cause(desk, cause, minutes=60):
    def found():
        finding = desk.finding("job", minutes)
        return finding and finding["cause"] == cause and finding

    return until(found, cause, seconds=90)


def test_a_missing_volume_is_read_from_the_events_and_supplying_it_starts_the_pod(kube, desk):
    main = running(volumeMounts=[{"name": "keys", "mountPath": "/keys"}])
    pod = add_step_by_hand(kube, "job", main, "Pending", volumes=[{"name": "keys", "secret": {"secretName": "keys"}}])

    finding = await_cause(desk, "A volume cannot be mounted")

    assert 'secret "keys" not found' in finding["evidence"][0]
    assert "FailedMount" in desk.follow(finding, "supply-what-is-missing")
    kube.create({"kind": "Secret", "metadata": {"name": "keys"}})
    await_state(kube, pod, "terminated")


def test_a_missing_secret_is_named_and_supplying_it_starts_the_pod(kube, desk):
    main = running(env=[{"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "keys", "key": "a"}}}])
    pod = add_step_by_hand(kube, "job", main, "Pending")

    finding = await_cause(desk, "A container cannot be created")

    assert 'secret "keys" not found' in desk.follow(finding, "supply-what-is-missing")
    kube.create({"kind": "Secret", "metadata": {"name": "keys"}, "stringData": {"a": "1"}})
    await_state(kube, pod, "terminated")


@pytest.mark.parametrize(
    ("fields", "cause", "words"),
    [
        ({"image": "example.test/Busybox:"}, "An image's name is malformed", "Correct the image's name"),
        ({"securityContext": {"runAsNonRoot": True}}, "A container would run as root", "`runAsUser`"),
    ],
)
def test_what_nothing_can_supply_is_put_down_to_the_workflow(kube, desk, fields, cause, words):
    add_step_by_hand(kube, "job", running() | fields, "Pending")

    remedies = {remedy["name"]: remedy for remedy in await_cause(desk, cause)["remedies"]}

    assert next(iter(remedies)) == ("correct-image" if "image" in fields else "correct-workflow")
    assert words in remedies["correct-workflow"]["effects"][0]


def test_a_sandbox_that_cannot_be_made_is_quoted(kube, desk):
    setting = {"name": "net.ipv4.ip_local_port_range", "value": "none"}
    add_step_by_hand(kube, "job", running(), "Pending", securityContext={"sysctls": [setting]})

    finding = await_cause(desk, "The kubelet reports FailedCreatePodSandBox")

    assert "ip_local_port_range" in finding["evidence"][0]
    assert f"Name:               {NODE}" in desk.follow(finding, "check-kubelet")


def test_lifting_a_scheduling_gate_as_advised_starts_the_pod(kube, desk):
    pod = add_step_by_hand(kube, "job", running(), "Pending", schedulingGates=[{"name": "example.test/approval"}])

    desk.follow(await_cause(desk, "A scheduling gate holds it"), "lift-gate")

    await_state(kube, pod, "terminated")


def test_a_pod_that_no_node_matches_starts_once_one_does(kube, desk, plane):
    pod = add_step_by_hand(kube, "job", running(), "Pending", nodeSelector={"pool": kube.namespace})

    assert "pool=" in desk.follow(await_cause(desk, "No node matches"), "make-room")

    plane.request("PATCH", KINDS["Node"].path(name=NODE), {"metadata": {"labels": {"pool": kube.namespace}}})
    await_state(kube, pod, "terminated")


def test_a_scheduler_that_does_not_run_is_named(kube, desk):
    add_step_by_hand(kube, "job", running(), "Pending", schedulerName="batch")

    finding = await_cause(desk, "No scheduler has looked at it")

    assert "no answer from batch" in finding["evidence"][0]
    assert desk.follow(finding, "check-scheduler")


def test_deleting_a_pod_has_worked_only_once_its_container_has_stopped(kube, desk, plane):
    pod = await_state(kube, add_step_by_hand(kube, "job", running(DEAF)), "running")
    kube.finish("job", pods_too=False)

    desk.repair("job", "pod-outlives-workflow", "delete-pod")

    assert not plane.is_running(pod, "main")


def test_an_eviction_is_told_apart_from_a_running_pod_and_from_a_deletion(kube, refloat, plane):
    pod = add_step_by_hand(kube, "job", running(DEAF), terminationGracePeriodSeconds=8)
    await_state(kube, pod, "running")
    refloat.use(kube.kubeconfig).start("reconcile", "--watch", "-n", kube.namespace).line_with("Watching")

    def says(words):
        until(lambda: any(words in json.loads(row["why"])["text"] for row in refloat.rows("workflow")), words)

    says("1 pod running")
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "job"}}
    plane.request("POST", KINDS["Pod"].path(kube.namespace, "job", "eviction"), eviction)
    says("1 pod being evicted (EvictionByEvictionAPI")
    until(lambda: not kube.get("Pod", "job"), "the pod to go")
    kube.patch("Workflow", "job", {"status": {"nodes": {"job": {"message": "pod deleted"}}}})
    kube.finish("job", "Error")
    says("pod evicted (EvictionByEvictionAPI")


def open_logs(kube, refloat, serve, page):
    refloat.use(kube.kubeconfig)
    serve("-n", kube.namespace)
    open_run(page, "job")
    page.get_by_role("link", name="Logs", exact=True).first.click()


def test_the_page_follows_a_log_to_its_end(kube, refloat, serve, page, desk):
    script = "echo first; until [ -e /tmp/go ]; do sleep 0.2; done; echo last"
    await_state(kube, add_step_by_hand(kube, "job", running(script)), "running")

    open_logs(kube, refloat, serve, page)
    expect(page.locator("#log")).to_contain_text("first")
    desk.kubectl("exec", "job", "--", "touch", "/tmp/go")

    expect(page.locator("#log")).to_contain_text("last")


def test_the_page_opens_on_an_init_container_that_hangs(kube, refloat, serve, page):
    init = running(f"echo fetching the input; {FOR_EVER}", name="init")
    await_state(kube, add_step_by_hand(kube, "job", running(), "Pending", initContainers=[init]), "running", "init")

    open_logs(kube, refloat, serve, page)

    expect(page.locator("#log")).to_contain_text("fetching the input")


def test_a_download_says_that_rotation_may_have_cut_its_start(kube, refloat, serve, page, desk):
    script = "seq 1 100000; sleep 4; while true; do echo later; sleep 1; done"
    await_state(kube, add_step_by_hand(kube, "job", running(script)), "running")
    until(lambda: desk.kubectl("logs", "job").startswith("later"), "the kubelet to rotate the log", seconds=60)

    open_logs(kube, refloat, serve, page)
    with page.expect_download() as download:
        page.locator("#log").get_by_role("link", name="Download").click()

    assert "its node has rotated that away" in download.value.path().read_text().splitlines()[0]


def test_a_silent_node_is_named_by_the_finding_the_log_and_terminate(kube, refloat, serve, page, desk, plane):
    pod = await_state(kube, add_step_by_hand(kube, "job", running(f"echo at work; {FOR_EVER}")), "running")

    with plane.node_lost():
        [warning] = desk.report(minutes=0)["warnings"]
        assert (warning["kind"], warning["cause"]) == ("node-lost", f"Node {NODE} is lost")
        said = desk.act("terminate", "job", minutes=0, env={"REFLOAT_VERIFY_TIMEOUT": "1s"})
        assert f"is on node {NODE}, which is not Ready" in said
        open_logs(kube, refloat, serve, page)
        expect(page.locator("#log")).to_contain_text(f"The log is on node {NODE}, which is not Ready.")

    assert "running" in state_of(kube, pod)


def test_a_pod_that_its_kubelet_does_not_stop_is_found_although_the_node_looks_ready(kube, desk, plane):
    await_state(kube, add_step_by_hand(kube, "job", running(FOR_EVER)), "running")

    with plane.kubelet_stopped():
        kube.delete("Pod", "job")
        assert desk.finding("job")["kind"] == "pod-not-terminating"
        assert desk.finding("job", minutes=0) is None
