"""Who is told of what, from a real API server to receivers on loopback."""

import io
import json
import shlex
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from django.db import connection
from django.db.models import F

from reconciler.actors import Actor, Door
from reconciler.alerts.running import alert_once
from reconciler.archive import erasure
from reconciler.archive.export import export
from reconciler.archive.export_lines import lines_of
from reconciler.archive.intake import Tally
from reconciler.archive.restore import restore
from reconciler.automation import brakes
from reconciler.incidents import remarks
from reconciler.models import Action, Alert, Breaker, Incident, Mention, Remark, Workflow
from reconciler.rules import catalogue
from tests.support.commands import parser_of
from tests.support.held import hold

ANA = Actor("ana", Door.COMMAND)
KIND = "artifact-gc-finalizer"
NO_BREAKER = "[breaker]\nenabled = false\n"


def test_one_alert_when_it_opens_and_one_when_it_ends(cron, kube, hooks):
    hold(kube, 1)
    assert (cron(context="prod; $(x)"), cron()) == ([], [])
    cron(most_repairs=5)
    cron()
    opened, ended = hooks.bodies("ops")
    assert hooks.told("ops") == [("opened", "held-0"), ("ended", "held-0")]
    assert (opened["key"], ended["summary"]) == (ended["key"], "It was repaired.")
    assert (opened["cluster"], opened["summary"]) == (
        cron.cluster.identity.name,
        Incident.objects.get().finding["summary"],
    )
    assert opened["link"] == f"https://refloat.example.com/workflows/{kube.namespace}/held-0/{opened['uid']}/"
    options = parser_of("repair").parse_args(shlex.split(opened["command"])[2:])
    assert (options.context, options.grace, options.action) == ("prod; $(x)", timedelta(), Action.objects.get().name)


def test_nobody_is_told_of_what_the_policy_repairs_unless_it_is_held_back(cron, kube, hooks):
    hold(kube, 2)
    cron(most_repairs=1)
    assert (Incident.objects.roots().get().standing, hooks.told("ops")) == ("due", [])
    brakes.pause(ANA, "an upgrade")
    cron(most_repairs=1)
    assert [each["reason"] for each in hooks.bodies("ops")] == ["Held back: ana has paused unattended repair."]


def test_acknowledged_muted_ignored_and_unjudged_ones_are_neither_opened_nor_ended(cron, kube, hooks):
    hold(kube, 4)
    kube.patch("Workflow", "held-2", {"metadata": {"labels": {"noise": "yes"}}})
    cron.policy += '[[rule]]\nselector = "noise"\naction = "ignore"\n'
    target = cron.look()
    incidents = Incident.objects.order_by("workflow__name")
    remarks.remark(incidents[0], ANA, Remark.What.ACKNOWLEDGE)
    remarks.remark(incidents[1], ANA, Remark.What.MUTE, length=timedelta(hours=1))
    incidents.filter(workflow__name="held-3").update(standing="")
    alert_once(target)
    cron.free(*(f"held-{index}" for index in range(4)))
    cron()
    assert (Incident.objects.open().count(), Alert.objects.count()) == (0, 0)


def test_routing_by_namespace_kind_and_label(cron, kube, hooks):
    hold(kube, 2)
    kube.patch("Workflow", "held-1", {"metadata": {"labels": {"team": "pay"}}})
    scopes = {
        "here": f'namespaces = ["{kube.namespace[:2]}*"]\nkinds = ["{KIND}"]',
        "there": 'namespaces = ["elsewhere"]',
        "locks": 'kinds = ["lock-leaked"]',
        "pay": 'selector = "team=pay"',
    }
    cron.policy = "".join(hooks.table(*each) for each in scopes.items())
    cron()
    told = {name: sorted(workflow for _, workflow in hooks.told(name)) for name in scopes}
    assert told == {"here": ["held-0", "held-1"], "there": [], "locks": [], "pay": ["held-1"]}


def test_overlapping_passes_send_each_alert_once(cron, kube, hooks):
    def overlap(target):
        def one(_):
            try:
                alert_once(target)
            finally:
                connection.close()

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(one, range(4)))

    hold(kube, 3)
    overlap(cron.look())
    cron.free(*(names := ["held-0", "held-1", "held-2"]))
    overlap(cron.look())
    assert sorted(hooks.told("ops")) == [(event, name) for event in ("ended", "opened") for name in names]


def test_a_backlog_is_one_alert_which_ends_with_its_last_incident_and_hides_no_later_one(cron, kube, hooks):
    cron.policy += NO_BREAKER
    hold(kube, 12)
    cron()
    Mention.objects.update(created_at=F("created_at") - timedelta(minutes=16))
    hold(kube, 1, prefix="later")
    cron.free(*(f"held-{index}" for index in range(11)))
    cron()
    assert hooks.told("ops") == [("opened", "storm"), ("opened", "later-0")]
    cron.free("held-11")
    cron()
    storm, _, ended = hooks.bodies("ops")
    assert (ended["event"], ended["key"], storm["count"], ended["count"]) == ("ended", storm["key"], 12, 12)


def test_a_storm_that_trickles_in_is_one_alert_from_the_eleventh(cron, kube, hooks):
    cron.policy += NO_BREAKER
    for prefix, number in zip("abcd", (6, 4, 1, 2), strict=True):
        hold(kube, number, prefix=prefix)
        cron()
    assert [each["about"] for each in hooks.bodies("ops")] == ["incident"] * 10 + ["storm"]
    assert Alert.objects.get(about="storm").mentions.count() == 3


def test_a_breaker_is_told_to_those_whose_incidents_it_holds(cron, kube, hooks):
    cron.policy += hooks.table("here", f'namespaces = ["{kube.namespace}"]')
    cron.policy += hooks.table("there", 'selector = "team=pay"') + hooks.table("locks", 'kinds = ["lock-leaked"]')
    hold(kube, 11)
    cron(most_repairs=25)
    cron(most_repairs=25)
    brakes.close_breaker(Breaker.objects.get(), ANA)
    cron()
    story = [("opened", "breaker"), ("opened", "storm"), ("ended", "breaker")]
    assert list(map(hooks.told, ("ops", "here", "there", "locks"))) == [story, story, [], []]


def test_an_erased_incident_is_ended_and_its_words_are_gone(cron, kube, hooks):
    hold(kube, 1)
    cron()
    cron.free("held-0")
    target = cron.look()
    erasure.purge(Workflow.objects.all(), "ana", lambda _: None)
    alert_once(target)
    assert hooks.told("ops") == [("opened", "held-0"), ("ended", "held-0")]
    assert hooks.bodies("ops")[0]["summary"] not in json.dumps(list(Alert.objects.values_list("message")))


def test_a_move_to_another_database_repeats_no_alert_and_takes_no_url(cron, kube, hooks):
    hold(kube, 1)
    cron.policy += hooks.table("down")
    hooks.answers["down"] = (404, "Cannot POST /down/s3cr3t")
    cron()
    export((file := io.BytesIO()).write, lambda *_: None)
    assert b"s3cr3t" not in file.getvalue()
    Alert.objects.all().delete()
    Workflow.objects.all().delete()
    restore(lines_of(io.BufferedReader(io.BytesIO(file.getvalue())), "file"), "file", Tally())
    assert cron() == ["1 alert for down is still waiting. It answered 404 Not Found."]
    cron.free("held-0")
    cron()
    assert hooks.told("ops") == [("opened", "held-0"), ("ended", "held-0")]


def test_a_parameter_that_a_summary_quotes_does_not_leave(cron, kube, hooks):
    name = kube.load("resource-step-deadline.v4.1.2")
    cron.policy, policy = 'default = "ignore"', cron.policy
    cron()
    summary = Incident.objects.roots().get().finding["summary"]
    step = summary.split('"')[1]
    kube.patch("Workflow", name, {"spec": {"arguments": {"parameters": [{"name": "customer", "value": step}]}}})
    cron.policy = policy
    cron()
    assert hooks.bodies("ops")[0]["summary"].split('"')[1] == "•••"


def test_nothing_is_quoted_when_the_nodes_cannot_be_read(cron, kube, hooks):
    hold(kube, 1)
    kube.patch("Workflow", "held-0", {"status": {"offloadNodeStatusVersion": "fnv:1"}})
    cron()
    assert [(each["summary"], each["reason"]) for each in hooks.bodies("ops")] == [(f"{catalogue()[KIND].title}.", "")]
