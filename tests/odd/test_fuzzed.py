"""Input on which the dump reader once failed with something other than a DumpError."""

import json
from pathlib import Path

import pytest

from reconciler.conf import Settings
from reconciler.dumps import DumpError, read_bytes
from reconciler.dumps.cases import take_stock, time_of

HEAD = b"apiVersion: argoproj.io/v1alpha1\nkind: Workflow\nmetadata: {name: a}\n"


@pytest.mark.parametrize(
    "rest",
    [b"spec: !%ed%a0%80 a", b"spec: [!%ed%a0%80 a]", b"spec: {!%ed%a0%80 a: b}"],
    ids=["on a value", "in a list", "on a key"],
)
def test_a_yaml_tag_that_spells_half_a_surrogate_pair_is_refused(rest):
    with pytest.raises(DumpError, match="tag that is not valid UTF-8"):
        read_bytes(HEAD + rest, "dump.yaml")


def test_the_times_in_a_marker_are_kept_within_the_calendar():
    late = "9999-12-31T23:59:59-23:59"
    run = dict.fromkeys(["namespace", "name", "uid", "phase", "instance", "cron"], "b")
    run |= {"is_completed": False, "created_at": late, "finished_at": None, "waits": [{"lock": "l", "since": late}]}
    marker = {"kind": "RefloatDump", "format": 1, "metadata": {}, "capturedAt": late, "runs": [run]}
    dumps = [read_bytes(HEAD, "a.yaml"), read_bytes(json.dumps(marker).encode(), "b.json")]

    other = take_stock(dumps, Settings(home=Path()), complete=False)[0].fleet.runs["b", "b"]

    assert {time.year for time in (time_of(dumps), other.created_at, other.waits[0].since)} == {9000}
