"""Write transactions."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from django.db import connection, transaction

_WRITERS_LOCK = 0x7265666C
# A process that is paused or cut off within a transaction would keep every other from writing. Less than a lease.
_LONGEST_SILENCE = "10s"
_fence: ContextVar[Callable[[], bool]] = ContextVar("fence", default=lambda: True)


class ClaimLostError(Exception):
    """A claim or a lease ran out and another process has taken over, so this one must do no more."""


@contextmanager
def exclusive() -> Iterator[None]:
    """A transaction beside which no other writer's runs, so what it has read still holds. SQLite's all are."""
    is_outermost = not connection.in_atomic_block
    with transaction.atomic():
        if connection.vendor == "postgresql":
            with connection.cursor() as cursor:
                limit = "set_config('idle_in_transaction_session_timeout', %s, true)"
                cursor.execute(f"SELECT pg_advisory_xact_lock(%s), {limit}", [_WRITERS_LOCK, _LONGEST_SILENCE])
        if is_outermost and not _fence.get()():
            raise ClaimLostError
        yield


@contextmanager
def fenced(is_still_ours: Callable[[], bool]) -> Iterator[None]:
    """Within the block, each `exclusive` asks first. So does one on a thread that was given a copy of the context."""
    token = _fence.set(is_still_ours)
    try:
        yield
    finally:
        _fence.reset(token)
