DIAMOND = "healthy-run-diamond-with-failure.v4.1.2"
AT_ONCE = {"REFLOAT_VERIFY_TIMEOUT": "1s"}


def test_it_falls_back_to_the_archive_and_takes_a_uid_for_an_older_run(refloat, kube):
    name = kube.load("stopped-before-exit-hook.v3.5.2")
    uid = kube.get("Workflow", name)["metadata"]["uid"]
    refloat.use(kube.kubeconfig)("reconcile", "-n", kube.namespace)
    kube.delete("Workflow", name)

    shown = refloat("repair", name, "--dry-run").stdout
    assert f"From the archive: the run with UID {uid}" in shown
    assert "while Refloat was not watching" in shown
    assert refloat.rows("action") == []

    kube.add_workflow(name)
    done = refloat("repair", name, "--uid", uid, "--yes")
    assert (done.returncode, "The archived copy is repaired." in done.stdout) == (0, True)


def test_a_resubmit_needs_the_right_to_create(refloat, kube):
    done = refloat.use(kube.kubeconfig_to("get list patch"))("resubmit", kube.load(DIAMOND), "--yes")
    assert (done.returncode, "forbidden to create workflows" in done.stderr) == (2, True)


def test_a_selector_retries_those_that_failed(refloat, kube):
    name = kube.load(DIAMOND)
    kube.patch("Workflow", name, {"metadata": {"labels": {"team": "ml"}}})
    kube.add_workflow("busy", labels={"team": "ml"})
    done = refloat.use(kube.kubeconfig)("retry", "-l", "team=ml", "-n", kube.namespace, "--yes", env=AT_ONCE)
    assert "busy: It has not ended" in done.stdout
    assert "phase" not in kube.get("Workflow", name)["status"]
