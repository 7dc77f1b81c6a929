"""Kubernetes Events: what the scheduler, the kubelet and Argo's controller said about an object."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import UTC, datetime

import msgspec

from reconciler.argo.objects.decoding import Meta, Owner, Part, UnreadableError, decode
from reconciler.argo.objects.types import Time, latest


class _Series(Part, frozen=True):
    count: int = 0
    last_observed_time: Time | None = None


class Event(Part, frozen=True):
    """Older reporters fill in `count` and `lastTimestamp`, and newer ones `series` and `eventTime`."""

    meta: Meta = msgspec.field(name="metadata")
    subject: Owner = msgspec.field(default=Owner(), name="involvedObject")
    type: str = ""
    reason: str = ""
    message: str = ""
    count: int = 0
    last_timestamp: Time | None = None
    event_time: Time | None = None
    series: _Series = _Series()

    @property
    def times(self) -> int:
        return max(1, self.count, self.series.count)

    @property
    def seen_at(self) -> datetime | None:
        return (
            latest(self.last_timestamp, self.event_time, self.series.last_observed_time) or self.meta.creation_timestamp
        )


def events_about(uids: Collection[str], raws: Iterable[bytes]) -> list[Event]:
    """The newest first."""
    found = []
    for raw in raws:
        with suppress(UnreadableError):
            if (event := decode(raw, Event)).subject.uid in uids:
                found.append(event)
    # Times are in whole seconds. Within one, the order of writing decides.
    return sorted(
        found,
        key=lambda event: (event.seen_at or datetime.min.replace(tzinfo=UTC), event.meta.resource_version.zfill(20)),
    )[::-1]
