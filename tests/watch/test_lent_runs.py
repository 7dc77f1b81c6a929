"""Previews, stops and the Fleet page take the other runs from the watcher. A repair reads them afresh."""

from dataclasses import replace
from datetime import timedelta

import pytest

from reconciler import Actor, Door
from reconciler.actions import requests, runner
from reconciler.actions.choosing import Request
from reconciler.bulk import batches, dispatch
from reconciler.cluster import Watched, read_all
from reconciler.doctor.fleet import fleet_report_of
from reconciler.doctor.reading import read_for_doctor
from reconciler.models import Workflow
from reconciler.reconcile.daemon import running
from tests.support.fleets import add_run, add_troubles, install
from tests.support.proxy import lists
from tests.support.runs import add_running, backdate
from tests.support.waiting import until

ANA = Actor("ana", Door.PAGE)


@pytest.fixture
def lists_made(proxy):
    return lambda: sum(lists("workflows")(*request) for request in proxy.requests)


@pytest.mark.parametrize(("action", "lists_for_the_write"), [("stop", 0), ("terminate-run", 1)])
def test_a_preview_lists_no_workflows_and_says_the_same(target, kube, proxy, lists_made, action, lists_for_the_write):
    add_run(kube, "first", holds=["a"], waits_for="b", behind="second")
    add_run(kube, "second", holds=["b"], waits_for="a", behind="first")
    for name in ("first", "second"):
        backdate(kube, "Workflow", name, hours=3)
    target = replace(target, namespaces=[""], grace=timedelta())
    request = Request(ANA, (kube.namespace, "first"), "", action)
    afresh = requests.preview(target, request)
    assert lists_made() == 1

    with running(target, 0):
        until(lambda: target.watched.of(""), "the watcher's runs")
        before = lists_made()
        lent = requests.preview(target, request)
        queued = requests.submit(target, request, lent.fingerprint)
        assert (lent, lists_made()) == (afresh, before)

        seen_at_the_write = []
        proxy.before(lambda method, path: method == "PATCH", lambda: seen_at_the_write.append(lists_made()))
        runner.execute(target, queued, ANA)
        assert seen_at_the_write == [before + lists_for_the_write]
    assert target.watched.of("") is None


def test_a_batch_of_queued_runs_shares_its_lists_without_a_watcher(target, kube, one_pass, lists_made, monkeypatch):
    monkeypatch.setattr("reconciler.targets.watched_runs._GOOD_FOR_SECONDS", 200)
    add_run(kube, "holder", holds=["door"])
    for number in range(16):
        add_run(kube, f"waiter-{number}", waits_for="door", behind="holder")
    one_pass(target)
    batch = batches.preview(target, ANA, Workflow.objects.exclude(name="holder"), "suspend")
    before = lists_made()
    assert batches.confirm(target, batch, ANA, batch.size, "")
    dispatch.start(target, batch, ANA).result(100)
    assert sum(bool(run["spec"].get("suspend")) for run in kube.list("Workflow")) == 16
    assert lists_made() - before <= dispatch.WRITING_AT_ONCE


def test_fleet_lists_no_workflows_and_says_the_same(target, kube, lists_made):
    def report(*watched):
        reading = read_for_doctor(target.cluster, target.namespaces, target.settings, *watched)
        found = fleet_report_of(reading, ANA)
        return found.locks, found.risks, [cron.name for cron in found.crons]

    install(kube)
    add_troubles(kube)
    add_running(kube, "as-default", 1)
    afresh = report()
    assert all(afresh)
    with running(target, 0):
        until(lambda: target.watched.of(kube.namespace), "the watcher's runs")
        before = lists_made()
        assert (report(target.watched.of), lists_made()) == (afresh, before)


def test_runs_that_a_watcher_lent_are_no_newer_for_having_been_used(target, kube):
    add_run(kube, "holder", holds=["door"])
    add_run(kube, "waiter", waits_for="door", behind="holder")
    fleet = read_all(target.cluster, [""], target.settings).inventory.fleet
    target.watched.lend("", Watched(fleet, {}))
    requests.preview(target, Request(ANA, (kube.namespace, "waiter"), "", "stop"))
    assert target.watched.recent_for(kube.namespace)
    target.watched.lend("", None)
    assert target.watched.recent_for(kube.namespace) is None
