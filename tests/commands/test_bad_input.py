import sqlite3
import stat
from contextlib import closing

import pytest

from tests.support.plane import ControlPlane

READERS = [["diagnose"], ["wait", "a"], ["repair", "a", "--yes"]]
STORERS = [["reconcile", "--apply"], ["reconcile", "--watch", "--apply"]]

pytestmark = pytest.mark.sqlite  # several are about the data folder


@pytest.fixture(autouse=True)
def _first_run(refloat):
    refloat.is_first_run = True


def assert_refused(done, cause):
    """One sentence: the cause, and after a semicolon the next step."""
    assert (done.returncode, done.stdout) == (2, ""), done
    (line,) = done.stderr.splitlines()
    assert cause in line
    assert "; " in line
    assert line.endswith(".")


@pytest.fixture
def every_command(here, refloat):
    def results(kubeconfig):
        yield from (here(*arguments, kubeconfig=kubeconfig) for arguments in READERS)
        yield from (refloat.use(kubeconfig)(*arguments) for arguments in STORERS)

    return results


def test_it_refuses_without_a_kubeconfig(every_command, refloat, tmp_path):
    for done in every_command(tmp_path / "absent"):
        assert_refused(done, "There is no kubeconfig")
    assert not refloat.home.exists()


def test_it_refuses_an_unreachable_server(every_command, proxy):
    proxy.refuse()
    for done in every_command(proxy.kubeconfig):
        assert_refused(done, f"Cannot reach the cluster at {proxy.url}")


def test_it_gives_up_on_a_server_that_never_answers(here, proxy, monkeypatch):
    monkeypatch.setattr("reconciler.cluster.client.transport.READ_SECONDS", 0.3)
    proxy.before(lambda method, path: True, proxy.go_silent)
    assert_refused(here("diagnose", kubeconfig=proxy.kubeconfig), "no answer in time")


@pytest.mark.slow
def test_it_refuses_a_cluster_without_argo(every_command):
    with ControlPlane(crds=False) as bare:
        for done in every_command(bare.kubeconfig):
            assert_refused(done, "has no Workflow CRD")


def test_it_names_the_forbidden_verb(every_command, kube):
    for done in every_command(kube.kubeconfig_to("get", "pods")):
        assert_refused(done, "forbidden to list workflows in all" if "a" not in done.args else "to get workflows in")


@pytest.mark.parametrize("command", ["repair", "stop", "terminate", "remove-finalizer", "wait"])
def test_it_refuses_a_name_that_does_not_exist(here, proxy, command):
    assert_refused(here(command, "nowhere/absent", kubeconfig=proxy.kubeconfig), "There is no workflow nowhere/absent")
    assert proxy.writes == []


@pytest.mark.parametrize(
    ("content", "cause"),
    [("", "no current context"), ("a: [", "not YAML"), ("[]", "cannot be used"), ("kind: Pod", "no current context")],
)
def test_it_refuses_what_is_not_a_kubeconfig(here, tmp_path, content, cause):
    (tmp_path / "config").write_text(content)
    assert_refused(here("diagnose", kubeconfig=tmp_path / "config"), cause)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("diagnoze", "try `diagnose`"),
        ("migrate", "no command 'migrate'"),
        ("diagnose absent.yaml", "absent.yaml"),
        ("diagnose --context typo", "no context 'typo'"),
        ("diagnose --grace 5", "not a duration"),
        ("diagnose --grace 999999999d", "too long"),
        ("diagnose --at noon", "not a time"),
        ("diagnose -n Team", "not a namespace"),
        ("reconcile --app", "unrecognized"),
        ("reconcile --max-repairs=-1", "not a whole number"),
        ("reconcile --watch -o json", "one pass"),
        ("stop a/b/c", "not a workflow's name"),
        ("stop a/b -n c", "different namespaces"),
        ("wait", "required"),
    ],
)
def test_it_refuses_bad_usage(here, plane, arguments, cause):
    assert_refused(here(*arguments.split(), kubeconfig=plane.kubeconfig), cause)


@pytest.mark.parametrize(
    ("variable", "value"),
    [("REFLOAT_VERIFY_TIMEOUT", "soon"), ("REFLOAT_CONTROLLER_CONFIGMAP", "argo"), ("REFLOAT_HOME", "~nobody-here/a")],
)
def test_it_names_a_setting_that_it_cannot_use(here, monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    assert_refused(here("diagnose"), variable)


@pytest.mark.parametrize("cause", ["it is read-only", "it is not a folder", "not a database"])
def test_it_writes_nothing_without_a_data_folder_for_the_audit(refloat, kube, proxy, cause):
    kube.load("deleted-with-no-artifacts.v3.5.10")
    if cause == "it is not a folder":
        refloat.home.touch()
    elif cause == "it is read-only":
        refloat.home.mkdir(mode=0o500)
    else:
        refloat.home.mkdir()
        (refloat.home / "refloat.sqlite3").write_text("something else" * 100)
    assert_refused(refloat.use(proxy.kubeconfig)("reconcile", "--apply"), cause)
    assert proxy.writes == []


def test_it_explains_a_database_that_fails_after_it_has_opened(refloat, kube):
    refloat.use(kube.kubeconfig)("reconcile", "-n", kube.namespace)
    with closing(sqlite3.connect(refloat.home / "refloat.sqlite3")) as database:
        database.execute("DROP TABLE reconciler_coverage")
    assert_refused(refloat("reconcile", "-n", kube.namespace), f"The data folder {refloat.home} cannot be used")


@pytest.mark.slow
def test_it_blames_a_lock_on_the_database_and_not_the_data_folder(refloat, kube):
    refloat.use(kube.kubeconfig)("reconcile", "-n", kube.namespace)
    with closing(sqlite3.connect(refloat.home / "refloat.sqlite3")) as database:
        database.execute("BEGIN IMMEDIATE")
        assert_refused(refloat("reconcile", "-n", kube.namespace), "Another program has kept the database")


def test_it_keeps_the_data_folder_to_its_owner(refloat, kube):
    refloat.home.mkdir()
    refloat.home.chmod(0o755)
    refloat.use(kube.kubeconfig)("reconcile", "-n", kube.namespace)
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) & 0o077 for path in (refloat.home, *refloat.home.iterdir())}
    assert {"refloat.sqlite3", "secret-key"} < set(modes)
    assert set(modes.values()) == {0}


def test_it_refuses_a_namespace_that_does_not_exist(here, refloat, kube):
    assert_refused(here("diagnose", "-n", "no-such-team", kubeconfig=kube.kubeconfig), "no namespace no-such-team")
    assert_refused(refloat.use(kube.kubeconfig)("reconcile", "--watch", "-n", "no-such-team"), "no namespace")
