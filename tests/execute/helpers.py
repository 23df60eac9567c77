"""Small models, and compilers with a planted fault."""

import shutil
import sys
from pathlib import Path

from farm.graph import GraphBuilder
from farm.models import Model
from farm.models.zoo import Layers
from farm.plan import Request


def request(model="small", **options):
    return Request(model=str(model), **{"runtime": "native", **options})


def conv_and_pool():
    """Its kernels are those of the zoo, so it needs no builds of its own."""
    net = Layers(GraphBuilder())
    x = net.builder.input("input", (1, 2, 8, 8))
    x = net.relu(net.conv("conv", x, 5, 3, padding=1))
    return Model("small", net.builder.finish(net.max_pool("pool", x)))


def by_name(result):
    return {layer.name: layer for layer in result.layers}


def editing_compiler(folder, compiler, pattern, replacement):
    """The real compiler, behind a script that edits the Verilog."""
    script = Path(folder, "calyx")
    script.write_text(
        f"#!{sys.executable}\nimport re, subprocess, sys\n"
        f"argv = [{compiler.path!r}, *sys.argv[1:]]\n"
        "done = subprocess.run(argv, stdout=subprocess.PIPE, text=True)\n"
        f"print(re.sub({pattern!r}, {replacement!r}, done.stdout), end='')\n"
        "sys.exit(done.returncode)\n"
    )
    script.chmod(0o755)
    return str(script)


def copied_compiler(folder, compiler):
    """A checkout with its own binary and primitives, for a test to change."""
    shutil.copytree(Path(compiler.library, "primitives"), Path(folder, "primitives"))
    Path(folder, "bin").mkdir()
    return shutil.copy(compiler.path, Path(folder, "bin/calyx"))
