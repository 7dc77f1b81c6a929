"""Making a recorded object belong to a run of today: its name, node IDs, UIDs and times."""

import re
import uuid
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta

import msgspec

from reconciler.argo import Json, Kind, mapping, name_hash, pack, run_name
from reconciler.demo.tape import RECORDED_SCHEDULE, ZERO, Tape
from reconciler.plans import timestamp

TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?Z")
UID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_HASH = re.compile(r"(?<=-)\d{4,10}\b")


class Dubbing:
    def __init__(self, tape: Tape, name: str, time_of: Callable[[float], datetime]) -> None:
        self._recorded_name = tape.header.workflow
        self._name = name
        self._time_of = time_of
        self._zero_tick = tape.header.zero_tick
        self._salt = uuid.uuid4()
        self._hashes = {name_hash(node): name_hash(self._renamed(node)) for node in _node_names(tape)}

    def apply(self, recorded: Json) -> Json:
        text = self._renamed(msgspec.json.encode(recorded).decode())
        text = _HASH.sub(lambda found: self._hashes.get(found[0], found[0]), text)
        text = UID.sub(lambda found: str(uuid.uuid5(self._salt, found[0])), text)
        dubbed: Json = msgspec.json.decode(TIME.sub(self._shifted, text))
        # Tapes hold these unpacked, or nothing inside could be renamed.
        if nodes := mapping(dubbed, "status", "compressedNodes"):
            dubbed["status"]["compressedNodes"] = pack(msgspec.json.encode(nodes))
        return dubbed

    def _renamed(self, text: str) -> str:
        if self._zero_tick is None:
            return text.replace(self._recorded_name, self._name)
        return self._rescheduled(text, self._zero_tick)

    def _rescheduled(self, text: str, zero_tick: int) -> str:
        """A cron's schedule slows down with its tape, and each run is named after the new time of its tick."""

        def moved(found: re.Match[str]) -> str:
            return run_name(self._name, self._time_of(int(found[1]) - zero_tick))

        minutes = (self._time_of(0) - self._time_of(-60)) // timedelta(minutes=1)
        text = text.replace(RECORDED_SCHEDULE, f"*/{minutes} * * * *")
        return re.sub(rf"{re.escape(self._recorded_name)}-(\d{{10}})", moved, text)

    def _shifted(self, found: re.Match[str]) -> str:
        return timestamp(self._time_of((datetime.fromisoformat(found[0]) - ZERO).total_seconds()))


def _node_names(tape: Tape) -> Iterator[str]:
    for frames in tape.segments.values():
        for status in (mapping(frame.patch, "status") for frame in frames if frame.kind is Kind.WORKFLOW):
            nodes = mapping(status, "nodes") | mapping(status, "compressedNodes")
            yield from (node["name"] for node in nodes.values() if "name" in mapping(node))
