"""Slow and hung steps, deadlines and approvals, on a real API server."""

import json
from dataclasses import replace
from datetime import timedelta
from zoneinfo import ZoneInfo

import pytest

from reconciler.cluster import read_case
from reconciler.incidents import remarks
from reconciler.mirror import mirror
from reconciler.models import Action, Incident, Remark, Workflow
from reconciler.plans import timestamp
from reconciler.rules import diagnose
from reconciler.utils import clock
from tests.support import until
from tests.support.kinds import Kind
from tests.support.kubelet import Kubelet
from tests.support.log_server import LogServer
from tests.support.passes import ANA
from tests.support.runs import add_history, add_running, ago
from tests.support.stand_in import standing_in

METRICS = Kind("Pod", "metrics.k8s.io/v1beta1")
NAMED = 'remedies = ["restart-step"]'


@pytest.fixture
def node(kube):
    with LogServer(kube) as server:
        yield server


@pytest.fixture
def use_cpu(kube):
    """The metrics API, served as a custom resource."""
    definition = METRICS.definition()
    definition["metadata"]["annotations"] = {"api-approved.kubernetes.io": "unapproved, for tests"}
    definition["spec"]["names"] = {"kind": "PodMetrics", "plural": "pods"}
    definitions = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
    kube.plane.request("POST", definitions, definition)
    until(lambda: kube.plane._serves(METRICS.path()), "the metrics API")

    def use(cpu):
        usage = [{"name": "wait", "usage": {"cpu": "900m"}}, {"name": "main", "usage": {"cpu": cpu}}]
        body = {"apiVersion": METRICS.api_version, "kind": "PodMetrics", "metadata": {"name": "run-pod"}}
        kube.plane.request("POST", METRICS.path(kube.namespace), body | {"containers": usage})

    yield use
    kube.plane.request("DELETE", f"{definitions}/pods.metrics.k8s.io")
    until(lambda: not kube.plane._serves(METRICS.path()), "the metrics API to go")


def logged(node, minutes_ago):
    node.logs["run-pod", "main"].append((ago(minutes=minutes_ago), b"a line\n"))


def found():
    incident = Incident.objects.open().get()
    return incident.kind, incident.finding["certainty"], [fact["text"] for fact in incident.finding["evidence"]]


@pytest.mark.parametrize(
    ("quiet_minutes", "cpu", "kind", "certainty", "sign"),
    [
        (100, "812n", "step-hung", "confirmed", "It uses no CPU to speak of."),
        (100, "1500m", "step-slow", "confirmed", "It uses 1.50 CPU."),
        (1, "0", "step-slow", "confirmed", "It last logged 1 min ago."),
        (100, None, "step-hung", "likely", "It last logged 1 h 40 min ago."),
        (None, None, "step-hung", "likely", "It has logged nothing."),
    ],
)
def test_its_log_and_its_cpu_tell_slow_from_hung(cron, kube, node, request, quiet_minutes, cpu, kind, certainty, sign):
    cron.grace = None
    add_history(kube)
    add_running(kube, "run", minutes=120, host=node.name)
    if quiet_minutes:
        logged(node, quiet_minutes)
    if cpu:
        request.getfixturevalue("use_cpu")(cpu)
    cron.look(most_repairs=5)
    assert found()[:2] == (kind, certainty)
    assert sign in found()[2]
    assert "running 2 h; usually 4 to 5 min, over 10 runs" in Incident.objects.get().finding["summary"]
    assert Workflow.objects.get(name="run").stuck_kind == (kind if kind == "step-hung" else "")
    assert "shutdown" not in kube.get("Workflow", "run")["spec"]


@pytest.mark.parametrize(("remedies", "is_confirmed", "restarts"), [("", True, 0), (NAMED, False, 0), (NAMED, True, 1)])
def test_a_step_is_restarted_unattended_only_as_the_policy_says(
    cron, kube, node, use_cpu, clock, remedies, is_confirmed, restarts
):
    add_history(kube)
    add_running(kube, "run", minutes=120, host=node.name)
    hung = kube.get("Pod", "run-pod")["status"]
    if is_confirmed:
        use_cpu("0")
    cron.settings = replace(cron.settings, verify_timeout=timedelta(minutes=2))
    cron.policy = f'default = "report"\n[[rule]]\nkinds = ["step-hung"]\naction = "repair"\nattempts = 1\n{remedies}'
    clock.run_at(8)
    with standing_in(kube, "run") as new_pods:
        cron.look(most_repairs=1)
        kube.patch("Pod", "run-pod", {"status": hung}, "status")
        kube.patch("Workflow", "run", {"status": {"nodes": {"run-2": {"startedAt": timestamp(ago(minutes=110))}}}})
        cron.look(most_repairs=1)

    assert ([action.outcome for action in Action.objects.all()], len(new_pods)) == (["verified"] * restarts, restarts)
    assert ("has made 1 attempt" in Incident.objects.open().get().verdict) == bool(restarts)


def test_progress_that_was_just_reported_is_a_sign_of_life(cron, kube, node):
    add_history(kube)
    add_running(kube, "run", minutes=120, host=node.name)
    kube.patch("Workflow", "run", {"status": {"nodes": {"run-2": {"progress": "70/100"}}}})
    Kubelet(kube).report(kube.get("Pod", "run-pod"), completed=False)
    cron.look()
    assert found()[0] == "step-slow"
    assert any(fact.startswith("Its progress is 70/100, last reported") for fact in found()[2])


@pytest.mark.parametrize(("runs", "minutes"), [(4, 600), (10, 30)])
def test_too_little_history_or_too_little_delay_is_no_finding(cron, kube, runs, minutes):
    add_history(kube, runs)
    add_running(kube, "run", minutes)
    cron.look()
    assert not Incident.objects.exists()


def add_siblings(kube, number):
    times = {"startedAt": timestamp(ago(minutes=119)), "finishedAt": timestamp(ago(minutes=117))}
    done = {"type": "Pod", "phase": "Succeeded", "templateName": "load", "boundaryID": "run", **times}
    nodes = {f"run-1{item}": done | {"id": f"run-1{item}", "name": f"run[0].load({item}:x)"} for item in range(number)}
    kube.patch("Workflow", "run", {"status": {"nodes": nodes | {"run-2": {"name": "run[0].load(99:x)"}}}})


@pytest.mark.sqlite
@pytest.mark.parametrize(("siblings", "is_found"), [(7, True), (4, False)])
def test_an_item_of_a_loop_is_compared_with_the_others(refloat, kube, siblings, is_found):
    add_running(kube, "run", minutes=120)
    add_siblings(kube, siblings)
    findings = refloat.use(kube.kubeconfig).json("diagnose", "-n", kube.namespace)["findings"]
    assert [finding["kind"] for finding in findings] == ["step-hung"] * is_found
    for finding in findings:
        assert "7 other items of its loop took 2 min" in finding["summary"]
        assert "Of earlier runs there is no baseline." in finding["evidence"]


def test_a_file_shows_no_signs_of_life_so_its_step_is_only_late(refloat, kube):
    add_running(kube, "run", minutes=120)
    add_siblings(kube, 7)
    dump = json.dumps({"kind": "List", "items": kube.list("Workflow") + kube.list("Pod")})
    report = refloat.json("diagnose", "-", input=dump)
    assert (report["findings"], [warning["kind"] for warning in report["warnings"]]) == ([], ["step-slow"])


def test_diagnose_a_dump_and_a_repair_all_see_the_stored_baselines(refloat, kube):
    add_history(kube)
    add_running(kube, "run", minutes=120)
    scope = ("-n", kube.namespace)
    assert refloat.use(kube.kubeconfig)("diagnose", *scope).returncode == 0
    assert refloat("reconcile", *scope).returncode == 1
    [finding] = refloat.json("diagnose", *scope)["findings"]
    [dumped] = refloat.beside("other").json("diagnose", "-", input=refloat("dump", "run").stdout)["findings"]
    assert (dumped["kind"], dumped["summary"]) == ("step-hung", finding["summary"])
    assert "Restart the step (confirm)" in refloat("repair", "run", "--dry-run").stdout


def test_a_limit_on_the_template_needs_no_history_and_overrides_it(cron, kube):
    add_history(kube)
    run = add_running(kube, "run", minutes=120)
    for limit, kinds in (("3h", []), ("90m", ["step-hung"])):
        run["spec"]["templates"][2]["metadata"] = {"annotations": {"refloat/limit": limit}}
        kube.patch("Workflow", "run", {"spec": run["spec"]})
        cron.look()
        assert list(Incident.objects.open().values_list("kind", flat=True)) == kinds
    assert "its limit is 1 h 30 min" in Incident.objects.get().finding["summary"]


def summaries():
    return [incident.finding["summary"] for incident in Incident.objects.open().filter(kind="deadline-missed")]


def test_it_warns_as_soon_as_a_deadline_is_going_to_be_missed(cron, kube, hooks):
    add_history(kube)
    add_running(kube, "in-time", 0, annotations={"refloat/done-by": f"{ago(minutes=-20):%H:%M}"})
    add_running(kube, "no-history", 0, annotations={"refloat/done-by": f"{ago(minutes=-2):%H:%M}"}, source="new")
    soon = ago(minutes=-2).astimezone(ZoneInfo("Asia/Kolkata"))
    add_running(kube, "too-late", 0, annotations={"refloat/done-by": f"{soon:%H:%M} Asia/Kolkata"})
    cron()
    [summary] = summaries()
    assert summary.startswith(f"It is meant to be done by {soon:%H:%M} Asia/Kolkata, and at its usual pace will be")
    assert [(body["about"], body["workflow"]) for body in hooks.bodies("ops")] == [("late", "too-late")]
    assert Workflow.objects.exclude(stuck_kind="").count() == 0


def test_the_policy_sets_a_limit_and_an_annotation_overrides_it(cron, kube):
    cron.policy += '[[rule]]\nnamespaces = ["test-*"]\nlimit = "1h"\n'
    add_running(kube, "over", 90)
    add_running(kube, "allowed", 90, annotations={"refloat/limit": "2h"}, source="other")
    add_running(kube, "misspelt", 1, annotations={"refloat/done-by": "six"}, source="third")
    cron.look()
    assert sorted(summaries()) == [
        "It is meant to take at most 1 h, and is 30 min over.",
        'Its annotation `refloat/done-by` is ignored: it is not a time of day; write it like "06:00" or '
        '"06:00 Europe/Berlin".',
    ]


def test_a_reader_without_the_history_ends_no_incident_that_rests_on_it(cron, kube):
    add_history(kube)
    add_running(kube, "run", minutes=120)
    target = cron.look()
    fresh = read_case(target.cluster, (kube.namespace, "run"), target.settings)
    mirror.record(target.cluster_id, [diagnose(fresh.case, fresh.now)], clock.now())
    assert (found()[0], Workflow.objects.get(name="run").stuck_kind) == ("step-hung", "step-hung")
    kube.finish("run")
    cron.look()
    assert not Incident.objects.open().exists()


def test_a_step_that_turns_from_slow_to_hung_keeps_its_alert_and_its_owner(cron, kube, node, hooks):
    add_history(kube)
    add_running(kube, "run", minutes=120, host=node.name)
    logged(node, 0)
    cron()
    remarks.remark(Incident.objects.get(), ANA, Remark.What.ACKNOWLEDGE)
    node.logs.clear()
    cron()
    assert list(Incident.objects.open().values_list("kind", "acknowledged_by")) == [("step-hung", "ana")]
    assert hooks.told("ops") == [("opened", "run")]


def test_an_approval_is_listed_after_hours_and_told_only_to_who_asks(cron, kube, hooks, causes):
    cron.grace = None
    cron.policy += hooks.table("approvers", 'kinds = ["approval-waiting"]')
    kube.load("healthy-suspend-node.v4.1.2", age=timedelta(hours=3))
    cron()
    assert causes() == []
    cron.policy += '[[rule]]\nkinds = ["approval-waiting"]\ngrace = "2h"\n'
    cron()
    assert [cause.category for cause in causes()] == ["approval"]
    assert (hooks.told("ops"), len(hooks.told("approvers"))) == ([], 1)
