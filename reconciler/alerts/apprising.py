"""E-mail, and the other receivers that Apprise knows. It is slow to load, so only such a URL imports this."""

import logging
import os
import re
import threading
from typing import Any

from apprise import Apprise, AppriseAsset, NotifyFormat, NotifyType

from reconciler.alerts.answers import TIMEOUT_SECONDS, Answer
from reconciler.alerts.message import ENDED, Message

_heard = threading.local()


class _Listener(logging.Handler):
    """Apprise says why it failed only in its log, which also holds parts of the URL and so must go no further."""

    def emit(self, record: logging.LogRecord) -> None:
        text = record.getMessage()
        if not text.startswith(("Socket Exception", "Failed to send")):
            return
        if "CERTIFICATE_VERIFY_FAILED" in text:
            _heard.why = "Its certificate is not trusted."
        elif number := re.search(r"\[Errno (-?\d+)\]", text):
            _heard.why = (
                f"It could not be reached ({os.strerror(int(number[1])) if int(number[1]) > 0 else 'no such host'})."
            )
        elif code := re.search(r"(?:\(|error=)([45]\d\d)\b", text):
            _heard.why = f"It answered {code[1]}."


_log = logging.getLogger("apprise")
_log.addHandler(_Listener())
_log.setLevel(logging.DEBUG)
_log.propagate = False


class Apprised:
    def __init__(self, url: str) -> None:
        asset = AppriseAsset(app_id="Refloat", app_desc="Refloat", interpret_emojis=False, interpret_escapes=False)
        try:
            self._plugin: Any = Apprise.instantiate(url, asset)
        except Exception:  # some of its parsers raise, with the URL in the message
            self._plugin = None
        if self._plugin is None:
            raise ValueError("its URL is of no known service, or lacks a part; compare it with the manual's examples")
        if url.lower().startswith("mailto") and not self._plugin.targets:
            raise ValueError("its URL names nobody to write to; add to=ADDRESS")
        self._plugin.socket_connect_timeout = self._plugin.socket_read_timeout = TIMEOUT_SECONDS

    def send(self, message: Message) -> Answer:
        _heard.why = "It did not take the alert; check the URL's host, port and account."
        mood = NotifyType.SUCCESS if message.event == ENDED else NotifyType.FAILURE
        if self._plugin.notify(
            body=message.text, title=message.headline, notify_type=mood, body_format=NotifyFormat.TEXT
        ):
            return Answer(True, "It took the alert.")
        return Answer(False, _heard.why)
