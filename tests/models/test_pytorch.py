"""PyTorch is no dependency of the farm, so these run in a Python that has both."""

import json
import os
import subprocess
import sys
import sysconfig

import pytest

from farm.toolchain import optional_environment
from tests.models.helpers import refusal
from tests.support import ROOT

SCRIPT = """
import json, torch
from farm import api

class Scorer(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.drop = torch.nn.Embedding(9, 40), torch.nn.Dropout()
    def forward(self, ids, shift):
        found = self.drop(self.table(ids))
        return {"moved": found + shift.mul_(2), "found": found}

class Unfaithful(torch.nn.Module):
    def forward(self, x):
        return x * (2 if torch.onnx.is_in_onnx_export() else 3)

class Branching(torch.nn.Module):
    def forward(self, x):
        return x if x.sum() > 0 else -x

def refusal(module, **options):
    try:
        api.submit(module, **options)
    except api.InputError as error:
        return str(error)

scorer, shift = Scorer().double(), torch.ones(40)
scored = api.submit(scorer, input={"shift": shift, "ids": torch.tensor([3, 8])}, runtime="native")
unfaithful = api.submit(Unfaithful(), input=torch.randn(40), runtime="native")
print(json.dumps({
    "scored": [scored.verdict, scored.model, sorted(api.outputs(scored.run))],
    "untouched": [scorer.drop.training, str(scorer.table.weight.dtype), shift.max().item()],
    "unfaithful": [unfaithful.verdict, unfaithful.message],
    "no input": refusal(scorer),
    "wrong input": refusal(torch.nn.Linear(3, 2), input=shift),
    "branching": refusal(Branching(), input=shift),
}))
"""


@pytest.fixture
def python(workspace, tmp_path):
    """Runs a Python that has PyTorch for processors, and the farm's packages before its own."""
    version = f"python={sysconfig.get_python_version()}"
    prefix = optional_environment("pytorch", [version, "pytorch-cpu=2.13"])
    # conda-forge's builds of the exporter's packages are too old for this PyTorch.
    install = [sys.executable, "-m", "uv", "pip", "install", "--quiet", "--no-deps", "--target"]
    subprocess.check_call([*install, tmp_path / "site", "onnx-ir==1.2.0", "onnxscript==0.7.2"])
    paths = ROOT, sysconfig.get_path("purelib"), tmp_path / "site"
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(map(str, paths)),
        "FARM_HOME": str(tmp_path / "home"),
        "FARM_STORE": str(workspace.artifacts.root),
    }
    return lambda *arguments: subprocess.check_output(
        [prefix / "bin/python", *arguments], env=environment, text=True
    ).splitlines()


@pytest.mark.full
def test_the_example_passes(python):
    verdict, difference = python(ROOT / "examples/pytorch_module.py")
    assert verdict.startswith("pass in ")
    assert 0 < float(difference.split()[-1]) < 1e-3


@pytest.mark.full
def test_a_module_is_left_alone_and_its_export_is_held_to_its_eager_result(python):
    seen = json.loads(python("-c", SCRIPT)[-1])
    assert seen["scored"] == ["pass", "Scorer.onnx", ["output_0", "output_1"]]
    assert seen["untouched"] == [True, "torch.float64", 1]
    assert seen["unfaithful"][0] == "reference-error"
    assert "the expected result disagree at 'output'" in seen["unfaithful"][1]
    assert "give input=" in seen["no input"]
    assert seen["wrong input"].startswith("Linear fails on this input: mat1 and mat2 shapes")
    assert seen["branching"].startswith("PyTorch cannot export Branching: ")


def test_a_saved_program_is_refused_with_the_way_round():
    assert refusal("model.pt2") == (
        "model.pt2: loading a PyTorch file can run code, so the farm does not; load it yourself, "
        "and call farm.api.submit(module, input=x), or export it with torch.onnx.export"
    )
