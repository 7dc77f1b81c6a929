import signal
import threading

import pytest

from reconciler.bulk.dispatch import WRITING_AT_ONCE
from tests.support import until
from tests.support.proxy import is_write


def names(kube):
    return [each["metadata"]["name"] for each in kube.list("Workflow")]


def test_a_dry_run_covers_all_namespaces_unless_one_is_named(here, kube, proxy):
    other = kube.another()
    for place in (kube, other):
        place.add_workflow("a", labels={"team": "ml"})
    kube.add_workflow("done", {"phase": "Succeeded"}, labels={"team": "ml"})
    kube.add_workflow("unlabelled")
    shown = here("stop", "-l", "team in (ml)", "--dry-run", "--yes", kubeconfig=proxy.kubeconfig).stdout

    assert "stop: 2 workflows in cluster test" in shown
    assert "2 × The run ends early" in shown
    assert f"{kube.namespace}/done: It has already ended." in shown
    assert "stop: 1 workflow " in here("stop", "-l", "team", "-n", other.namespace, "--dry-run").stdout
    assert proxy.writes == []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--yes"], "Give either"),
        (["a", "-l", "team", "--yes"], "Give either"),
        (["-l", " ", "--yes"], "is empty"),
        (["-l", "team=(", "--yes"], "not a label selector"),
        (["-l", "x", "-l", "team", "--yes"], "given twice"),
        (["--kind", "typo", "--yes"], "invalid choice"),
        (["-l", "team"], "pass --yes"),
    ],
)
def test_it_writes_nothing_on_a_doubtful_selection_or_without_consent(here, kube, proxy, arguments, cause):
    kube.add_workflow("a", labels={"team": "ml"})
    done = here("delete", *arguments, kubeconfig=proxy.kubeconfig)
    assert (done.returncode, cause in done.stderr, proxy.writes) == (2, True, [])


def test_it_wants_the_count_typed_for_a_cost(refloat, kube):
    for name in "ab":
        kube.add_workflow(name, labels={"team": "ml"}, finalizers=["example.com/one", "example.com/two"])
    arguments = ("remove-finalizer", "-l", "team=ml", "example.com/one")
    assert refloat.use(kube.kubeconfig).on_terminal(*arguments, typed="y\n")[0] == 1
    status, shown = refloat.on_terminal(*arguments, typed="2\n")

    assert (status, "2 worked" in shown) == (0, True)
    assert [each["metadata"]["finalizers"] for each in kube.list("Workflow")] == [["example.com/two"]] * 2


def test_it_repairs_one_kind(refloat, kube):
    kube.another().load("deleted-with-no-artifacts.v3.5.10")
    other = kube.load("stopped-before-exit-hook.v3.5.2")
    done = refloat.use(kube.kubeconfig)("repair", "--kind", "artifact-gc-finalizer", "--yes")

    assert (done.returncode, names(kube), len(refloat.rows("action"))) == (0, [other], 1)


def test_ctrl_c_cancels_what_has_not_begun(refloat, kube, proxy):
    release = threading.Event()
    for number in range(WRITING_AT_ONCE + 3):
        kube.add_workflow(f"run-{number}", labels={"team": "ml"})
        proxy.before(is_write, lambda: release.wait(60))
    running = refloat.use(proxy.kubeconfig).start("delete", "-l", "team", "--yes")
    until(lambda: len(proxy.writes) == WRITING_AT_ONCE, "the first writes")
    running.process.send_signal(signal.SIGINT)
    running.line_with("Cancelled.")
    release.set()

    running.line_with(f"{WRITING_AT_ONCE} worked, 3 not run")
    assert (running.process.wait(60), len(names(kube))) == (130, 3)
