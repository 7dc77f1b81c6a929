from dataclasses import replace

import pytest

from reconciler.actors import Actor, Door, Grant, Role
from reconciler.argo import Kind, Meta
from reconciler.plans import Plan, advice, merge
from reconciler.policy.authority import NotAllowedError, authorize

SAFE = Plan("fix", "Fix", (), writes=(merge("", Kind.WORKFLOW, Meta(name="a", namespace="team"), {}),))
COSTLY = SAFE.costing("Something is lost.")
ANA, CRON = Actor("ana", Door.PAGE), Actor("cron", Door.UNATTENDED)


def holding(role, cluster=0, namespace="team"):
    return replace(ANA, grants=frozenset([Grant(role, cluster, namespace)]))


@pytest.mark.parametrize(
    ("allowed", "refused", "why"),
    [
        ((CRON, SAFE), (CRON, COSTLY), "a person must confirm"),
        ((ANA, COSTLY), (replace(ANA, is_read_only=True), SAFE), "--read-only"),
        ((ANA, SAFE), (ANA, advice("look", "Look", "Ask its owner.")), "advice only"),
        ((holding(Role.OPERATOR), SAFE), (holding(Role.VIEWER), SAFE), "operator in namespace team"),
        ((holding(Role.ADMIN), COSTLY), (holding(Role.OPERATOR), COSTLY), "admin in namespace team"),
        ((holding(Role.OPERATOR), SAFE), (holding(Role.ADMIN, namespace="other"), SAFE), "namespace team"),
        ((holding(Role.OPERATOR, 1).at(1), SAFE), (holding(Role.OPERATOR, 1).at(2), SAFE), "operator"),
        ((holding(Role.OPERATOR).at(2), SAFE), (holding(Role.OPERATOR, 1), SAFE), "operator"),
    ],
)
def test_it_draws_the_line_between(allowed, refused, why):
    authorize(*allowed)
    with pytest.raises(NotAllowedError, match=why):
        authorize(*refused)


@pytest.mark.parametrize(
    ("grant", "limit", "both"),
    [
        (Grant(Role.ADMIN), Grant(Role.VIEWER, 1, "a"), Grant(Role.VIEWER, 1, "a")),
        (Grant(Role.VIEWER, 1), Grant(Role.ADMIN, 0, "a"), Grant(Role.VIEWER, 1, "a")),
        (Grant(Role.ADMIN, reads_logs=False), Grant(Role.ADMIN), Grant(Role.ADMIN, reads_logs=False)),
        (Grant(Role.ADMIN, 1), Grant(Role.ADMIN, 2), None),
        (Grant(Role.ADMIN, 1, "a"), Grant(Role.ADMIN, 1, "b"), None),
    ],
)
def test_a_limit_never_widens_a_grant(grant, limit, both):
    assert grant.within(limit) == limit.within(grant) == both
