import shutil
import subprocess
import sys

import pytest

from farm.errors import InfrastructureError
from farm.reference.client import SOURCES, code_identity
from tests.support import ROOT

# These move files and report errors, and decide nothing about a tensor.
PLUMBING = {"farm", "artifacts", "errors", "holds", "resources", "text", "verdict", "declarations"}


@pytest.fixture
def package(tmp_path):
    return shutil.copytree(ROOT / "farm", tmp_path / "farm", ignore=lambda *_: ["__pycache__"])


def test_an_edit_to_an_op_changes_the_key(package):
    assert code_identity.__wrapped__(package) == code_identity(ROOT / "farm")
    with (package / "graph/ops/windows.py").open("a") as file:
        file.write("# edited\n")
    assert code_identity.__wrapped__(package) != code_identity(ROOT / "farm")


@pytest.mark.parametrize("name", SOURCES)
def test_a_source_that_has_moved_is_an_error(package, name):
    (package / name).rename(package / "elsewhere")
    with pytest.raises(InfrastructureError, match=f"{name} is gone; reinstall"):
        code_identity(package)


def test_the_key_covers_all_code_that_computes_a_reference():
    script = "import sys, farm.reference.computation; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    parts = {name.split(".")[:2][-1] for name in loaded if name.split(".")[0] == "farm"}
    assert parts - PLUMBING == {name.removesuffix(".py") for name in SOURCES}
