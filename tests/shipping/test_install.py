"""Refloat as it is installed: outside the checkout, and with no step but the installer's."""

import os
import re
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.manual.tables import PROJECT
from tests.support import until
from tests.support.held import hold
from tests.support.programs import require
from tests.support.replicas import Replica

PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
pytestmark = [pytest.mark.slow, pytest.mark.timeout(600), pytest.mark.sqlite]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([*PIP, "wheel", "--no-deps", "--wheel-dir", folder, PROJECT], check=True)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def installed(wheel):
    """The programs of an environment that has the wheel, and no extra."""
    return install(wheel.parent / "env", "--constraint", PROJECT / "constraints.txt", wheel)


@pytest.fixture
def outside(refloat, kube, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    refloat.is_first_run = True
    return refloat.use(kube.kubeconfig)


def install(folder, *arguments):
    venv.create(folder)
    subprocess.run([*PIP, "--python", folder / "bin/python", "install", "--no-compile", *arguments], check=True)
    return folder / "bin"


def check_that_it_works(refloat, kube, executable):
    refloat.executable = executable
    hold(kube, 2, minutes_ago=60)
    assert refloat("reconcile", "-n", kube.namespace, "--apply", "--max-repairs=1").returncode == 1
    assert [row["outcome"] for row in refloat.rows("action")] == ["verified"]
    console = Replica(refloat, "-n", kube.namespace)
    page = until(lambda: "held-" in (text := console.page()) and text, "the incident that is left")
    assets = {*re.findall(r'"(/static/[^"]+)"', page + console.page("/api/v1/docs"))}
    assert {Path(each).suffix for each in assets} >= {".css", ".js", ".svg"}
    assert {console.ask("GET", each).status for each in assets} == {200}


def test_the_wheel_reconciles_and_serves(installed, outside, kube):
    check_that_it_works(outside, kube, installed / "refloat")


def test_the_wheel_has_the_demo(installed, outside):
    outside.executable = installed / "refloat"
    Replica(outside, "--demo").await_banner("workflows are stuck")


def test_the_wheel_is_a_plugin_of_kubectl(installed, outside, kube):
    hold(kube, 1, minutes_ago=60)
    outside.executable, path = require("kubectl"), {"PATH": f"{installed}{os.pathsep}{os.environ['PATH']}"}
    done = outside("refloat", "diagnose", "-A", env=path)
    assert (done.returncode, f"{kube.namespace}/held-0" in done.stdout) == (1, True)
    assert re.fullmatch(r"refloat \d+\.\d+\.\d+\n", outside("refloat", "--version", env=path).stdout)


@pytest.mark.parametrize(
    ("extra", "command", "settings"),
    [
        ("postgresql", "reconcile", "DATABASE_URL=postgresql://me@127.0.0.1:1/db"),
        ("mysql", "archive import", "ARGO_DATABASE_URL=mysql://me@127.0.0.1:1/db"),
        ("oidc", "serve --port=0", "OIDC_ISSUER=https://127.0.0.1:1 OIDC_CLIENT_ID=refloat"),
    ],
)
def test_a_missing_extra_is_named(installed, outside, extra, command, settings):
    outside.executable = installed / "refloat"
    done = outside(*command.split(), env=dict(f"REFLOAT_{each}".split("=") for each in settings.split()))
    assert (done.returncode, f"needs the `{extra}` extra" in done.stderr) == (2, True), done.stderr


@pytest.mark.parametrize("installer", ["pip", "pipx", "uv"])
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_each_installer_gives_a_working_command(wheel, outside, kube, tmp_path, installer, source):
    what, programs = wheel if source == "wheel" else f"git+{PROJECT.as_uri()}", tmp_path / "bin"
    if installer == "pip":
        programs = install(tmp_path / "env", what)
    else:
        places = {"PIPX_HOME": "pipx", "PIPX_BIN_DIR": "bin", "PIPX_MAN_DIR": "man"}
        places |= {"UV_TOOL_DIR": "uv", "UV_TOOL_BIN_DIR": "bin"}
        env = os.environ | {name: str(tmp_path / place) for name, place in places.items()}
        command = [install(tmp_path / "tools", installer) / installer, *["tool"] * (installer == "uv"), "install"]
        subprocess.run([*command, "--python", sys.executable, what], env=env, check=True)
    assert (programs / "kubectl-refloat").exists()
    check_that_it_works(outside, kube, programs / "refloat")
