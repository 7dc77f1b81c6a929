from datetime import UTC, datetime

import msgspec
import pytest

from reconciler.argo import Plain, controllers_among, version_of_image
from tests.support.fleets import deployment, lease

NO_ELECTION = [{"name": "LEADER_ELECTION_DISABLE", "value": "true"}]


def found(*objects):
    def of(kind):
        placed = (each | {"metadata": each["metadata"] | {"namespace": "argo"}} for each in objects)
        return [msgspec.convert(each, Plain) for each in placed if each["kind"] == kind]

    return list(controllers_among(of("Lease"), of("Deployment"), [], datetime.now(UTC)))


@pytest.mark.parametrize(
    ("minutes_ago", "deployed", "state"),
    [
        pytest.param(0, {}, "alive", id="renewed"),
        pytest.param(9, {"status": {"readyReplicas": 1}}, "down", id="ready but not renewing"),
        pytest.param(0, {"replicas": 0}, "down", id="just scaled down"),
        pytest.param(9, {"status": {"readyReplicas": 1}, "env": NO_ELECTION}, "alive", id="a leftover lease"),
        pytest.param(None, {"status": {"readyReplicas": 1}}, "unknown", id="no lease"),
        pytest.param(None, {"status": {"unavailableReplicas": 1}}, "down", id="crashing"),
    ],
)
def test_its_state(minutes_ago, deployed, state):
    leases = [] if minutes_ago is None else [lease(minutes_ago=minutes_ago)]
    assert [each.state for each in found(deployment(**deployed), *leases)] == [state]


@pytest.mark.parametrize(
    ("args", "manages"),
    [
        ("", ""),
        ("--namespaced", "argo"),
        ("--namespaced=false", ""),
        ("--managed-namespace team", ""),
        ("--namespaced --managed-namespace team", "team"),
        ("--managed-namespace=team --namespaced", "team"),
        ("--namespaced --managed-namespace $(TEAM)", None),
    ],
)
def test_its_scope(args, manages):
    assert [each.manages for each in found(deployment(args=args.split()))] == [manages]


def test_a_lease_goes_to_the_deployment_that_holds_it():
    blue = lease("workflow-controller-blue", "workflow-controller-blue-6d4f-x2x7q", minutes_ago=9)
    controllers = found(deployment(), deployment("workflow-controller-blue"), blue, lease())
    assert [(each.instance_id, each.state) for each in controllers] == [("", "alive"), ("blue", "down")]


@pytest.mark.parametrize(
    ("image", "version"),
    [("host:5000/c:v3.6.4", "3.6.4"), ("c:3.5.2-debian@sha256:0a", "3.5.2"), ("c:latest", ""), ("c@sha256:1.2.3", "")],
)
def test_the_version_of_an_image(image, version):
    assert version_of_image(image) == version
