"""The on-call commands with `--server`: a real console, and a client that has no kubeconfig and no database."""

import json
import re

import pytest

from tests.support import until
from tests.support.commands import Refloat
from tests.support.held import hold
from tests.support.kube import Kube
from tests.support.receivers import Hooks
from tests.support.runs import add_cron, add_failure, add_running, add_success, yearly_tick


@pytest.fixture(scope="module")
def shared(plane, tmp_path_factory):
    with Kube(plane) as kube:
        hold(kube, 4, minutes_ago=60)
        add_failure(kube, "oom", parameters={"mode": "a"})
        add_success(kube, "fine")
        add_running(kube, "busy", 1)
        add_cron(kube, "yearly", *yearly_tick())
        server = Refloat(tmp_path_factory.mktemp("console") / "home").use(kube.kubeconfig)
        serving = server.start("serve", "--port", 0, "-n", kube.namespace, env={"REFLOAT_VERIFY_TIMEOUT": "2s"})
        server.url = re.search(r"http://[^/]+", serving.line_with("Sign in:"))[0]
        server.kube = kube
        server.tokens = {
            role: re.search(r"refloat_\S+", server("token", "create", role, "--role", role).stdout)[0]
            for role in ("viewer", "operator")
        }
        until(lambda: len(server.rows("incident")) == 4 and server.rows("failure"), "the console's first look")
        yield server
        serving.stop()
        assert "Traceback" not in serving.output, serving.output


@pytest.fixture
def client(shared, tmp_path):
    remote = Refloat(tmp_path / "home").use(tmp_path / "no-kubeconfig")
    remote.is_first_run = True
    remote.env |= {"REFLOAT_SERVER": shared.url, "REFLOAT_TOKEN": shared.tokens["operator"]}
    yield remote
    assert not remote.home.exists()


def in_general(done):
    """Ages and times move on between two commands."""
    return done.returncode, re.sub(r"\d+", "0", done.stdout), done.stderr


@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("diagnose -n NS", 1),
        ("diagnose -n NS -o json", 1),
        ("incident list", 0),
        ("failures -n NS", 0),
        ("cron list -n NS", 0),
        ("cron show NS/yearly -o json", 0),
        ("brakes", 0),
        ("wait NS/oom NS/fine", 1),
        ("wait NS/busy --timeout 1s", 4),
        ("repair NS/fine --dry-run", 0),
        ("retry NS/oom --memory 2x --dry-run", 0),
        ("retry NS/oom -p mdoe=b --dry-run", 2),
        ("step restart NS/busy --dry-run", 0),
        ("repair --kind any -n NS --dry-run", 0),
        ("stop -l team=none --yes", 0),
    ],
)
def test_it_prints_what_it_prints_beside_the_cluster(shared, client, command, status):
    arguments = command.replace("NS", shared.kube.namespace).split()
    here, through = in_general(shared(*arguments)), in_general(client(*arguments))
    if command.startswith("wait"):
        here, through = ((code, sorted(out.splitlines()), err) for code, out, err in (here, through))
    assert (through, through[0]) == (here, status)


def test_it_acts_with_the_tokens_role_and_is_in_the_consoles_audit_log(shared, client):
    place = shared.kube.namespace
    refused = client("repair", f"{place}/held-0", "--yes", env={"REFLOAT_TOKEN": shared.tokens["viewer"]})
    assert (refused.returncode, "role operator" in refused.stderr) == (2, True)
    assert "role editor" in client("retry", f"{place}/oom", "-p", "mode=b", "--yes").stderr
    assert "role admin" in client("pause", "--reason", "Why not").stderr
    assert client("repair", f"{place}/held-0").returncode == 2  # there is no terminal to ask on
    assert shared.kube.get("Workflow", "held-0")

    assert client("incident", "ack", f"{place}/held-1", "Mine.").returncode == 0
    assert json.loads(client("dump", f"{place}/held-0").stdout)["items"][0]["kind"] == "RefloatDump"
    assert client("repair", f"{place}/held-0", "--yes", "--reason", "From a laptop").returncode == 0
    assert client("repair", "--kind", "any", "--yes").returncode == 0
    assert client("cron", "suspend", f"{place}/yearly", "--yes").returncode == 0

    assert not [run for run in shared.kube.list("Workflow") if run["metadata"]["name"].startswith("held")]
    first = next(row for row in shared.rows("action") if row["outcome"] == "verified")
    assert (first["door"], first["reason"]) == ("api", "From a laptop")
    assert [row["text"] for row in shared.rows("remark")] == ["Mine."]


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        ({"REFLOAT_TOKEN": ""}, "Set REFLOAT_TOKEN"),
        ({"REFLOAT_TOKEN": "refloat_wrong"}, "This token is unknown"),
        ({"REFLOAT_SERVER": "http://refloat.invalid"}, "in the clear"),
    ],
)
def test_without_a_safe_way_in_it_does_not_say_that_nothing_is_stuck(client, env, cause):
    done = client("diagnose", env=env)
    assert (done.returncode, done.stdout, cause in done.stderr) == (2, "", True)


def test_a_namespace_or_a_server_that_is_not_the_consoles_is_an_error(client):
    assert "does not serve namespace elsewhere" in client("diagnose", "-n", "elsewhere").stderr
    with Hooks() as other:
        url = re.search(r"http://[^/]+", other.table("any"))[0]
        assert "not as Refloat's API does" in client("diagnose", "--server", url).stderr
    assert "did not answer" in client("diagnose", "--server", url).stderr
