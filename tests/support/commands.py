"""Running `refloat` as users do: a real process, with a data folder of the test's own."""

import atexit
import json
import os
import pty
import queue
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import threading
from contextlib import closing, suppress
from functools import cache
from pathlib import Path

import pytest
from django.core.management import ManagementUtility

from console import cli

EXECUTABLE = Path(sys.executable).with_name("refloat")


class Running:
    """A command that was started and has not been waited for."""

    def __init__(self, process):
        self.process = process
        self.lines = []
        self._unread = queue.SimpleQueue()
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self):
        with self.process.stdout:
            for line in self.process.stdout:
                self.lines.append(line)
                self._unread.put(line)
        self._unread.put(None)

    def line_with(self, text, seconds=60):
        while (line := self._unread.get(timeout=seconds)) is not None:
            if text in line:
                return line
        pytest.fail(f"it ended without printing {text!r}:\n{self.output}")

    @property
    def output(self):
        return "".join(self.lines)

    def stop(self):
        self.process.terminate()
        try:
            return self.process.wait(40)
        except subprocess.TimeoutExpired:
            self.process.kill()
            raise


@cache
def _migrated_home():
    home = Path(tempfile.mkdtemp(prefix="refloat-migrated-"))
    atexit.register(shutil.rmtree, home)
    env = {"REFLOAT_HOME": str(home), "PATH": os.environ["PATH"]}
    subprocess.run([EXECUTABLE, "archive", "prune"], env=env, check=True, capture_output=True)
    (home / "secret-key").unlink()
    return home


@cache
def _migrated_database(server):
    name = server.new_database()
    env = {"REFLOAT_HOME": str(server.folder / "home"), "REFLOAT_DATABASE_URL": server.url(name)}
    subprocess.run([EXECUTABLE, "archive", "prune"], env=env, check=True, capture_output=True)
    return name


def _as_stored(value):
    return json.dumps(value) if isinstance(value, dict | list) else value


class Refloat:
    is_first_run = False  # otherwise it starts from a copy of an empty database, which saves a second a test

    def __init__(self, home):
        self.home, self.executable = home, EXECUTABLE
        self.env = {"REFLOAT_HOME": str(home)}
        self.started = []
        self._connect = lambda: sqlite3.connect(self.home / "refloat.sqlite3", timeout=30, isolation_level=None)

    def use_postgres(self, server):
        database = server.new_database(like=None if self.is_first_run else _migrated_database(server))
        self.env["REFLOAT_DATABASE_URL"], self._connect = server.url(database), lambda: server.connect(database)
        return self

    def use(self, kubeconfig):
        self.env["KUBECONFIG"] = str(kubeconfig)
        return self

    def __call__(self, *arguments, env=None, input="", timeout=150):
        command = self._command(arguments)
        done = subprocess.run(command, env=self._env(env), input=input, capture_output=True, text=True, timeout=timeout)
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def json(self, *arguments, **options):
        done = self(*arguments, "-o", "json", **options)
        assert done.stdout, done.stderr
        return json.loads(done.stdout)

    def start(self, *arguments, env=None):
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        process = subprocess.Popen(self._command(arguments), env=self._env(env), text=True, **streams)
        self.started.append(Running(process))
        return self.started[-1]

    def on_terminal(self, *arguments, typed=""):
        """The exit status, and all that a terminal was sent."""
        ours, theirs = pty.openpty()
        env = self._env({"TERM": "xterm", "COLUMNS": "120"})
        command, shown = [EXECUTABLE, *map(str, arguments)], b""
        with subprocess.Popen(command, env=env, stdin=theirs, stdout=theirs, stderr=theirs) as process:
            os.close(theirs)
            os.write(ours, typed.encode())
            with suppress(OSError):  # how Linux says that the other end has closed
                while chunk := os.read(ours, 65536):
                    shown += chunk
            os.close(ours)
        return process.returncode, shown.decode()

    def rows(self, table):
        """What is stored in reconciler_TABLE, oldest first."""
        return self.sql(f"SELECT * FROM reconciler_{table} ORDER BY 1")

    def sql(self, statement):
        """The rows of its answer. JSON columns are text, on either database."""
        with closing(self._connect()) as database:
            cursor = database.execute(statement)
            names = [column[0] for column in cursor.description or ()]
            return [dict(zip(names, map(_as_stored, row), strict=True)) for row in (cursor if names else ())]

    def expire_claims(self):
        """In place of waiting 90 s for those of a process that was killed."""
        self.sql("UPDATE reconciler_action SET claimed_until = '2020-01-01 00:00:00'")

    def beside(self, name):
        """Another installation, with a data folder of its own."""
        return Refloat(self.home.with_name(name))

    def _command(self, arguments):
        stores = {"serve", "reconcile", "archive", "--yes"} & set(arguments) and "--demo" not in arguments
        if stores and not (self.is_first_run or self.home.exists() or "REFLOAT_DATABASE_URL" in self.env):
            shutil.copytree(_migrated_home(), self.home)
        return [self.executable, *map(str, arguments)]

    def _env(self, more):
        inherited = {name: value for name, value in os.environ.items() if name != "DJANGO_SETTINGS_MODULE"}
        return inherited | self.env | (more or {})


@pytest.fixture
def refloat(tmp_path, request):
    runner = Refloat(tmp_path / "home")
    if os.environ.get("REFLOAT_TEST_DATABASE") == "postgresql" and not request.node.get_closest_marker("sqlite"):
        runner.use_postgres(request.getfixturevalue("postgres"))
    yield runner
    for running in runner.started:
        running.stop()
        assert "Traceback" not in running.output, running.output


def parser_of(name):
    return ManagementUtility().fetch_command(name).create_parser("refloat", name)


def every_command():
    """Each command as it is typed, with its verb if it has verbs."""
    for name in cli.summaries():
        parser = parser_of(name)
        yield from [f"{name} {verb}" for verb in parser._verbs.choices] if parser._subparsers else [name]
