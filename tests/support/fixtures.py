"""The pytest plugin that offers this package as fixtures."""

from contextlib import ExitStack

import pytest

from tests.support import programs
from tests.support.kube import Kube
from tests.support.plane import ControlPlane
from tests.support.proxy import Proxy
from tests.support.stage import Stage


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


@pytest.fixture
def argo(plane):
    """`argo(version, env=None)` gives a Stage; its controller starts when a workflow is submitted."""
    stages = []

    def new_stage(version, env=None):
        binary = programs.controller(version)
        if not stages:
            # For this test only: it would delete the orphans that other tests create on purpose.
            cleanup.enter_context(plane.garbage_collector())
        stage = Stage(cleanup.enter_context(Kube(plane)), binary, env)
        cleanup.callback(stage.controller.stop)
        stages.append(stage)
        return stage

    with ExitStack() as cleanup:
        yield new_stage
