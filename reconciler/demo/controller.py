"""Stand-ins for the controllers that the tapes were recorded on, which ran as plain processes."""

from datetime import datetime

import msgspec

from reconciler.argo import LEASE_PREFIX, Json, Kind
from reconciler.demo.store import Key
from reconciler.plans import timestamp

_IMAGE = "quay.io/argoproj/workflow-controller"
_CONTAINERS: dict[str, Json] = {
    "argo": {"name": LEASE_PREFIX, "image": f"{_IMAGE}:v3.5.10"},
    "ml": {"name": LEASE_PREFIX, "image": f"{_IMAGE}:v4.1.2", "args": ["--namespaced"]},  # the one with Secure on
}


def controller_objects(now: datetime) -> dict[Key, bytes]:
    lease = {"holderIdentity": f"{LEASE_PREFIX}-0", "leaseDurationSeconds": 15, "renewTime": timestamp(now)}
    objects = {}
    for namespace, container in _CONTAINERS.items():
        metadata = {"namespace": namespace, "name": LEASE_PREFIX}
        deployment = {"replicas": 1, "template": {"spec": {"containers": [container]}}}
        for kind, spec in ((Kind.LEASE, lease), (Kind.DEPLOYMENT, deployment)):
            objects[kind, namespace, LEASE_PREFIX] = msgspec.json.encode({"metadata": metadata, "spec": spec})
    return objects
