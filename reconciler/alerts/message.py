"""What an alert says. It is stored in this shape, which is also the JSON webhook's; docs/alerts.md describes it."""

from datetime import datetime

import msgspec

OPENED = "opened"
ENDED = "ended"
INCIDENT = "incident"
STORM = "storm"
BREAKER = "breaker"
TEST = "test"


class Message(msgspec.Struct, frozen=True, kw_only=True):
    version: int = 1
    event: str = OPENED
    about: str
    key: str
    at: datetime
    cluster: str
    title: str
    summary: str
    reason: str = ""  # why a person is needed
    kind: str = ""
    namespace: str = ""
    workflow: str = ""
    uid: str = ""
    count: int = 1
    link: str = ""
    command: str = ""

    @property
    def headline(self) -> str:
        return f"Ended: {self.title}" if self.event == ENDED else self.title

    @property
    def prose(self) -> str:
        return " ".join(filter(None, (self.summary, self.reason)))

    @property
    def footer(self) -> str:
        return f"Cluster {self.cluster}, key {self.key}" if self.cluster else f"Key {self.key}"

    @property
    def text(self) -> str:
        return "\n\n".join(filter(None, (self.prose, self.link, self.command, self.footer)))
