"""Where Argo's cron library differs from Debian's cron. The ticks are those that robfig/cron 3.0.1 gives."""

from datetime import datetime
from itertools import islice

import pytest

from reconciler.argo.spec.schedules import ticks_after, why_rejected

BERLIN = "Europe/Berlin"


@pytest.mark.parametrize(
    ("schedule", "zone", "start", "expected"),
    [
        pytest.param(
            "0 0 13 * 5", "", "02-05T00:00", ["02-06T00:00", "02-13T00:00", "02-20T00:00"], id="day or weekday"
        ),
        pytest.param(
            "0 0 */10 * 5", "", "02-05T00:00", ["02-06T00:00", "02-11T00:00", "02-13T00:00"], id="stepped day"
        ),
        pytest.param(
            "0 0 10 * */6", "", "02-05T00:00", ["02-07T00:00", "02-08T00:00", "02-10T00:00"], id="stepped weekday"
        ),
        pytest.param(
            "30 2 * * *", BERLIN, "03-28T00:00", ["03-28T01:30", "03-30T00:30", "03-31T00:30"], id="skipped hour"
        ),
        pytest.param(
            "30 2 * * *", BERLIN, "10-25T00:00", ["10-25T00:30", "10-25T01:30", "10-26T01:30"], id="repeated hour"
        ),
        pytest.param(
            "*/30 * * * *", BERLIN, "10-25T00:45", ["10-25T01:00", "10-25T01:30", "10-25T02:00"], id="within it"
        ),
        pytest.param("0 0 * * MON/2", "", "02-06T00:00", ["02-09T00:00", "02-11T00:00", "02-13T00:00"], id="no day 7"),
        pytest.param(
            "0,30, * * * *", "", "02-05T00:00", ["02-05T00:30", "02-05T01:00", "02-05T01:30"], id="last comma"
        ),
        pytest.param("0 0 1,* * 1", "", "02-05T00:00", ["02-09T00:00", "02-16T00:00", "02-23T00:00"], id="listed star"),
        pytest.param("0 0 30 2 1", "", "02-05T00:00", ["02-09T00:00", "02-16T00:00", "02-23T00:00"], id="only weekday"),
        pytest.param("0 0 30 2 *", "", "02-05T00:00", [], id="never"),
        pytest.param("@every 1h30m", "", "02-05T00:00", ["02-05T01:30", "02-05T03:00", "02-05T04:30"], id="every"),
    ],
)
def test_it_ticks_when_argo_does(schedule, zone, start, expected):
    ticks = ticks_after(schedule, zone, datetime.fromisoformat(f"2026-{start}Z"))

    assert [f"{tick:%m-%dT%H:%M}" for tick in islice(ticks, 3)] == expected


@pytest.mark.parametrize(
    "schedule",
    ["0 0 32 * *", "0 3 0 * *", "0 0 * * 7", "0 0 L * *", "0 0 * * 5#2", "0 22-2 * * *", "*/0 * * * *", "@every 1d"],
)
def test_what_argo_rejects_is_rejected(schedule):
    assert "must be" in why_rejected(schedule, "")


@pytest.mark.parametrize("schedule", ["@every 500ms", "*/90 * * * *", "05 03 ? JAN-mar *", "0 0 31 4 *"])
def test_what_argo_takes_is_taken(schedule):
    assert why_rejected(schedule, "") == ""
