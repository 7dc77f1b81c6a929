"""Argo's version numbers."""

import re

_TAG = re.compile(r"v?(\d{1,3}\.\d{1,3}\.\d{1,3})(?!\d)")


def version_of_image(image: str) -> str:
    """Empty for `latest` or a bare digest, which tell nothing."""
    found = _TAG.match(image.partition("@")[0].rpartition("/")[2].partition(":")[2])
    return found[1] if found else ""


def release(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")))
