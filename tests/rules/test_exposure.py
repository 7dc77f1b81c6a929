import pytest

from reconciler.argo import Controller
from reconciler.doctor.exposure import exposures_of


@pytest.mark.parametrize(
    ("kind", "version", "fixes"),
    [
        ("terminal-not-finalized", "3.5.2", []),
        ("terminal-not-finalized", "3.5.4", ["3.5.6"]),
        ("terminal-not-finalized", "3.5.10", []),
        ("finished-with-live-nodes", "3.4.16", ["3.4.17"]),
        ("finished-with-live-nodes", "3.4.17", []),
        ("finished-with-live-nodes", "3.5.2", ["3.5.3"]),
        ("artifact-gc-finalizer", "3.4.18", ["3.5.11"]),
        ("lock-leaked", "3.7.18", []),
        ("lock-leaked", "4.0.7", ["4.0.8"]),
        ("lock-leaked", "4.1.0", []),
        ("task-result-incomplete", "4.1.2", [""]),
    ],
)
def test_it_names_the_nearest_fix(kind, version, fixes):
    exposures = exposures_of(Controller("argo", "c", version=version))
    assert [each.fixed_in for each in exposures if each.kind == kind] == fixes


@pytest.mark.parametrize(("is_secure", "certainty"), [(True, [True]), (None, [False]), (False, [])])
def test_a_setting_that_was_not_seen_is_not_ruled_out(is_secure, certainty):
    exposures = exposures_of(Controller("argo", "c", version="4.1.2", is_secure=is_secure))
    assert [each.is_certain for each in exposures if each.kind == "template-changed-mid-run"] == certainty


def test_nothing_is_claimed_of_an_unknown_version():
    assert exposures_of(Controller("argo", "c")) == []
