"""From JSON to typed structures."""

import inspect
from datetime import UTC, datetime
from typing import Annotated, Any, TypeVar, get_args

import msgspec

from reconciler.argo.objects.nesting import flattened
from reconciler.argo.objects.types import Json, Time

T = TypeVar("T")

_GO_ZERO_TIME = "0001-01-01T00:00:00Z"
# Far enough from the ends of the calendar that a change of zone, or adding a century, cannot overflow.
_FIRST_YEAR = 1970
_LAST_YEAR = 9000


class UnreadableError(ValueError):
    """An object does not have the shape of its kind."""


class Timed(msgspec.Struct, frozen=True, gc=False):
    """Every field that a subclass declares as `Time` is kept within the years that can be calculated with."""

    def __init_subclass__(cls) -> None:
        fields = [name for name, shape in inspect.get_annotations(cls).items() if Time in (shape, *get_args(shape))]

        def bound_times(self: Timed) -> None:
            for name in fields:
                if (time := getattr(self, name)) and not _FIRST_YEAR <= time.year < _LAST_YEAR:
                    msgspec.structs.force_setattr(self, name, bounded(time))

        if fields:  # the others are decoded without a call into Python
            cls.__post_init__ = bound_times  # type: ignore[attr-defined]


class Part(Timed, frozen=True, rename="camel", gc=False):
    """A piece of a Kubernetes object. Fields that are not declared are skipped."""


class Owner(Part, frozen=True):
    kind: str = ""
    name: str = ""
    uid: str = ""


class Meta(Part, frozen=True, omit_defaults=True):
    name: str = ""
    generate_name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: Annotated[str, msgspec.Meta(max_length=1000)] = ""  # `int` refuses a much longer one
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
    try:
        return decode(raw, _Header).metadata
    except UnreadableError:
        return decode(flattened(raw), _Header).metadata


def as_json(value: object) -> Any:
    """Exactly as it would be read back, so that it compares equal to a stored copy."""
    return msgspec.json.decode(msgspec.json.encode(value))


def bounded(time: datetime) -> datetime:
    return min(max(time, datetime(_FIRST_YEAR, 1, 1, tzinfo=UTC)), datetime(_LAST_YEAR, 1, 1, tzinfo=UTC))


def _tidied(value: Any, key: str = "") -> Any:
    """Fix what Go and hand-written YAML produce: null for an empty field, and text without its quotes."""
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
