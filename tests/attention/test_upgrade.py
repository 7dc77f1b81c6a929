"""What was stored before there were causes, crons and baselines opens whole, and so does an export that has them."""

import subprocess
import sys

from tests.support.held import hold
from tests.support.receivers import Hooks
from tests.support.runs import add_cron, add_failure, add_history, hourly_ticks


def migrate_back(refloat, to):
    command = [sys.executable, "-m", "django", "migrate", "--settings=console.settings", "reconciler", to]
    subprocess.run(command, env=refloat._env(None), check=True, capture_output=True)


def test_an_older_database_keeps_its_incidents_alerts_and_search_and_is_learnt_from(refloat, kube, tmp_path):
    hold(kube, 2)
    add_history(kube, 5)
    add_failure(kube, "oom")
    reconcile = ("reconcile", "--grace", "0s", "-n", kube.namespace)
    with Hooks() as hooks:
        (tmp_path / "policy.toml").write_text(hooks.table("ops"))
        refloat.use(kube.kubeconfig).env |= {"REFLOAT_POLICY": str(tmp_path / "policy.toml"), "no_proxy": "127.0.0.1"}
        refloat(*reconcile)
        refloat("incident", "ack", f"{kube.namespace}/held-0", "Mine.")
        before = refloat.json("incident", "list")["incidents"]
        migrate_back(refloat, "0002")
        refloat(*reconcile)
        assert len(hooks.bodies("ops")) == 2
    after = refloat.json("incident", "list")["incidents"]
    assert [incident | {"verdict": "", "standing": ""} for incident in after] == [
        incident | {"verdict": "", "standing": ""} for incident in before
    ]
    assert (len(refloat.rows("baseline")), len(refloat.rows("failure"))) == (2, 1)
    if "REFLOAT_DATABASE_URL" not in refloat.env:
        assert len(refloat.sql("SELECT name FROM sqlite_master WHERE type = 'trigger'")) == 3


def test_an_export_carries_crons_with_their_ticks_incidents_and_actions(refloat, kube, tmp_path):
    schedule, ticks = hourly_ticks()
    add_cron(kube, "stopped", schedule, last=ticks[5])
    add_cron(kube, "paused", schedule, last=ticks[5])
    for number in range(3):
        add_failure(kube, f"oom-{number}")
    refloat.use(kube.kubeconfig)("cron", "suspend", "paused", "--yes")
    refloat("reconcile", "-n", kube.namespace)
    assert refloat("archive", "export", tmp_path / "all.jsonl").returncode == 0
    other = refloat.beside("other").use(kube.kubeconfig)
    for _ in range(2):
        assert other.json("archive", "import", tmp_path / "all.jsonl")["skipped"] == 0
    other("reconcile", "-n", kube.namespace)
    for table in ("cronworkflow", "tick", "incident", "action", "failure"):
        assert len(other.rows(table)) == len(refloat.rows(table)) > 0, table
    assert other.json("incident", "list")["causes"] == refloat.json("incident", "list")["causes"]
