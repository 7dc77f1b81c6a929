import json
import os
import re
from datetime import datetime, timedelta

import pytest

from tests.support import recordings

KILLED_STEP = "resource-step-deadline.v4.1.2"
DUMP = recordings.path(KILLED_STEP)
CAPTURED = recordings.captured_at(KILLED_STEP)
LATER = ("--at", (CAPTURED + timedelta(hours=1)).isoformat())


@pytest.fixture
def dump(tmp_path):
    def saved(items, name="dump.json"):
        (tmp_path / name).write_text(json.dumps({"kind": "List", "items": items}))
        return tmp_path / name

    return saved


def test_it_prints_the_documented_json_for_a_dump_on_standard_input(refloat):
    done = refloat("diagnose", "-", *LATER, "-o", "json", input=DUMP.read_text())
    report, metadata = json.loads(done.stdout), recordings.load(KILLED_STEP)[0]["metadata"]
    assert (done.returncode, done.stderr, report["examined"], report["warnings"]) == (1, "", 1, [])
    (finding,) = report["findings"]
    subject = {"namespace": "team", "workflow": metadata["name"], "uid": metadata["uid"]}
    assert finding.items() >= (subject | {"kind": "task-result-incomplete", "certainty": "confirmed"}).items()
    assert finding["since"].endswith("Z")
    assert datetime.fromisoformat(finding["since"]) <= CAPTURED
    assert "migrate(0)" in finding["summary"]
    assert {type(line) for line in finding["evidence"]} == {str}
    assert finding["remedies"][0].items() >= {"name": "mark-reported", "safety": "safe"}.items()


@pytest.mark.parametrize(("flags", "status", "counts"), [([], 0, (0, 1)), (["--grace", "0s"], 1, (1, 0))])
def test_it_only_warns_within_the_grace_period(here, flags, status, counts):
    done = here("diagnose", DUMP, "--at", CAPTURED.isoformat(), "-o", "json", *flags)
    report = json.loads(done.stdout)
    assert (done.returncode, (len(report["findings"]), len(report["warnings"]))) == (status, counts)


@pytest.mark.parametrize(("flags", "certainty"), [([], "likely"), (["--complete"], "confirmed")])
def test_it_takes_a_pod_that_is_left_out_for_gone_only_when_told(here, dump, flags, certainty):
    file = dump([item for item in recordings.load(KILLED_STEP) if item["kind"] != "Pod"])
    (finding,) = json.loads(here("diagnose", file, *LATER, "-o", "json", *flags).stdout)["findings"]
    assert finding["certainty"] == certainty


def test_it_says_when_nothing_is_stuck(here):
    done = here("diagnose", recordings.path("healthy-run-nested-steps.v4.1.2"))
    assert (done.returncode, done.stdout, done.stderr) == (0, "Examined 1 workflow: nothing is stuck.\n", "")


@pytest.mark.parametrize("name", ["odd.json", os.fsdecode(b"odd\xe9.json")], ids=["utf-8", "latin-1"])
def test_it_exits_2_for_an_unreadable_object_and_still_reports_the_rest(here, dump, name):
    odd = dump([{"kind": "Workflow", "metadata": {"name": "odd"}, "status": {"nodes": 3}}], name)
    done = here("diagnose", odd, DUMP, *LATER, "-o", "json")
    assert (done.returncode, len(json.loads(done.stdout)["findings"])) == (2, 1)
    assert ".json: Workflow odd cannot be read" in done.stderr
    alone = here("diagnose", odd)
    assert (alone.returncode, alone.stdout) == (2, "")


def test_it_never_says_that_nothing_is_stuck_of_files_without_a_workflow(here, dump):
    pods = dump([item for item in recordings.load(KILLED_STEP) if item["kind"] == "Pod"])
    for arguments, cause in (([pods], "dump.json: there is no Workflow"), ([DUMP, "-n", "other"], "namespace other")):
        done = here("diagnose", *arguments)
        assert (done.returncode, done.stdout, cause in done.stderr) == (2, "", True)


def test_it_draws_a_table_on_a_terminal_and_passes_on_no_control_characters(refloat, dump):
    items = recordings.load(KILLED_STEP)
    next(item for item in items if item["kind"] == "Pod")["status"]["message"] = "a\x1b[2Jb\nforged\x9b\u202e[/red]"
    piped = refloat("diagnose", dump(items), *LATER).stdout
    status, shown = refloat.on_terminal("diagnose", dump(items), *LATER)
    assert status == 1
    assert re.search(r"Workflow.*Kind.*Stuck for.*Remedy", shown)
    assert "Stuck for" not in piped
    assert "\x1b" not in piped
    for output in (piped, shown):
        assert "[/red]" in output
        assert not re.search("\x1b\\[2J|\nforged|\x9b|\u202e", output)


@pytest.mark.parametrize("flags", [[], ["-A"], ["-n", "elsewhere", "--all-namespaces"]])
def test_it_reads_every_namespace_and_writes_nothing(here, kube, proxy, flags):
    other = kube.another()
    kube.load(KILLED_STEP)
    other.load("deleted-with-no-artifacts.v3.5.10")
    done = here("diagnose", *flags, "-o", "json", kubeconfig=proxy.kubeconfig)
    found = {each["namespace"]: each["kind"] for each in json.loads(done.stdout)["findings"]}
    assert found.items() >= {(kube.namespace, "task-result-incomplete"), (other.namespace, "artifact-gc-finalizer")}
    assert (done.returncode, {method for method, _ in proxy.requests}) == (1, {"GET"})


def test_it_says_what_it_could_not_see(here, kube):
    kube.add_workflow("a")
    done = here("diagnose", "-n", kube.namespace, kubeconfig=kube.kubeconfig_to("list", "workflows"))
    assert "nothing is stuck" not in done.stdout
    assert "forbidden to list pods" in done.stderr
