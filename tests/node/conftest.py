"""Tests with real containers. `make test-node` runs them, inside private namespaces."""

from contextlib import ExitStack

import pytest

from tests.support.containers import admit_pods
from tests.support.kube import Kube
from tests.support.node import NodePlane
from tests.support.programs import argo_binary, controller
from tests.support.remedies import Desk
from tests.support.stage import Stage
from tests.support.work import Work


@pytest.fixture(scope="session")
def plane():
    with NodePlane() as running:
        yield running


@pytest.fixture
def kube(plane):
    with Kube(plane) as handle:
        admit_pods(handle)
        yield handle


@pytest.fixture
def desk(refloat, kube):
    with Desk(refloat, kube) as opened:
        yield opened


@pytest.fixture(params=["v3.5.10", "v4.1.2"])
def stage(request):
    """A real controller and its real executor, in the test's namespace."""
    binary, _ = controller(request.param), argo_binary("argoexec", request.param)
    with ExitStack() as cleanup:
        made = Stage(request.getfixturevalue("kube"), binary)
        cleanup.callback(made.controller.stop)
        yield made


@pytest.fixture
def work(kube):
    return Work(kube.namespace)


@pytest.fixture
def act(refloat, kube):
    """Run a command on the run "job", which must be seen to work. Returns what it printed."""
    refloat.use(kube.kubeconfig)

    def run(command, *arguments, name="job"):
        done = refloat(*command.split(), f"{kube.namespace}/{name}", *arguments, "--yes")
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run
