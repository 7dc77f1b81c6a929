"""Stored runs and incidents, for tests of what only counts them."""

import secrets

from reconciler.models import Incident, Workflow
from reconciler.utils import clock


def add_incident(cluster_id, kind="node-lost", namespace="ml", at=None, run=None, **fields):
    """`run` holds more fields for its workflow."""
    at, uid = at or clock.now(), secrets.token_hex(8)
    place = {"cluster_id": cluster_id, "namespace": namespace}
    facts = {"stuck_kind": "" if fields.get("closed_at") else kind, **(run or {})}
    row = Workflow.objects.create(**place, uid=uid, name=uid, created_at=at, stored_at=at, revision=0, **facts)
    return Incident.objects.create(**place, workflow=row, kind=kind, since=at, opened_at=at, finding={}, **fields)
