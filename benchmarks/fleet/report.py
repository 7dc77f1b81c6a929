"""The figures as Markdown, each beside its target."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress

from benchmarks.console.report import table
from benchmarks.fleet.trials import CHANGES_A_SECOND, PAGES, TABS

Figures = Mapping[str, float]
Result = tuple[str, bool | None]  # in words, and whether the target is met


def _time(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1000:.0f} ms"


def _page(name: str) -> Callable[[Figures], Result]:
    def result(f: Figures) -> Result:
        ratio = f["Argo's list"] / f[name]
        return f"{_time(f[name])}, {ratio:.0f}× faster", f[name] < 0.05 and ratio > 1

    return result


def _memory(f: Figures) -> Result:
    theirs, peak = f["Argo's memory"], f["Argo's peak"]
    return f"{f['memory']:.0f} MB (peak {f['peak']:.0f}); Argo {theirs:.0f} MB ({peak:.0f})", f["memory"] < theirs


def _churn(f: Figures) -> Result:
    text = f"{f['churn early']:.0f} to {f['churn late']:.0f} MB, over {f['churned']:,.0f} runs"
    return text, f["churn late"] < 1.1 * f["churn early"]


def _keeping_up(f: Figures) -> Result:
    text = f"{_time(f['lag'])} at worst, at {f['changes a second']:.0f} a second and {f['busy CPU']:.0%} of a core"
    return text, f["lag"] < 1 and f["changes a second"] > 0.98 * CHANGES_A_SECOND


def _tabs(f: Figures) -> Result:
    tabs, screen = f["to the tabs"], f["to the screen"]
    return f"{_time(tabs)} to the sockets, {_time(screen)} in Chromium", max(tabs, screen) < 0.3


def _idle(f: Figures) -> Result:
    text = f"{f['idle CPU']:.1%}; {f['idle requests']:.0f} requests, {f['idle watches']:.0f} watches renewed"
    return text, f["idle CPU"] < 0.02 and not f["idle requests"]


def _cron(f: Figures) -> Result:
    ratio = f["whole pass"] / f["pass"]
    return f"{_time(f['pass'])} against {_time(f['whole pass'])}: {ratio:.1f}× faster", ratio >= 5


def _against(other: str, most: float) -> Callable[[Figures], Result]:
    def result(f: Figures) -> Result:
        ratio = f["diagnose"] / f[other]
        return f"{_time(f['diagnose'])} against {_time(f[other])}: {ratio:.2f}×", ratio < most

    return result


_ROWS: list[tuple[str, str, Callable[[Figures], Result]]] = [
    ("`diagnose`, and the bare transfer", "within 1.5×", _against("transfer", 1.5)),
    ("`diagnose`, and `kubectl get -o json`", "faster", _against("kubectl", 1)),
    ("`reconcile` from cron, and reading everything", "5× faster", _cron),
    ("Restart to the triage page", "under 3 s", lambda f: (_time(f["restart"]), f["restart"] < 3)),
    ("Restart until every run is checked again", "", lambda f: (_time(f["caught up"]), None)),
    ("First mirror, from an empty database", "", lambda f: (_time(f["first mirror"]), None)),
    ("Argo Server's start, without pods", "", lambda f: (_time(f["Argo's start"]), None)),
    ("Resident memory", "below Argo Server's", _memory),
    ("Memory in a churn", "flat, within 10%", _churn),
    ("Argo Server's list, p95", "", lambda f: (_time(f["Argo's list"]), None)),
    *((f"Refloat's {name}, p95", "under 50 ms, and faster", _page(name)) for name in PAGES),
    (f"Lag at {CHANGES_A_SECOND} changes a second", "under 1 s", _keeping_up),
    (f"Change to screen with {TABS} tabs, p95", "under 300 ms", _tabs),
    ("Idle", "under 2% of a core, no polling", _idle),
]


def tables(by_size: Mapping[int, Figures], tenth: Figures) -> str:
    rows = ([title, target, *(_cell(result, each) for each in by_size.values())] for title, target, result in _ROWS)
    main = table(["", "Target", *(f"{size:,} workflows" for size in by_size)], rows)
    header = ["Ten times the data", f"{max(by_size) // 10:,}", f"{max(by_size):,}", "Ratio, at most 12"]
    return f"{main}\n\n{table(header, _growth(tenth, by_size[max(by_size)]))}"


def _cell(result: Callable[[Figures], Result], figures: Figures) -> str:
    with suppress(KeyError):
        text, is_met = result(figures)
        return text + {None: "", True: ": met", False: ": **missed**"}[is_met]
    return "not run"


def _growth(tenth: Figures, whole: Figures) -> Iterator[list[str]]:
    titles = {"diagnose": "`diagnose`", "diagnose memory": "Its peak memory", "first mirror": "First mirror"}
    for name, title in (titles | {"peak": "Peak memory of `serve`"}).items():
        if name in tenth and name in whole:
            show, ratio = (lambda amount: f"{amount:.0f} MB") if "memory" in title else _time, whole[name] / tenth[name]
            yield [
                title,
                show(tenth[name]),
                show(whole[name]),
                f"{ratio:.1f}: {'met' if ratio <= 12 else '**missed**'}",
            ]
