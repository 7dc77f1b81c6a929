import os

import pytest

from tests.support.proxy import is_write

KILLED_STEP = "resource-step-deadline.v4.1.2"
HELD = "deleted-with-no-artifacts.v3.5.10"


def test_it_previews_with_the_clusters_name_and_changes_nothing(here, kube, proxy):
    name = kube.load(KILLED_STEP)
    done = here("repair", "-n", kube.namespace, name, "--dry-run", "--yes", kubeconfig=proxy.kubeconfig)
    assert f"(safe): {kube.namespace}/{name} in cluster test" in done.stdout
    assert (done.returncode, proxy.writes) == (0, [])


def test_it_says_that_terminate_cannot_help_and_what_can(here, kube):
    done = here("terminate", kube.load(KILLED_STEP), "--dry-run", kubeconfig=kube.kubeconfig)
    assert "Terminate will not end this run" in done.stdout
    assert "--remedy mark-reported" in done.stdout


@pytest.mark.parametrize(
    ("verbs", "flags", "cause"),
    [
        ("*", [], "pass --yes"),
        ("get list", ["--yes"], "forbidden to patch workflowtaskresults"),
        ("*", ["--yes", "--remedy", "typo"], "it has mark-reported"),
    ],
)
def test_it_writes_nothing_without_consent_a_right_or_a_remedy(here, kube, proxy, verbs, flags, cause):
    done = here("repair", kube.load(KILLED_STEP), *flags, kubeconfig=kube.kubeconfig_to(verbs, server=proxy.url))
    assert (done.returncode, cause in done.stderr, proxy.writes) == (2, True, [])


def test_it_leaves_a_healthy_workflow_alone(here, kube, proxy):
    kube.add_workflow("a")
    done = here("repair", "a", "--yes", kubeconfig=proxy.kubeconfig)
    assert (done.returncode, "is not stuck" in done.stdout, proxy.writes) == (0, True, [])


def test_it_does_not_choose_between_finalizers(here, kube, proxy):
    kube.add_workflow("a", finalizers=["example.com/one", "example.com/two"])
    done = here("remove-finalizer", "a", "--yes", kubeconfig=proxy.kubeconfig)
    assert (done.returncode, "example.com/one, example.com/two" in done.stderr, proxy.writes) == (2, True, [])


def test_it_asks_before_a_safe_repair_and_records_who_and_why(refloat, kube):
    name = kube.load(HELD)
    status, shown = refloat.use(kube.kubeconfig).on_terminal("repair", name, typed="\n")
    assert (status, "Go ahead? [y/N]" in shown, bool(kube.get("Workflow", name))) == (1, True, True)
    status, shown = refloat.on_terminal("repair", name, "--reason", os.fsdecode(b"caf\xe9 in Latin-1"), typed="y\n")
    assert (status, "Worked" in shown, kube.get("Workflow", name)) == (0, True, None)
    (action,) = refloat.rows("action")
    assert (action["kubernetes_user"], action["door"], action["reason"]) == ("admin", "command", "caf? in Latin-1")


def test_it_wants_the_name_typed_for_a_loss_and_exits_1_unless_it_sees_the_effect(refloat, kube):
    kube.add_workflow("nightly")
    refloat.use(kube.kubeconfig).env["REFLOAT_VERIFY_TIMEOUT"] = "0s"
    assert refloat.on_terminal("terminate", "nightly", typed="y\n")[0] == 1
    assert kube.get("Workflow", "nightly")["spec"] == {}
    status, shown = refloat.on_terminal("terminate", "nightly", typed="nightly\n")
    assert (status, "Not seen to work" in shown) == (1, True)
    assert kube.get("Workflow", "nightly")["spec"] == {"shutdown": "Terminate"}


def test_it_is_not_held_up_for_ever_by_a_command_that_was_killed(refloat, kube, proxy):
    def kill_it():
        killed.process.kill()
        killed.process.wait()

    kube.add_workflow("a", finalizers=["example.com/hold"])
    proxy.before(is_write, kill_it)
    killed = refloat.use(proxy.kubeconfig).start("stop", "a", "--yes")
    killed.process.wait(60)
    refloat.expire_claims()
    assert refloat("remove-finalizer", "a", "--yes").returncode == 0
    assert [action["outcome"] for action in refloat.rows("action")] == ["unverified", "verified"]
