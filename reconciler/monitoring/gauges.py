"""Every metric's name, labels and meaning, and the text format. It needs no database."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_OF_A_GROUP = ("cluster", "kind", "namespace", "standing")
GAUGES: dict[str, tuple[tuple[str, ...], str]] = {
    "refloat_stuck_workflows": (_OF_A_GROUP, "Stuck workflows by root cause, other than muted and ignored ones."),
    "refloat_silenced_workflows": (_OF_A_GROUP, "Stuck workflows that are muted or ignored."),
    "refloat_causes": (("cluster", "category"), "Things that need a person, other than muted and ignored ones."),
    "refloat_oldest_stuck_age_seconds": (("cluster",), "How long the oldest stuck workflow has been stuck, or 0."),
    "refloat_repairs_last_hour": (("cluster", "outcome", "trigger"), "Repairs that ended within the last hour."),
    "refloat_breaker_open": (("cluster", "kind"), "1 while the circuit breaker is open."),
    "refloat_paused": ((), "1 while unattended repair is paused."),
    "refloat_watch_lag_seconds": (("cluster", "namespace"), "Time since a watcher last knew its view to be current."),
    "refloat_last_good_pass_timestamp_seconds": (("cluster", "namespace"), "When the view was last current, or 0."),
    "refloat_alerts_waiting": ((), "Alerts that no receiver has taken yet."),
    "refloat_database_up": ((), "0 when the database did not answer, and so the other metrics are missing."),
    "refloat_pass_exit_status": ((), "The exit status of the pass that wrote this file."),
}


def gauge(name: str, values: Mapping[tuple[str, ...], float]) -> GaugeMetricFamily:
    labels, meaning = GAUGES[name]
    family = GaugeMetricFamily(name, meaning, labels=labels)
    for key, value in sorted(values.items()):
        family.add_metric(key, value)
    return family


@dataclass(frozen=True)
class _Collected:
    families: Iterable[GaugeMetricFamily]

    def collect(self) -> Iterable[GaugeMetricFamily]:
        return self.families


def as_text(families: Iterable[GaugeMetricFamily]) -> bytes:
    return generate_latest(_Collected(families))
