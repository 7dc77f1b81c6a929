import pytest

from console import site
from reconciler.conf import Settings
from reconciler.demo import DemoCluster
from reconciler.targets.target import Target


@pytest.fixture(autouse=True)
def quick_hashes(settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]


@pytest.fixture
def empty_console(transactional_db):
    """For what needs no workflow."""
    site.open_site(site.Site([Target.register(DemoCluster(), Settings())]))
