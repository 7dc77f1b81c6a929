"""Refloat's database behind a real PgBouncer, with its default settings."""

import os
import shutil
import socket

import pytest

from tests.support import until
from tests.support.held import hold
from tests.support.programs import Child, free_port, require
from tests.support.replicas import Replica


@pytest.fixture(params=["session", "transaction"])
def pooled_url(request, postgres):
    port, database, account = free_port(), postgres.new_database(), "nobody" if os.geteuid() == 0 else None
    folder = postgres.folder / f"pgbouncer-{port}"
    # A copy, since that account may not be let into the checkout.
    program = shutil.copy(require("pgbouncer"), postgres.folder / f"pgbouncer-{port}.bin")
    libraries = require("pgbouncer").parents[1] / "pgbouncer"
    shutil.copytree(libraries, folder) if libraries.is_dir() else folder.mkdir()
    (folder / "users").write_text(f'"{postgres.user}" "{postgres.password}"\n')
    (folder / "ini").write_text(
        f"[databases]\n{database} = host=127.0.0.1 port={postgres.port}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n"
        f"listen_port = {port}\nunix_socket_dir =\nauth_type = scram-sha-256\nauth_file = {folder / 'users'}\n"
        f"pool_mode = {request.param}\n"
    )
    env = os.environ | {"LD_LIBRARY_PATH": str(folder)}
    child = Child(program, [folder / "ini"], folder / "log", env, user=account)
    until(lambda: child.check() or _is_listening(port), "PgBouncer")
    yield postgres.url(database).replace(f":{postgres.port}/", f":{port}/")
    child.stop()


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_it_migrates_repairs_and_serves(refloat, kube, pooled_url):
    refloat.use(kube.kubeconfig).env["REFLOAT_DATABASE_URL"] = pooled_url
    hold(kube, 2, minutes_ago=60)
    console = Replica(refloat, "-n", kube.namespace)
    console.await_banner("held-")
    done = refloat("reconcile", "-n", kube.namespace, "--apply")
    assert (done.returncode, done.stdout.count("Worked"), kube.list("Workflow")) == (0, 2, []), done.stderr
    assert '"table":"end"' in refloat("archive", "export", "-").stdout.replace(" ", "")
