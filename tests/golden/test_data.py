"""A seed gives the data and the random networks that it gave."""

import hashlib
import json

import pytest

from tests.golden import internals
from tests.golden.released import INPUTS, digest, released
from tests.support import farm

EXPECTED = released("data")
OPTIONS = ("schedule", "lanes", "format", "fuse", "whole", "seed")


def array_digest(arrays):
    return digest(
        {
            name: [str(array.dtype), array.shape, hashlib.sha256(array.tobytes()).hexdigest()]
            for name, array in arrays.items()
        }
    )


def generated(name):
    model, _, seed = name.partition(" --seed ")
    return array_digest(internals.generated_data(model, int(seed)))


def tensors_in(file):
    """A kernel's settings are no data: test_hardware.py pins them."""
    memories = json.loads(file.read_text())
    return {name: words for name, words in memories.items() if not name.startswith("settings")}


def emitted(folder, home):
    """Hashes of the integers that each layer of lenet reads and should write."""
    done = farm("emit", "lenet", "--data", "--runtime", "native", "-o", folder, home=home)
    assert done.returncode == 0, done.stderr
    files = sorted([*folder.glob("*.futil.data"), *folder.glob("*.expect")])
    return {file.name: digest(tensors_in(file)) for file in files}


def explored():
    cases = []
    for graph, arrays, options, flags in internals.explored_cases(seed=0, count=50):
        nodes = [
            [node[field] for field in ("op", "inputs", "output", "attributes")]
            for node in graph["nodes"]
        ]
        tensors = {name: [t["shape"], t["dtype"]] for name, t in graph["tensors"].items()}
        cases.append(
            {
                "ops": " ".join(node[0] for node in nodes),
                "graph": digest([nodes, tensors, graph["inputs"], graph["outputs"]]),
                "data": array_digest(arrays),
                "options": {name: options[name] for name in OPTIONS},
                "flags": flags,
            }
        )
    return cases


@pytest.mark.parametrize("name", EXPECTED["generated"])
def test_a_seed_generates_the_same_inputs_and_weights(name, monkeypatch):
    monkeypatch.chdir(INPUTS)
    assert generated(name) == EXPECTED["generated"][name]


def test_lenet_has_the_same_integer_tensors(tmp_path, workspace):
    assert emitted(tmp_path, workspace.home) == EXPECTED["lenet"]


def test_exploration_tries_the_same_cases():
    """A finding names its cases by their numbers under a seed."""
    assert explored() == EXPECTED["explore --seed 0"]
