"""The product's settings, on a data folder of the test run's own."""

import atexit
import os
import shutil
import tempfile

import pytest

for _name in [name for name in os.environ if name.startswith("REFLOAT_") and not name.startswith("REFLOAT_TEST_")]:
    del os.environ[_name]
os.environ["REFLOAT_HOME"] = _home = tempfile.mkdtemp(prefix="refloat-tests-")
# No test may find the developer's own cluster.
os.environ["KUBECONFIG"] = f"{_home}/no-kubeconfig"
atexit.register(shutil.rmtree, _home, ignore_errors=True)

# For the tests that use the database in this process. Commands that tests start have their own.
if os.environ.get("REFLOAT_TEST_DATABASE") == "postgresql":
    pytest.register_assert_rewrite("tests.support")
    from tests.support.databases import Postgres

    _server = Postgres().__enter__()
    atexit.register(_server.__exit__)
    os.environ["REFLOAT_DATABASE_URL"] = _server.url("postgres")

from console.settings import *  # noqa: E402, F403
from console.settings import DATABASES  # noqa: E402

if os.environ.pop("REFLOAT_DATABASE_URL", None) is None:
    # A file, as in production: threads share it, with the same locking.
    DATABASES["default"]["TEST"] = {"NAME": f"{_home}/tests.sqlite3"}
