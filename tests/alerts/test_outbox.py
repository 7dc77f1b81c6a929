"""Receivers that are down, slow or fussy lose nothing, and hold up nothing."""

import time
from datetime import timedelta

import pytest
from django.db.models import F
from django.template.loader import render_to_string
from django.utils import timezone
from django.utils.http import http_date

from console.services.alerts import context
from console.site import Site, open_site
from reconciler.actors import Actor, Door, Grant, Role
from reconciler.alerts import outbox
from reconciler.alerts.raising import raise_alerts
from reconciler.alerts.running import alerting
from reconciler.models import Alert, Mention
from tests.support.held import hold
from tests.support.waiting import until


def later(**length):
    past = timedelta(**length)
    Alert.objects.update(next_try_at=F("next_try_at") - past, sent_at=F("sent_at") - past)


def test_a_receiver_that_was_down_gets_both_alerts_in_order(cron, kube, hooks, monkeypatch):
    monkeypatch.setattr(outbox, "FIRST_WAIT", timedelta(minutes=4))
    hooks.answers["ops"] = (503, "")
    hold(kube, 1)
    cron()
    cron.free("held-0")
    assert cron() == ["2 alerts for ops are still waiting. It answered 503 Service Unavailable."]
    assert len(hooks.refused["ops"]) == 1
    Alert.objects.filter(event="opened").update(attempts=5000)
    later(days=30)
    cron()
    assert Alert.objects.get(event="opened").next_try_at <= timezone.now() + outbox.LONGEST_WAIT
    hooks.answers.clear()
    later(minutes=5)
    assert (cron(), hooks.told("ops")) == ([], [("opened", "held-0"), ("ended", "held-0")])


@pytest.mark.parametrize("is_a_date", [False, True])
def test_a_receiver_is_left_alone_for_as_long_as_it_asks(cron, kube, hooks, is_a_date):
    hooks.answers["ops"] = (429, "")
    hooks.headers["Retry-After"] = http_date(time.time() + 1200) if is_a_date else "1200"
    hold(kube, 2)
    cron()
    hooks.answers.clear()
    later(minutes=19)
    cron()
    assert (len(hooks.refused["ops"]), hooks.told("ops")) == (1, [])
    later(minutes=2)
    cron()
    assert len(hooks.told("ops")) == 2


def test_a_team_sees_only_its_receivers_and_whether_they_fail(cron, kube, hooks):
    cron.policy += hooks.table("theirs", f'namespaces = ["{kube.namespace}"]')
    hooks.answers = {"ops": (503, ""), "theirs": (503, "")}
    hold(kube, 1)
    cron()
    open_site(Site([cron.look()]))
    outsider = Actor("bo", Door.PAGE, frozenset([Grant(Role.VIEWER, namespace="other")]), is_overall_admin=False)

    shown = render_to_string("automation/alerts.html", context(outsider))

    assert ("theirs" in shown, "503" in shown, "Nothing waits" in shown) == (False, True, False)


def test_one_that_is_refused_holds_up_no_other(cron, kube, hooks):
    hooks.answers["ops"] = lambda body: (400 if body["workflow"] == "held-0" else 200, "")
    hold(kube, 2)
    assert (len(cron()), hooks.told("ops")) == (1, [("opened", "held-1")])


def test_the_claim_of_a_process_that_died_expires(cron, kube, hooks, monkeypatch):
    def die(*_):
        raise SystemExit

    hold(kube, 1)
    raise_alerts(target := cron.look())
    with monkeypatch.context() as patch, pytest.raises(SystemExit):  # noqa: PT012
        patch.setattr(outbox, "send", die)
        outbox.deliver(target.cluster_id, target.policy.current.receivers[0], lambda: True)
    assert (len(cron()), hooks.told("ops")) == (1, [])
    later(minutes=1)
    assert (cron(), hooks.told("ops")) == ([], [("opened", "held-0")])


def test_a_pass_gives_up_on_a_receiver_that_hangs(cron, kube, hooks, monkeypatch):
    monkeypatch.setattr("reconciler.alerts.answers.TIMEOUT_SECONDS", 1.0)
    monkeypatch.setattr("reconciler.alerts.running.SECONDS_IN_A_PASS", 1.0)
    hooks.stalled.add("ops")
    hold(kube, 3)
    assert cron()[0].startswith("3 alerts for ops are still waiting.")
    assert Alert.objects.filter(attempts=0).count() >= 2


def test_in_a_daemon_a_receiver_that_hangs_holds_up_no_other(cron, kube, hooks, monkeypatch):
    monkeypatch.setattr("reconciler.db.loops._TICK_SECONDS", 0.05)
    monkeypatch.setattr("reconciler.alerts.answers.TIMEOUT_SECONDS", 60)
    monkeypatch.setattr("reconciler.alerts.posting.TIMEOUT_SECONDS", 60)
    cron.policy = hooks.table("slow") + cron.policy
    hooks.stalled.add("slow")
    hold(kube, 1)
    with alerting(cron.look()):
        until(lambda: hooks.told("ops"), "the opening")
        cron.free("held-0")
        cron.look()
        until(lambda: len(hooks.told("ops")) == 2, "the ending")
        assert not Alert.objects.exclude(error="").exists()
        hooks.released.set()
        until(Alert.objects.exclude(error="").exists, "the slow one to fail")


def test_only_what_has_ended_or_has_no_receiver_is_pruned(cron, kube, hooks):
    hold(kube, 2)
    cron.policy += hooks.table("gone")
    hooks.answers["gone"] = (500, "")
    cron()
    cron.free("held-0")
    cron.policy = hooks.table("ops")
    assert cron() == ["3 alerts for gone are still waiting. The policy no longer has that receiver."]
    later(days=8)
    assert (cron(), cron()) == ([], [])
    assert list(Alert.objects.values_list("receiver", "workflow__name")) == [("ops", "held-1")]
    assert (Mention.objects.count(), len(hooks.told("ops"))) == (1, 3)


def test_the_page_shows_each_backlog_to_those_who_may_see_it(cron, kube, hooks):
    hold(kube, 2)
    hooks.answers["ops"] = (410, "")
    cron()
    open_site(Site([cron.look()]))
    ours, theirs = (
        render_to_string(
            "automation/alerts.html",
            context(Actor("ana", Door.PAGE, frozenset([Grant(Role.VIEWER, namespace=namespace)]))),
        )
        for namespace in (kube.namespace, "elsewhere")
    )
    assert ("2 waiting" in ours, "410 Gone" in ours, "s3cr3t" in ours) == (True, True, False)
    assert ("waiting" in theirs, "410 Gone" in theirs) == (False, True)


@pytest.mark.parametrize("command", [("reconcile",), ("reconcile", "--watch"), ("serve", "--port", "0")], ids=" ".join)
@pytest.mark.slow
def test_each_way_of_running_sends_alerts(refloat, kube, hooks, tmp_path, command):
    (policy := tmp_path / "policy.toml").write_text(hooks.table("ops") + hooks.table("down"))
    hooks.answers["down"] = (500, "/down/s3cr3t")
    hold(kube, 1)
    flags, env = ("-n", kube.namespace, "--grace", "0s"), {"REFLOAT_POLICY": str(policy)}
    running = refloat.use(kube.kubeconfig).start(*command, *flags, env=env)
    assert "It answered 500" in running.line_with("alert for down")
    assert until(lambda: hooks.told("ops"), "the alert") == [("opened", "held-0")]
    assert "s3cr3t" not in running.output
