"""Small pieces of English that many messages need."""

from collections.abc import Iterable


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Iterable[str], most: int = 3) -> str:
    items = list(names)
    if len(items) > most:
        items[most:] = [f"{len(items) - most:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def quoted(names: Iterable[str], most: int = 3) -> str:
    return listed((f'"{name}"' for name in names), most)


def shortened(text: str, most: int = 200) -> str:
    line = " ".join(text.split())
    return line if len(line) <= most else line[: most - 1] + "…"


def storable(text: str, longest: int) -> str:
    """PostgreSQL takes no NUL, and neither database half of a surrogate pair."""
    return text[:longest].replace("\0", "").encode(errors="replace").decode()
