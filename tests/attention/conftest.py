import pytest

from reconciler.incidents.causes import causes_of, members_by_cause
from reconciler.models import Incident
from tests.support.passes import ANA
from tests.support.runs import add_cron, backdate, hourly_ticks


@pytest.fixture
def causes(transactional_db):
    """What needs a person, as the home page ranks it."""
    return lambda actor=ANA: causes_of(members_by_cause(Incident.objects.visible_to(actor).leading().loud()), actor)


@pytest.fixture
def hourly(kube):
    """Make a cron that is a day old, and whose latest tick was half an hour ago. Its ticks come the newest first."""
    schedule, ticks = hourly_ticks()

    def add(name="etl", missed=0, **spec):
        add_cron(kube, name, schedule, last=ticks[missed] if missed < 24 else None, **spec)
        backdate(kube, "CronWorkflow", name, hours=24)
        return ticks

    return add
