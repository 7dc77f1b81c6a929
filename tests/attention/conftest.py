import pytest

from reconciler.incidents.causes import causes_of, members_by_cause
from reconciler.models import Incident
from tests.support.passes import ANA


@pytest.fixture
def causes(transactional_db):
    """What needs a person, as the home page ranks it."""
    return lambda actor=ANA: causes_of(members_by_cause(Incident.objects.visible_to(actor).leading().loud()), actor)
