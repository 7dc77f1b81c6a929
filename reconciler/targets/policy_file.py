"""The policy as it is on disk. It needs no database."""

import json
import logging
import os
import threading
from collections.abc import Callable

from reconciler.conf import Settings
from reconciler.conf.log_format import mask_urls
from reconciler.policy.policy import Policy
from reconciler.policy.reading import PolicyError, parse_policy
from reconciler.utils import clock

log = logging.getLogger(__name__)

LARGEST = 1024 * 1024
SETTLE_SECONDS = 3.0  # an editor may still be writing, and half a file can be valid TOML


class PolicyFile:
    """Raises at once on a bad file. One that goes bad later leaves `problem` set, which holds unattended repair."""

    def __init__(self, settings: Settings | None, check: Callable[[Policy, str], None] = lambda *_: None) -> None:
        """With no settings it is the default policy, for a command that only a person runs."""
        self.path = (settings.policy or settings.home / "policy.toml") if settings else None
        self._is_required = bool(settings and settings.policy)
        self._lock = threading.Lock()
        self._text = self._seen = self._read()
        self._seen_at = 0.0
        self.current: Policy = parse_policy(self._text, str(self.path), os.environ if settings else {})
        mask_urls(receiver.url for receiver in self.current.receivers)
        self._check = check  # raises PolicyError for what only a higher layer can judge
        check(self.current, str(self.path))
        self.problem = ""

    @property
    def exists(self) -> bool:
        return self._text is not None

    def refresh(self) -> bool:
        """False while a change has yet to settle."""
        with self._lock:
            try:
                if (text := self._read()) != self._seen:
                    self._seen = text
                    self._seen_at = clock.monotonic()
                if text != self._text:
                    if clock.monotonic() - self._seen_at < SETTLE_SECONDS:
                        return False
                    self._check(policy := parse_policy(text, str(self.path), os.environ), str(self.path))
                    self.current = policy
                    self._text = text
                    mask_urls(receiver.url for receiver in self.current.receivers)
                    log.info("Read the policy again from %s", self.path)
                self.problem = ""
            except PolicyError as error:
                if self.problem != str(error):
                    log.error("Nothing is repaired unattended until this is fixed: %s", error)
                self.problem = str(error)
            return True

    def _read(self) -> str | None:
        if self.path is None:
            return None
        try:
            with self.path.open("rb") as file:
                data = file.read(LARGEST + 1)
        except OSError as error:
            is_absent = isinstance(error, FileNotFoundError | NotADirectoryError) and not self.path.is_symlink()
            if is_absent and not self._is_required:
                return None
            raise PolicyError(f"The policy {self.path} cannot be read ({error.strerror}); fix that first.") from None
        # Its going missing later must not turn into "repair everything".
        self._is_required = True
        if len(data) > LARGEST:
            raise PolicyError(f"The policy {self.path} is larger than the limit of {LARGEST >> 20} MiB.")
        try:
            return data.decode(json.detect_encoding(data))
        except UnicodeError:
            raise PolicyError(f"The policy {self.path} is not UTF-8 text; save it as that.") from None
