import threading
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from cachetools import LRUCache, cached

T = TypeVar("T")


class Memo(Generic[T]):
    """The most recently used results, each worked out once however many threads ask at the same time."""

    def __init__(self, capacity: int, weigh: Callable[[T], int] = lambda _: 1) -> None:
        self._turn = threading.Condition()
        # However large they are, there is room for two: a picture, and the one that it is compared with.
        self._values = LRUCache[Hashable, T](capacity, lambda value: min(weigh(value), capacity // 2))
        self.get: Callable[[Hashable, Callable[[], T]], T] = cached(
            self._values, lambda key, _: key, condition=self._turn
        )(lambda _, make: make())

    def find(self, key: Hashable) -> T | None:
        with self._turn:
            return self._values.get(key)
