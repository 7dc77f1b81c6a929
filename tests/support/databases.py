"""Real PostgreSQL, MariaDB and Redis servers on loopback: `with Postgres() as server: server.new_database()`."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path
from urllib.parse import quote

import psycopg
import pymysql
import pytest
import redis

from tests.support.namespaces import API_ADDRESS
from tests.support.programs import Child, free_port, require
from tests.support.waiting import until

# Neither server runs as root.
_ACCOUNT = "nobody" if os.geteuid() == 0 else None


def _program(name):
    """Debian keeps these off PATH."""
    places = [*sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True), "/usr/sbin"]
    return shutil.which(name) or shutil.which(name, path=os.pathsep.join(map(str, places))) or require(name)


class _Server:
    scheme = ""
    user, password = "owner", "s3cret:p@ss/word"

    def __init__(self, *flags):
        self.port, self._flags, self._child = free_port(), flags, None

    def __enter__(self):
        with ExitStack() as stack:
            self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix=f"refloat-{self.scheme}-")))
            if _ACCOUNT:
                shutil.chown(self.folder, _ACCOUNT)
            self._initialise()
            stack.callback(self.stop)
            self.start()
            self._add_user()
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    def start(self):
        self._child = Child(*self._command(), self.folder / "server.log", user=_ACCOUNT)
        until(self._answers, f"{self.scheme} to start", seconds=60)

    def stop(self):
        if self._child:
            self._child.stop()
            self._child = None

    def url(self, database, password=None):
        return (
            f"{self.scheme}://{self.user}:{quote(password or self.password, safe='')}@127.0.0.1:{self.port}/{database}"
        )

    def new_database(self, like=None):
        """The name of an empty one, or of a copy."""
        name = f"test_{secrets.token_hex(4)}"
        with closing(self.connect()) as connection:
            connection.cursor().execute(f"CREATE DATABASE {name}" + (f" TEMPLATE {like}" if like else ""))
        return name

    def _run(self, program, *arguments):
        done = subprocess.run([program, *arguments], user=_ACCOUNT, cwd=self.folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    def _answers(self):
        self._child.check()
        try:
            self._connect_as_root().close()
        except (psycopg.OperationalError, pymysql.OperationalError):
            return False
        return True


class Postgres(_Server):
    scheme = "postgresql"

    def __init__(self, *flags, for_pods=False):
        """Pods reach it only inside the test node's namespaces."""
        super().__init__(*(flags or ["--fsync=off"]), *["-h", f"127.0.0.1,{API_ADDRESS}"] * for_pods)

    def connect(self, database="postgres"):
        return psycopg.connect(self.url(database), autocommit=True)

    def _initialise(self):
        access = ["--username=root", "--auth-local=trust", "--auth-host=scram-sha-256"]
        self._run(_program("initdb"), "--pgdata=data", "--no-sync", "--encoding=UTF8", "--locale=C.UTF-8", *access)
        with (self.folder / "data/pg_hba.conf").open("a") as rules:
            rules.write("host all all 10.244.0.0/22 scram-sha-256\n")

    def _command(self):
        place = ["-D", self.folder / "data", "-k", self.folder, "-h", "127.0.0.1", "-p", str(self.port)]
        return _program("postgres"), [*place, *self._flags]

    def _connect_as_root(self):
        return psycopg.connect(host=str(self.folder), port=self.port, user="root", dbname="postgres", autocommit=True)

    def _add_user(self):
        with self._connect_as_root() as connection:
            connection.execute(f"CREATE ROLE {self.user} LOGIN CREATEDB PASSWORD '{self.password}'")


class MariaDb(_Server):
    scheme = "mysql"

    def connect(self, database=None):
        account = {"user": self.user, "password": self.password}
        return pymysql.connect(host="127.0.0.1", port=self.port, database=database, autocommit=True, **account)

    def _initialise(self):
        flags = [f"--datadir={self.folder / 'data'}", "--auth-root-authentication-method=normal", "--skip-test-db"]
        self._run(_program("mariadb-install-db"), "--no-defaults", *flags)

    def _command(self):
        place = [f"--datadir={self.folder / 'data'}", f"--socket={self.folder / 'socket'}", f"--port={self.port}"]
        limits = ["--max-allowed-packet=256M", "--character-set-server=utf8mb4", "--innodb-flush-log-at-trx-commit=0"]
        return _program("mariadbd"), ["--no-defaults", "--bind-address=127.0.0.1", *place, *limits, *self._flags]

    def _connect_as_root(self):
        return pymysql.connect(unix_socket=str(self.folder / "socket"), user="root", autocommit=True)

    def _add_user(self):
        with self._connect_as_root() as connection:
            connection.cursor().execute(f"GRANT ALL ON *.* TO {self.user}@'127.0.0.1' IDENTIFIED BY '{self.password}'")


class Redis:
    def __init__(self, folder, host="127.0.0.1"):
        self._host, self._port, self._log, self._child = host, free_port(), folder / "redis.log", None
        self.url = f"redis://{host}:{self._port}"

    def start(self):
        flags = ["--bind", self._host, "--protected-mode", "no", "--port", str(self._port), "--save", ""]
        self._child = Child(require("redis-server"), flags, self._log)
        until(self._answers, "Redis to start")

    def stop(self):
        self._child.stop()

    def subscribers(self):
        with redis.Redis(port=self._port, host=self._host) as client:
            return len(client.client_list("pubsub"))

    def _answers(self):
        with socket.socket() as probe:
            return probe.connect_ex((self._host, self._port)) == 0


@pytest.fixture
def redis_server(tmp_path):
    server = Redis(tmp_path)
    server.start()
    yield server
    server.stop()


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def mariadb():
    with MariaDb() as server:
        yield server
