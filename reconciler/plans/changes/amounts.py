"""Checking an image, an amount or a deadline, and working out a container's new resources."""

import re
from datetime import timedelta
from decimal import Decimal

from reconciler.argo import Json, argo_duration, mapping, quantity, scaled
from reconciler.plans import NoPlanError
from reconciler.utils import shortened

_IMAGE = re.compile(
    r"(?:[\w.-]+(?::\d+)?/)?[a-z0-9][a-z0-9._/-]*(?::\w[\w.-]{0,127})?(?:@\w+:[0-9a-f]{32,128})?", re.ASCII
)
_FACTOR = re.compile(r"(\d{1,2}(?:\.\d{1,2})?)[x×]", re.ASCII)
# Outside these, a unit was forgotten or mistyped: 512m of memory is half a byte.
_RANGES = {"memory": ("4Mi", "64Ti", "2Gi or 512Mi"), "cpu": ("1m", "512", "2 or 500m")}


def checked_image(written: str) -> str:
    if len(written) > 512 or not _IMAGE.fullmatch(written):
        raise NoPlanError(
            f'"{shortened(written, 80)}" is not the name of an image; write it like example.com/team/app:1.4.'
        )
    return written


def deadline_seconds(written: str) -> int:
    length = argo_duration(written)
    if length is None or not timedelta(seconds=1) <= length <= timedelta(days=365):
        raise NoPlanError(f'"{shortened(written, 40)}" is not a deadline; write one from 1s to 365d, like 90m.')
    return int(length.total_seconds())


def amount_of(resources: Json, name: str) -> str:
    """Return the one that bites: the limit of memory, and the request of CPU."""
    sides = ("limits", "requests") if name == "memory" else ("requests", "limits")
    return next((str(mapping(resources, side)[name]) for side in sides if name in mapping(resources, side)), "")


def new_amounts(resources: Json, name: str, written: str) -> dict[str, str]:
    """Return the request and the limit that must be set, by side. A request may never be above its limit."""
    amount = _amount(name, written, amount_of(resources, name))
    wanted = quantity(amount) or Decimal()
    request = quantity(mapping(resources, "requests").get(name))
    limit = quantity(mapping(resources, "limits").get(name))
    if name == "memory":
        follows = request is not None and (limit in (None, request) or request > wanted)
        return {"limits": amount} | ({"requests": amount} if follows else {})
    follows = limit is not None and (limit == request or limit < wanted)
    return {"requests": amount} | ({"limits": amount} if follows else {})


def _amount(name: str, written: str, present: str) -> str:
    least, most, example = _RANGES[name]
    factor = _FACTOR.fullmatch(written)
    amount = scaled(present, Decimal(factor[1])) if factor else written
    if factor and not amount:
        raise NoPlanError(f"The step states no {name} to multiply; give an amount, like {example}.")
    if not (quantity(least) or 0) <= (quantity(amount) or 0) <= (quantity(most) or 0):
        raise NoPlanError(
            f'"{shortened(amount, 40)}" is not an amount of {name}; write it like {example}, or 2x for double.'
        )
    return amount
