"""A small front end to copy: `farm submit mlp --front-end 'python3 example.py' --fill-in`.

It writes sums, products, ReLU and dense layers as plain loops, in integers or fixed point, and
declines the rest. docs/front-ends.md has the contract.
"""

import json
import sys
from math import prod
from pathlib import Path

DECLINED = 2
# For each op, the cell `op` that combines the operands, and what is then added to `total`.
PRODUCT = "std_smult_pipe", "total.in = sum.out;"
OPS = {
    "add": ("std_sadd", "total.in = op.out;"),
    "subtract": ("std_ssub", "total.in = op.out;"),
    "nn.relu": ("std_sgt", "total.in = op.out ? x0.out; total.in = !op.out ? 64'd0;"),
    "multiply": PRODUCT,
    "linear": PRODUCT,
    "matmul": PRODUCT,
}


def loops_of(op, shapes):
    """The extents of the result's loops and then the sum's, and each memory's stride in each."""
    *operands, result = shapes
    if op in ("linear", "matmul"):
        rows, columns, terms = prod(result[:-1]), result[-1], operands[0][-1]
        weights = [0, terms, 1] if op == "linear" else [0, 1, columns]
        return [rows, columns, terms], [[terms, 0, 1], weights, [columns, 1, 0]]

    def strides(shape):
        shape = [1] * (len(result) - len(shape)) + shape
        return [prod(shape[at + 1 :]) * (extent > 1) for at, extent in enumerate(shape)] + [0]

    return [*result, 1], list(map(strides, shapes))


def program(op, memories):
    """Reads the operands into `x0` and `x1`, sums in 64 bits, and drops the extra fraction."""
    extents, strides = loops_of(op, [memory["shape"] for memory in memories])
    (primitive, update), result = OPS[op], memories[-1]
    dropped = result["fraction"] if OPS[op] is PRODUCT else 0
    cells = [f"op = {primitive}(64);", "total = std_reg(64);", "sum = std_add(64);"]
    cells += ["shift = std_srsh(64);", f"narrow = std_slice(64, {result['width']});"]
    wires, reads = [], []

    def group(name, body, register):
        wires.append(f"group {name} {{ {body} {name}[done] = {register}.done; }}")
        return f"{name};"

    def write(name, register, body):
        return group(name, f"{body} {register}.write_en = 1'd1;", register)

    for n, memory in enumerate(memories):
        name, width, size = memory["name"], memory["width"], prod(memory["shape"])
        cells.append(f"@external {name} = seq_mem_d1({width}, {size}, 32);")
        cells += [f"at{n} = std_reg(32);", f"next{n} = std_add(32);"]
        access = f"{name}.addr0 = at{n}.out; {name}.content_en = 1'd1;"
        if memory["role"] == "output":
            value = f"shift.left = total.out; shift.right = 64'd{dropped}; narrow.in = shift.out;"
            store = write("store", name, f"{access} {value} {name}.write_data = narrow.out;")
            continue
        widen = "std_signext" if memory["signed"] else "std_pad"
        cells += [f"x{n} = std_reg(64);", f"wide{n} = {widen}({width}, 64);"]
        latch = f"wide{n}.in = {name}.read_data; x{n}.in = wide{n}.out;"
        reads += [group(f"read{n}", access, name), write(f"latch{n}", f"x{n}", latch)]

    def move(axis, n):
        """Steps memory `n` along a loop, and back to the start of the loop inside that."""
        inner = strides[n][axis + 1] * extents[axis + 1] if extents[axis + 1 :] else 0
        step = (
            f"next{n}.left = at{n}.out; next{n}.right = 32'd{(strides[n][axis] - inner) % 2**32};"
        )
        return write(f"move{axis}_{n}", f"at{n}", f"{step} at{n}.in = next{n}.out;")

    operands = "op.left = x0.out; op.right = " + ("x1.out;" if len(memories) > 2 else "64'd0;")
    if OPS[op] is PRODUCT:
        reads.append(group("multiply", f"{operands} op.go = !op.done ? 1'd1;", "op"))
        operands = "sum.left = total.out; sum.right = op.out;"
    body = " ".join([*reads, write("update", "total", f"{operands} {update}")])
    for axis in reversed(range(len(extents))):
        moves = " ".join(move(axis, n) for n in range(len(memories)))
        body = f"repeat {extents[axis]} {{ {body} par {{ {moves} }} }}"
        if axis == len(extents) - 1:
            half = f"total.in = 64'd{(1 << dropped) // 2};"
            body = f"{write('clear', 'total', half)} {body} {store}"
    starts = (write(f"start{n}", f"at{n}", f"at{n}.in = 32'd0;") for n in range(len(memories)))
    control = f"seq {{ {' '.join(starts)} {body} }}"
    lines = [
        f'import "primitives/{n}.futil";' for n in ("core", "binary_operators", "memories/seq")
    ]
    lines += ["component main() -> () {", "cells {", *cells, "}", "wires {", *wires, "}"]
    return "\n".join([*lines, f"control {{ {control} }}", "}", ""])


def main(folder):
    memories = json.loads((folder / "job.json").read_text())["memories"]
    (node,) = json.loads((folder / "layer.json").read_text())["nodes"]
    if node["op"] not in OPS or (node["op"] == "matmul" and len(memories[1]["shape"]) != 2):
        print(f"it has no {node['op']} of this kind", file=sys.stderr)
        return DECLINED
    if any(m["type"] == "float32" or m["fraction"] != memories[0]["fraction"] for m in memories):
        print("it takes only integers, or one fixed-point format", file=sys.stderr)
        return DECLINED
    (folder / "layer.futil").write_text(program(node["op"], memories))
    return 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[-1])))
