"""One workflow's whole Case as a file, without what the reader may not see. It needs no database."""

import msgspec

from reconciler import Actor
from reconciler.argo import Json, Marker, as_json, is_shown
from reconciler.cluster.reading import FreshCase
from reconciler.dumps.masking.values import masked


def dump_of(fresh: FreshCase, actor: Actor, mask: bool = True) -> bytes:
    return _written(fresh.as_list(actor.sees), actor, mask)


def as_file(dump: Json, actor: Actor, mask: bool) -> bytes:
    first, *items = dump["items"]
    marker = as_json(msgspec.convert(first, Marker).narrowed(actor.sees))
    return _written(dump | {"items": [marker, *items]}, actor, mask)


def _written(dump: Json, actor: Actor, mask: bool) -> bytes:
    marker, *items = dump["items"]
    shown = [item for item in items if is_shown(item["kind"], item["metadata"].get("namespace", ""), actor.sees)]
    dump = dump | {"items": [marker, *shown]}
    return msgspec.json.format(msgspec.json.encode(masked(dump) if mask else dump), indent=1) + b"\n"
