"""A damaged workflow among good ones, in the mirror and on the pages that show it."""

from datetime import timedelta
from urllib.parse import urlencode

import pytest
from django.db import transaction
from hypothesis import HealthCheck, given, settings

from console import site
from console.pages.workflow.detail import TABS
from console.services import runs
from console.templatetags.filters import run_url
from reconciler.conf import Settings
from reconciler.demo import DemoCluster
from reconciler.mirror import mirror
from reconciler.models import Workflow
from reconciler.rules import diagnose
from reconciler.targets.target import Target
from tests.support import recordings
from tests.support.cases import Scene
from tests.support.console import user_with
from tests.support.oddities import SEEDS, nested, odd_scene, seeded

GOOD = ["resource-step-deadline.v4.1.2", "healthy-daemon-step.v4.1.2"]


@pytest.fixture
def check(db, client):
    """Stores a scene between two good runs, opens all that shows it, and takes it out again."""
    target = Target.register(DemoCluster(), Settings())
    site.open_site(site.Site([target]))
    client.force_login(user_with("operator", "admin"))
    good = []
    for recording in GOOD:
        scene = Scene(recording)
        scene.workflow["metadata"]["uid"] = recording
        good.append(scene.diagnosis())

    def check(scene):
        inventory, now = scene.inventory(), scene.captured_at + timedelta(hours=1)
        odd = [diagnose(case, now, timedelta()) for case in (*inventory.cases(), *inventory.orphans())]
        with transaction.atomic():
            for _ in range(2):  # the second time, it is compared with its row
                mirror.record(target.cluster_id, [good[0], *odd, good[1]], now)
            assert Workflow.objects.filter(uid__in=GOOD).count() == len(GOOD)
            rows = list(Workflow.objects.exclude(uid__in=GOOD))
            for url in ["/", "/workflows/", "/api/v1/workflows", "/api/v1/incidents", *urls_of(rows)]:
                assert client.get(url).status_code == 200, url
            transaction.set_rollback(True)
        return rows

    return check


def urls_of(rows):
    for row in rows:
        if run_url(row) == "/workflows/" or "\0" in row.uid + row.name + row.namespace:
            continue  # no address leads to it
        yield from (f"{run_url(row)}?tab={tab}" for tab in TABS)
        yield from (f"{run_url(row)}?{urlencode({'node': key})}" for key in list(runs.load_run(row).tree.items)[-1:])
        yield from (run_url(row, "workflow-graph"), run_url(row, "workflow-manifest"))
        yield from (f"/api/v1/workflows/{row.uid}", f"/api/v1/workflows/{row.uid}/graph")


@settings(seeded(6), suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(seed=SEEDS)
def test_good_runs_are_stored_and_the_odd_one_can_be_looked_at(check, seed):
    names = recordings.names()
    check(odd_scene(names[seed % len(names)], seed))


@pytest.mark.parametrize(
    ("field", "value"),
    [("name", "a/b"), ("name", ""), ("name", "a\0"), ("name", "n" * 5000), ("resourceVersion", "9" * 5000)],
    ids=["slash", "nameless", "NUL", "long", "huge version"],
)
def test_an_impossible_identity_spoils_no_list(check, field, value):
    scene = Scene("stopped-before-exit-hook.v3.5.2")
    scene.workflow["metadata"][field] = value
    assert all("\0" not in row.name and len(row.name) <= 253 for row in check(scene))


@pytest.mark.parametrize("time", ["0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59"])
def test_a_run_from_an_end_of_the_calendar_is_stored_and_shown(check, time):
    scene = Scene("stopped-before-exit-hook.v3.5.2")
    scene.workflow["metadata"]["creationTimestamp"] = scene.status["startedAt"] = scene.status["finishedAt"] = time
    [row] = check(scene)
    assert 1970 <= row.created_at.year <= 9000


def test_a_run_too_deep_to_write_as_yaml_is_shown_as_json(check):
    scene = Scene("stopped-before-exit-hook.v3.5.2")
    scene.spec["odd"] = nested(1, 500)
    assert check(scene)
