"""Hiding what users put in a workflow, so that it can go in a bug report, or be stored without its secrets.

Within one dump the same value gets the same mask, and references like {{tasks.a.outputs.result}} stay. The comparisons
that rules make therefore come out as before.
"""

import hmac
import re
import secrets
from contextlib import suppress
from typing import Any

import msgspec

from reconciler.argo import (
    KIND,
    LEASE_PREFIX,
    MASKED,
    NO_ELECTION,
    ConfigMap,
    ControllerConfig,
    Json,
    Plain,
    UnreadableError,
    config_name,
    controller_in,
    decode,
    decode_meta,
    elects_a_leader,
    keys,
    managed_by,
    mapping,
    pack,
    unpack,
)
from reconciler.dumps.limits import MAX_DEPTH
from reconciler.dumps.masking.echoes import Echoes

_SECRET_FIELDS = {"value", "default", "enum", "result", "source", "manifest", "command", "args", "podSpecPatch"}
_SECRET_FIELDS |= {"withItems", "withParam", "body", "bytes", "data", "plugin", "flags", "volumeAttributes", "options"}
_SECRET_INSIDE = {"memoize": "key", "memoizationStatus": "key", "http": "url"}
_KEPT_ANNOTATIONS = (
    keys.SCHEDULED_TIME,
    keys.NODE_ID,
    keys.NODE_NAME,
    keys.REPORTED,
    keys.EXEMPT,
    keys.HOLD,
    keys.LIMIT,
    keys.DONE_BY,
)
_REFERENCE = re.compile(r"\b(?:steps|tasks)(?:\.[\w-]+|\['[\w-]+'\])(?:\.[\w-]+)*")
_IN_A_URL = re.compile(r"(?<=://)[^/\s]{1,2000}(?=@)")  # user:token
_HARMLESS = re.compile(r"\{\{[\w. -]+\}\}")
_DEEPEST = MAX_DEPTH - 2  # an item lies two levels down in a dump, which must stay readable


def masked(dump: Json) -> Json:
    masker = _Masker()
    items = [masker.item(_unpacked(_pruned(_in_columns(item)))) for item in dump["items"]]
    hidden = map(_packed_like, dump["items"], Echoes(masker.masks).hidden_in(items))
    return dump | {"items": list(map(_in_rows, dump["items"], hidden))}


def _in_columns(item: Json) -> Json:
    """The marker can hold thousands of other runs, which have few different values. Each is looked at once."""
    if item["kind"] != KIND or not (runs := item.get("runs")):
        return item
    return item | {"runs": {field: list(_distinct(runs, field).values()) for field in runs[0]}}


def _in_rows(original: Json, item: Json) -> Json:
    if item["kind"] != KIND or not (runs := original.get("runs")):
        return item
    changed = {}
    for field, values in item["runs"].items():
        if values != list((before := _distinct(runs, field)).values()):
            changed[field] = dict(zip(before, values, strict=True))
    return item | {"runs": [run | {field: new[repr(run[field])] for field, new in changed.items()} for run in runs]}


def _distinct(runs: list[Json], field: str) -> dict[str, Any]:
    values = [run[field] for run in runs]
    return dict(zip(map(repr, values), values, strict=True))


def masked_workflow(raw: bytes) -> bytes:
    """With a mark that says so. Of one that cannot be walked, only the identity is kept."""
    try:
        hidden = _Masker().walk(msgspec.json.decode(raw), "")
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        hidden = {"metadata": msgspec.structs.replace(decode_meta(raw), annotations={})}
    return msgspec.json.encode(hidden | {"status": mapping(hidden, "status") | {MASKED: True}})


def _unpacked(item: Json) -> Json:
    """With its nodes in the open. What cannot be unpacked stays, and is masked whole."""
    status = mapping(item, "status")
    with suppress(UnreadableError, msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        if item["kind"] == "Workflow" and status.get("compressedNodes") and not status.get("nodes"):
            nodes = _pruned(msgspec.json.decode(unpack(str(status["compressedNodes"]))))
            return item | {
                "status": {key: value for key, value in status.items() if key != "compressedNodes"} | {"nodes": nodes}
            }
    return item


def _packed_like(original: Json, item: Json) -> Json:
    status = dict(mapping(item, "status"))
    if "nodes" in status and "compressedNodes" in mapping(original, "status") and "compressedNodes" not in status:
        status["compressedNodes"] = pack(msgspec.json.encode(status.pop("nodes")))
        return item | {"status": status}
    return item


def _pruned(value: Any, depth: int = _DEEPEST) -> Any:
    if not isinstance(value, list | dict):
        return value
    if not depth:
        return "masked-too-deep"
    if isinstance(value, list):
        return [_pruned(element, depth - 1) for element in value]
    return {key: _pruned(item, depth - 1) for key, item in value.items()}


def _controller(item: Json) -> Json:
    """The three facts that rules take from a controller's Deployment, and nothing else of it."""
    with suppress(UnreadableError):
        if controller_in(deployment := decode(msgspec.json.encode(item), Plain)):
            election = [] if elects_a_leader(deployment) else [{"name": NO_ELECTION, "value": "true"}]
            flags = [f"--configmap={config_name(deployment)}"]
            flags += ["--namespaced", f"--managed-namespace={managed}"] if (managed := managed_by(deployment)) else []
            container = {"name": LEASE_PREFIX, "args": flags, "env": election}
            return {"spec": {"template": {"spec": {"containers": [container]}}}}
    return {}


class _Masker:
    def __init__(self) -> None:
        self._salt = secrets.token_bytes(32)  # never stored, so that a short value cannot be guessed from its mask
        self.masks: dict[str, str] = {}

    def item(self, item: Json) -> Json:
        if item["kind"] == KIND:
            return item | {"isMasked": True}
        if item["kind"] == "ConfigMap":
            return {key: self.walk(item[key], key) for key in ("apiVersion", "kind", "metadata")} | self._settings(item)
        if item["kind"] == "Deployment":
            return {key: self.walk(item[key], key) for key in ("apiVersion", "kind", "metadata")} | _controller(item)
        hidden: Json = self.walk(item, "")
        return hidden

    def walk(self, value: Any, field: str) -> Any:
        if isinstance(value, list):
            return [self.walk(element, field) for element in value]
        if not isinstance(value, dict):
            return self._nodes(value) if field == "compressedNodes" else self._without_credentials(value)
        if field == "annotations":
            return {key: item if key in _KEPT_ANNOTATIONS else self._hide(item) for key, item in value.items()}
        if field == "managedFields":
            return {"time": value.get("time")}
        if field == "labels" or (field == "env" and value.get("name") == "ARGO_INCLUDE_SCRIPT_OUTPUT"):
            return value
        is_keyed_by_users = field in ("nodes", "hooks", "storedTemplates", "taskResultsCompletionStatus")
        return {
            key: self._hide(item)
            if not is_keyed_by_users and (key in _SECRET_FIELDS or key == _SECRET_INSIDE.get(field))
            else self.walk(item, key)
            for key, item in value.items()
        }

    def _hide(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._hide(element) for element in value]
        if isinstance(value, dict):
            return {key: self._hide(item) for key, item in value.items()}
        text = str(value).lower() if isinstance(value, bool) else str(value)
        if value is None or not text or _HARMLESS.fullmatch(text):
            return value
        references = _REFERENCE.findall(text) if "{{" in text else []
        return " ".join([self._mask(text), *(f"{{{{{reference}}}}}" for reference in references)])

    def _mask(self, text: str) -> str:
        digest = hmac.new(self._salt, text.encode(errors="replace"), "sha256").hexdigest()[:10]
        return self.masks.setdefault(text, f"masked-{digest}")

    def _without_credentials(self, value: Any) -> Any:
        if not isinstance(value, str) or "@" not in value:
            return value
        return _IN_A_URL.sub(lambda found: ":".join(map(self._mask, found[0].split(":", 1))), value)

    def _nodes(self, compressed: Any) -> Any:
        try:
            return pack(msgspec.json.encode(self.walk(msgspec.json.decode(unpack(str(compressed))), "nodes")))
        except (UnreadableError, msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            return self._hide(compressed)

    def _settings(self, item: Json) -> Json:
        """A semaphore's limits, and the controller's settings that Refloat reads. Nothing else of a ConfigMap."""
        data = {key: value for key, value in mapping(item, "data").items() if re.fullmatch(r"\d{1,6}", str(value))}
        try:
            known = ControllerConfig.settings_in(decode(msgspec.json.encode(item), ConfigMap))
        except UnreadableError:
            known = {}
        hidden = {key: self.walk(value, key) for key, value in known.items() if value}
        return {"data": data | ({"config": msgspec.json.encode(hidden).decode()} if hidden else {})}
