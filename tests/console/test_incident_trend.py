import re
from datetime import UTC, datetime, timedelta

import pytest

from console.services.incident_trend import incident_trend
from reconciler.actors import Actor, Door, Grant, Role
from reconciler.models import Cluster, Incident
from tests.support.incidents import add_incident

ANA = Actor("ana", Door.PAGE)
MIDNIGHT = datetime(2026, 3, 20, tzinfo=UTC)


@pytest.fixture
def prod(db, clock):
    clock.stop_at(MIDNIGHT + timedelta(hours=9))
    return Cluster.objects.create(key="a", name="prod").pk


def rows(cluster, actor=ANA):
    return re.findall(r'role="img"\s+aria-label="([^"]*)"', incident_trend(actor, [cluster]).html)


def test_it_counts_fourteen_days_by_kind_and_follows_changes(prod, django_assert_num_queries):
    assert rows(prod) == []
    for at in (MIDNIGHT, MIDNIGHT, MIDNIGHT - timedelta(seconds=1), MIDNIGHT - timedelta(days=13, seconds=1)):
        add_incident(prod, at=at, closed_at=MIDNIGHT)
    other = add_incident(prod, "pod-vanished", at=MIDNIGHT - timedelta(days=13))
    add_incident(Cluster.objects.create(key="b", name="staging").pk)
    assert rows(prod) == ["1 on 19 March, 2 on 20 March", "1 on 7 March"]
    with django_assert_num_queries(1):
        rows(prod)
    other.delete()
    assert len(rows(prod)) == 1


def test_it_links_templates_with_several_stuck_runs_that_the_reader_may_see(prod):
    for namespace, run, copies in [
        ("ml", {"template": "<b>&train"}, 2),
        ("ml", {"template": "<b>&train", "cron": "daily"}, 1),
        ("ml", {"cron": "nightly"}, 2),
        ("ml", {}, 2),
        ("hidden", {"template": "payroll"}, 4),
    ]:
        for _ in range(copies):
            add_incident(prod, namespace=namespace, run=run)
    again = add_incident(prod, run={"template": "once"}, closed_at=MIDNIGHT)
    again.pk = None
    Incident.objects.bulk_create([again])
    assert "payroll" in incident_trend(ANA, [prod]).html

    confined = Actor("bo", Door.PAGE, frozenset([Grant(Role.VIEWER, namespace="ml")]))
    html = incident_trend(confined, [prod]).html
    assert re.findall(r'href="/workflows/\?([^"]*)".*?(\d+) runs', html, re.DOTALL) == [
        ("namespace=ml&amp;template=%3Cb%3E%26train", "3"),
        ("namespace=ml&amp;cron=nightly", "2"),
    ]
    assert "&lt;b&gt;&amp;train" in html
    assert rows(prod, confined) == ["9 on 20 March"]
