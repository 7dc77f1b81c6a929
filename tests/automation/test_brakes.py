"""Each brake, holding against a real API server. Every pass starts from the database alone, as cron's does."""

from concurrent.futures import Future
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from django.db import connection
from django.db.models import F
from django.test.utils import CaptureQueriesContext

from reconciler.actions import requests
from reconciler.actions.choosing import Request
from reconciler.actions.definition import NotOfferedError
from reconciler.actions.runner import execute
from reconciler.actors import Actor, Door
from reconciler.archive import retention
from reconciler.automation import brakes, supervision
from reconciler.automation.repairs import repair_due
from reconciler.cluster import read_all
from reconciler.conf import Retention
from reconciler.incidents import remarks
from reconciler.models import Action, Breaker, Coverage, Incident, Pause, Remark
from reconciler.reconcile.passes import run_pass
from reconciler.targets import policy_file
from reconciler.targets.policy_file import PolicyFile
from reconciler.targets.target import Target
from tests.support import recordings
from tests.support.held import hold
from tests.support.kinds import KINDS
from tests.support.proxy import is_write

KILLED_STEP = "resource-step-deadline.v4.1.2"
HELD = "deleted-with-no-artifacts.v3.5.10"
ANA = Actor("ana", Door.COMMAND)


@pytest.fixture
def governed(target, tmp_path):
    def make(text="", grace=timedelta()):
        if text:
            (tmp_path / "policy.toml").write_text(text)
        settings = replace(target.settings, home=tmp_path)
        return Target.register(target.cluster, settings, target.namespaces, grace, PolicyFile(settings))

    return make


@pytest.fixture
def cron(governed, one_pass):
    """One pass with --apply, and the outcomes of its actions."""
    return lambda *policy, **more: [each.outcome for each in one_pass(governed(*policy, **more), 25).repairs.actions]


def verdicts():
    return {f"{each.standing}: {each.verdict}" for each in Incident.objects.roots()}


def later(**length):
    """Move the records back, as if that much time had passed."""
    past = timedelta(**length)
    Action.objects.update(created_at=F("created_at") - past, ended_at=F("ended_at") - past)
    Breaker.objects.update(opened_at=F("opened_at") - past, cooling_since=F("cooling_since") - past)


def refuse_writes(proxy, number):
    proxy.answer(400, number, when=is_write)


@pytest.mark.parametrize(
    ("action", "verdict"),
    [
        ("report", "manual: Left to a person: rule 1 of the policy says only to report it."),
        ("ignore", "ignored: Ignored, by rule 1 of the policy."),
    ],
)
def test_it_leaves_what_the_policy_says_to(kube, cron, action, verdict):
    hold(kube, 2)
    kube.patch("Workflow", "held-1", {"metadata": {"labels": {"tier": "critical"}}})
    assert cron(f"[[rule]]\nselector = 'tier=critical'\naction = '{action}'") == ["verified"]
    assert (verdicts(), bool(kube.get("Workflow", "held-1"))) == ({verdict}, True)


def test_the_policys_grace_decides_when_an_incident_opens(kube, cron):
    kube.load(HELD)
    assert (cron("grace = '2h'", grace=None), verdicts()) == ([], set())
    assert cron("grace = '20m'", grace=None) == ["verified"]


def test_a_remedy_with_a_cost_runs_only_where_it_is_named(kube, cron):
    kube.load("deleted-and-gc-pod-failed.v4.1.2")
    rule = "[[rule]]\nkinds = ['artifact-gc-finalizer']\naction = 'repair'\nremedies = ['remove-gc-finalizer']\n"
    assert cron(rule + "namespaces = ['elsewhere']") == []
    assert verdicts() == {"manual: Left to a person: every repair has a cost, and the policy names none."}
    assert (cron(rule), kube.list("Workflow")) == (["verified"], [])


def test_a_named_remedy_does_not_run_on_a_guess(kube, proxy, cron):
    kube.load(KILLED_STEP)
    proxy.answer(403, 100, when=lambda method, path: "/pods" in path)
    assert cron("[[rule]]\nkinds = ['task-result-incomplete']\naction = 'repair'\nremedies = ['mark-reported']") == []
    assert verdicts() == {"manual: Left to a person: the diagnosis is not confirmed."}


@pytest.mark.parametrize("change", [{"annotations": {"refloat/exempt": "yes"}}, {"labels": {"tier": "critical"}}])
def test_an_exemption_holds_even_if_it_comes_after_the_mirror_was_read(kube, proxy, governed, one_pass, change):
    hold(kube, 1)
    one_pass(target := governed("[[rule]]\nselector = 'tier=critical'\naction = 'report'"))
    kube.patch("Workflow", "held-0", {"metadata": change})
    supervision.announce_repairs(target, is_daemon=True)
    assert repair_due(target, 25).attempted == 1
    one_pass(target, 25)
    assert (proxy.writes, Action.objects.count(), Incident.objects.get().standing) == ([], 0, "manual")


def test_no_unattended_request_gets_round_the_policy(kube, governed):
    name = kube.load("stopped-before-exit-hook.v3.5.2")
    request = Request(Actor("cron", Door.UNATTENDED), (kube.namespace, name), "", "close-nodes")
    with pytest.raises(NotOfferedError, match="does not permit"):
        requests.submit(governed("default = 'report'"), request, None)


def test_the_hourly_budget_lasts_between_passes(kube, cron):
    hold(kube, 5)
    assert (len(cron("[brakes]\nper_hour = 2")), cron(), len(kube.list("Workflow"))) == (2, [], 3)
    assert verdicts() == {"held: Held back: the budget of 2 repairs an hour is used up."}
    later(minutes=61)
    assert len(cron()) == 2


def test_it_backs_off_and_after_three_attempts_leaves_it_to_a_person(kube, proxy, cron):
    hold(kube, 1)
    refuse_writes(proxy, 10)
    assert cron("[breaker]\nenabled = false") == ["failed"]
    assert verdicts() == {"held: Attempt 1 of 3 did not work, and the next waits."}
    for minutes, outcomes in ((9, []), (2, ["failed"]), (19, []), (2, ["failed"]), (10_000, [])):
        later(minutes=minutes)
        assert cron() == outcomes, minutes
    assert verdicts() == {"held: It needs a person: Refloat has made 3 attempts on this run."}


def test_three_failures_open_the_breaker_and_only_a_trial_that_works_closes_it(kube, proxy, cron):
    hold(kube, 8)
    refuse_writes(proxy, 4)
    assert (cron(), cron()) == (["failed"] * 3, [])
    assert "3 unattended repairs in a row" in Breaker.objects.open().get().reason
    later(minutes=31)
    assert (cron(), cron(), Breaker.objects.open().count()) == (["failed"], [], 1)
    later(minutes=31)
    assert (cron(), Breaker.objects.open().count(), kube.list("Workflow")) == (["verified"] * 8, 0, [])


def test_a_storm_opens_the_breaker_for_its_kind_alone_and_closing_it_by_hand_lasts(kube, cron):
    hold(kube, 11)
    kube.load("stopped-before-exit-hook.v3.5.2")
    assert (cron(), Action.objects.get().name) == (["verified"], "close-nodes")
    assert verdicts() == {"held: Held back: the circuit breaker for this kind is open."}
    brakes.close_breaker(Breaker.objects.get(kind="artifact-gc-finalizer"), ANA)
    assert (cron(), Breaker.objects.get().closed_by) == (["verified"] * 11, "ana")


@pytest.mark.parametrize(
    ("stuck", "running", "minutes_ago", "last_look", "opens"),
    [
        pytest.param(3, 0, 0, None, False, id="not more than the number"),
        pytest.param(4, 11, 0, None, True, id="more than a quarter"),
        pytest.param(4, 12, 0, None, False, id="just a quarter"),
        pytest.param(4, 0, 40, None, False, id="an old backlog"),
        pytest.param(4, 0, 40, 60, True, id="since an hourly pass last looked"),
    ],
)
def test_what_counts_as_a_storm(kube, cron, stuck, running, minutes_ago, last_look, opens):
    if last_look:
        cron()
        Coverage.objects.update(supervised_at=F("supervised_at") - timedelta(minutes=last_look))
    hold(kube, stuck, minutes_ago)
    for index in range(running):
        kube.add_workflow(f"busy-{index}", {"phase": "Running", "startedAt": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"})
    assert (len(cron("[breaker]\nstuck = 3")), Breaker.objects.exists()) == (0 if opens else stuck, opens)


def test_the_front_of_a_storm_waits_for_the_rest(kube, cron):
    hold(kube, 1, minutes_ago=12, prefix="first")
    hold(kube, 3, minutes_ago=1)
    assert (cron("grace = '10m'\n[breaker]\nstuck = 3", grace=None), Incident.objects.count()) == ([], 1)
    assert Breaker.objects.get().reason.startswith("4 of 4 ")


@pytest.mark.parametrize(("renewed_seconds_ago", "outcomes"), [(600, []), (1, ["verified"]), (None, ["verified"])])
def test_it_waits_for_a_controller_that_is_known_to_be_down(kube, cron, renewed_seconds_ago, outcomes):
    hold(kube, 1)
    if renewed_seconds_ago:
        at = datetime.now(UTC) - timedelta(seconds=renewed_seconds_ago)
        spec = {"renewTime": f"{at:%Y-%m-%dT%H:%M:%S.%fZ}", "leaseDurationSeconds": 15}
        kube.create({"kind": "Lease", "metadata": {"name": "workflow-controller"}, "spec": spec})
    assert cron() == outcomes
    assert outcomes or verdicts() == {"held: Held back: Argo's controller is down. It has stopped renewing its Lease."}


def test_it_does_not_repair_from_a_stale_view(kube, proxy, governed, one_pass):
    hold(kube, 1)
    one_pass(target := governed())
    assert verdicts() == {"manual: Left to a person: nothing is running with `--apply`."}
    supervision.announce_repairs(target, is_daemon=True)
    assert (repair_due(target, 25, is_stale=lambda: True).attempted, proxy.writes) == (0, [])
    assert verdicts() == {"held: Held back: Refloat's view of the cluster is stale."}


def test_a_policy_that_goes_bad_holds_every_repair(kube, proxy, governed, one_pass, monkeypatch):
    hold(kube, 1)
    monkeypatch.setattr(policy_file, "SETTLE_SECONDS", 0)
    target = governed("default = 'repair'")
    target.policy.path.write_text("default = 'reprot'")
    one_pass(target, 25)
    assert (verdicts(), proxy.writes) == ({"held: Held back: the policy file has a mistake."}, [])


def test_a_pause_holds_repairs_but_not_a_person(kube, governed, cron):
    hold(kube, 2)
    brakes.pause(ANA, "upgrade", timedelta(hours=1))
    assert (cron(), verdicts()) == ([], {"held: Held back: ana has paused unattended repair."})
    target, request = governed(), Request(ANA, (kube.namespace, "held-0"), "", "repair")
    assert execute(target, requests.submit(target, request, None), ANA)[0].outcome == "verified"
    Pause.objects.update(ended_at=F("began_at"))
    assert cron() == ["verified"]


def test_a_pause_stops_a_repair_that_is_queued_but_has_not_written(kube, proxy, governed):
    hold(kube, 1)
    target, actor = governed(), Actor("cron", Door.UNATTENDED)
    action = requests.submit(target, Request(actor, (kube.namespace, "held-0"), "", "repair"), None)
    brakes.pause(ANA, "wait")
    assert (execute(target, action, actor)[0].outcome, proxy.writes) == ("skipped", [])


@pytest.mark.parametrize(("do", "undo"), [("acknowledge", "release"), ("mute", "unmute")])
def test_it_keeps_out_of_the_way_of_whoever_is_on_it(kube, governed, one_pass, cron, do, undo):
    hold(kube, 1)
    one_pass(governed())
    remarks.remark(Incident.objects.get(), ANA, Remark.What(do), length=timedelta(hours=1))
    assert (cron(), Incident.objects.get().standing) == ([], do + "d")
    remarks.remark(Incident.objects.get(), ANA, Remark.What(undo))
    assert cron() == ["verified"]


def test_a_repair_that_stays_due_is_held_back_after_all(kube, governed, one_pass):
    hold(kube, 1)
    supervision.announce_repairs(target := governed(), is_daemon=False)
    one_pass(target)
    assert verdicts() == {"due: `remove-gc-finalizer` runs unattended in the next pass."}
    Incident.objects.update(due_since=F("due_since") - supervision.OVERDUE)
    one_pass(target)
    assert verdicts() == {"held: `remove-gc-finalizer` is due, but no pass has got to it."}


def test_an_outage_does_not_turn_a_storm_into_an_old_backlog(kube, governed, cron):
    cron("[breaker]\nstuck = 1")
    Coverage.objects.update(supervised_at=F("supervised_at") - timedelta(hours=1))
    supervision.supervise(governed(), is_stale=True)
    hold(kube, 2, minutes_ago=40)
    assert (cron(), Breaker.objects.count()) == ([], 1)


def test_ignored_workflows_make_no_storm(kube, cron):
    hold(kube, 2)
    kube.patch("Workflow", "held-0", {"metadata": {"labels": {"tier": "toy"}}})
    assert cron("[[rule]]\nselector = 'tier=toy'\naction = 'ignore'\n[breaker]\nstuck = 1") == ["verified"]


@pytest.mark.parametrize("is_tripped", [False, True])
def test_an_open_breaker_holds_a_follow_up_of_its_kind(kube, governed, cron, is_tripped):
    name, now = kube.load("stopped-before-exit-hook.v3.5.2"), datetime.now(UTC)
    kube.patch("Workflow", name, {"metadata": {"finalizers": ["workflows.argoproj.io/artifact-gc"]}})
    target, actor = governed(), Actor("cron", Door.UNATTENDED)
    action = requests.submit(target, Request(actor, (kube.namespace, name), "", "close-nodes"), None)
    if is_tripped:
        Breaker.objects.create(
            cluster_id=target.cluster_id, kind="artifact-gc-finalizer", opened_at=now, cooling_since=now
        )
    # Deleted once its nodes are closed, which leaves it held.
    written = Future()
    written.add_done_callback(lambda _: kube.delete("Workflow", name))
    done = execute(target, action, actor, written)
    assert [each.name for each in done] == ["close-nodes", "remove-gc-finalizer"][: 2 - is_tripped]


def test_pruning_the_audit_log_gives_no_more_attempts(kube, proxy, cron):
    hold(kube, 1)
    refuse_writes(proxy, 1)
    assert cron("[brakes]\nattempts = 1") == ["failed"]
    later(days=2)
    retention.prune(Retention(None, None, timedelta(days=1)))
    assert cron() == []


def left_behind(kube, governed, one_pass, **metadata):
    """The held pod of a run that was seen and then deleted."""
    uid = kube.add_workflow("gone", **metadata)
    one_pass(governed())
    pod = next(each for each in recordings.load("pod-finalizer-after-workflow-deleted.v3.6.0") if each["kind"] == "Pod")
    owner = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Workflow", "name": "gone", "uid": uid}
    about = {"name": "gone-1", "ownerReferences": [owner], "labels": {"workflows.argoproj.io/workflow": "gone"}}
    kube.create(pod | {"metadata": about | {"finalizers": pod["metadata"]["finalizers"]}})
    kube.delete("Pod", "gone-1")
    kube.delete("Workflow", "gone")
    earlier = f"{datetime.now(UTC) - timedelta(hours=1):%Y-%m-%dT%H:%M:%SZ}"
    kube.plane.overwrite_metadata(KINDS["Pod"], kube.namespace, "gone-1", {"deletionTimestamp": earlier})


@pytest.mark.parametrize(("exempt", "outcomes"), [("true", []), ("false", ["verified"])])
def test_a_deleted_run_is_judged_by_the_labels_and_annotations_that_it_had(
    kube, governed, one_pass, cron, exempt, outcomes
):
    left_behind(kube, governed, one_pass, labels={"team": "ml"}, annotations={"refloat/exempt": exempt})
    assert cron("default = 'report'\n[[rule]]\nselector = 'team=ml'\naction = 'repair'") == outcomes
    assert outcomes or verdicts() == {"manual: Left to a person: the workflow has the annotation `refloat/exempt`."}


def test_a_slow_pass_does_not_open_again_what_another_has_repaired(kube, governed, one_pass, cron):
    left_behind(kube, governed, one_pass)
    reading = read_all((target := governed()).cluster, target.namespaces, target.settings)
    assert cron() == ["verified"]
    run_pass(target, reading, 0, lambda _: None)
    assert verdicts() == set()


def test_a_review_that_finds_nothing_new_takes_no_write_lock(kube, governed, cron):
    hold(kube, 2)
    target = governed()
    run_pass(target, read_all(target.cluster, target.namespaces, target.settings), 0, lambda _: None)
    with CaptureQueriesContext(connection) as queries:
        supervision.supervise(target)
    assert {query["sql"].split()[0] for query in queries} == {"SELECT"}
