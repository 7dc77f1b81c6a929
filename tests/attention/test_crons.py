"""CronWorkflows: their ticks, their incidents, and the actions on them."""

import json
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
from reconciler.cluster.client.kube import KubeCluster
from reconciler.crons.reading import read_cron
from reconciler.crons.summaries import summaries_of
from reconciler.models import Action, CronWorkflow, Incident, Tick, Workflow
from reconciler.plans import timestamp
from reconciler.targets.target import Target
from reconciler.utils import clock as product_clock
from tests.support import until
from tests.support.kinds import KINDS
from tests.support.kubelet import PREFIX
from tests.support.passes import ANA
from tests.support.runs import add_cron, add_failure, add_history, add_running, add_success, ago, backdate
from tests.support.specs import call, in_sequence

TEMPLATE = {"kind": "WorkflowTemplate", "metadata": {"name": "gone"}, "spec": {}}
MISSING = {"workflowTemplateRef": {"name": "gone"}}


def strip(name="etl"):
    [summary] = summaries_of([CronWorkflow.objects.get(name=name)], product_clock.now(), past=200, coming=1)
    return [(tick.state, tick.why) for tick in reversed(summary.ticks)]


def problems():
    return {incident.cron.name: incident.finding["summary"] for incident in Incident.objects.open().exclude(cron=None)}


def test_each_tick_is_run_failed_running_missed_or_unknown(cron, kube, hourly):
    ticks = hourly(missed=1)
    add_running(kube, run_name("etl", ticks[1]), 1, cron="etl")
    add_failure(kube, run_name("etl", ticks[2]), cron="etl")
    add_success(kube, run_name("etl", ticks[3]), cron="etl")
    cron.look()
    cron.look()
    assert [state for state, _ in strip()] == ["missed", "running", "failed", "succeeded", *["unknown"] * 20]


def test_it_says_why_ticks_were_missed_and_only_some_reasons_are_incidents(cron, kube, hourly):
    holder = add_running(kube, "holder", 200, cron="held")
    backdate(kube, "Workflow", "holder", minutes=200)
    hourly("held", missed=3, concurrencyPolicy="Forbid", active=[holder])
    hourly("suspended", missed=3, suspend=True)
    hourly("conditional", missed=3, when="{{= false }}")
    hourly("invalid", missed=24, workflowSpec=MISSING)
    refusal = {"type": "SubmissionError", "status": "True", "message": "exceeded quota"}
    hourly("refused", missed=3, status={"conditions": [refusal]})
    hourly("fine")
    cron.grace = None
    cron.look()
    assert {name: strip(name)[0] for name in CronWorkflow.objects.values_list("name", flat=True)} == {
        "held": ("missed", "It was held by holder"),
        "suspended": ("skipped", "It is suspended"),
        "conditional": ("skipped", "Its `when` condition may be false"),
        "invalid": ("missed", "Its spec is invalid: the WorkflowTemplate gone does not exist"),
        "refused": ("missed", "SubmissionError: exceeded quota"),
        "fine": ("ran", ""),
    }
    assert problems() == {
        "held": "CronWorkflow held has missed 3 ticks: it is held by holder.",
        "invalid": "CronWorkflow invalid starts no runs. "
        "Its spec is invalid: the WorkflowTemplate gone does not exist.",
        "refused": "CronWorkflow refused has missed 3 ticks: SubmissionError: exceeded quota.",
    }


def test_a_controller_that_is_down_is_one_cause_for_crons_and_runs(cron, kube, hourly, causes):
    lease = {"holderIdentity": "c", "leaseDurationSeconds": 15, "renewTime": f"{ago(hours=3):%FT%T}.000000Z"}
    kube.create({"kind": "Lease", "metadata": {"name": "workflow-controller"}, "spec": lease})
    kube.create({"kind": "Workflow", "metadata": {"name": "new"}, "spec": {}})
    backdate(kube, "Workflow", "new", hours=1)
    hourly("etl", missed=2)
    hourly("report", missed=2)
    cron.look()
    assert [(cause.lead.kind, cause.runs, cause.crons) for cause in causes()] == [("never-picked-up", 1, 2)]
    assert strip()[0] == ("missed", "Argo's controller is down")


def test_a_run_that_usually_overlaps_the_next_ticks_is_no_incident(cron, kube, hourly):
    for number in range(5):
        add_success(kube, f"earlier-{number}", seconds=4 * 3600, cron="etl")
    holder = add_running(kube, "holder", 200, cron="etl")
    backdate(kube, "Workflow", "holder", minutes=200)
    hourly(missed=3, concurrencyPolicy="Forbid", active=[holder])
    cron.look()
    assert (problems(), strip()[0][0]) == ({}, "missed")


def test_one_that_a_hung_run_holds_appears_under_that_run(cron, kube, hourly, causes, hooks):
    add_history(kube, cron="etl")
    holder = add_running(kube, "holder", 100, cron="etl")
    backdate(kube, "Workflow", "holder", minutes=100)
    hourly(missed=2, concurrencyPolicy="Forbid", active=[holder])
    cron()
    assert [(cause.lead.kind, cause.extent) for cause in causes()] == [("step-hung", "1 run, 1 cron")]
    assert [body["summary"].rpartition(". ")[2] for body in hooks.bodies("ops")] == ["It also holds up 1 CronWorkflow."]
    kube.finish("holder", "Succeeded")
    kube.patch("CronWorkflow", "etl", {"status": {"active": []}})
    cron()
    assert (causes(), [body["event"] for body in hooks.bodies("ops")]) == ([], ["opened", "ended"])


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"schedules": ["61 * * * *"]}, 'its schedule "61 * * * *" cannot be used'),
        ({"schedules": ["* * * * * *"]}, "it needs five fields"),
        ({"schedules": []}, "it has no schedule"),
        ({"timezone": "Mars/Olympus"}, "the time zone Mars/Olympus is unknown"),
        ({"concurrencyPolicy": "forbid"}, '"forbid" is not a concurrencyPolicy'),
        ({"workflowSpec": MISSING}, "the WorkflowTemplate gone does not exist"),
        ({"workflowSpec": {"entrypoint": "mian", "templates": [{"name": "main"}]}}, 'names the template "mian"'),
        ({"name": "x" * 53}, "longer than 52 characters"),
    ],
)
def test_diagnose_reports_one_that_was_invalid_from_birth(refloat, kube, spec, words):
    add_cron(kube, **{"name": "etl", "schedule": "0 3 1 1 *"} | spec)
    add_cron(kube, "fine", "0 0 30 2 *")
    done = refloat.use(kube.kubeconfig)("diagnose", "-n", kube.namespace, "--grace", "0s", "-o", "json")
    [finding] = json.loads(done.stdout)["findings"]
    assert (done.returncode, finding["kind"], finding["workflow"]) == (1, "schedule-missed", "")
    assert words in finding["summary"]


def test_a_file_of_unknown_age_shows_what_is_invalid_but_no_missed_tick(refloat, kube, hourly):
    hourly("old", missed=10)
    hourly("no-template-in-the-file", workflowSpec=MISSING)
    hourly("bad-zone", timezone="Nowhere")
    done = refloat("diagnose", "-", "-o", "json", input=json.dumps(kube.list("CronWorkflow")))
    assert [finding["cron"] for finding in json.loads(done.stdout)["findings"]] == ["bad-zone"]


def test_crons_that_lack_one_template_are_one_cause_which_ends_when_it_is_created(cron, kube, hourly, causes, hooks):
    hourly("etl", missed=24, workflowSpec=MISSING)
    hourly("report", missed=24, workflowSpec=MISSING)
    cron()
    assert [(cause.category, cause.crons) for cause in causes()] == [("schedule", 2)]
    kube.create(TEMPLATE)
    cron()
    assert [(body["event"], body["about"], body["count"]) for body in hooks.bodies("ops")] == [
        ("opened", "schedule", 2),
        ("ended", "schedule", 2),
    ]


def test_a_template_that_is_deleted_and_made_again_at_once_raises_nothing(cron, kube, hourly, hooks):
    kube.create(TEMPLATE)
    hourly(workflowSpec=MISSING)
    cron.grace = None
    cron()
    kube.delete("WorkflowTemplate", "gone")
    cron()
    assert (hooks.bodies("ops"), CronWorkflow.objects.get().hindrance) == ([], "invalid")


def test_a_reader_who_may_not_see_templates_closes_no_incident(cron, kube, hourly, monkeypatch):
    hourly(missed=24, workflowSpec=MISSING)
    cron()
    rights = [{"apiGroups": ["argoproj.io"], "resources": ["workflows", "cronworkflows"], "verbs": ["get", "list"]}]
    monkeypatch.setenv("KUBECONFIG", str(kube.kubeconfig_for(rights)))
    weak = Target.register(KubeCluster(None, cron.settings), cron.settings, [kube.namespace], None)
    read_cron(weak, (kube.namespace, "etl"))
    assert list(problems()) == ["etl"]


def test_an_old_error_of_one_with_a_condition_raises_nothing(cron, hourly):
    for name, error in (("quota", "SubmissionError"), ("spec", "SpecError")):
        conditions = [{"type": error, "status": "True", "message": "no"}]
        hourly(name, missed=3, when="{{= false }}", status={"conditions": conditions})
    cron.look()
    assert list(problems()) == ["spec"]


def test_one_that_follows_its_controllers_time_zone_has_no_ticks_in_utc(one_pass, target, kube):
    in_utc = ago(minutes=30).replace(second=0)
    add_cron(kube, "etl", f"{in_utc.minute} {in_utc.hour} * * *", last=in_utc - timedelta(hours=1))
    backdate(kube, "CronWorkflow", "etl", days=5)
    one_pass(target)
    assert (problems(), strip()) == ({}, [("ran", "")])
    with pytest.raises(RefloatError, match="no timezone"):
        act(target, kube, "backfill")


def test_ticks_that_passed_while_it_was_suspended_raise_nothing_after_a_resume(cron, kube, hourly):
    hourly(missed=5, suspend=True)
    cron.look()
    kube.patch("CronWorkflow", "etl", {"spec": {"suspend": None}})
    cron.look()
    assert problems() == {}


def test_ticks_are_bounded_and_go_with_their_cron(cron, kube):
    add_cron(kube, "etl", "* * * * *", suspend=True)
    backdate(kube, "CronWorkflow", "etl", days=400)
    cron.look()
    assert (Tick.objects.count(), Tick.objects.latest("at").at > ago(minutes=3)) == (200, True)
    kube.delete("CronWorkflow", "etl")
    cron.look()
    assert (Tick.objects.count(), CronWorkflow.objects.count()) == (0, 0)


def test_next_ticks_are_in_its_own_time_zone(refloat, kube):
    add_cron(kube, "etl", "30 6 * * *", timezone="Asia/Kolkata")
    [listed] = refloat.use(kube.kubeconfig).json("cron", "list", "-n", kube.namespace)["crons"]
    assert (listed["next_ticks"][0][10:], listed["state"]) == ("T06:30:00+05:30", "on-schedule")
    assert "06:30 IST" in refloat("cron", "show", "etl").stdout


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
