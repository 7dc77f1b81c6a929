import pytest

from tests.support.argo_database import ArgoDatabase


@pytest.fixture(params=["postgres", "mariadb"])
def server(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def theirs(server):
    return ArgoDatabase(server)
