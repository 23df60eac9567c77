"""Small models, and front ends that are the example with a change."""

import shlex
import sys
from pathlib import Path

from farm.graph import GraphBuilder
from farm.models import Model
from farm.plan import Request
from tests.support import ROOT

EXAMPLE = ROOT / "front_ends/example.py"


def dense(dtype="int32", rows=2, last="nn.relu"):
    builder = GraphBuilder()
    x, w = builder.input("x", (rows, 3), dtype), builder.parameter("w", (4, 3), dtype)
    x = builder.emit("linear", x, w, name="fc")
    x = builder.emit("add", x, builder.parameter("b", (4,), dtype), name="biased")
    x = builder.emit("reshape", x, name="flat", shape=(-1,))
    return Model("dense", builder.finish(builder.emit(last, x, name="last")))


def one_op(op, *shapes, dtype="int32", **attributes):
    builder = GraphBuilder()
    operands = [builder.input(f"x{at}", shape, dtype) for at, shape in enumerate(shapes)]
    return Model(op, builder.finish(builder.emit(op, *operands, name="y", **attributes)))


def script(folder, body, name="gen.py"):
    """The command of a front end, whose body has the `folder`, its `job` and the `example`."""
    Path(folder, name).write_text(
        "import json, os, pathlib, runpy, sys\n"
        "folder = pathlib.Path(sys.argv[-1])\n"
        "job = json.loads((folder / 'job.json').read_text())\n"
        "op = json.loads((folder / 'layer.json').read_text())['nodes'][0]['op']\n"
        f"example = runpy.run_path({str(EXAMPLE)!r})\n"
        f"futil = folder / 'layer.futil'\n{body}\n"
    )
    return shlex.join([sys.executable, "-S", str(Path(folder, name))])


def editing(folder, old, new, when="True"):
    """The example, with a replacement in the Calyx that it writes."""
    return script(
        folder,
        f"status = example['main'](folder)\nif not status and {when}:\n"
        f"    futil.write_text(futil.read_text().replace({old!r}, {new!r}))\nsys.exit(status)",
    )


def request(front_end="example", **options):
    options = {"model": "small", "runtime": "native", "target": "icarus", **options}
    return Request(front_end=front_end, **options)
