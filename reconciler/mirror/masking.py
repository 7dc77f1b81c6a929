"""REFLOAT_MASK_VALUES. Whatever stores a piece of a workflow passes it through here."""

import msgspec
from django.conf import settings

from reconciler.argo import Json
from reconciler.dumps.masking import values


def is_on() -> bool:
    return bool(settings.REFLOAT.mask_values)


def manifest(raw: bytes) -> bytes:
    return values.masked_workflow(raw) if is_on() else raw


def dump(objects: Json) -> bytes:
    return msgspec.json.encode(values.masked(objects) if is_on() else objects)


def finding(record: Json) -> Json:
    """Of a FindingRecord as JSON."""
    if not is_on():
        return record
    return record | {
        "evidence": [line | {"text": line.get("without_values") or line["text"]} for line in record["evidence"]]
    }
