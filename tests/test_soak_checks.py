"""The soak's verdict is only worth what its checks can catch."""

from collections import Counter

import pytest

from benchmarks.soak.judging import Write, cut_short, faults

REPAIR = Write("ns", "workflowtaskresults", "safe-123", "{}", True)
EVENT = Write("ns", "events", "safe.ab12", "{}", True)


def judged(writes, recorded=None):
    recorded = [(each.key, "unknown") for each in writes if each is not EVENT] if recorded is None else recorded
    return faults(writes, recorded, {("ns", "safe"): Counter(workflowtaskresults=1)}, [("ns", "ask")], [("ns", "well")])


def test_one_recorded_repair_passes():
    assert judged([REPAIR, EVENT]) == []


@pytest.mark.parametrize(
    ("writes", "recorded", "words"),
    [
        ([], None, "one repair is"),
        ([REPAIR, REPAIR], None, "one repair is"),
        ([REPAIR, Write("ns", "pods", "well-tool-1", "{}", False)], None, "is healthy"),
        ([REPAIR, Write("ns", "workflows", "ask", "{}", True)], None, "needs confirmation"),
        ([REPAIR, Write("other", "workflows", "safe", "{}", True)], None, "nobody's"),
        ([REPAIR], [], "not in Refloat's audit log"),
        ([REPAIR], [(REPAIR.key, "applied")] * 2, "never accepted"),
    ],
)
def test_each_sort_of_fault_is_found(writes, recorded, words):
    (fault,) = judged(writes, recorded)
    assert words in fault


def test_it_tells_a_write_that_never_left_from_one_that_landed_unseen():
    assert cut_short([REPAIR], [(REPAIR.key, "unknown"), (REPAIR.key, "applied")]) == (1, 0)
    assert cut_short([REPAIR], [(REPAIR.key, "unknown")]) == (0, 1)
