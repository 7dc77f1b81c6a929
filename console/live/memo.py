import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


class Memo(Generic[T]):
    """The most recently used results, each worked out once however many threads ask at the same time."""

    def __init__(self, capacity: int, weigh: Callable[[T], int] = lambda _: 1) -> None:
        self._capacity, self._weigh, self._weight = capacity, weigh, 0
        self._values: OrderedDict[Hashable, T] = OrderedDict()
        self._lock = threading.Lock()
        self._in_the_making: dict[Hashable, threading.Lock] = {}

    def find(self, key: Hashable) -> T | None:
        with self._lock:
            if key in self._values:
                self._values.move_to_end(key)
            return self._values.get(key)

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        with self._lock:
            turn = self._in_the_making.setdefault(key, threading.Lock())
        try:
            with turn:
                if (value := self.find(key)) is None:
                    self._keep(key, value := make())
                return value
        finally:
            with self._lock:
                self._in_the_making.pop(key, None)

    def _keep(self, key: Hashable, value: T) -> None:
        with self._lock:
            if key not in self._values:
                self._values[key] = value
                self._weight += self._weigh(value)
            while self._weight > self._capacity and len(self._values) > 2:
                self._weight -= self._weigh(self._values.popitem(last=False)[1])
