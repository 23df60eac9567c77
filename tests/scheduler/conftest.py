import shutil

import pytest

from farm.artifacts import Workspace
from farm.execute import open_context
from farm.plan import BuildResult, Request, make_plan
from tests.checks import check
from tests.scheduler.processes import HeldCompiler, Lab


@pytest.fixture(scope="session")
def undisturbed(workspace):
    """`mlp` run without the scheduler. It also fills the shared store."""
    return check(Request(model="mlp", runtime="native"), workspace)


@pytest.fixture
def lab(tmp_path, workspace, undisturbed):
    with Lab(tmp_path, workspace.artifacts.root) as lab:
        yield lab


@pytest.fixture(scope="session")
def _prepared_store(tmp_path_factory, undisturbed):
    prepared = Workspace(tmp_path_factory.mktemp("prepared"))
    for built in undisturbed.results.values():
        if isinstance(built, BuildResult):
            binary = prepared.artifacts.put_file(undisturbed.workspace.artifacts.path(built.binary))
            prepared.artifacts.remember(built.key, binary, [binary])
    with open_context(prepared) as context:
        context.tvm.reference(make_plan(undisturbed.plan.request, prepared).reference)
    return prepared.artifacts.root


@pytest.fixture
def store_with_builds(tmp_path, _prepared_store):
    """A store that spares `mlp` its C++ builds and its reference, but no simulation."""
    return shutil.copytree(_prepared_store, tmp_path / "store")


@pytest.fixture
def held_compiler(tmp_path, compiler):
    held = HeldCompiler(tmp_path, compiler)
    yield held
    held.release()
