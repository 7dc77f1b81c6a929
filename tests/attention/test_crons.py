"""CronWorkflows: their ticks and their incidents."""

import json

import pytest
from django.utils.html import strip_tags

from reconciler.argo import run_name
from reconciler.cluster.client.kube import KubeCluster
from reconciler.crons.reading import read_cron
from reconciler.models import CronWorkflow, Tick
from reconciler.targets.target import Target
from tests.attention.crons import MISSING, TEMPLATE, problems, strip
from tests.support.runs import add_cron, add_failure, add_history, add_running, add_success, ago, backdate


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
    add_cron(kube, **{"name": "etl"} | spec)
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


@pytest.mark.parametrize(
    ("schedule", "words"),
    [("@every 1h", "counts from whenever"), ("0 3 * * *", "Set spec.timezone")],
    ids=["every", "the controller's zone"],
)
def test_it_says_why_it_cannot_tell_the_ticks_and_claims_no_time_zone(console, refloat, kube, schedule, words):
    add_cron(kube, "etl", schedule, last=ago(days=1).replace(hour=2, minute=0, second=0))
    console.mirror()
    page = strip_tags(console.client.get(f"/crons/{kube.namespace}/etl/", follow=True).text)
    shown = refloat.use(kube.kubeconfig)("cron", "show", "etl").stdout
    for text in (page, shown):
        assert words in " ".join(text.replace("`", "").split())
        assert f"{schedule} in UTC" not in text
    assert refloat.json("cron", "show", "etl")["timezone"] == ""


def test_a_zone_in_the_schedule_itself_is_not_called_utc(refloat, kube):
    add_cron(kube, "etl", "CRON_TZ=Asia/Tokyo 0 12 * * *")
    add_cron(kube, "plain", "0 12 * * *")
    assert "0 12 * * *, concurrencyPolicy" in refloat.use(kube.kubeconfig)("cron", "show", "etl").stdout
    assert "0 12 * * * in UTC, concurrencyPolicy" in refloat("cron", "show", "plain").stdout
