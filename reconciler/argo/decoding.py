"""From JSON to typed structures."""

from typing import Any, TypeVar

import msgspec

from reconciler.argo.types import Json, Time

T = TypeVar("T")

_GO_ZERO_TIME = "0001-01-01T00:00:00Z"


class UnreadableError(ValueError):
    """An object does not have the shape of its kind."""


class Part(msgspec.Struct, frozen=True, rename="camel", gc=False):
    """A piece of a Kubernetes object. Fields that are not declared are skipped."""


class Owner(Part, frozen=True):
    kind: str = ""
    name: str = ""
    uid: str = ""


class Meta(Part, frozen=True, omit_defaults=True):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    creation_timestamp: Time | None = None
    deletion_timestamp: Time | None = None
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    finalizers: tuple[str, ...] = ()
    owner_references: tuple[Owner, ...] = ()

    def owner(self, kind: str) -> Owner | None:
        return next((owner for owner in self.owner_references if owner.kind == kind), None)


class _Header(Part, frozen=True):
    metadata: Meta


def decode(raw: bytes, shape: type[T]) -> T:
    try:
        try:
            return msgspec.json.decode(raw, type=shape)
        except msgspec.ValidationError:
            return msgspec.convert(_tidied(msgspec.json.decode(raw)), shape, strict=False)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise UnreadableError(str(error)) from None


def decode_meta(raw: bytes) -> Meta:
    return decode(raw, _Header).metadata


def _tidied(value: Any, key: str = "") -> Any:
    """Mend what Go and hand-written YAML produce: null for an empty field, and text without its quotes."""
    if isinstance(value, list):
        return [_tidied(item) for item in value if item is not None]
    if not isinstance(value, dict):
        return _as_text(value) if key in ("resourceVersion", "name", "displayName", "message") else value
    present: Json = {name: item for name, item in value.items() if item not in (None, _GO_ZERO_TIME)}
    if key in ("labels", "annotations"):
        return {name: _as_text(item) for name, item in present.items()}
    return {name: _tidied(item, name) for name, item in present.items()}


def _as_text(value: Any) -> Any:
    return str(value).lower() if isinstance(value, int | float) else value
