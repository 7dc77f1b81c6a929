"""From the objects in files to Cases."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import msgspec

from reconciler.argo import FORMAT, KIND, Inventory, Json, Kind, Marker, Workflow, mapping, text
from reconciler.conf import Settings
from reconciler.dumps import Dump, DumpError, limits
from reconciler.utils import listed

_KINDS = {kind.lower(): kind for kind in Kind}


@dataclass
class _Budget:
    workflows: int = 0
    unpacked_nodes: int = 0
    unpacked_bytes: int = 0

    def spend(self, workflow: Workflow, dump: Dump) -> None:
        self.workflows += 1
        self.unpacked_nodes += len(workflow.nodes) if workflow.unpacked_bytes else 0
        self.unpacked_bytes += workflow.unpacked_bytes
        if self.workflows > limits.MAX_WORKFLOWS:
            excess = f"{limits.MAX_WORKFLOWS:,} workflows"
        elif self.unpacked_nodes > limits.MAX_UNPACKED_NODES:
            excess = f"{limits.MAX_UNPACKED_NODES:,} nodes in compressedNodes"
        elif self.unpacked_bytes > limits.MAX_UNPACKED_BYTES:
            excess = f"{limits.describe_size(limits.MAX_UNPACKED_BYTES)} in compressedNodes, unpacked"
        else:
            return
        raise DumpError(f"{dump.source}: the input has more than the limit of {excess}; give one namespace at a time.")


def take_stock(dumps: Sequence[Dump], settings: Settings, complete: bool) -> tuple[Inventory, list[str]]:
    """The inventory, and a sentence for each object that cannot be read.

    With `complete`, what the files leave out of a namespace does not exist. Otherwise it is unknown.
    """
    inventory = Inventory(settings)
    problems = []
    # Of an object that was dumped twice, the newer copy comes last and wins.
    entries = sorted(((dump, item) for dump in dumps for item in dump.objects), key=lambda pair: _version(pair[1]))
    budget = _Budget()
    for dump, item in entries:
        kind = _KINDS.get(item["kind"].lower())
        group = text(item.get("apiVersion")).rpartition("/")[0]
        if kind is None or group not in ("", kind.group):
            continue
        metadata = item["metadata"]
        if not metadata.get("name") and metadata.get("generateName"):
            item = item | {"metadata": metadata | {"name": metadata["generateName"]}}
        known_faults = len(inventory.unreadable)
        name = inventory.put(kind, msgspec.json.encode(item))
        problem = ""
        if name and kind is Kind.WORKFLOW:
            budget.spend(inventory.workflows[name], dump)
            problem = inventory.workflows[name].problem
        if len(inventory.unreadable) > known_faults:
            problem = next(reversed(inventory.unreadable.values()))
        if problem:
            source = dump.source.encode(errors="replace").decode()  # a file's name need not be UTF-8; JSON must
            problems.append(f"{source}: {kind} {metadata.get('name')} cannot be read ({problem}); export it again.")
    markers = markers_in(dumps)
    for marker in markers:
        marker.apply_to(inventory, is_alone=inventory.workflows.keys() <= {marker.subject for marker in markers})
    if not inventory.workflows and not inventory.fleet.crons and not problems and not any(inventory.orphans()):
        raise DumpError(
            f"{listed(dump.source for dump in dumps) or 'The folder'}: there is no Workflow in it; "
            "export one with `kubectl get workflows,pods,workflowtaskresults -o yaml`."
        )
    if complete:
        for namespace in {namespace for namespace, _ in inventory.workflows}:
            for kind in Kind:
                if kind.is_namespaced:
                    inventory.set_listed(kind, namespace)
    return inventory, problems


def markers_in(dumps: Sequence[Dump]) -> list[Marker]:
    """Of the files that `refloat dump` wrote."""
    markers = []
    for dump in dumps:
        for item in (entry for entry in dump.objects if entry["kind"] == KIND):
            if item.get("format") != FORMAT:
                raise DumpError(
                    f"{dump.source}: this dump is in a format that a newer Refloat wrote; upgrade to read it."
                )
            try:
                markers.append(msgspec.convert(item, Marker))
            except msgspec.ValidationError as error:
                raise DumpError(f"{dump.source}: its {KIND} item cannot be read ({error}); dump it again.") from None
    return markers


def time_of(dumps: Sequence[Dump]) -> datetime | None:
    """When they were taken, if they say so."""
    return max((marker.captured_at for marker in markers_in(dumps)), default=None)


def _version(item: Json) -> int:
    version = str(mapping(item, "metadata").get("resourceVersion", ""))
    return int(version) if version.isdecimal() and len(version) < 30 else 0
