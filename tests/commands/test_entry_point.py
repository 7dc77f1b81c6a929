import re
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import pytest
from django.core.management import get_commands

from reconciler.utils import parse_duration
from tests.support import recordings
from tests.support.commands import EXECUTABLE

DUMP = recordings.path("resource-step-deadline.v4.1.2")
MANAGE = Path(__file__).parents[2] / "manage.py"


@pytest.mark.parametrize("arguments", [["--help"], ["diagnose", DUMP]])
def test_it_imports_neither_django_nor_the_client_and_stores_nothing(refloat, arguments):
    done = refloat(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"})
    packages = set(re.findall(r"\| +(\w+)", done.stderr))
    assert "console" in packages
    assert packages.isdisjoint({"django", "kubernetes"})
    assert not refloat.home.exists()


def test_it_lists_its_own_commands_by_job_and_not_djangos(here):
    done = here("--help")
    ours = {name.replace("_", "-") for name, app in get_commands().items() if app in ("console", "reconciler")}
    listed = re.findall(r"^  (\S+)  ", done.stdout, re.MULTILINE)
    assert (done.returncode, sorted(listed)) == (0, sorted(ours))
    assert re.search(r"^(\S.*):\n  (\S+)", done.stdout, re.MULTILINE).groups() == ("On call", "diagnose")


@pytest.mark.parametrize(
    "arguments",
    [
        ["stop", "--nonsense"],
        ["archive", "purge", "--help"],
        ["sign-in-link", "-h"],
        ["diagnose", DUMP, "--at", "2030-01-01"],
    ],
)
def test_it_answers_the_same_through_manage_py(refloat, arguments):
    ours, managed = refloat(*arguments), subprocess.run([sys.executable, MANAGE, *arguments], capture_output=True)
    assert (managed.returncode, managed.stdout.decode()) == (ours.returncode, ours.stdout)


@pytest.mark.parametrize(("text", "seconds"), [("0", 0), ("0s", 0), ("1h30m", 5400), ("1.5M", 90), ("7d", 604800)])
def test_it_reads_durations(text, seconds):
    assert parse_duration(text) == timedelta(seconds=seconds)


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("rec", "reconcile"), ("archive p", "prune purge"), ("reconcile --ap", "--apply"), ("diagnose -o j", "json")],
)
def test_bash_completes(typed, offered):
    script = """eval "$(refloat completion bash)"; COMP_LINE="refloat $1"; COMP_POINT=${#COMP_LINE}
        $(complete -p refloat | grep -o '_[a-z_]*') refloat; echo ${COMPREPLY[@]}"""
    env = {"PATH": f"{EXECUTABLE.parent}:/usr/bin:/bin"}
    assert subprocess.run(["bash", "-c", script, "", typed], env=env, capture_output=True).stdout.split() == (
        offered.encode().split()
    )


def test_djangos_own_help_lists_them():
    said = subprocess.run([sys.executable, MANAGE, "help"], capture_output=True, text=True, check=True).stdout
    assert {"reconcile", "stop", "force-finish", "sign-in-link", "migrate"} <= set(said.split())
