"""Lengths of time, as people type and read them."""

import re
from datetime import timedelta

from reconciler import RefloatError

_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_PART = r"(\d{1,9}(?:\.\d+)?)([dhms])"
_LONGEST = timedelta(days=36500)


def parse_duration(text: str) -> timedelta:
    compact = text.replace(" ", "").lower()
    if compact == "0":
        return timedelta()
    if not re.fullmatch(f"(?:{_PART})+", compact):
        raise ValueError(f"{text!r} is not a duration; write it like 30s, 5m, 1h30m or 7d")
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in re.findall(_PART, compact))
    if seconds > _LONGEST.total_seconds():
        raise ValueError(f"{text!r} is too long; the limit is {_LONGEST.days}d")
    return timedelta(seconds=seconds)


def given_duration(text: str) -> timedelta:
    """From a form or the API."""
    try:
        return parse_duration(text[:100])
    except ValueError as error:
        raise RefloatError(f"{error}.") from None


def format_duration(length: timedelta) -> str:
    seconds = max(0, int(length.total_seconds()))
    if seconds < 60:
        return f"{seconds} s"
    if seconds < 3600:
        return f"{seconds // 60} min"
    if seconds < 2 * 86400:
        hours, minutes = divmod(seconds // 60, 60)
        return f"{hours} h {minutes} min" if minutes else f"{hours} h"
    return f"{seconds // 86400} days"
