"""Every workflow that a watcher has seen, with its parts, packed small. Parsed, they take twenty times the memory."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

import msgspec

from reconciler.argo import PARTS, Account, Kind, Name, Pod, Run, Workflow, accounts_of, meta_of, parsed, workflow_of
from reconciler.models import compress, decompress

LARGE_NODES = 2000
_PODS = msgspec.msgpack.Decoder(Pod)
_PARTS = msgspec.msgpack.Decoder(dict[str, bytes])


class PackedRun(NamedTuple):
    run: Run
    data: bytes
    accounts: frozenset[Account]
    is_large: bool


class PackedPart(NamedTuple):
    owner: Name
    name: str
    data: bytes  # a trimmed pod in MessagePack, or else JSON
    is_deleting: bool


def packed(kind: Kind, raw: bytes) -> Any:
    """None for what belongs to no workflow. The kinds that workflows share are few, and stay as they are."""
    if kind is Kind.WORKFLOW:
        workflow = parsed(kind, raw)
        if not isinstance(workflow, Workflow):
            return None
        return PackedRun(Run.of(workflow), _small(raw), accounts_of(workflow), len(workflow.nodes) >= LARGE_NODES)
    if kind not in PARTS:
        return raw
    pod = parsed(kind, raw) if kind is Kind.POD else None
    meta, data = (pod.meta, msgspec.msgpack.encode(pod)) if isinstance(pod, Pod) else (meta_of(raw), raw)
    owner = workflow_of(meta)
    return owner and PackedPart(owner, meta.name, data, meta.deletion_timestamp is not None)


def unpacked(part: bytes) -> Pod | bytes:
    return part if part.lstrip().startswith(b"{") else _PODS.decode(part)


class PackedObjects:
    def __init__(self) -> None:
        self.workflows: dict[Name, bytes] = {}
        self.with_deleting_parts: set[Name] = set()
        self._parts: dict[Kind, dict[Name, bytes]] = {kind: {} for kind in PARTS}
        # Changes that are yet to be packed with the rest. None stands for a part that has gone.
        self._loose: dict[tuple[Kind, Name], dict[str, bytes | None]] = {}

    def manifest(self, name: Name) -> bytes:
        return decompress(self.workflows[name])

    def parts_of(self, name: Name) -> Iterator[tuple[Kind, Pod | bytes]]:
        for kind in PARTS:
            self._pack(kind, name)
        return ((kind, unpacked(part)) for kind in PARTS for part in self._held(kind, name).values())

    def replace_parts(self, kind: Kind, parts: Iterable[PackedPart]) -> set[Name]:
        """Returns the workflows whose parts are not as they were."""
        by_owner = defaultdict[Name, dict[str, bytes]](dict)
        for part in parts:
            by_owner[part.owner][part.name] = part.data
            if part.is_deleting:
                self.with_deleting_parts.add(part.owner)
        self.pack_all()
        before = self._parts[kind]
        after = {owner: _bundled(held) for owner, held in by_owner.items()}
        self._parts[kind] = after
        return {owner for owner in before.keys() | after.keys() if before.get(owner) != after.get(owner)}

    def put_part(self, kind: Kind, part: PackedPart, is_gone: bool) -> None:
        self._loose.setdefault((kind, part.owner), {})[part.name] = None if is_gone else part.data
        if part.is_deleting and not is_gone:
            self.with_deleting_parts.add(part.owner)

    def pack_all(self, but: Collection[Name] = ()) -> None:
        """Packing takes as long as the run has parts, so those of a large run wait until it is read."""
        for kind, owner in [key for key in self._loose if key[1] not in but]:
            self._pack(kind, owner)

    def _pack(self, kind: Kind, owner: Name) -> None:
        if changes := self._loose.pop((kind, owner), None):
            held = {name: data for name, data in (self._held(kind, owner) | changes).items() if data is not None}
            if held:
                self._parts[kind][owner] = _bundled(held)
            else:
                self._parts[kind].pop(owner, None)

    def _held(self, kind: Kind, name: Name) -> dict[str, bytes]:
        return _PARTS.decode(decompress(data)) if (data := self._parts[kind].get(name)) else {}


def _bundled(parts: dict[str, bytes]) -> bytes:
    return _small(msgspec.msgpack.encode(parts, order="sorted"))


def _small(data: bytes) -> bytes:
    """A copy, since what zstandard returns keeps all the memory that it might have needed."""
    return bytes(memoryview(compress(data)))
