"""The rows of Argo's archive, which both sides then list."""

import json
import random
import re
import uuid
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from string import Template
from typing import Any

from benchmarks.console.data import NAMESPACE
from reconciler.argo import keys
from tests.support.argo_database import ARCHIVE, ArgoDatabase
from tests.support.shapes import node_id

FAMILIES = ("backfill", "backup", "build", "etl", "export", "render", "report", "sweep", "train", "transcode")
OLD_FAMILY, OLD_TEAM, UNIQUE_LABEL = "migrate", "legacy", "request-id"
_LETTERS = "bcdfghjklmnpqrstvwxz2456789"  # of a name that Kubernetes generates
_FIRST, _APART = datetime(2024, 1, 1, tzinfo=UTC), timedelta(minutes=2)
_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ")


@dataclass(frozen=True)
class Run:
    """The `index`th oldest of `among`. The same numbers always give the same run."""

    index: int
    among: int
    first: datetime = _FIRST

    @property
    def is_old(self) -> bool:
        return self.index < self.among // 20

    @property
    def family(self) -> str:
        return OLD_FAMILY if self.is_old and self.index % 3 == 0 else FAMILIES[self.index // 10 % 10]

    @property
    def suffix(self) -> str:
        number = (self.index + 1) * 8_868_107  # which shares no factor with 27, so no suffix comes twice
        return "".join(_LETTERS[number // 27**place % 27] for place in range(5))

    @property
    def phase(self) -> str:
        return "Failed" if self.index % 10 == 7 else "Succeeded"

    @property
    def created_at(self) -> datetime:
        return self.first + self.index * _APART

    @property
    def labels(self) -> dict[str, str]:
        team = OLD_TEAM if self.is_old and self.index % 4 == 0 else f"team-{self.index % 7}"
        unique = {UNIQUE_LABEL: f"r-{self.suffix[::-1]}{self.index}"} if self.index % 10 == 0 else {}
        argos = {keys.PHASE: self.phase, keys.COMPLETED: "true", keys.ARCHIVING: "Persisted"}
        return argos | {keys.TEMPLATE: self.family, "team": team} | unique


class _Mould:
    """A recorded run with gaps for all that differs from run to run."""

    def __init__(self, recorded: dict[str, Any]) -> None:
        meta, nodes = recorded["metadata"], recorded["status"]["nodes"].values()
        self._tasks = {node["id"]: node["displayName"] for node in nodes if node["type"] == "Pod"}
        meta |= {"uid": "${uid}", "resourceVersion": "${version}", "labels": "${labels}", "namespace": NAMESPACE}
        meta["annotations"]["workflows.argoproj.io/trace-id"] = "${trace}"
        text = json.dumps(recorded, separators=(",", ":")).replace('"${labels}"', "${labels}")
        for number, old in enumerate(self._tasks):
            text = re.sub(rf"{old}\b", f"${{node{number}}}", text)
        self._times = sorted(set(_TIME.findall(text)))
        self._ends = [self._times.index(recorded["status"][key]) for key in ("startedAt", "finishedAt")]
        text = _TIME.sub(lambda found: f"${{time{self._times.index(found[0])}}}", text)
        self._text = Template(text.replace(meta["name"], "${name}"))

    def row(self, run: Run) -> tuple[object, ...]:
        chance, name, times = random.Random(run.index), f"{run.family}-{run.suffix}", [run.created_at]
        for _ in self._times[1:]:
            # Under _APART, so that the order by start, which is Argo's, is the order by creation.
            times.append(times[-1] + timedelta(seconds=chance.randint(1, 90)))
        values = {f"time{number}": f"{time:%Y-%m-%dT%H:%M:%SZ}" for number, time in enumerate(times)}
        values |= {f"node{number}": node_id(name, task) for number, task in enumerate(self._tasks.values())}
        values |= {"name": name, "uid": _uid(run), "labels": json.dumps(run.labels)}
        document = self._text.substitute(values, version=run.index * 97, trace=chance.randbytes(16).hex())
        created, started, finished = (times[at].replace(tzinfo=None) for at in (0, *self._ends))
        return "default", "", values["uid"], NAMESPACE, name, run.phase, created, started, finished, document


def load(database: ArgoDatabase, count: int, until: datetime | None = None) -> None:
    first = until - count * _APART if until else _FIRST
    recorded = json.loads(Path(__file__).with_name("runs.json").read_text())
    moulds = {phase: _Mould(each) for phase, each in recorded.items()}
    columns = "clustername, instanceid, uid, namespace, name, phase, creationtimestamp, startedat, finishedat, workflow"
    with closing(database.server.connect(database.name)) as connection, connection.cursor() as cursor:
        with cursor.copy(f"COPY {ARCHIVE} ({columns}) FROM STDIN") as copy:
            for run in _runs(count, first):
                copy.write_row(moulds[run.phase].row(run))
        with cursor.copy(f"COPY {ARCHIVE}_labels (clustername, uid, name, value) FROM STDIN") as copy:
            for run in _runs(count, first):
                uid = _uid(run)
                for label in run.labels.items():
                    copy.write_row(("default", uid, *label))
        cursor.execute("VACUUM ANALYZE")


def _runs(count: int, first: datetime) -> Iterator[Run]:
    return (Run(index, count, first) for index in range(count))


def _uid(run: Run) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_OID, str(run.index)))
