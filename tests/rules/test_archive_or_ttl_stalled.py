import pytest

from reconciler.argo import keys
from tests.support.cases import Scene

SUCCEEDED = "healthy-run-nested-steps.v4.1.2"


@pytest.mark.parametrize(
    ("strategy", "is_overdue"),
    [
        ({"secondsAfterCompletion": 60}, True),
        ({"secondsAfterCompletion": 3300}, False),
        ({"secondsAfterFailure": 60}, False),
        ({"secondsAfterCompletion": 60, "secondsAfterSuccess": 86400}, False),
        ({"secondsAfterCompletion": 10**18}, False),
    ],
)
def test_only_the_ttl_for_its_phase_counts(strategy, is_overdue):
    scene = Scene(SUCCEEDED)
    scene.spec["ttlStrategy"] = strategy

    assert [each.cause for each in scene.diagnosis().matches] == ["Past its TTL"] * is_overdue


def test_the_archive_is_blamed_before_the_ttl_but_not_for_a_short_backlog():
    scene = Scene(SUCCEEDED)
    scene.spec["ttlStrategy"] = {"secondsAfterCompletion": 0}
    scene.workflow["metadata"]["labels"][keys.ARCHIVING] = "Pending"

    assert scene.diagnosis(minutes=5).matches == ()
    assert scene.finding().cause == "Not archived"
