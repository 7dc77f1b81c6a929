"""What Kubernetes accepts as a name."""

import re


def is_namespace(text: str) -> bool:
    return bool(re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", text))


def is_object_name(text: str) -> bool:
    return bool(re.fullmatch(r"[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?", text))
