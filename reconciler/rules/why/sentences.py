"""A sentence about a run that stays true when it is stored."""

from datetime import datetime

import msgspec

from reconciler.utils import format_duration

CANNOT_TELL = "Cannot tell"  # how the sentence begins of a run that is neither stuck nor shown to be healthy


class Why(msgspec.Struct, frozen=True, omit_defaults=True):
    """The text holds no clock time. A reader adds "for 4 min" from `since`, or "in 40 s" from `until`."""

    text: str
    since: datetime | None = None
    until: datetime | None = None
    namespace: str = ""  # set when the text names something in another namespace
    discreet: str = ""  # then, the text for a reader who may not see that namespace

    def sentence(self, now: datetime) -> str:
        if self.since:
            return f"{self.text} for {format_duration(now - self.since)}"
        if self.until:
            return (
                f"{self.text} in {format_duration(self.until - now)}"
                if self.until > now
                else f"{self.text} any moment now"
            )
        return self.text
