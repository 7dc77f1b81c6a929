from datetime import timedelta

import pytest

from reconciler.incidents.causes import causes_of, members_by_cause
from reconciler.models import Incident
from tests.support.passes import ANA
from tests.support.runs import add_cron, ago, backdate


@pytest.fixture
def causes(transactional_db):
    """What needs a person, as the home page ranks it."""
    return lambda actor=ANA: causes_of(members_by_cause(Incident.objects.visible_to(actor).leading().loud()), actor)


@pytest.fixture
def hourly(kube):
    """Make a cron that is a day old, and whose latest tick was half an hour ago. Its ticks come the newest first."""
    minute = ago(minutes=30).replace(second=0)
    ticks = [minute - timedelta(hours=hours) for hours in range(24)]

    def add(name="etl", missed=0, **spec):
        add_cron(kube, name, f"{minute.minute} * * * *", last=ticks[missed] if missed < 24 else None, **spec)
        backdate(kube, "CronWorkflow", name, hours=24)
        return ticks

    return add
