"""Kubernetes' quantities, such as 512Mi and 250m."""

import re
from decimal import Decimal

_QUANTITY = re.compile(r"\+?((?:\d{1,20}\.?\d{0,20}|\.\d{1,20})(?:[eE][+-]?\d\d?)?)([numkMGTPE]|[KMGTPE]i)?", re.ASCII)
_UNITS = {unit: Decimal(1000) ** power for power, unit in enumerate(["n", "u", "m", "", *"kMGTPE"], start=-3)}
_UNITS |= {f"{unit}i": Decimal(1024) ** power for power, unit in enumerate("KMGTPE", start=1)}


def quantity(written: object) -> Decimal | None:
    """None for anything else, such as a parameter."""
    found = _QUANTITY.fullmatch(str(written))
    return Decimal(found[1]) * _UNITS[found[2] or ""] if found else None


def scaled(written: object, factor: Decimal) -> str:
    """Return it in the same unit, or nothing if it is no quantity."""
    found = _QUANTITY.fullmatch(str(written))
    return f"{(Decimal(found[1]) * factor).normalize():f}{found[2] or ''}" if found else ""
