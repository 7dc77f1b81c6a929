"""Types that every object shares, and safe access to the untyped parts of one."""

from datetime import datetime
from typing import Annotated, Any

import msgspec

Json = dict[str, Any]
Time = Annotated[datetime, msgspec.Meta(tz=True)]


def mapping(value: object, *path: str) -> Json:
    """The object at `path`, or an empty one: before 4.0 the API server stores a spec of any shape."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def mappings(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def text(value: object) -> str:
    return value if isinstance(value, str) else ""


def latest(*times: datetime | None) -> datetime | None:
    return max(filter(None, times), default=None)
