"""What is measured. Each trial takes the sides in turn, and returns every sample of each."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from playwright.sync_api import Browser

from benchmarks.console.data import FanOut
from benchmarks.console.sides import Side
from benchmarks.console.tab import Tab, Timing, fresh_tab
from benchmarks.console.traffic import Traffic

T = TypeVar("T")
Samples = dict[str, list[T]]  # by the side's name

ROWS = 50
CHANGES = 3  # their sizes barely differ
_FOLDED_BOXES = 3  # the first task, the fan-out and the join


@dataclass(frozen=True)
class Trials:
    browser: Browser
    sides: Sequence[Side]
    repeats: int

    def warm_up(self, run: FanOut) -> None:
        """A server's first requests import code and compile templates."""
        once = Trials(self.browser, self.sides, 1)
        once.list_page()
        once.folded_graph(run)

    def list_page(self) -> Samples[Timing]:
        return self._in_turn(_load_list)

    def folded_graph(self, run: FanOut) -> Samples[Timing]:
        return self._in_turn(lambda tab: _load_graph(tab, run), changing=run)

    def opening(self, run: FanOut) -> Samples[Timing]:
        def measure(tab: Tab) -> Timing:
            _load_graph(tab, run)
            tab.page.wait_for_timeout(1500)  # both pages go on working after they first draw
            return tab.open_fan_out(run.width)

        return self._in_turn(measure, changing=run)

    def first_visit(self) -> Samples[Counter[str]]:
        def measure(tab: Tab) -> Counter[str]:
            traffic = Traffic(tab.page)
            _load_list(tab)
            return traffic.take()

        return Trials(self.browser, self.sides, 1)._in_turn(measure)  # the same files every time

    def one_change(self, run: FanOut, is_open: bool) -> Samples[Counter[str]]:
        samples: Samples[Counter[str]] = {}
        for side in self.sides:
            with fresh_tab(self.browser, side) as tab:
                traffic = Traffic(tab.page)
                _load_graph(tab, run)
                if is_open:
                    tab.open_fan_out(run.width)
                traffic.take()
                # The first change is not counted: a stream that was slow to open would add its first copy to it.
                samples[side.name] = [self._change_seen(run, traffic) for _ in range(1 + CHANGES)][1:]
        return samples

    def _change_seen(self, run: FanOut, traffic: Traffic) -> Counter[str]:
        self._change(run)
        return traffic.take()

    def _change(self, run: FanOut) -> None:
        run.finish_a_step()
        for side in self.sides:
            side.wait_for(run)

    def _in_turn(self, measure: Callable[[Tab], T], changing: FanOut | None = None) -> Samples[T]:
        samples: Samples[T] = {side.name: [] for side in self.sides}
        for _ in range(self.repeats):
            for side in self.sides:
                if changing:
                    self._change(changing)
                with fresh_tab(self.browser, side) as tab:
                    samples[side.name].append(measure(tab))
        return samples


def most_changes(repeats: int) -> int:
    """To any one run: on each of two sides a warm-up, the timed loads, and two series of changes."""
    return 2 * (1 + repeats + 2 * (1 + CHANGES))


def _load_list(tab: Tab) -> Timing:
    return tab.load(tab.side.list_path, tab.side.row, ROWS)


def _load_graph(tab: Tab, run: FanOut) -> Timing:
    return tab.load(tab.side.run_path(run), tab.side.box, _FOLDED_BOXES)
