"""A preview of a queued run takes the other runs from the watcher. A write reads them afresh."""

from dataclasses import replace

from reconciler import Actor, Door
from reconciler.actions import requests, runner
from reconciler.actions.choosing import Request
from reconciler.reconcile.daemon import running
from tests.support.fleets import add_run
from tests.support.proxy import lists
from tests.support.waiting import until

ANA = Actor("ana", Door.PAGE)


def test_a_preview_lists_no_workflows_and_says_the_same(target, kube, proxy):
    def lists_made():
        return sum(lists("workflows")(*request) for request in proxy.requests)

    add_run(kube, "first", holds=["a"], waits_for="b", behind="second")
    add_run(kube, "second", holds=["b"], waits_for="a", behind="first")
    target = replace(target, namespaces=[""])
    request = Request(ANA, (kube.namespace, "first"), "", "stop")
    afresh = requests.preview(target, request)
    assert lists_made() == 1

    with running(target, 0):
        until(lambda: target.watched.briefs, "the watcher's runs")
        before = lists_made()
        lent = requests.preview(target, request)
        action = requests.submit(target, request, lent.fingerprint)
        assert (lent, lists_made()) == (afresh, before)

        seen_at_the_write = []
        proxy.before(lambda method, path: method == "PATCH", lambda: seen_at_the_write.append(lists_made()))
        runner.execute(target, action, ANA)
        assert seen_at_the_write == [before + 1]
    assert target.watched.briefs is None
