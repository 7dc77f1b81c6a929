from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing
from contextvars import copy_context
from functools import partial
from typing import TypeVar

from django.db import connection

from reconciler.utils import background

T = TypeVar("T")


def in_background(work: Callable[[], T]) -> Future[T]:
    """Run it on a thread that closes its own database connection, and that keeps the caller's fence."""

    def run() -> T:
        with closing(connection):
            return work()

    return background.in_background(partial(copy_context().run, run))
