"""Failed runs by their cause."""

from dataclasses import replace
from datetime import timedelta

import msgspec
import pytest

from console.services.failures import log_of
from reconciler.actors import Grant, Role
from reconciler.argo import Workflow as Parsed
from reconciler.argo import run_name
from reconciler.conf import Settings
from reconciler.history.changes import comparison_for
from reconciler.history.groups import groups_of, still_failed
from reconciler.incidents.failing import incident_of
from reconciler.models import Action, Batch, Failure, Incident
from reconciler.policy.authority import NotAllowedError
from reconciler.rules.failures import failure_of
from reconciler.utils import clock
from tests.support import until
from tests.support.console import client_of, user_with
from tests.support.kubelet import PREFIX
from tests.support.log_server import LogServer
from tests.support.passes import ANA
from tests.support.runs import OUT_OF_MEMORY, add_cron, add_failure, add_running, add_success, ago, run_of


def cause_of(message, name="etl-x7k2p", host="node-a"):
    run = run_of(name, "Failed", ago(minutes=2), ago(minutes=1), message=message, host=host)
    return failure_of(Parsed.parse(msgspec.json.encode(run)), {})[0]


def groups():
    return groups_of(Failure.objects.all(), ago(hours=12), clock.now()).groups


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (OUT_OF_MEMORY, "OOMKilled (exit code 137)"),
        ("Error (exit code 1): row 17 of 1,200 took 3.5s", "main: Error (exit code 1): row 9 of 80 took 12s"),
        ("job 0b6f3c1e-52d4-4c0a-9a57-7e1d2f8b6c44 failed", "job ffffffff-aaaa-4c0a-9a57-abcdefabcdef failed"),
        ("at 2026-12-25T03:00:00Z: dial 10.0.0.7:5432", "at 2026-12-26 04:10:00.123+01:00: dial 10.12.3.250:5432"),
        ('pods "etl-x7k2p-load-123" is forbidden', 'pods "etl-bcdfg-load-4000000" is forbidden'),
        ("node node-a was low on memory", "node ip-b was low on memory"),
        ("using 1200Mi after 1m30s", "using 1228804Ki after 45s"),
        ("commit 9fceb02d0ae is gone", "commit 1234567 is gone"),
        ("job migrate-bxz2q failed", "job migrate-hjklm failed"),
    ],
)
def test_ids_and_numbers_do_not_split_a_cause(one, other):
    assert cause_of(one) == cause_of(other, "etl-bcdfg", "ip-b")


def test_the_reason_the_exit_code_and_the_words_do():
    messages = [OUT_OF_MEMORY, "Error (exit code 137)", "Error (exit code 1)", "Error (exit code 1): no disk", ""]
    messages.append("wait: OOMKilled (exit code 137)")
    assert len(set(map(cause_of, messages))) == len(messages)
    assert cause_of(OUT_OF_MEMORY).title == 'Step "load": OOMKilled (exit code 137)'


def test_live_and_archived_runs_are_grouped_with_their_templates_nodes_and_times(cron, kube):
    add_failure(kube, "long-ago", "Error (exit code 1)", minutes_ago=3000)
    add_failure(kube, "again", "Error (exit code 1)")
    add_failure(kube, "another-step", step="send")
    for number in range(5):
        add_failure(
            kube, f"oom-{number}", minutes_ago=10 + 100 * number, source=f"t{number % 2}", host=f"n{number % 3}"
        )
    cron.look()
    kube.delete("Workflow", "oom-4")
    cron.look()
    largest, *others = groups()
    assert (largest.count, sum(largest.bars), largest.bars[-1], largest.is_new) == (5, 5, 1, True)
    assert [(tally.name, tally.count) for tally in largest.templates] == [("t0", 3), ("t1", 2)]
    assert ({tally.name for tally in largest.nodes}, largest.latest_run) == ({"n0", "n1", "n2"}, "oom-0")
    assert abs(largest.last_seen - largest.first_seen - timedelta(minutes=400)) < timedelta(seconds=30)
    assert {(group.step, group.count, group.is_new) for group in others} == {("load", 1, False), ("send", 1, True)}


def test_it_shows_what_changed_since_the_last_success_before_it(cron, kube):
    add_success(kube, "older", minutes_ago=900, image="example.test/tool:0")
    add_success(kube, "good", parameters={"rows": "10", "same": "x"})
    add_failure(
        kube, "bad", image="example.test/tool:2", memory="256Mi", parameters={"rows": "9000", "same": "x"}, host="b"
    )
    add_success(kube, "later", minutes_ago=1, image="example.test/tool:3")
    cron.look()
    comparison = comparison_for(groups()[0].key)
    assert comparison.last_success.name == "good"
    assert [tuple(vars(change).values()) for change in comparison.changes] == [
        ("image", "load", "example.test/tool:1", "example.test/tool:2"),
        ("parameter", "rows", "10", "9000"),
        ("template", "load.container.resources.limits.memory", "1Gi", "256Mi"),
        ("node", "load", "node-a", "b"),
    ]


def test_masked_values_are_not_taken_for_changes(cron, kube, configure):
    configure(mask_values=True)
    add_success(kube, "good", parameters={"token": "s3cr3t"})
    add_failure(kube, "bad", parameters={"token": "s3cr3t"})
    cron.look()
    comparison = comparison_for(groups()[0].key)
    assert (comparison.changes, comparison.is_masked) == ([], True)


def test_three_failures_are_one_incident_until_a_later_run_succeeds(cron, kube, hooks, causes):
    for number in range(2):
        add_failure(kube, f"oom-{number}")
    for number in range(3):
        add_failure(kube, f"stopped-{number}", "Stopped with strategy 'Stop'", shutdown="Stop")
    cron()
    assert causes() == []
    add_failure(kube, "oom-2", minutes_ago=20)
    add_success(kube, "began-earlier", seconds=7200, minutes_ago=5)
    cron()
    kube.delete("Workflow", "oom-2")
    cron()
    assert [(cause.category, cause.runs) for cause in causes()] == [("failing", 3)]
    assert not Incident.objects.roots().exists()
    add_success(kube, "good", minutes_ago=1)
    cron()
    assert [(body["event"], body["about"], body["count"]) for body in hooks.bodies("ops")] == [
        ("opened", "failing", 3),
        ("ended", "failing", 3),
    ]


def test_one_failure_of_a_cron_is_enough_if_it_is_news_and_a_quiet_day_ends_it(cron, kube, causes, clock):
    add_failure(kube, "flaky-0", "Error (exit code 1)", minutes_ago=5000, cron="flaky")
    add_success(kube, "flaky-1", cron="flaky")
    add_failure(kube, "flaky-2", "Error (exit code 1)", cron="flaky")
    add_failure(kube, "nightly-0", cron="nightly")
    cron.look()
    assert [cause.lead.workflow.name for cause in causes()] == ["nightly-0"]
    clock.advance(timedelta(hours=24))
    cron.look()
    assert causes() == []


def test_a_cron_that_fails_every_night_is_one_incident_until_it_is_suspended(cron, kube, hooks, clock):
    add_cron(kube, "nightly", "0 3 30 2 *")
    add_failure(kube, "before", minutes_ago=20_000, cron="nightly")
    add_success(kube, "good", minutes_ago=15_000, cron="nightly")
    for night in range(2):
        add_failure(kube, f"night-{night}", minutes_ago=30 + 1440 * night, cron="nightly")
    cron()
    clock.advance(timedelta(days=3))
    cron()
    [told] = hooks.bodies("ops")
    assert (told["count"], "--since 2d" in told["command"]) == (2, True)
    kube.patch("CronWorkflow", "nightly", {"spec": {"suspend": True}})
    cron()
    assert [body["event"] for body in hooks.bodies("ops")] == ["opened", "ended"]


@pytest.mark.parametrize("policy", ['selector = "team=pay"', '[[rule]]\nselector = "team=web"\naction = "ignore"'])
def test_the_labels_of_one_run_do_not_silence_its_group(cron, kube, hooks, policy):
    cron.policy += f"\n{policy}\n"
    for team, minutes_ago in (("web", 20), ("pay", 10)):
        assert hooks.bodies("ops") == []
        for number in range(3):
            add_failure(kube, f"{team}-{number}", minutes_ago=minutes_ago, source=team)
            kube.patch("Workflow", f"{team}-{number}", {"metadata": {"labels": {"team": team}}})
        cron()
    assert [body["count"] for body in hooks.bodies("ops")] == [6]


def test_an_alert_hides_a_value_whose_numbers_were_taken_out(cron, kube, hooks):
    message = "Error (exit code 1): login failed for Tr0ub4dor&3xyz at acme-eu1"
    for name in "abc":
        add_failure(kube, name, message, parameters={"password": "Tr0ub4dor&3xyz", "site": "acme-eu1"})
    cron()
    [told] = hooks.bodies("ops")
    assert ("login failed for ••• at •••" in told["title"], "dor" in str(told)) == (True, False)


def test_the_command_reads_the_cluster_and_says_when_it_cannot(refloat, kube, tmp_path):
    add_success(kube, "good")
    for number in range(3):
        add_failure(kube, f"oom-{number}", image="example.test/tool:2")
    add_failure(kube, "yesterday", "Error (exit code 2)", minutes_ago=800)
    scope = ("--since", "12h", "-n", kube.namespace)
    report = refloat.use(kube.kubeconfig).json("failures", *scope)
    assert ([group["count"] for group in report["groups"]], report["notes"]) == ([3], [])
    assert "image load: example.test/tool:1 -> example.test/tool:2" in refloat("failures", *scope).stdout
    report = refloat.use(tmp_path / "no-kubeconfig").json("failures", "--since", "1d")
    assert ([group["count"] for group in report["groups"]], len(report["notes"])) == ([3, 1], 1)
    for arguments, words in ((["--since", "soon"], "not a duration"), (["--retry"], "KEY"), (["nokey"], "No group")):
        done = refloat("failures", *arguments)
        assert (done.returncode, words in done.stderr) == (2, True), done.stderr
    assert refloat.beside("empty").use(tmp_path / "no-kubeconfig")("failures").returncode == 2


def test_one_action_retries_the_group_from_the_cluster_and_the_archive(console, kube):
    console.target = replace(console.target, settings=Settings(verify_timeout=timedelta()))
    console.reopen()
    for name in ("live", "pruned", "old"):
        add_failure(kube, name, minutes_ago=2000 if name == "old" else 30)
    add_failure(kube, "other", "Error (exit code 1)")
    console.mirror()
    kube.delete("Workflow", "pruned")
    console.mirror()
    address = f"/bulk/?failure_group={groups()[0].key}&since=12h"
    preview = console.client.post(address, {"do": "retry"}, follow=True)
    assert "Retry 2 workflows" in preview.text
    console.client.post(preview.redirect_chain[-1][0], {"count": "2"})
    until(lambda: Batch.objects.get().ended_at, "the batch")
    assert {action.workflow.name for action in Action.objects.all() if action.may_have_written} == {"live", "pruned"}
    ended = {run["metadata"]["name"]: "finishedAt" in run["status"] for run in kube.list("Workflow")}
    assert ended == {"live": False, "pruned": False, "old": True, "other": True}
    console.mirror()
    assert "not been run again since" in console.client.post(address, {"do": "retry"}).text


def test_runs_that_have_been_resubmitted_are_not_run_again(console, kube):
    console.target = replace(console.target, settings=Settings(verify_timeout=timedelta()))
    console.reopen()
    for name in ("by-argo", "by-refloat"):
        add_failure(kube, name)
    labels = {PREFIX + "resubmitted-from-workflow": "by-argo"}
    kube.create({"kind": "Workflow", "metadata": {"name": "copy", "labels": labels}, "spec": {}})
    console.mirror()
    preview = console.client.post(f"/bulk/?failure_group={groups()[0].key}", {"do": "resubmit"}, follow=True)
    console.client.post(preview.redirect_chain[-1][0], {"count": "1"})
    until(lambda: Batch.objects.get().ended_at, "the batch")
    assert [action.workflow.name for action in Action.objects.all()] == ["by-refloat"]
    assert not still_failed(Failure.objects.all()).exists()


@pytest.mark.parametrize("way", ["failure_group", "cause"])
def test_a_group_leaves_out_what_was_stopped_and_what_may_not_overlap(console, kube, hourly, way):
    ticks = hourly(concurrencyPolicy="Forbid")
    hourly("busy", concurrencyPolicy="Replace")
    for tick in reversed(ticks[:3]):
        add_failure(kube, run_name("etl", tick), cron="etl")
    add_failure(kube, "busy-0", cron="busy")
    add_running(kube, "busy-1", 1, cron="busy")
    add_failure(kube, "stopped", shutdown="Terminate")
    console.mirror()
    kube.delete("Workflow", run_name("etl", ticks[2]))
    console.mirror()
    key = groups()[0].key if way == "failure_group" else incident_of(groups()[0].key).cause_key
    console.client.post(f"/bulk/?{way}={key}", {"do": "retry"})
    items = Batch.objects.get().items
    assert ([item.workflow.name for item in items.filter(note="")], items.count()) == ([run_name("etl", ticks[0])], 5)


def test_a_command_on_a_cause_of_failures_leaves_out_what_may_not_overlap(refloat, kube, hourly):
    refloat.use(kube.kubeconfig)
    hourly(concurrencyPolicy="Forbid")
    for number in range(3):
        add_failure(kube, f"etl-{number}", cron="etl")
    refloat("reconcile")
    [key] = [row["cause_key"] for row in refloat.rows("incident") if row["kind"] == "runs-failing"]
    said = refloat("retry", "--cause", key, "--dry-run").stdout
    assert "retry: 1 workflow " in said
    assert said.count("another of its runs goes first") == 2


def test_a_command_on_a_cause_of_failures_reaches_its_archived_runs_and_keeps_to_the_filters(refloat, kube):
    refloat.use(kube.kubeconfig).env |= {"REFLOAT_VERIFY_TIMEOUT": "1s"}
    for number in range(3):
        add_failure(kube, f"oom-{number}")
    kube.patch("Workflow", "oom-2", {"metadata": {"labels": {"team": "ml"}}})
    refloat("reconcile", "-n", kube.namespace)
    kube.delete("Workflow", "oom-0")
    refloat("reconcile", "-n", kube.namespace)
    [key] = [row["cause_key"] for row in refloat.rows("incident") if row["kind"] == "runs-failing"]
    resubmit = ("resubmit", "--cause", key)
    assert "resubmit: 3 workflows" in refloat(*resubmit, "--dry-run").stdout
    assert "resubmit: 1 workflow " in refloat(*resubmit, "--dry-run", "-l", "team=ml").stdout
    for nothing in (("-n", "elsewhere"), ("--kind", "any")):
        assert "There is nothing to do" in refloat(*resubmit, "--yes", *nothing).stdout
    refloat(*resubmit, "--yes")
    assert len(kube.list("Workflow")) == 2 + 3


def test_the_log_excerpt_and_the_group_are_only_for_who_may_see_them(console, kube):
    with LogServer(kube) as node:
        add_running(kube, "run", minutes=5, host=node.name)
        node.write(pod := kube.get("Pod", "run-pod"), "<b>out of cheese</b>")
        node.end(pod, 1)
        kube.finish("run")
        console.mirror()
        key = groups()[0].key
        assert "&lt;b&gt;out of cheese" in console.client.get(f"/failures/{key}/log/").text
        assert console.client.get(f"/api/v1/failures/{key}/log").json()["excerpt"]["lines"] == ["<b>out of cheese</b>"]
        with pytest.raises(NotAllowedError):
            log_of(replace(ANA, grants=frozenset([Grant(Role.VIEWER, reads_logs=False)])), key)
        node.delete(pod)
        assert "No log can be read" in console.client.get(f"/failures/{key}/log/").text
    outsider = client_of(user_with("outsider", "viewer", "elsewhere"))
    assert (outsider.get("/api/v1/failures").json()["groups"], outsider.get(f"/failures/{key}/").status_code) == (
        [],
        404,
    )
