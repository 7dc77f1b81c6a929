"""Reading the API server's refusal of a pod or a volume claim that exceeds a ResourceQuota."""

import re
from datetime import timedelta
from decimal import Decimal
from typing import NamedTuple

GRACE_IF_IT_CAN_NEVER_FIT = timedelta(minutes=5)
_REFUSAL = re.compile(r"exceeded quota: ([^,\s]+), requested: (\S+), used: \S+, limited: (\S+)")
_QUANTITY = re.compile(r"(\d{1,30}(?:\.\d{1,30})?)([a-zA-Z]*)")
_UNITS = (
    {"m": Decimal("0.001"), "": Decimal(1)}
    | {unit: Decimal(1000**power) for power, unit in enumerate("kMGTPE", 1)}
    | {f"{unit}i": Decimal(1024**power) for power, unit in enumerate("KMGTPE", 1)}
)


class Quota(NamedTuple):
    name: str
    can_never_fit: bool  # the object alone asks for more than the whole quota


def exceeded_quota(message: str) -> Quota | None:
    if not (match := _REFUSAL.search(message[:4000])):
        return None
    requested = _amounts(match[2])
    limits = _amounts(match[3])
    return Quota(match[1], any(amount > limits.get(name, amount) for name, amount in requested.items()))


def _amounts(pairs: str) -> dict[str, Decimal]:
    amounts = {}
    for pair in pairs.split(","):
        name, _, quantity = pair.partition("=")
        if (match := _QUANTITY.fullmatch(quantity)) and match[2] in _UNITS:
            amounts[name] = Decimal(match[1]) * _UNITS[match[2]]
    return amounts
