"""One workflow's whole Case as a file. It needs no database."""

import msgspec

from reconciler.actors import Actor
from reconciler.argo.fleet import Name
from reconciler.cluster.interface import Cluster
from reconciler.config import Settings
from reconciler.dumps.masking import masked
from reconciler.engine.previews import read_afresh


def dump_of(cluster: Cluster, actor: Actor, name: Name, settings: Settings, uid: str = "", mask: bool = True) -> bytes:
    dump = read_afresh(cluster, name, settings, uid).as_list(actor.sees)
    return msgspec.json.format(msgspec.json.encode(masked(dump) if mask else dump), indent=1) + b"\n"
