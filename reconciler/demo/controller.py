"""A stand-in for the controllers that the tapes were recorded on, which ran as plain processes."""

from datetime import datetime

import msgspec

from reconciler.argo.controller import LEASE_PREFIX, USUAL_NAMESPACE
from reconciler.argo.kinds import Kind
from reconciler.argo.types import Json
from reconciler.demo.store import Key
from reconciler.plans.writes import timestamp

_CONTAINER = {"name": LEASE_PREFIX, "image": "quay.io/argoproj/workflow-controller:v3.5.10"}


def controller_objects(now: datetime) -> dict[Key, bytes]:
    specs: dict[Kind, Json] = {
        Kind.LEASE: {"holderIdentity": f"{LEASE_PREFIX}-0", "leaseDurationSeconds": 15, "renewTime": timestamp(now)},
        Kind.DEPLOYMENT: {"replicas": 1, "template": {"spec": {"containers": [_CONTAINER]}}},
    }
    metadata = {"namespace": USUAL_NAMESPACE, "name": LEASE_PREFIX}
    return {
        (kind, USUAL_NAMESPACE, LEASE_PREFIX): msgspec.json.encode({"metadata": metadata, "spec": spec})
        for kind, spec in specs.items()
    }
