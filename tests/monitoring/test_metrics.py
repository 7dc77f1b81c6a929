import json
import re
import socket
import stat
import subprocess
from argparse import Namespace
from datetime import timedelta
from pathlib import Path

import pytest
import urllib3
from django.db import connection
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from console import cli
from reconciler.archive.retention import prune
from reconciler.cli.metrics_listener import serving_metrics
from reconciler.conf import Retention
from reconciler.errors import RefloatError
from reconciler.models import Action, Breaker, Cluster, Coverage, Incident, Pause
from reconciler.monitoring import metrics
from reconciler.monitoring.gauges import GAUGES, as_text
from tests.support import until
from tests.support.incidents import add_incident
from tests.support.programs import free_port, require

PROJECT = Path(__file__).parents[2]
RULES = PROJECT / "deploy" / "prometheus"


def samples(text):
    """By name and label values, in the order of the labels' names."""
    found = (each for family in text_string_to_metric_families(text) for each in family.samples)
    return {
        (each.name.removeprefix("refloat_"), *dict(sorted(each.labels.items())).values()): each.value for each in found
    }


def scrape():
    return samples(as_text(metrics.collect()).decode())


def promtool(*arguments, text=None):
    done = subprocess.run([require("promtool"), *arguments], input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def ago(**length):
    return timezone.now() - timedelta(**length)


@pytest.fixture
def prod(transactional_db):
    cluster = Cluster.objects.create(key="a", name="prod")
    Coverage.objects.create(cluster=cluster)
    return cluster.pk


def test_it_counts_root_causes_and_keeps_the_silenced_apart(prod):
    first = add_incident(prod, at=ago(hours=1), standing="held")
    add_incident(Cluster.objects.create(key="moved", name="prod").pk, standing="held")
    add_incident(prod, namespace="web")
    add_incident(prod, at=ago(days=2), standing="muted")
    add_incident(prod, at=ago(days=3), closed_at=ago(days=1))
    first.pk, first.kind = None, "a-symptom"
    Incident.objects.bulk_create([first])
    found = scrape()
    assert {key: value for key, value in found.items() if key[0].endswith("workflows")} == {
        ("stuck_workflows", "prod", "node-lost", "ml", "held"): 2,
        ("stuck_workflows", "prod", "node-lost", "web", "new"): 1,
        ("silenced_workflows", "prod", "node-lost", "ml", "muted"): 1,
    }
    assert 3600 <= found["oldest_stuck_age_seconds", "prod"] < 7200


def test_the_shortest_retention_does_not_change_the_repairs(prod):
    row = add_incident(prod).workflow
    same = {"cluster_id": prod, "workflow": row, "state": "ended", "preview": {}, "claimed_until": ago()}
    for minutes, kind, door, outcome in [
        (5, "node-lost", "unattended", "verified"),
        (50, "node-lost", "unattended", "verified"),
        (70, "node-lost", "page", "verified"),
        (5, "node-lost", "page", "failed"),
        (5, "", "page", "verified"),
    ]:
        at = ago(minutes=minutes)
        Action.objects.create(**same, kind=kind, door=door, outcome=outcome, created_at=at, ended_at=at)
    before = scrape()
    assert prune(Retention(None, None, timedelta(hours=1))).audit_records == 1
    for found in (before, scrape()):
        counted = {key[2:]: value for key, value in found.items() if key[0] == "repairs_last_hour" and value}
        assert counted == {("verified", "policy"): 2, ("failed", "person"): 1}


def test_it_shows_brakes_and_freshness_in_a_form_that_promtool_accepts(prod):
    quiet = scrape()
    assert (quiet["paused",], quiet["last_good_pass_timestamp_seconds", "prod", ""]) == (0, 0)
    assert ("watch_lag_seconds", "prod", "") not in quiet

    Cluster.objects.update(name=(name := 'pro"d\n\\'))
    add_incident(prod)
    Pause.objects.create(actor="ana", began_at=ago())
    for kind, closed_at in [("a", ago()), ("b", ago()), ("b", None)]:
        Breaker.objects.create(cluster_id=prod, kind=kind, opened_at=ago(), cooling_since=ago(), closed_at=closed_at)
    Coverage.objects.update(fresh_at=(fresh_at := ago(hours=1)), held_until=ago(hours=-1))
    found = scrape()
    assert (found["paused",], found["breaker_open", name, "a"], found["breaker_open", name, "b"]) == (1, 0, 1)
    assert found["last_good_pass_timestamp_seconds", name, ""] == pytest.approx(fresh_at.timestamp(), abs=0.01)
    assert 3600 <= found["watch_lag_seconds", name, ""] < 7200
    promtool("check", "metrics", text=as_text(metrics.collect()).decode())


def test_both_ports_are_ready_only_with_a_current_view_and_a_database(console):
    def get(path):
        return urllib3.request("GET", f"http://127.0.0.1:{port}{path}", retries=False)

    def readiness():
        ours, theirs = console.client.get("/readyz", HTTP_HOST="10.0.0.7"), get("/readyz")
        assert (ours.status_code, ours.content) == (theirs.status, theirs.data)
        return theirs.status, theirs.data

    def rename(old, new):
        with connection.cursor() as cursor:
            cursor.execute(f"ALTER TABLE {old} RENAME TO {new}")

    assert console.client.get("/metrics").status_code == 404
    console.client.logout()
    with serving_metrics(Namespace(metrics_port=(port := free_port()), metrics_host=None), [console.target]):
        assert (readiness(), get("/healthz").status, get("/").status) == ((503, b"not ready\n"), 200, 404)
        console.mirror()
        assert readiness() == (200, b"ok\n")
        rename("reconciler_coverage", "lost")
        try:
            assert (readiness()[0], samples(get("/metrics").data.decode())) == (503, {("database_up",): 0})
        finally:
            rename("lost", "reconciler_coverage")
        Coverage.objects.update(fresh_at=ago(minutes=1))
        assert readiness()[0] == 503


@pytest.mark.slow
def test_a_daemon_serves_them_and_logs_json_with_no_link(refloat, kube):
    kube.load("deleted-with-no-artifacts.v3.5.10")
    flags = ("--port", 0, "--metrics-port", 0, "-n", kube.namespace)
    running = refloat.use(kube.kubeconfig).start("serve", *flags, env={"REFLOAT_LOG_FORMAT": "json"})
    address = re.search(r"127\.0\.0\.1:\d+", running.line_with("Metrics"))[0]
    running.line_with("sign-in-link")

    def stuck():
        found = samples(urllib3.request("GET", f"http://{address}/metrics").data.decode())
        return [key[2:4] for key in found if key[0] == "stuck_workflows"]

    assert until(stuck, "a stuck workflow") == [("artifact-gc-finalizer", kube.namespace)]
    assert running.stop() == 0
    assert {json.loads(line)["level"] for line in running.lines} == {"info"}
    assert "token" not in running.output


def test_a_pass_writes_the_file_also_when_it_fails(refloat, kube, tmp_path):
    def one_pass(kubeconfig):
        done = refloat.use(kubeconfig)("reconcile", "-n", kube.namespace, "--metrics-file", file)
        found = samples(file.read_text())
        assert found.pop(("pass_exit_status",)) == done.returncode
        return done.returncode, {key: value for key, value in found.items() if "age" not in key[0]}

    (file := tmp_path / "collected" / "refloat.prom").parent.mkdir()
    kube.load("deleted-with-no-artifacts.v3.5.10")
    status, good = one_pass(kube.kubeconfig)
    assert (status, good["stuck_workflows", "test", "artifact-gc-finalizer", kube.namespace, "manual"]) == (1, 1)
    assert one_pass(tmp_path / "no-kubeconfig") == (2, good)
    assert (list(file.parent.iterdir()), stat.S_IMODE(file.stat().st_mode)) == ([file], 0o644)
    promtool("check", "metrics", text=file.read_text())


def test_it_says_both_why_the_pass_failed_and_why_the_file_did(refloat, tmp_path):
    refloat.home.write_text("not a folder")
    done = refloat("reconcile", "--metrics-file", tmp_path)
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 2)
    assert "not a regular file" in done.stderr


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        ("--metrics-port 9464", "add --watch"),
        ("--watch --metrics-file x", "use --metrics-port"),
        ("--watch --metrics-port 70000", "not a port"),
    ],
)
def test_it_refuses_flags_that_would_do_nothing(capsys, flags, advice):
    assert cli.main(["reconcile", *flags.split()]) == 2
    assert advice in capsys.readouterr().err


def test_it_names_a_port_that_is_in_use():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        options = Namespace(metrics_port=taken.getsockname()[1], metrics_host=None)
        with pytest.raises(RefloatError, match=r"already in use.*--metrics-port"), serving_metrics(options, None):
            pass


def test_the_rules_are_valid_and_each_is_seen_to_fire():
    promtool("check", "rules", "--lint-fatal", RULES / "rules.yaml")
    promtool("test", "rules", RULES / "rules.test.yaml")
    tested = re.findall(r"- alertname: (\w+)", (RULES / "rules.test.yaml").read_text())
    assert tested == re.findall(r"- alert: (\w+)", (RULES / "rules.yaml").read_text())


def test_every_query_parses_and_names_only_what_exists(tmp_path):
    dashboard = json.loads((PROJECT / "deploy" / "grafana" / "refloat.json").read_text())
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    rules = [{"record": f"panel:{number}", "expr": each} for number, each in enumerate(queries)]
    (tmp_path / "panels.json").write_text(json.dumps({"groups": [{"name": "panels", "rules": rules}]}))
    promtool("check", "rules", tmp_path / "panels.json")

    variable = dashboard["templating"]["list"][1]["query"]
    language = {"sum", "max", "min", "by", "or", "time", "absent", "label_values"}
    for query in [*queries, variable, *re.findall(r"expr: (.*)", (RULES / "rules.yaml").read_text())]:
        words = set(re.findall(r"[a-z_]\w*", re.sub(r'"[^"]*"', "", query))) - language
        labels = {label for name in words & GAUGES.keys() for label in GAUGES[name][0]}
        assert words - GAUGES.keys() <= labels, query


def test_the_manual_lists_every_metric():
    manual = (PROJECT / "docs/unattended/monitoring.md").read_text()
    assert set(re.findall(r"^\| `(refloat_\w+)`", manual, re.MULTILINE)) == GAUGES.keys()
