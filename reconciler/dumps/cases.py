"""From the objects in files to Cases."""

from collections.abc import Sequence

import msgspec

from reconciler.argo.inventory import Inventory
from reconciler.argo.kinds import Kind
from reconciler.argo.types import Json, mapping, text
from reconciler.config import Settings
from reconciler.dumps.errors import DumpError
from reconciler.dumps.reader import Dump
from reconciler.phrases import listed

_KINDS = {kind.lower(): kind for kind in Kind}


def take_stock(dumps: Sequence[Dump], settings: Settings, complete: bool) -> tuple[Inventory, list[str]]:
    """The inventory, and a sentence for each object that cannot be read.

    With `complete`, what the files leave out of a namespace does not exist. Otherwise it is unknown.
    """
    inventory, problems = Inventory(settings), []
    # Of an object that was dumped twice, the newer copy comes last and wins.
    entries = sorted(((dump, item) for dump in dumps for item in dump.objects), key=lambda pair: _version(pair[1]))
    for dump, item in entries:
        kind, group = _KINDS.get(item["kind"].lower()), text(item.get("apiVersion")).rpartition("/")[0]
        if kind is None or group not in ("", "argoproj.io"):
            continue
        metadata = item["metadata"]
        if not metadata.get("name") and metadata.get("generateName"):
            item = item | {"metadata": metadata | {"name": metadata["generateName"]}}
        known_faults = len(inventory.unreadable)
        name = inventory.put(kind, msgspec.json.encode(item))
        problem = inventory.workflows[name].problem if name and kind is Kind.WORKFLOW else ""
        if len(inventory.unreadable) > known_faults:
            problem = next(reversed(inventory.unreadable.values()))
        if problem:
            source = dump.source.encode(errors="replace").decode()  # a file's name need not be UTF-8; JSON must
            problems.append(f"{source}: {kind} {metadata.get('name')} cannot be read ({problem}); export it again.")
    if not inventory.workflows and not problems:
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


def _version(item: Json) -> int:
    version = str(mapping(item, "metadata").get("resourceVersion", ""))
    return int(version) if version.isdecimal() and len(version) < 30 else 0
