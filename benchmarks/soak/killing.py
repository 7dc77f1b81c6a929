"""One Refloat command, started again whenever it ends, and killed for a while."""

import subprocess
import time
from collections import Counter
from contextlib import suppress

from tests.support.commands import EXECUTABLE
from tests.support.proxy import is_write

BEFORE, AFTER, TIMER = "with a write held back", "with a write let through", "by the clock"
_LIFE_SECONDS = (1, 15)
_FOR_EVER = 10_000


class Slot:
    """It has a proxy of its own, so that a write can be told from those of the other processes."""

    def __init__(self, arguments, env, proxy, log, random):
        self.kills, self.exits = Counter(), Counter()
        self._command, self._env, self._log, self._random = [EXECUTABLE, *arguments], env, log, random
        self._process, self._fate, self._writes_left, self._blow, self._calm = None, TIMER, 0, None, None
        proxy.answer(503, _FOR_EVER, when=self._holds_back)

    def run(self, calm, stop):
        fates = []
        while not stop.is_set():
            fates = fates or self._random.sample([BEFORE, AFTER, TIMER], 3)
            fate, nth, life = fates.pop(), self._random.randint(1, 2), self._random.uniform(*_LIFE_SECONDS)
            self._live(fate, nth, life, calm, stop)
            stop.wait(3 if calm.is_set() else 0.5)

    def _live(self, fate, nth, seconds, calm, stop):
        self._fate, self._writes_left, self._blow, self._calm = fate, nth, None, calm
        # A small budget spreads the repairs over many lives.
        command = [*self._command, *(() if calm.is_set() else ("--max-repairs", "2"))]
        with self._log.open("ab") as log:
            self._process = subprocess.Popen(command, env=self._env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        # One that waits for a write gets longer, since a process takes seconds to start.
        ends = time.monotonic() + seconds + (0 if fate == TIMER else 20)
        while not stop.is_set() and self._process.poll() is None:
            if time.monotonic() > ends and not calm.is_set():
                self._kill(TIMER)
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(0.05)
        if self._process.poll() is None:
            self._process.kill()
            self._process.wait()
        elif self._blow:
            self.kills[self._blow] += 1
        else:
            self.exits[self._process.returncode] += 1

    def _holds_back(self, method, path):
        """The proxy asks before it forwards a request. One that is let through lands after its sender's death."""
        fate = self._fate
        if fate == TIMER or not is_write(method, path) or self._calm.is_set():
            return False
        self._writes_left -= 1
        if self._writes_left:
            return False
        self._kill(fate)
        return fate == BEFORE

    def _kill(self, blow):
        self._blow = self._blow or blow
        self._process.kill()
