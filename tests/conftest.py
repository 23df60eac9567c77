import os

import pytest

from farm.artifacts import Workspace
from farm.errors import InfrastructureError
from farm.execute import open_context
from farm.toolchain import open_runtime, resolve_compiler
from tests.support import unavailable

# Tests must never reach the lab's own database, store or boards.
for variable in ("FARM_DATABASE", "FARM_STORE", "FARM_BOARDS", "FARM_TOKEN"):
    os.environ.pop(variable, None)


@pytest.fixture(scope="session", autouse=True)
def workspace(tmp_path_factory):
    """One FARM_HOME for all tests and workers, so that each design is built once.

    FARM_TEST_HOME keeps it from one run of the tests to the next.
    """
    base = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        base = base.parent
    os.environ["FARM_HOME"] = os.environ.get("FARM_TEST_HOME") or str(base / "farm home")
    return Workspace()


@pytest.fixture
def context(workspace):
    with open_context(workspace) as opened:
        yield opened


@pytest.fixture(scope="session")
def native():
    return open_runtime("native")


@pytest.fixture(scope="session")
def docker_runtime():
    try:
        return open_runtime("docker")
    except InfrastructureError as error:
        unavailable(str(error))


@pytest.fixture(scope="session")
def compiler():
    return resolve_compiler(None)
