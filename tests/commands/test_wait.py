from datetime import timedelta

import pytest

from tests.support.proxy import watches


@pytest.fixture
def wait(here, kube, proxy):
    """With only the rights that `argo wait` needs."""
    kubeconfig = kube.kubeconfig_to("get watch", "workflows", server=proxy.url)
    return lambda *arguments: here("wait", *arguments, kubeconfig=kubeconfig)


@pytest.mark.parametrize(("phase", "status"), [("Succeeded", 0), ("Failed", 1), ("Error", 1)])
def test_it_ends_with_the_run(wait, kube, proxy, phase, status):
    kube.add_workflow("a")
    proxy.before(watches("workflows"), lambda: kube.finish("a", phase))
    done = wait("a")
    assert (done.returncode, done.stdout) == (status, f"{kube.namespace}/a {phase}\n")


def test_it_does_not_wait_for_a_finish_time(wait, kube):
    assert wait(kube.load("failed-without-finished-at.v3.5.4")).returncode == 1


@pytest.mark.parametrize("how", ["gone", "held by a finalizer", "replaced by a success"])
def test_it_exits_1_when_the_run_is_deleted(wait, kube, proxy, monkeypatch, how):
    def delete():
        kube.delete("Workflow", "a")
        if how == "replaced by a success":
            kube.add_workflow("a", {"phase": "Succeeded"})

    kube.add_workflow("a", finalizers=["example.com/hold"] if how == "held by a finalizer" else [])
    proxy.before(watches("workflows"), delete)
    monkeypatch.setattr("reconciler.cluster.waiting._LOOK_EVERY", timedelta(seconds=1))
    done = wait("a")
    assert (done.returncode, "was deleted" in done.stdout) == (1, True)


def test_it_exits_2_when_it_may_not_watch(here, kube):
    kube.add_workflow("a")
    done = here("wait", "a", kubeconfig=kube.kubeconfig_to("get", "workflows"))
    assert (done.returncode, "forbidden to watch workflows" in done.stderr) == (2, True)


def test_it_exits_3_and_says_why_once_a_run_has_been_stuck_that_long(wait, kube):
    name = kube.load("resource-step-deadline.v4.1.2")
    done = wait(name)
    assert (done.returncode, "task-result-incomplete" in done.stdout, "migrate(0)" in done.stdout) == (3, True, True)
    assert wait(name, "--stuck-for", "2h", "--timeout", "0s").returncode == 4


@pytest.mark.parametrize("recording", ["healthy-outputs-uploading.v4.1.2", "healthy-secure-template-untouched.v4.1.2"])
def test_it_does_not_take_a_long_step_for_stuck_although_it_cannot_see_pods(wait, kube, recording):
    done = wait(kube.load(recording), "--timeout", "0.5s")
    assert (done.returncode, "has not ended" in done.stdout) == (4, True)


def test_it_gives_the_worst_of_several_and_forges_no_line(wait, kube):
    kube.add_workflow("a", {"phase": "Succeeded"})
    kube.add_workflow("b", {"phase": "Failed", "message": "no\nteam/c Succeeded\x1b[2J"})
    done = wait("a", "b")
    assert (done.returncode, len(done.stdout.splitlines()), "\x1b" in done.stdout) == (1, 2, False)


@pytest.mark.parametrize("status", [429, 503])
def test_it_rides_out_a_busy_server(wait, kube, proxy, monkeypatch, status):
    monkeypatch.setattr("reconciler.cluster.client.transport._LONGEST_PAUSE", 0.1)
    kube.add_workflow("a")
    proxy.answer(status, 6, when=watches("workflows"))
    proxy.before(watches("workflows"), lambda: kube.finish("a", "Succeeded"))
    assert wait("a").returncode == 0


def test_it_exits_2_when_an_outage_lasts(wait, kube, proxy, monkeypatch):
    monkeypatch.setattr("reconciler.cluster.waiting.OUTAGE_SECONDS", 0)
    kube.add_workflow("a")
    proxy.before(watches("workflows"), proxy.refuse)
    done = wait("a")
    assert (done.returncode, "Cannot reach" in done.stderr) == (2, True)
