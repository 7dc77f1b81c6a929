"""`refloat archive`, on a data folder that has really been used."""

import gzip
import json
import shutil
from pathlib import Path

import pytest
from django.apps import apps

from reconciler.archive.tables import TABLES
from tests.support import recordings
from tests.support.commands import Refloat
from tests.support.kube import Kube
from tests.support.waiting import until

STOPPED = "stopped-before-exit-hook.v3.5.2"
SECRET = "qzjxkv-hunter2"
NAMED = {"REFLOAT_CLUSTER_NAME": "prod"}
# Written by the first release of this format. Never write it again.
FORMAT_1 = Path(__file__).with_name("format-1.jsonl")

pytestmark = pytest.mark.sqlite  # they copy a data folder, and some bring a PostgreSQL of their own


@pytest.fixture(scope="module")
def used(plane, tmp_path_factory):
    """One run that was repaired in a batch and then deleted, and one that is live."""
    runner = Refloat(tmp_path_factory.mktemp("used") / "home")
    with Kube(plane, "payments") as kube:
        name = kube.load(STOPPED)
        private = {"arguments": {"parameters": [{"name": "token", "value": SECRET}]}}
        kube.patch(
            "Workflow", name, {"metadata": {"labels": {"for": SECRET}}, "spec": private, "status": {"message": SECRET}}
        )
        kube.add_workflow("live")
        runner.use(kube.kubeconfig).env |= NAMED
        assert runner("repair", "--kind", "any", "-n", "payments", "--yes", "--reason", "tidy").returncode == 0
        kube.delete("Workflow", name)
        runner("reconcile", "-n", "payments")
        runner("token", "create", "backups")
    return runner.home, name


@pytest.fixture
def name(used, refloat):
    shutil.copytree(used[0], refloat.home)
    return used[1]


def exported(runner):
    done = runner("archive", "export", "-")
    assert done.returncode == 0, done.stderr
    lines = [json.loads(line) for line in done.stdout.splitlines()[1:]]
    return [line | {"id": None} if line["table"] == "run" else line for line in lines]


@pytest.mark.slow
def test_the_round_trip_through_postgresql_loses_nothing(refloat, name, postgres, tmp_path):
    server, back = refloat.beside("server"), refloat.beside("back")
    server.env["REFLOAT_DATABASE_URL"] = postgres.url(postgres.new_database())
    for source, target, file in ((refloat, server, "a.jsonl.gz"), (server, back, "b.jsonl")):
        assert source("archive", "export", tmp_path / file).returncode == 0
        assert target("archive", "import", tmp_path / file).stdout.startswith("Added 2 runs and ")
    original = exported(refloat)
    assert {line["table"] for line in original} >= {
        "cluster",
        "user",
        "run",
        "action",
        "incident",
        "batch",
        "batch_item",
    }
    assert exported(server) == exported(back) == original
    assert not (server.home / "refloat.sqlite3").exists()

    again = server.json("archive", "import", tmp_path / "a.jsonl.gz")
    assert (again["added"], again["other_records"], again["unchanged"], exported(server)) == (0, 0, 2, original)
    assert server("user", "add", "bo", "--no-password").returncode == 0  # a new record gets an ID that is free


def test_an_export_merges_into_a_database_whose_ids_are_taken(refloat, name):
    assert refloat.json("archive", "import", FORMAT_1)["skipped"] == 0
    runs = {row["id"]: row for row in refloat.rows("workflow")}
    actions = {row["id"]: row for row in refloat.rows("action")}
    assert (len(runs), len({row["workflow_id"] for row in actions.values()})) == (4, 2)
    for incident in refloat.rows("incident"):
        assert actions[incident["repaired_by_id"]]["workflow_id"] == incident["workflow_id"]


def test_the_first_format_opens_whole(refloat):
    assert refloat("archive", "import", FORMAT_1).returncode == 0
    for old, new in zip(map(json.loads, FORMAT_1.read_text().splitlines()[1:]), exported(refloat), strict=True):
        assert old.get("fields", {}).items() <= new.get("fields", {}).items()
        assert (old.get("manifest"), old.get("pods")) == (new.get("manifest"), new.get("pods"))


def test_every_model_is_exported_or_known_to_be_passing():
    derived = {"WorkflowBody", "Label", "LabelSet", "Baseline", "Failure"}
    passing = {"Coverage", "Revision", "SignInLink", "Guess", "SecretKey"}
    ours = {model.__name__ for app in ("reconciler", "access") for model in apps.get_app_config(app).get_models()}
    assert ours == {table.model.__name__ for table in TABLES} | derived | passing


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: gzip.compress(text.rstrip().encode("utf-8-sig")),
    ],
    ids=["by PowerShell", "with a BOM, gzipped"],
)
def test_an_export_is_read_however_it_was_saved(refloat, tmp_path, saved):
    (tmp_path / "file").write_bytes(saved(FORMAT_1.read_text()))
    assert refloat.json("archive", "import", tmp_path / "file")["added"] == 2


def test_a_cut_export_says_so_and_the_whole_one_completes_it(refloat):
    text = FORMAT_1.read_text()
    done = refloat("archive", "import", "-", input=text[: text.index('{"table":"action"') + 50])
    assert (done.returncode, "cut short" in done.stderr, len(refloat.rows("workflow"))) == (2, True, 2)
    assert refloat("archive", "import", "-", input=text).returncode == 0
    assert (len(refloat.rows("workflow")), len(refloat.rows("action"))) == (2, 1)


def test_a_damaged_line_is_skipped_and_named(refloat):
    lines = FORMAT_1.read_text().splitlines()
    index = next(index for index, line in enumerate(lines) if '"name":"live"' in line)
    lines[index] = lines[index].replace('"steps_done":0', '"steps_done":"many"')
    done = refloat("archive", "import", "-", input="\n".join(lines))
    assert (done.returncode, f"line {index + 1}" in done.stderr, len(refloat.rows("action"))) == (1, True, 1)


def test_a_newer_format_is_refused(refloat):
    done = refloat("archive", "import", "-", input=FORMAT_1.read_text().replace('"format":1', '"format":2', 1))
    assert (done.returncode, "newer Refloat" in done.stderr, refloat.rows("cluster")) == (2, True, [])


def test_an_export_replaces_a_file_only_when_told_to(refloat, tmp_path):
    (file := tmp_path / "mine").write_text("precious")
    assert (refloat("archive", "export", file).returncode, file.read_text()) == (2, "precious")
    assert refloat("archive", "export", file, "--force").returncode == 0
    assert file.stat().st_mode & 0o077 == 0
    assert "cannot be written" in refloat("archive", "export", tmp_path / "no" / "folder").stderr


def test_a_kubectl_dump_is_taken_in_with_its_pods_and_diagnosed(refloat):
    assert "REFLOAT_CLUSTER_NAME" in refloat("archive", "import", recordings.path(STOPPED)).stderr
    done = refloat("archive", "import", "-", input=recordings.path(STOPPED).read_text(), env=NAMED)
    assert done.stdout == "Added 1 run.\n"
    pods = [each for each in recordings.load(STOPPED) if each["kind"] == "Pod"]
    (run,) = (line for line in exported(refloat) if line["table"] == "run")
    assert (run["fields"]["archived_kind"], len(run["pods"])) == ("finished-with-live-nodes", len(pods))


def test_a_masked_dump_is_refused(refloat, kube):
    kube.add_workflow("etl")
    done = refloat.use(kube.kubeconfig)("archive", "import", "-", input=refloat("dump", "etl").stdout)
    assert (done.returncode, "is masked" in done.stderr) == (2, True)


def test_a_purge_leaves_no_content_in_the_data_folder_and_keeps_who_did_what(refloat, name, tmp_path):
    def traces():
        stored = b"".join(file.read_bytes() for file in refloat.home.iterdir() if file.is_file())
        return [
            SECRET.encode() in stored,
            b"jxk" in stored or b"xkv" in stored,
            SECRET in json.dumps(exported(refloat)),
        ]

    refloat("archive", "export", tmp_path / "before")
    assert refloat("archive", "purge", "payments", "--dry-run").stdout.startswith("Would erase 1 archived run")
    assert refloat("archive", "purge", "payments").returncode == 2  # there is no terminal to ask on
    assert all(traces())

    done = refloat("archive", "purge", "payments", "--yes")
    assert (done.returncode, "1 run still in the cluster" in done.stdout) == (1, True)
    refloat("archive", "import", tmp_path / "before")
    assert not any(traces())
    (action,) = refloat.rows("action")
    assert (action["actor"], action["name"], action["reason"], action["case_before"]) == (
        "admin",
        "close-nodes",
        "tidy",
        None,
    )
    assert refloat("archive", "purge", f"payments/{name}", "--yes").returncode == 0


@pytest.mark.parametrize("what", ["payments/", "/etl", "paymnets"])
def test_a_purge_of_something_unclear_does_nothing(refloat, name, what):
    assert refloat("archive", "purge", what, "--yes").returncode == 2
    assert not any(row["erased_at"] for row in refloat.rows("workflow"))


@pytest.mark.slow
def test_prune_and_serve_delete_only_once_an_age_is_set(refloat, kube):
    old = {"kind": "Workflow", "metadata": {"namespace": "a", "name": "old", "uid": "u"}}
    old["status"] = {"phase": "Succeeded", "startedAt": "2020-01-01T00:00:00Z", "finishedAt": "2020-01-01T00:00:00Z"}
    refloat.use(kube.kubeconfig)("archive", "import", "-", input=json.dumps(old))
    aged = {"REFLOAT_KEEP_RUNS": "30d"}
    assert "No age is set" in refloat("archive", "prune").stderr
    assert refloat.json("archive", "prune", "--dry-run", env=aged)["runs"] == len(refloat.rows("workflow")) == 1
    refloat.start("serve", "--port", "0", "-n", kube.namespace, env=aged)
    until(lambda: not refloat.rows("workflow"), "the old run to go", seconds=60)


def test_a_database_that_cannot_be_used_is_named_without_its_password(refloat, postgres):
    wrong = postgres.url("postgres", password="wr0ng-one")
    for url, words in ((wrong, "password authentication failed"), (wrong.replace("wr0ng", "wr0ng/"), "%2F")):
        done = refloat("archive", "prune", env={"REFLOAT_DATABASE_URL": url})
        assert (done.returncode, words in done.stderr, "wr0ng" in done.stderr) == (2, True, False), done.stderr
