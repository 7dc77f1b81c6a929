from datetime import timedelta
from typing import NamedTuple

TIMEOUT_SECONDS = 10.0


class Answer(NamedTuple):
    """The text is stored and shown, so it is in Refloat's own words: a library's or a server's can repeat the URL."""

    is_taken: bool
    text: str
    retry_after: timedelta = timedelta()  # how long it asks to be left alone
