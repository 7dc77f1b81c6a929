"""Suspending, resuming, running and backfilling a CronWorkflow."""

from datetime import timedelta

import pytest

from reconciler import BusyError, RefloatError
from reconciler.actions import requests, runner
from reconciler.actions.choosing import Request
from reconciler.actions.crons.choosing import cancel_backfill
from reconciler.actions.takeover import settle_abandoned
from reconciler.actors import Door
from reconciler.archive import erasure
from reconciler.argo import run_name
from reconciler.models import Action, CronWorkflow, Tick, Workflow
from reconciler.plans import timestamp
from tests.attention.crons import MISSING, TEMPLATE, problems, strip
from tests.support import until
from tests.support.kinds import KINDS
from tests.support.kubelet import PREFIX
from tests.support.passes import ANA
from tests.support.runs import add_cron, add_success, ago, backdate
from tests.support.specs import call, in_sequence


def act(target, kube, action, **params):
    request = Request(ANA, (kube.namespace, "etl"), "", f"cron-{action}", params)
    shown = requests.preview(target, request)
    queued = requests.submit(target, Request.agreed_to(ANA, shown), shown.fingerprint)
    return runner.execute(target, queued, ANA, stays=False)[0]


def go_on(target):
    for running in settle_abandoned(target, leaves_events=False, resumes={Door.COMMAND}, stays=False):
        running.ended.result()


def runs(kube):
    return sorted(run["metadata"]["name"] for run in kube.list("Workflow"))


def test_suspend_and_resume_are_verified_and_audited(target, kube, hourly):
    hourly()
    assert (act(target, kube, "suspend").outcome, kube.get("CronWorkflow", "etl")["spec"]["suspend"]) == (
        "verified",
        True,
    )
    with pytest.raises(RefloatError, match="suspended already"):
        act(target, kube, "suspend")
    assert (act(target, kube, "resume").outcome, kube.get("CronWorkflow", "etl")["spec"]["suspend"]) == (
        "verified",
        False,
    )
    assert [(str(action.subject), action.workflow) for action in Action.objects.all()] == [
        (f"{kube.namespace}/etl", None)
    ] * 2
    assert {event["involvedObject"]["kind"] for event in kube.list("Event")} == {"CronWorkflow"}


def test_a_run_by_hand_is_the_crons_own_and_overlapping_has_a_cost(target, kube, hourly):
    hourly(concurrencyPolicy="Forbid", workflowMetadata={"labels": {"team": "ml"}})
    first = act(target, kube, "run")
    [run] = kube.list("Workflow")
    assert run["metadata"]["labels"] == {PREFIX + "cron-workflow": "etl", "team": "ml"}
    assert (run["metadata"]["ownerReferences"][0]["name"], len(first.preview["costs"])) == ("etl", 0)
    assert first.outcome == "unverified"  # no controller has started it
    assert "although the concurrencyPolicy is Forbid" in act(target, kube, "run").preview["costs"][0]


def test_a_backfill_keeps_to_its_limit_and_goes_on_in_another_process(target, kube, hourly):
    ticks = hourly(missed=5)
    names = sorted(run_name("etl", tick) for tick in ticks[:5])
    action = act(target, kube, "backfill", at_once=2)
    go_on(target)
    assert runs(kube) == names[:2]
    assert kube.get("Workflow", names[0])["metadata"]["annotations"][PREFIX + "scheduled-time"] == timestamp(ticks[4])
    with pytest.raises(BusyError, match="under way"):
        act(target, kube, "backfill")
    for number, name in enumerate(names):
        kube.patch("Workflow", name, {"status": {"phase": "Running"}})
        assert len(runs(kube)) <= 2
        kube.delete("Workflow", name)  # as the cron's history limit does
        go_on(target)
        assert runs(kube) == names[number + 1 : number + 3]
    go_on(target)
    action.refresh_from_db()
    assert sorted(write["name"] for write in action.writes) == names
    with pytest.raises(RefloatError, match="has had its run"):
        act(target, kube, "backfill", ticks=f"{timestamp(ticks[4])}..{timestamp(ticks[0])}")


def test_a_backfill_never_doubles_a_tick(target, kube, hourly, one_pass):
    ticks = hourly(missed=4)
    add_success(kube, run_name("etl", ticks[0]), cron="etl")
    add_success(kube, run_name("etl", ticks[1]), cron="etl")
    add_success(kube, "by-hand", cron="etl", annotations={PREFIX + "scheduled-time": timestamp(ticks[2])})
    one_pass(target)
    kube.delete("Workflow", run_name("etl", ticks[1]))
    action = act(target, kube, "backfill", ticks=f"{timestamp(ticks[5])}..{timestamp(ticks[0])}", at_once=9)
    assert [write["name"] for write in action.writes] == [run_name("etl", ticks[5]), run_name("etl", ticks[3])]
    assert list(action.preview["losses"]) == [f"{timestamp(ticks[5])} may run a second time"]


@pytest.mark.parametrize("is_pruned", [False, True])
def test_a_run_by_hand_for_a_tick_counts_after_it_has_left_the_cluster(one_pass, target, kube, hourly, is_pruned):
    ticks = hourly(missed=1)
    one_pass(target)
    annotations = {PREFIX + "scheduled-time": timestamp(ticks[0])}
    add_success(kube, "by-hand", cron="etl", annotations=annotations)
    one_pass(target)
    kube.delete("Workflow", "by-hand")
    one_pass(target)
    if is_pruned:
        erasure.purge(Workflow.objects.all(), "ana", lambda _: None)
    else:
        Tick.objects.filter(at=ticks[0]).update(state="missed")
    with pytest.raises(RefloatError, match="No such tick was missed"):
        act(target, kube, "backfill")


def test_the_tick_that_argo_will_catch_up_is_left_to_argo(target, kube, hourly):
    ticks = hourly(missed=2, suspend=True, startingDeadlineSeconds=3600)
    with pytest.raises(RefloatError, match="itself if it can"):
        act(target, kube, "backfill", ticks=timestamp(ticks[0]))
    act(target, kube, "backfill", ticks=f"{timestamp(ticks[1])}..{timestamp(ticks[0])}", at_once=2)
    assert runs(kube) == [run_name("etl", ticks[1])]


def test_a_schedule_that_was_changed_before_the_first_look_has_missed_nothing(target, kube):
    old, new = (ago(hours=hours).replace(second=0) for hours in (8, 3))
    add_cron(kube, "etl", f"{old.minute} {old.hour} * * *", last=old, timezone="UTC")
    kube.plane.overwrite_metadata(KINDS["CronWorkflow"], kube.namespace, "etl", {"creationTimestamp": timestamp(old)})
    kube.patch("CronWorkflow", "etl", {"spec": {"schedules": [f"{new.minute} {new.hour} * * *"]}})
    with pytest.raises(RefloatError, match="No such tick was missed"):
        act(target, kube, "backfill")


def test_a_backfill_waits_while_its_template_is_missing(target, kube, hourly):
    kube.create(TEMPLATE)
    hourly(missed=2, workflowSpec=MISSING)
    act(target, kube, "backfill")
    kube.delete("WorkflowTemplate", "gone")
    kube.delete("Workflow", runs(kube)[0])
    go_on(target)
    assert runs(kube) == []
    kube.create(TEMPLATE)
    go_on(target)
    assert len(runs(kube)) == 1


def test_a_creation_whose_answer_was_lost_is_not_sent_again(target, kube, hourly):
    ticks = hourly(missed=2)
    action = act(target, kube, "backfill")
    lost = action.writes[0] | {"name": run_name("etl", ticks[0]), "result": "unknown"}
    Action.objects.update(writes=[*action.writes, lost])
    kube.patch("Workflow", run_name("etl", ticks[1]), {"status": {"phase": "Running"}})
    kube.finish(run_name("etl", ticks[1]))
    go_on(target)
    assert (runs(kube), Action.objects.get().outcome) == ([run_name("etl", ticks[1])], "unverified")


def test_a_cancelled_backfill_starts_no_more(target, kube, hourly):
    hourly(missed=3)
    action = act(target, kube, "backfill")
    assert cancel_backfill(action.cron, ANA).detail == "ana cancelled it after it had started 1 run."
    with pytest.raises(RefloatError, match="An earlier backfill's"):
        act(target, kube, "backfill")
    kube.delete("Workflow", runs(kube)[0])
    go_on(target)
    assert runs(kube) == []


@pytest.mark.parametrize(
    ("spec", "params", "words"),
    [
        ({"concurrencyPolicy": "Forbid"}, {"at_once": 2}, "one run at a time"),
        ({"workflowSpec": MISSING}, {}, "would fail at once"),
        ({"schedules": ["@every 1h"]}, {}, "no fixed ticks"),
        ({}, {"ticks": "2020-01-01T00:00:07Z"}, "had no tick at"),
        ({}, {"ticks": "2999-01-01..2999-02-01"}, "had no tick at"),
        ({}, {"ticks": "2020-01-01..2021-01-01"}, "at most 200 ticks"),
        ({}, {"ticks": "yesterday"}, "is not a time"),
        ({}, {"at_once": 0}, "parameters"),
    ],
)
def test_a_backfill_that_cannot_be_right_is_refused(target, kube, hourly, spec, params, words):
    hourly(missed=3, **spec)
    with pytest.raises(RefloatError, match=words):
        act(target, kube, "backfill", **params)
    assert runs(kube) == []


def test_the_page_and_the_api_preview_and_act(console, kube, hourly):
    ticks = hourly(missed=3)
    console.mirror()
    row = CronWorkflow.objects.get(namespace=kube.namespace)
    page = console.client.get(f"/crons/{kube.namespace}/etl/", follow=True)
    assert "Backfill 3 missed" in page.text
    chosen = console.client.get(page.redirect_chain[0][0] + "actions/cron-backfill/", {"tick": ticks[1].isoformat()})
    assert ("Backfill 1 tick" in chosen.text, timestamp(ticks[1]) in chosen.text) == (True, True)
    queued = console.client.post(
        f"/api/v1/crons/{row.uid}/actions", {"name": "cron-suspend"}, "application/json"
    ).json()
    until(lambda: Action.objects.get().ended_at, "the action")
    assert (queued["workflow"], queued["cron"]["name"]) == (None, "etl")
    assert console.client.get(f"/api/v1/crons/{row.uid}").json()["state"] == "suspended"
    assert [len(console.client.get(f"/api/v1/actions{query}").json()["items"]) for query in ("", "?on=cron")] == [0, 1]
    for address in ("/", "/audit/", f"/audit/{queued['id']}/", f"/api/v1/actions/{queued['id']}/before", "/crons/"):
        assert "etl" in console.client.get(address).text, address
    wrong = console.client.post(f"/api/v1/crons/{row.uid}/actions", {"name": "delete"}, "application/json")
    assert wrong.status_code == 400


def test_purging_a_run_erases_its_spec_from_the_record_of_the_action_that_made_it(target, kube, hourly, one_pass):
    hourly(workflowSpec=in_sequence([call("load")], arguments={"parameters": [{"name": "token", "value": "s3cr3t"}]}))
    act(target, kube, "run")
    assert "s3cr3t" in str(Action.objects.values_list("writes", "preview").get())
    kube.delete("Workflow", runs(kube)[0])
    one_pass(target)
    erasure.purge(Workflow.objects.all(), "ana", lambda _: None)
    assert "s3cr3t" not in str(Action.objects.values_list("writes", "preview").get())
    assert Action.objects.get().case_before is None


def test_one_that_follows_its_controllers_time_zone_has_no_ticks_in_utc(one_pass, target, kube):
    in_utc = ago(minutes=30).replace(second=0)
    add_cron(kube, "etl", f"{in_utc.minute} {in_utc.hour} * * *", last=in_utc - timedelta(hours=1))
    backdate(kube, "CronWorkflow", "etl", days=5)
    one_pass(target)
    assert (problems(), strip()) == ({}, [("ran", "")])
    with pytest.raises(RefloatError, match="no timezone"):
        act(target, kube, "backfill")
