from dataclasses import dataclass
from enum import StrEnum


class Door(StrEnum):
    PAGE = "page"
    API = "api"
    COMMAND = "command"
    UNATTENDED = "unattended"


@dataclass(frozen=True)
class Actor:
    """Whoever reads or acts. Every read goes through `visible_to(actor)`, and every Action through `authorize`."""

    name: str
    door: Door
    namespaces: frozenset[str] | None = None  # None for all
    may_write: bool = True
    named_remedies: frozenset[str] = frozenset()  # that may run unattended although they have a cost

    def sees(self, namespace: str) -> bool:
        return self.namespaces is None or namespace in self.namespaces
