import json
import os
import signal
import socket
import subprocess
from contextlib import closing
from dataclasses import replace

import pytest

from reconciler.argo_database.nodes import NodeTable
from reconciler.argo_database.session import ArgoDatabaseError, Session
from reconciler.conf.database_urls import parse_address
from reconciler.errors import RefloatError
from tests.support.argo_database import NODES, ArgoDatabase
from tests.support.databases import MariaDb
from tests.support.programs import require


def ask(url, query="SELECT 1", seconds=20):
    with closing(Session(parse_address(url), seconds)) as session:
        return session.ask(query)


def test_the_server_itself_refuses_a_write(theirs):
    with pytest.raises(ArgoDatabaseError, match=r"(?i)read.only"):
        ask(theirs.url, "DELETE FROM schema_history")
    assert ask(theirs.url, "SELECT count(*) FROM schema_history") == [(1,)]


def test_it_does_not_fall_back_to_plain_text_when_tls_is_required(theirs):
    with pytest.raises(ArgoDatabaseError, match="SSL"):
        ask(theirs.url + "?sslmode=require")
    assert ask(theirs.url + "?sslmode=disable") == [(1,)]


@pytest.mark.parametrize("query", ["?sslmode=perhaps", "?tls=true", "?sslmode=verify-ca&sslrootcert=/no/such.pem"])
def test_a_bad_option_is_an_error(theirs, query):
    with pytest.raises(RefloatError, match="REFLOAT_ARGO_DATABASE_URL"):
        ask(theirs.url + query)


def test_it_checks_the_certificate_of_mysql_as_far_as_it_is_told_to():
    class WithTls(MariaDb):
        def _command(self):
            key, certificate = self.folder / "key.pem", self.folder / "server.pem"
            request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=db.example.test"]
            subprocess.run([require("openssl"), *request, "-keyout", key, "-out", certificate], capture_output=True)
            key.chmod(0o644)
            program, flags = super()._command()
            return program, [*flags, f"--ssl-key={key}", f"--ssl-cert={certificate}"]

    with WithTls() as server:
        url, trust = server.url(server.new_database()), f"sslrootcert={server.folder / 'server.pem'}"
        for options in ("", "sslmode=require", f"sslmode=verify-ca&{trust}"):
            assert ask(f"{url}?{options}", "SHOW STATUS LIKE 'Ssl_cipher'")[0][1]
        for options in ("sslmode=verify-ca", f"sslmode=verify-full&{trust}"):
            with pytest.raises(ArgoDatabaseError, match="certificate"):
                ask(f"{url}?{options}")


def test_it_gives_up_on_a_server_that_never_greets(server):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = replace(parse_address(server.url("argo")), port=silent.getsockname()[1])
        with pytest.raises(ArgoDatabaseError, match=r"time.*check that it is up"):
            Session(address, 1).ask("SELECT 1")


def test_it_gives_up_on_a_postgresql_that_freezes(postgres):
    with closing(Session(parse_address(postgres.url("postgres")), 2)) as session:
        [(backend,)] = session.ask("SELECT pg_backend_pid()")
        os.kill(backend, signal.SIGSTOP)
        try:
            with pytest.raises(ArgoDatabaseError, match="could not be read"):
                session.ask("SELECT 1")
        finally:
            os.kill(backend, signal.SIGCONT)
        assert session.ask("SELECT 1") == [(1,)]


@pytest.mark.parametrize("version", ["v3.5.10", "v4.1.2"])
def test_it_reads_real_offloaded_nodes_and_says_why_it_cannot(server, version):
    theirs = ArgoDatabase(server, version)
    theirs.insert(NODES, rows := theirs.recording["rows"][NODES])
    workflow, address = theirs.recording["offloaded"], parse_address(theirs.url)
    key = workflow["metadata"]["uid"], workflow["status"]["offloadNodeStatusVersion"]
    table = NodeTable(address, NODES, "default")

    with pytest.raises(ArgoDatabaseError, match="lacks this version"):
        table.read(key[0], "fnv:0")
    with pytest.raises(ArgoDatabaseError, match='only of "default"'):
        NodeTable(address, NODES, "east").read(*key)
    assert json.loads(table.read(*key)) == json.loads(rows[0]["nodes"])
    theirs.run(f"DROP TABLE {NODES}")
    assert json.loads(table.read(*key)) == json.loads(rows[0]["nodes"])


def test_it_connects_again_when_an_idle_connection_was_closed(postgres):
    theirs = ArgoDatabase(postgres)
    [row] = theirs.recording["rows"][NODES]
    theirs.insert(NODES, [row, row | {"version": "fnv:2", "nodes": "{}"}])
    table = NodeTable(parse_address(theirs.url), NODES, "default")
    table.read(row["uid"], row["version"])
    ours = "datname = current_database() AND application_name = 'refloat'"
    assert theirs.run(f"SELECT pg_terminate_backend(pid, 9000) FROM pg_stat_activity WHERE {ours}") == [(True,)]
    assert table.read(row["uid"], "fnv:2") == b"{}"
