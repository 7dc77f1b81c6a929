"""What the long benchmarks share as commands."""

import signal
import sys
import time

_STARTED = time.monotonic()


def leave(*_: object) -> None:
    """Unwind, so that the data folders are removed. `timeout` signals twice, which would cut that short."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    sys.exit(143)


def progress(text: str) -> None:
    print(f"{time.monotonic() - _STARTED:4.0f} s  {text}", file=sys.stderr)
