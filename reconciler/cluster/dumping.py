"""One workflow's whole Case as a file, without what the reader may not see. It needs no database."""

import msgspec

from reconciler import Actor
from reconciler.argo import Json, Marker, Name, as_json, is_shown
from reconciler.cluster.interface import Cluster
from reconciler.cluster.reading import read_afresh
from reconciler.conf import Settings
from reconciler.dumps.masking.values import masked


def dump_of(cluster: Cluster, actor: Actor, name: Name, settings: Settings, uid: str = "", mask: bool = True) -> bytes:
    return as_file(read_afresh(cluster, name, settings, uid).as_list(), actor, mask)


def as_file(dump: Json, actor: Actor, mask: bool) -> bytes:
    first, *items = dump["items"]
    marker = as_json(msgspec.convert(first, Marker).narrowed(actor.sees))
    shown = [item for item in items if is_shown(item["kind"], item["metadata"].get("namespace", ""), actor.sees)]
    dump = dump | {"items": [marker, *shown]}
    return msgspec.json.format(msgspec.json.encode(masked(dump) if mask else dump), indent=1) + b"\n"
