import ctypes
from contextlib import suppress


def return_freed_memory() -> None:
    """glibc keeps what a long list has used for as long as the process lives. Other C libraries lack this call."""
    with suppress(AttributeError, OSError, TypeError):
        ctypes.CDLL(None).malloc_trim(0)
