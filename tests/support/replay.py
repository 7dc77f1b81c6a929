"""Recreating a recording on a live API server."""

import gzip
import json
import re
from base64 import b64decode, b64encode
from datetime import UTC, datetime

from tests.support import recordings
from tests.support.kinds import KINDS

_TIMESTAMP = re.compile(r"\b2\d{3}-\d\d-\d\dT\d\d:\d\d:\d\d(?=Z)")
_UID = re.compile(r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b")
_NAMESPACE = re.compile(r'(?<="namespace": ")team(?=")|\bteam(?=/)')
_SERVER_SET = ("creationTimestamp", "deletionTimestamp", "generation")
_OWNERS_FIRST = ["ConfigMap", "WorkflowTemplate", "CronWorkflow", "Workflow", "WorkflowArtifactGCTask", "Pod"]


def into(kube, recording, age):
    shift = datetime.now(UTC).replace(microsecond=0) - age - recordings.captured_at(recording)
    uids = {}

    def translate(text):
        text = _TIMESTAMP.sub(lambda old: (datetime.fromisoformat(old[0]) + shift).isoformat(timespec="seconds"), text)
        return _NAMESPACE.sub(kube.namespace, _UID.sub(lambda old: uids.get(old[0], old[0]), text))

    def translated(item):
        copy = json.loads(translate(json.dumps(item)))
        if packed := item.get("status", {}).get("compressedNodes"):
            nodes = translate(gzip.decompress(b64decode(packed)).decode())
            copy["status"]["compressedNodes"] = b64encode(gzip.compress(nodes.encode())).decode()
        return copy

    items = sorted(recordings.load(recording), key=_rank)
    for item in items:
        uids[item["metadata"]["uid"]] = _create(kube, translated(item))
    for item in items:
        # A cron owns its runs and lists them too, so one of the two references has to come late.
        if item["kind"] == "CronWorkflow" and "status" in item:
            kube.patch("CronWorkflow", item["metadata"]["name"], {"status": translated(item)["status"]})
    return recordings.workflow_name(recording)


def _rank(item):
    return _OWNERS_FIRST.index(item["kind"]) if item["kind"] in _OWNERS_FIRST else len(_OWNERS_FIRST)


def _create(kube, item):
    kind, metadata = item["kind"], item["metadata"]
    recorded = {field: metadata.pop(field) for field in _SERVER_SET if field in metadata}
    del metadata["uid"]
    metadata.pop("deletionGracePeriodSeconds", None)
    uid = kube.create(item)["metadata"]["uid"]
    if "deletionTimestamp" in recorded:
        kube.delete(kind, metadata["name"])
    # Otherwise every object would look new, and every template unedited.
    kube.plane.overwrite_metadata(KINDS[kind], kube.namespace, metadata["name"], recorded)
    return uid
