"""REFLOAT_MASK_VALUES. Whatever stores a piece of a workflow passes it through here."""

import msgspec
from django.conf import settings

from reconciler.argo.types import Json
from reconciler.dumps import masking
from reconciler.engine.previews import WriteRecord


def is_on() -> bool:
    return bool(settings.REFLOAT.mask_values)


def manifest(raw: bytes) -> bytes:
    return masking.masked_workflow(raw) if is_on() else raw


def dump(objects: Json) -> bytes:
    return msgspec.json.encode(masking.masked(objects) if is_on() else objects)


def write(record: WriteRecord) -> WriteRecord:
    """A body is a patch of any shape, so all of it is left out."""
    return msgspec.structs.replace(record, body=None) if is_on() else record


def finding(record: Json) -> Json:
    """Of a FindingRecord as JSON."""
    if not is_on():
        return record
    return record | {
        "evidence": [line | {"text": line.get("without_values") or line["text"]} for line in record["evidence"]]
    }
