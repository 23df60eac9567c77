"""Bad requests are refused while planning, with the remedy."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from farm.errors import InputError
from farm.execute import check_outputs_path
from farm.graph import GraphBuilder
from farm.models import Model
from farm.plan import make_plan
from tests.execute.helpers import conv_and_pool, request


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "q20.20"}, "format 'q20.20' is out of range; qI.F needs I >= 1"),
        ({"format": "q0.8"}, "format 'q0.8' is out of range"),
        ({"format": "float32"}, "--format 'float32' is not fixed point; write it like q16.16"),
        ({"lanes": 0}, "--lanes 0 is out of range; use 1 to 256, or 1024"),
        ({"tolerance": float("nan")}, "--tolerance nan is no relative error; try 0.02"),
        ({"seed": -1}, "--seed -1 is out of range"),
        ({"cycle_limit": 0}, "--cycle-limit 0 is out of range"),
        ({"layer": "conv3"}, "there is no layer 'conv3'; try conv2, conv1, or see `farm inspect`"),
        ({"layer": "flatten"}, "layer 'flatten' is only a view, with no hardware"),
        ({"layer": "conv1", "whole": True}, "--whole runs every layer in one program"),
        ({"target": "vivado"}, "unknown target 'vivado'; use one of verilator, icarus, cocotb"),
        ({"wave_cycles": "9:3"}, "cannot read --wave-cycles '9:3'; write it as 100:600"),
        ({"calyx_flags": "-d 'cell"}, "No closing quotation; fix the quotes"),
        ({"calyx_flags": "-b mlir"}, "--calyx-flags cannot hold -b, which the farm sets itself"),
        ({"calyx_flags": "-d cell-shar"}, "Calyx does not take --calyx-flags '-d cell-shar'"),
        ({"calyx_flags": "--fast"}, "Calyx does not take --calyx-flags '--fast'"),
        ({"expect": "x.expect"}, "--expect is for a .futil test"),
        ({"bind": ("a=b",)}, "--bind pairs the memories of a --design"),
    ],
)
def test_a_bad_option_is_refused(workspace, options, message):
    with pytest.raises(InputError) as refusal:
        make_plan(request("lenet", **options), workspace)
    assert message in str(refusal.value)


def test_a_users_value_outside_the_format_is_refused_not_saturated(workspace):
    image = np.zeros((1, 2, 8, 8))
    image[0, 1, 2, 3] = 128
    model = replace(conv_and_pool(), values={"input": image}, files={"input": Path("cat.npy")})
    with pytest.raises(InputError) as refusal:
        make_plan(request(format="q8.8"), workspace, model=model)
    assert str(refusal.value) == (
        "cat.npy: input[0, 1, 2, 3] is 128, which q8.8 cannot hold; "
        "choose a --format with more integer bits, or scale the data"
    )


def test_floats_and_integers_do_not_mix(workspace):
    builder = GraphBuilder()
    total = builder.emit("add", builder.input("a", (2,)), builder.input("b", (2,), "int32"))
    with pytest.raises(InputError, match="'b' is int32 in a float model; apart from indices"):
        make_plan(request(), workspace, model=Model("mixed", builder.finish(total)))


def test_outputs_never_replace_the_input(workspace, tmp_path):
    data = tmp_path / "data.npz"
    np.savez(data, input=np.zeros((1, 1, 28, 28)))
    plan = make_plan(request("lenet", input=str(data)), workspace)
    with pytest.raises(InputError, match="is also read by this run; choose another file"):
        check_outputs_path(plan, data)
    with pytest.raises(InputError, match="name a file in a folder that you can write"):
        check_outputs_path(plan, tmp_path / "missing" / "out.npz")
