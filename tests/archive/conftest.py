import json
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import pytest

from reconciler.archive.intake import Arrival, Tally, take_in
from reconciler.argo import workflow as argo
from reconciler.conf import Settings
from reconciler.models import Cluster, Workflow


@pytest.fixture
def archived(transactional_db):
    """Import one run that ended `days` ago, and return its row."""
    cluster = Cluster.objects.create(key="name:prod", name="prod")
    hour = datetime.now(UTC).replace(minute=0, second=0)

    def add(name, days=0, phase="Succeeded", uid=None, labels=None, settings=None, tally=None, **status):
        at = f"{hour - timedelta(days=days):%Y-%m-%dT%H:%M:%SZ}"
        metadata = {"namespace": "team", "name": name, "uid": uid or str(uuid4()), "creationTimestamp": at}
        status = {"phase": phase, "startedAt": at, "finishedAt": None if phase == "Running" else at} | status
        raw = json.dumps({"metadata": metadata | {"labels": labels or {}}, "spec": {}, "status": status})
        take_in(cluster.pk, [Arrival(argo.Workflow.parse(raw.encode()))], settings or Settings(), tally or Tally())
        return Workflow.objects.filter(uid=metadata["uid"]).first()

    return add
