"""Runs that are stuck for one reason are one item, with one acknowledgement, one alert and one repair."""

import re
from dataclasses import replace
from datetime import timedelta

import pytest
from django.utils.html import strip_tags

from reconciler import BusyError
from reconciler.actors import Grant, Role
from reconciler.incidents.causes import causes_of, members_by_cause
from reconciler.incidents.remarks import remark
from reconciler.models import Incident, Remark, Workflow
from tests.support.console import client_of, user_with
from tests.support.held import hold
from tests.support.passes import ANA
from tests.support.runs import add_cron, add_failure, add_history, add_running

What = Remark.What


def stuck(kube, *names, image="example.test/app:typo", message=""):
    reason = "CreateContainerConfigError" if message else "ImagePullBackOff"
    for name in names:
        add_running(kube, name, 60, {"reason": reason, "message": message or "Back-off"}, image=image, host="node-a")


def only_in(namespace, role=Role.OPERATOR):
    return replace(ANA, name="bo", grants=frozenset([Grant(role, namespace=namespace)]), is_overall_admin=False)


def owners():
    return dict(Incident.objects.open().values_list("workflow__name", "acknowledged_by"))


def test_one_image_is_one_cause_and_another_image_or_secret_is_another(cron, kube, causes, hooks):
    stuck(kube, *(f"typo-{number}" for number in range(12)))
    stuck(kube, "private", image="example.test/private:1")
    stuck(kube, "db-0", "db-1", message='secret "db" not found')
    stuck(kube, "s3", message='secret "s3" not found')
    cron()
    assert {(cause.title, cause.runs) for cause in causes()} == {
        ("An image cannot be pulled: example.test/app:typo", 12),
        ("An image cannot be pulled: example.test/private:1", 1),
        ("A container cannot be created: secret db", 2),
        ("A container cannot be created: secret s3", 1),
    }
    assert [(body["about"], body["count"]) for body in hooks.bodies("ops")] == [("incident", n) for n in (12, 2, 1, 1)]
    assert {body["command"] for body in hooks.bodies("ops")} == {""}  # terminating is not what is recommended


def test_its_alert_is_updated_when_it_has_doubled_and_resolved_with_its_last_run(cron, kube, hooks, clock):
    stuck(kube, "a", "b")
    cron()
    stuck(kube, "c", "d")
    cron()
    assert len(hooks.bodies("ops")) == 1
    for name in ("e", "f"):
        clock.advance(timedelta(minutes=6))
        stuck(kube, name)
        cron()
    for name in "abcdef":
        assert len(hooks.bodies("ops")) == 2
        kube.finish(name)
        kube.delete("Workflow", name)
        cron()
    bodies = hooks.bodies("ops")
    assert [(body["event"], body["update"], body["count"]) for body in bodies] == [
        ("opened", 0, 2),
        ("opened", 1, 5),
        ("ended", 0, 5),
    ]
    assert len({body["key"] for body in bodies}) == 1


def test_one_acknowledgement_holds_for_all_and_for_later_ones_until_the_cause_ends(cron, kube, causes):
    stuck(kube, "a", "b")
    stuck(kube, "other", image="example.test/other:1")
    cron.look()
    remark(Incident.objects.get(workflow__name="b"), ANA, What.ACKNOWLEDGE, "Pushing it.")
    stuck(kube, "c")
    cron.look()
    assert owners() == {"a": "ana", "b": "ana", "c": "ana", "other": ""}
    assert [note.text for note in Incident.objects.get(workflow__name="c").remarks.all()] == ["Pushing it."]
    assert [cause.acknowledged_by for cause in causes()] == ["", "ana"]
    with pytest.raises(BusyError, match="ana is already on it"):
        remark(Incident.objects.get(workflow__name="c"), only_in(kube.namespace), What.ACKNOWLEDGE)
    for name in "abc":
        kube.delete("Workflow", name)
    cron.look()
    stuck(kube, "d")
    cron.look()
    assert owners() == {"d": "", "other": ""}


def test_nobody_silences_or_learns_of_a_namespace_through_a_shared_cause(cron, kube, causes, hooks):
    theirs = kube.another()
    cron.namespaces = [kube.namespace, theirs.namespace]
    cron.policy = hooks.table("ours", f'namespaces = ["{kube.namespace}"]')
    stuck(theirs, "secret-0", "secret-1")
    stuck(kube, "mine")
    cron()
    [whole] = causes()
    [part] = causes(only_in(kube.namespace))
    assert (whole.runs, part.runs, part.namespaces, part.lead.workflow.name) == (3, 1, [kube.namespace], "mine")
    assert [(body["count"], theirs.namespace in str(body)) for body in hooks.bodies("ours")] == [(1, False)]
    remark(part.lead, only_in(kube.namespace), What.MUTE, "A note of ours.", timedelta(hours=1))
    stuck(theirs, "secret-2")
    cron.look()
    assert [(cause.runs, cause.namespaces) for cause in causes()] == [(3, [theirs.namespace])]
    assert not Remark.objects.filter(incident__namespace=theirs.namespace).exists()


def test_an_operator_of_every_namespace_speaks_for_one_that_joins_later(cron, kube):
    theirs = kube.another()
    cron.namespaces = [kube.namespace, theirs.namespace]
    stuck(kube, "first")
    cron.look()
    remark(Incident.objects.get(), ANA, What.ACKNOWLEDGE)
    stuck(theirs, "later")
    cron.look()
    assert owners() == {"first": "ana", "later": "ana"}


def test_incidents_from_before_causes_keep_what_was_said_of_each(cron, kube, causes):
    stuck(kube, "a", "b")
    cron.look()
    Incident.objects.update(cause_key="")
    remark(Incident.objects.get(workflow__name="a"), ANA, What.ACKNOWLEDGE)
    cron.look()
    assert (owners(), [(cause.runs, cause.acknowledged_by) for cause in causes()]) == ({"a": "ana", "b": ""}, [(2, "")])


def test_one_command_previews_and_repairs_all_of_a_cause(refloat, kube):
    stuck(kube, "a", "b")
    stuck(kube, "other", image="example.test/other:1")
    scope = ("-n", kube.namespace, "--grace", "0s")
    refloat.use(kube.kubeconfig)("reconcile", *scope)
    key = refloat.json("incident", "list")["causes"][0]["key"]
    assert refloat("incident", "ack", key).returncode == 0
    assert refloat("diagnose", *scope).stdout.count("pod-cannot-start") == 2
    refloat(
        "repair", "--cause", key, "--remedy", "terminate-run", "--yes", *scope, env={"REFLOAT_VERIFY_TIMEOUT": "1s"}
    )
    assert {run["metadata"]["name"] for run in kube.list("Workflow") if "shutdown" in run["spec"]} == {"a", "b"}
    assert "no open cause" in refloat("terminate", "--cause", "0" * 16).stderr


def test_the_home_page_ranks_causes_folds_the_many_and_is_calm_without_any(console, kube):
    console.target = replace(console.target, grace=timedelta())
    add_history(kube)
    add_cron(kube, "fine")
    console.mirror()
    calm = " ".join(strip_tags(console.client.get("/").text).split())
    assert all(
        words in calm for words in ("Nothing needs you", "10 workflows, for", "1 CronWorkflow, for", "Checked 20")
    )
    add_cron(kube, "broken", timezone="Nowhere")
    for number in range(3):
        add_failure(kube, f"oom-{number}", source="train")
    add_running(kube, "late", 3, annotations={"refloat/limit": "2m"})
    stuck(kube, "a", "b")
    hold(kube, 7)
    console.mirror()
    page = console.client.get("/").text
    rows = [" ".join(strip_tags(row).split()) for row in re.findall(r"<tr>\s*<td>.*?</tr>", page, re.DOTALL)]
    assert [row.split()[0] for row in rows] == ["Stuck", "Stuck", "Late", "Failing", "Schedule"]
    assert ("2 runs" in rows[0], "7 runs" in rows[1], "11 things need you" in page) == (True, True, True)
    assert console.client.get("/?kind=artifact-gc-finalizer").text.count('id="stuck-') == 7
    listed = console.client.get("/api/v1/causes").json()
    assert (listed["total"], len(console.client.get("/api/v1/incidents").json()["items"])) == (11, 9)
    assert len(console.client.get("/api/v1/incidents?category=all").json()["items"]) == 12
    viewer = client_of(user_with("viewer", "viewer")).get("/").text
    assert ("Acknowledge" in page, "Acknowledge" in viewer, "Repair all" in viewer) == (True, False, False)
    pace = console.client.get(f"/api/v1/workflows/{Workflow.objects.get(name='late').uid}").json()["pace"]
    assert (pace["text"], pace["expected_end"] is not None) == ("usually 4 to 5 min, over 10 runs", True)


def test_a_run_that_the_policy_ignores_keeps_no_alert_open(cron, kube, hooks):
    stuck(kube, "real", "parked")
    kube.patch("Workflow", "parked", {"metadata": {"labels": {"park": "yes"}}})
    cron.policy += '\n[[rule]]\nselector = "park=yes"\naction = "ignore"\n'
    cron()
    cron()
    kube.delete("Workflow", "real")
    cron()
    assert [body["event"] for body in hooks.bodies("ops")] == ["opened", "ended"]


def test_a_cause_is_shown_when_its_lead_moves_while_it_is_read(cron, kube):
    stuck(kube, "run")
    cron.look()
    members = members_by_cause(Incident.objects.leading())
    Incident.objects.update(is_behind=True)
    assert causes_of(members, ANA)[0].since == Incident.objects.get().since
