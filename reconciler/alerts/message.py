"""What an alert says. It is stored in the shape of the JSON webhook, which docs/unattended/alerts.md describes."""

from datetime import datetime

import msgspec

from reconciler.policy.verdicts import LEFT_TO_A_PERSON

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
    next_step: str = ""
    cause: str = ""  # its key
    cron: str = ""
    update: int = 0  # how many times this alert has been sent before

    @property
    def headline(self) -> str:
        return ("Resolved: " if self.event == ENDED else "Update: " if self.update else "") + self.title

    @property
    def prose(self) -> str:
        """That it is a person's to deal with goes without saying, in an alert."""
        reason = "" if self.reason.startswith(LEFT_TO_A_PERSON) else self.reason
        return " ".join(filter(None, (self.summary, reason, self.next_step)))

    @property
    def footer(self) -> str:
        return f"Cluster {self.cluster}, key {self.key}" if self.cluster else f"Key {self.key}"

    @property
    def text(self) -> str:
        return "\n\n".join(filter(None, (self.prose, self.link, self.command, self.footer)))
