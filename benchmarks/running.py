"""What the long benchmarks share as commands."""

import shutil
import signal
import sys
import time

from benchmarks.errors import BenchmarkError

_STARTED = time.monotonic()


def leave(*_: object) -> None:
    """Unwind, so that the data folders are removed. `timeout` signals twice, which would cut that short."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    sys.exit(143)


def require_programs(*names: str) -> None:
    if missing := [name for name in names if not shutil.which(name)]:
        raise BenchmarkError(f"Not on PATH: {', '.join(missing)}. `make tools` installs them in .tools/bin.")


def progress(text: str) -> None:
    print(f"{time.monotonic() - _STARTED:4.0f} s  {text}", file=sys.stderr)
