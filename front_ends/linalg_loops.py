"""Prints a linalg function on tensors as loops over memrefs, with its results as last arguments.

It runs in the Python that has torch-mlir, as the first half of through_circt.py.
"""

import re
import sys
from math import prod
from pathlib import Path

from torch_mlir import ir, passmanager

BUFFERIZE = (
    "one-shot-bufferize{bufferize-function-boundaries buffer-alignment=0 "
    "function-boundary-type-conversion=identity-layout-map},"
    "buffer-results-to-out-params{hoist-static-allocs modify-public-functions}"
)


def run(passes: str, text: str) -> str:
    module = ir.Module.parse(text)
    passmanager.PassManager.parse(f"builtin.module({passes})").run(module.operation)
    return str(module)


def extents(shape: str) -> list[int]:
    return [int(extent) for extent in shape.split("x")[:-1]]


def flattened(text: str) -> str:
    """Gives each memref one dimension, since CIRCT's own `flatten-memref` gets addresses wrong."""

    def access(found: re.Match[str]) -> str:
        before, indices, shape = found.groups()
        sizes, address = extents(shape), f"%address{found.start()}"
        axes = [f"d{at}" for at in range(len(sizes))]
        terms = (f"{axis} * {prod(sizes[at + 1 :])}" for at, axis in enumerate(axes))
        form = f"affine_map<({', '.join(axes)}) -> ({' + '.join(terms) or 0})>"
        return f"{address} = affine.apply {form}({indices})\n{before}[{address}] : memref<{shape}"

    text = re.sub(r"(.*memref\.(?:load|store) .*)\[(.*)\] : memref<((?:\d+x)*)", access, text)
    return re.sub(r"memref<((?:\d+x)*)", lambda found: f"memref<{prod(extents(found[1]))}x", text)


def main(file: str, *options: str) -> None:
    with ir.Context():
        text = run(BUFFERIZE, Path(file).read_text())
        # No pass makes loops of a `memref.copy`.
        copy = r"memref\.copy (\S+), (\S+) : (.*) to (.*)"
        text = re.sub(copy, r"linalg.copy ins(\1 : \3) outs(\2 : \4)", text)
        text = run("convert-linalg-to-loops,fold-memref-alias-ops,cse", text)
        if "--flatten" in options:
            text = flattened(text)
        print(run("lower-affine,arith-expand{include-min-max-i include-min-max-f},cse", text))


if __name__ == "__main__":
    main(*sys.argv[1:])
