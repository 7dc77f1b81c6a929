import os
import signal

import pytest

pytest_plugins = [
    f"tests.support.{name}"
    for name in ("fixtures", "clock", "commands", "browser", "console", "databases", "targets", "passes")
]

# A shell's background job ignores Ctrl-C, and so would every command that a test starts.
if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def _umask():
    """Opening the database makes the process's files private, and a later test's server may run as another user."""
    os.umask(before := os.umask(0o022))
    yield
    os.umask(before)
