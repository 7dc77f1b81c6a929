"""The pytest plugin that offers this package as fixtures."""

import pytest

from tests.support.kube import Kube
from tests.support.plane import ControlPlane
from tests.support.proxy import Proxy


@pytest.fixture(scope="session")
def plane():
    with ControlPlane() as running:
        yield running


@pytest.fixture
def kube(plane):
    with Kube(plane) as handle:
        yield handle


@pytest.fixture
def proxy(kube):
    with Proxy(kube.plane, kube.namespace) as running:
        yield running
