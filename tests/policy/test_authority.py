from dataclasses import replace

import pytest

from reconciler.actors import Actor, Door
from reconciler.argo.decoding import Meta
from reconciler.argo.kinds import Kind
from reconciler.plans.plan import Plan, advice
from reconciler.plans.writes import merge
from reconciler.policy.authority import NotAllowedError, authorize

SAFE = Plan("fix", "Fix", (), writes=(merge("", Kind.WORKFLOW, Meta(name="a", namespace="team"), {}),))
COSTLY = SAFE.costing("Something is lost.")
ANA, CRON = Actor("ana", Door.PAGE), Actor("cron", Door.UNATTENDED)


@pytest.mark.parametrize(
    ("allowed", "refused", "why"),
    [
        ((CRON, SAFE), (CRON, COSTLY), "a person must confirm"),
        ((ANA, COSTLY), (replace(ANA, may_write=False), SAFE), "--read-only"),
        ((ANA, SAFE), (ANA, advice("look", "Look", "Ask its owner.")), "advice only"),
        (
            (replace(ANA, namespaces=frozenset({"team"})), SAFE),
            (replace(ANA, namespaces=frozenset()), SAFE),
            "namespace team",
        ),
    ],
)
def test_it_draws_the_line_between(allowed, refused, why):
    authorize(*allowed)
    with pytest.raises(NotAllowedError, match=why):
        authorize(*refused)
