"""`refloat reconcile` against real controllers, each stuck in one of the five core ways."""

import pytest

from tests.support import scenarios

CASES = {
    "secure_template_edited": ("v4.1.2", "template-changed-mid-run", ["let-it-fail", "close-nodes"], "Error"),
    "failed_without_finished_at": ("v3.5.4", "terminal-not-finalized", ["mark-reported"], "Failed"),
    "resource_step_deadline": ("v4.1.2", "task-result-incomplete", ["mark-reported"], "Succeeded"),
    "stopped_before_exit_hook": ("v3.5.2", "finished-with-live-nodes", ["close-nodes"], "Failed"),
    "deleted_with_no_artifacts": ("v3.5.10", "artifact-gc-finalizer", ["remove-gc-finalizer"], None),
}


@pytest.mark.parametrize("scenario", CASES)
def test_it_only_looks_without_apply_and_repairs_with_it(argo, refloat, scenario):
    version, kind, actions, phase = CASES[scenario]
    stage = argo(version)
    getattr(scenarios, scenario)(stage)
    refloat.use(stage.kube.kubeconfig)
    reconcile = ("reconcile", "--grace", "0s", "-n", stage.kube.namespace)

    # Stopped for this part, so that any write is Refloat's.
    with stage.controller.paused():
        before = stage.kube.versions()
        assert [finding["kind"] for finding in refloat.json(*reconcile)["findings"]] == [kind]
        assert stage.kube.versions() == before
        assert refloat.rows("action") == []

    with stage.play():
        done = refloat(*reconcile, "--apply")
        assert done.returncode == 0, done.stdout + done.stderr
        stage.wait_for_end()

    assert [(row["name"], row["outcome"]) for row in refloat.rows("action")] == [(name, "verified") for name in actions]
    assert stage.status().get("phase") == phase
    assert stage.live_nodes() == {}
