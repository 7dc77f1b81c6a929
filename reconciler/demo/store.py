"""The objects that the tapes have put on show, and their latest changes."""

from collections import deque
from dataclasses import dataclass
from itertools import takewhile

import msgspec

from reconciler.argo import Json, Kind
from reconciler.cluster import Event, ExpiredError

REMEMBERED_CHANGES = 1000

Key = tuple[Kind, str, str]  # with namespace and name


@dataclass(frozen=True)
class Entry:
    key: Key
    labels: dict[str, str]
    event: Event  # its latest


@dataclass(frozen=True)
class Selection:
    kind: Kind
    namespace: str = ""
    labels: str = ""  # terms of the form KEY or KEY=VALUE
    name: str = ""

    def matches(self, entry: Entry) -> bool:
        kind, namespace, name = entry.key
        if kind is not self.kind or self.namespace not in ("", namespace) or self.name not in ("", name):
            return False
        terms = (term.partition("=") for term in self.labels.split(",") if term)
        return all(entry.labels.get(key) == value if equals else key in entry.labels for key, equals, value in terms)


class Store:
    def __init__(self) -> None:
        self.version = 0
        self._entries: dict[Key, Entry] = {}
        self._changes: deque[Entry] = deque(maxlen=REMEMBERED_CHANGES)

    def put(self, obj: Json) -> Key:
        key = (Kind(obj["kind"]), obj["metadata"]["namespace"], obj["metadata"]["name"])
        self._entries[key] = self._announce("MODIFIED" if key in self._entries else "ADDED", key, obj)
        return key

    def delete(self, key: Key) -> None:
        self._announce("DELETED", key, msgspec.json.decode(self._entries.pop(key).event.raw))

    def select(self, selection: Selection) -> list[Entry]:
        return [entry for entry in self._entries.values() if selection.matches(entry)]

    def changes(self, selection: Selection, after: int) -> list[Event]:
        if self.version - after > len(self._changes):
            raise ExpiredError(f"The demo no longer remembers the changes after version {after}.")
        newest_first = takewhile(lambda entry: int(entry.event.version) > after, reversed(self._changes))
        return [entry.event for entry in newest_first if selection.matches(entry)][::-1]

    def _announce(self, change: str, key: Key, obj: Json) -> Entry:
        self.version += 1
        metadata = obj["metadata"] | {"resourceVersion": str(self.version)}
        event = Event(change, msgspec.json.encode(obj | {"metadata": metadata}), str(self.version))
        self._changes.append(Entry(key, metadata.get("labels", {}), event))
        return self._changes[-1]
