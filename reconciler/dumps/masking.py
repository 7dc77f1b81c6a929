"""Hiding what users put in a workflow, so that it can go in a bug report, or be stored without its secrets.

Within one dump the same value gets the same mask, and references like {{tasks.a.outputs.result}} stay. The comparisons
that rules make therefore come out as before.
"""

import hmac
import re
import secrets
from typing import Any

import msgspec

from reconciler.argo import keys
from reconciler.argo.controller import ControllerConfig
from reconciler.argo.decoding import UnreadableError, decode, decode_meta
from reconciler.argo.marker import KIND
from reconciler.argo.packing import pack, unpack
from reconciler.argo.resources import ConfigMap
from reconciler.argo.types import Json, mapping
from reconciler.argo.workflow import MASKED
from reconciler.dumps.limits import MAX_DEPTH

_SECRET_FIELDS = {"value", "default", "enum", "result", "source", "manifest", "command", "args", "podSpecPatch"}
_SECRET_FIELDS |= {"withItems", "withParam", "body", "bytes", "data", "plugin", "flags"}
_SECRET_INSIDE = {"memoize": "key", "memoizationStatus": "key", "http": "url"}
_KEPT_ANNOTATIONS = (keys.NODE_ID, keys.NODE_NAME, keys.REPORTED, keys.EXEMPT)
_REFERENCE = re.compile(r"\b(?:steps|tasks)(?:\.[\w-]+|\['[\w-]+'\])(?:\.[\w-]+)*")
_HARMLESS = re.compile(r"\{\{[\w. -]+\}\}")
_DEEPEST = MAX_DEPTH - 2  # an item lies two levels down in a dump, which must stay readable


def masked(dump: Json) -> Json:
    masker = _Masker()
    return dump | {"items": [masker.item(_pruned(item)) for item in dump["items"]]}


def masked_workflow(raw: bytes) -> bytes:
    """With a mark that says so. Of one that cannot be walked, only the identity is kept."""
    try:
        hidden = _Masker().walk(msgspec.json.decode(raw), "")
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        hidden = {"metadata": msgspec.structs.replace(decode_meta(raw), annotations={})}
    return msgspec.json.encode(hidden | {"status": mapping(hidden, "status") | {MASKED: True}})


def _pruned(value: Any, depth: int = _DEEPEST) -> Any:
    if not isinstance(value, list | dict):
        return value
    if not depth:
        return "masked-too-deep"
    if isinstance(value, list):
        return [_pruned(each, depth - 1) for each in value]
    return {key: _pruned(item, depth - 1) for key, item in value.items()}


class _Masker:
    def __init__(self) -> None:
        self._salt = secrets.token_bytes(32)  # never stored, so that a short value cannot be guessed from its mask

    def item(self, item: Json) -> Json:
        if item["kind"] == KIND:
            return item | {"isMasked": True}
        if item["kind"] == "ConfigMap":
            return {key: self.walk(item[key], key) for key in ("apiVersion", "kind", "metadata")} | self._settings(item)
        hidden: Json = self.walk(item, "")
        return hidden

    def walk(self, value: Any, field: str) -> Any:
        if isinstance(value, list):
            return [self.walk(each, field) for each in value]
        if not isinstance(value, dict):
            return self._nodes(value) if field == "compressedNodes" else value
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
            return [self._hide(each) for each in value]
        if isinstance(value, dict):
            return {key: self._hide(item) for key, item in value.items()}
        text = str(value).lower() if isinstance(value, bool) else str(value)
        if value is None or not text or _HARMLESS.fullmatch(text):
            return value
        digest = hmac.new(self._salt, text.encode(errors="replace"), "sha256").hexdigest()[:10]
        references = _REFERENCE.findall(text) if "{{" in text else []
        return " ".join([f"masked-{digest}", *(f"{{{{{each}}}}}" for each in references)])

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
