"""Refloat's two kinds of database: importing into one, measuring it, and growing it."""

import json
import os
import re
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.archive.data import UNIQUE_LABEL
from benchmarks.errors import BenchmarkError
from tests.support.argo_database import ArgoDatabase
from tests.support.commands import EXECUTABLE
from tests.support.databases import Postgres

_RUNS, _SETS, _LABELS = "reconciler_workflow", "reconciler_labelset", "reconciler_label"
REFRESH = "from reconciler.archive import upkeep; upkeep.refresh_statistics()"


@dataclass(frozen=True)
class Import:
    runs_a_second: float
    peak_bytes: int
    repeat_seconds: float  # with nothing new


class Store:
    name = ""
    _random = ""  # SQL for 32 hexadecimal digits
    _later = ""  # SQL for a column's time, some seconds on

    def __init__(self, home: Path) -> None:
        self.settings = {"REFLOAT_HOME": str(home), "REFLOAT_CLUSTER_NAME": "bench"}

    def connect(self) -> Any:
        raise NotImplementedError

    def size(self) -> int:
        raise NotImplementedError

    def settle(self) -> None:
        """What the database would soon do by itself."""

    def bring_in(self, source: ArgoDatabase, count: int) -> Import:
        seconds, peak = self._import(source, added=count)
        self.settle()
        return Import(count / seconds, peak, self._import(source, added=0)[0])

    def learn(self) -> float:
        """Return the seconds that it takes to read every imported run for baselines and failures."""
        began = time.monotonic()
        self.run("from reconciler.history.learning import learn; learn()")
        return time.monotonic() - began

    def grow(self, count: int, total: int) -> None:
        """From the `count` imported runs. A copy is seconds younger than its original, so what was old stays old."""
        with closing(self.connect()) as connection:
            columns = [each[0] for each in connection.execute(f"SELECT * FROM {_RUNS} LIMIT 0").description]
            [(last_run,)] = connection.execute(f"SELECT max(id) FROM {_RUNS}").fetchall()
            [(last_set,)] = connection.execute(f"SELECT max(id) FROM {_SETS}").fetchall()
            unique = f"(SELECT label_set_id FROM {_LABELS} WHERE key = '{UNIQUE_LABEL}' AND label_set_id <= {last_set})"
            for copy, have in enumerate(range(count, total, count), start=1):
                shift = copy * last_set
                connection.execute(
                    f"INSERT INTO {_SETS} (id, digest) SELECT id + {shift}, {self._random} FROM {_SETS} "
                    f"WHERE id IN {unique}"
                )
                connection.execute(
                    f"INSERT INTO {_LABELS} (label_set_id, key, value) SELECT label_set_id + {shift}, key, "
                    f"CASE key WHEN '{UNIQUE_LABEL}' THEN value || '-{copy}' ELSE value END FROM {_LABELS} "
                    f"WHERE label_set_id IN {unique}"
                )
                values = {column: column for column in columns if column != "id"} | {
                    "uid": f"{self._random} || '-new'",
                    "name": f"template || '-' || substr({self._random}, 1, 5)",
                    "label_set_id": f"label_set_id + CASE WHEN label_set_id IN {unique} THEN {shift} ELSE 0 END",
                }
                values |= {each: self._later.format(each, copy) for each in ("created_at", "started_at", "finished_at")}
                connection.execute(
                    f"INSERT INTO {_RUNS} ({', '.join(values)}) SELECT {', '.join(values.values())} FROM {_RUNS} "
                    f"WHERE id <= {last_run} ORDER BY id LIMIT {total - have}"
                )
            if connection.execute(f"SELECT count(*) FROM {_RUNS}").fetchall() != [(total,)]:
                raise BenchmarkError(f"{self.name} did not grow to {total:,} runs.")
        self.settle()
        # As after any large import.
        self.run(REFRESH)

    def run(self, code: str) -> None:
        """Run Python in Refloat's shell, on this database."""
        shell = [sys.executable, "-m", "django", "shell", "--settings=console.settings", "-v0"]
        subprocess.run([*shell, "-c", code], env=self._env(), check=True)

    def _import(self, source: ArgoDatabase, added: int) -> tuple[float, int]:
        command, began, peak = [EXECUTABLE, "archive", "import", "-o", "json"], time.monotonic(), 0
        with subprocess.Popen(command, env=self._env() | source.env, stdout=subprocess.PIPE) as process:
            # From /proc, since the figure that `wait` gives would include this process's memory at the fork.
            while process.poll() is None:
                if found := re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
                    peak = int(found[1]) * 1024
                with suppress(subprocess.TimeoutExpired):
                    process.wait(0.1)
            seconds, output = time.monotonic() - began, process.communicate()[0]
        if process.returncode or json.loads(output)["added"] != added:
            raise BenchmarkError(f"The import into {self.name} did not add {added:,} runs: {output.decode()[:500]}")
        return seconds, peak

    def _env(self) -> dict[str, str]:
        return {k: v for k, v in os.environ.items() if not k.startswith(("REFLOAT_", "DJANGO_"))} | self.settings


class Sqlite(Store):
    name, _random, _later = "SQLite", "lower(hex(randomblob(16)))", "datetime({}, '+{} seconds')"

    def __init__(self, home: Path) -> None:
        super().__init__(home)
        self._file = home / "refloat.sqlite3"

    def connect(self) -> Any:
        connection = sqlite3.connect(self._file, isolation_level=None)
        connection.execute("PRAGMA cache_size=-1000000")  # only to grow it sooner
        return connection

    def size(self) -> int:
        return sum(path.stat().st_size for path in self._file.parent.glob(f"{self._file.name}*"))


class Postgresql(Store):
    name, _random, _later = "PostgreSQL", "md5(random()::text)", "{} + interval '{} seconds'"

    def __init__(self, home: Path, server: Postgres) -> None:
        super().__init__(home)
        self._server, self._database = server, server.new_database()
        self.settings["REFLOAT_DATABASE_URL"] = server.url(self._database)

    def connect(self) -> Any:
        return self._server.connect(self._database)

    def size(self) -> int:
        return size_of(self._server, self._database)

    def settle(self) -> None:
        with self.connect() as connection:
            connection.execute("VACUUM ANALYZE")


def size_of(server: Postgres, database: str) -> int:
    with server.connect(database) as connection:
        query = "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables"
        return int(connection.execute(query).fetchone()[0])
