"""The script that has MLIR parse a file. It runs in MLIR's own Python, and cannot import the farm.

It reads `case.mlir` and `shapes.json` in its folder. MLIR inlines calls and lowers StableHLO to
linalg, and weights become arguments. The one function that is left goes to `function.mlir`, and as
plain data to `function.json`, with each weight in `N.npy`. A refusal goes to `refusal.txt`.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch_mlir import ir
from torch_mlir._mlir_libs import _stablehlo, _torchMlir
from torch_mlir.dialects import arith, func, linalg, tensor
from torch_mlir.passmanager import PassManager

MAX_OPS = 100_000

_ENTRIES = ("main", "entry", "forward")
_WHILE = "stablehlo.while"
_HALVES = ("f16", "bf16")
# CHLO's own expansions of these are polynomials whose coefficients no fixed point can hold.
_MATH = {f"chlo.{name}": f"math.{name}" for name in ("erf", "erfc")}
_DECOMPOSE_SOFTMAX = """
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %found = transform.structured.match ops{["linalg.softmax"]} in %root
      : (!transform.any_op) -> !transform.any_op
    transform.structured.decompose_interface %found : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}"""


class ModuleError(Exception):
    """What is wrong with the file, in words for its user."""


def main() -> None:
    text = Path("case.mlir").read_text(encoding="utf-8")
    with ir.Context() as context, ir.Location.unknown():
        context.enable_multithreading(False)
        _load_dialects(context)
        try:
            described = _prepare(ir.Module.parse(text), text.encode().split(b"\n"))
            Path("function.json").write_text(json.dumps(described))
        except ir.MLIRError as error:
            first = error.error_diagnostics[0]
            line = _position(first.location)[0]
            problem = f"{'line ' + str(line) + ': ' if line else ''}{first.message:.300}"
            Path("refusal.txt").write_text(f"{problem}; correct the file", encoding="utf-8")
        except ModuleError as error:
            Path("refusal.txt").write_text(str(error), encoding="utf-8")


def _load_dialects(context: Any) -> None:
    """The wheel does not register CHLO or TMTensor, but the passes that make them load them."""
    _torchMlir.register_dialect(context)
    _stablehlo.register_dialect(context)
    _stablehlo.register_stablehlo_passes()
    empty = ir.Module.parse("func.func @f() { return }")
    _run(empty, "func.func(convert-torch-to-stablehlo,convert-torch-to-tmtensor)")


def _run(module: Any, passes: str) -> None:
    PassManager.parse(f"builtin.module({passes})").run(module.operation)


def _prepare(module: Any, lines: list[bytes]) -> dict[str, Any]:
    function = _entry(module)
    signature = {
        "inputs": [_typed(one.type) | {"name": _name(one, lines)} for one in function.arguments],
        "outputs": [_typed(one) for one in function.type.results],
    }
    shapes = json.loads(Path("shapes.json").read_text())
    if any(-1 in one["shape"] for one in signature["inputs"]) and not shapes:
        return signature
    _lower(module, function, shapes)
    ops = list(_walk(function))
    if len(ops) > MAX_OPS:
        raise ModuleError(f"it has over {MAX_OPS:,} ops, once calls are inlined; split it")
    weights = _hoist_weights(module, function, lines)
    widened = _widen(function)
    _retype(function)
    block = function.entry_block
    Path("function.mlir").write_text(function.operation.get_asm(print_generic_op_form=True))
    description = _Description(block, lines, [one["name"] for one in signature["inputs"]] + weights)
    return signature | {
        "body": description.block(block),
        "values": description.values,
        "weights": len(weights),
        "widened": widened,
    }


def _entry(module: Any) -> Any:
    functions = [op for op in module.body if isinstance(op, func.FuncOp) and not op.is_external]
    public = [op for op in functions if "private" not in str(op.attributes.get("sym_visibility"))]
    found = [op for op in functions if op.name.value in _ENTRIES] or public or functions
    if len(found) != 1:
        raise ModuleError(f"it has {len(found)} functions that could be the model; name one @main")
    (function,) = found
    line = _position(function.location)[0]
    for kind in (*function.type.inputs, *function.type.results):
        if not isinstance(kind, ir.RankedTensorType | ir.FloatType | ir.IntegerType):
            raise ModuleError(
                f"line {line}: @{function.name.value} has a value of type {kind!s:.80}; "
                "export it as linalg on tensors, or as StableHLO"
            )
    if len(function.body.blocks) > 1 or not function.type.results:
        raise ModuleError(
            f"line {line}: @{function.name.value} has branches, or no result; "
            "make it one block that returns tensors"
        )
    return function


def _lower(module: Any, function: Any, shapes: list[list[int]]) -> None:
    """Leaves the function with static shapes, no calls, and linalg wherever MLIR has a way."""
    from torch_mlir.dialects.transform import interpreter

    for op in module.body:
        if isinstance(op, func.FuncOp):
            op.attributes["sym_visibility"] = ir.StringAttr.get(
                "public" if op == function else "private"
            )
    for op in list(_walk(module.operation)):
        name = op.attributes["name"].value if op.name == "stablehlo.composite" else op.name
        if name in _MATH:
            with ir.InsertionPoint(op), op.location:
                made = ir.Operation.create(_MATH[name], [op.result.type], list(op.operands))
            _replace(op, made.result)
    for position, op in enumerate([x for x in _walk(module.operation) if x.name == _WHILE][::-1]):
        _unroll(module, op, f"farm.step{position}")
    _run(module, "func.func(stablehlo-legalize-composite-to-call),inline{default-pipeline=}")
    dialects = {op.name.partition(".")[0] for op in _walk(function)}
    if shapes:
        _fix_shapes(module, function, shapes, "stablehlo" in dialects)
    if dialects & {"stablehlo", "chlo"}:
        _run(module, "func.func(chlo-legalize-to-stablehlo,shape-legalize-to-stablehlo)")
        _run(module, "func.func(stablehlo-canonicalize-dynamism),stablehlo-convert-to-signless")
        # Its own lowering is a branch for each operand, in a loop.
        for op in [op for op in _walk(function) if op.name == "stablehlo.concatenate"]:
            with ir.InsertionPoint(op), op.location:
                axis = op.attributes["dimension"]
                _replace(op, tensor.concat(op.result.type, axis, list(op.operands)))
        _run(module, "func.func(stablehlo-legalize-to-linalg),canonicalize")
    _run(module, "convert-elementwise-to-linalg")
    script = ir.Module.parse(_DECOMPOSE_SOFTMAX)
    interpreter.apply_named_sequence(module, script.body.operations[0], script)
    # These guard what the farm checks in its own way, and would end the process that runs them.
    for op in [op for op in _walk(function) if op.name == "cf.assert"]:
        op.erase()


def _trip_count(loop: Any) -> int | None:
    """How often a loop runs, if it counts up by ones between two constants, as a scan does."""

    def made_by(value: Any, name: str) -> Any:
        return value.owner if isinstance(value, ir.OpResult) and value.owner.name == name else None

    def integer(value: Any) -> Any:
        op = made_by(value, "stablehlo.constant")
        return _plain(op.attributes["value"]) if op else None

    test, body = (region.blocks[0] for region in loop.regions)
    less = made_by(_last(test).operands[0], "stablehlo.compare")
    if not less or "LT" not in str(less.attributes["comparison_direction"]):
        return None
    for position, counter in enumerate(test.arguments):
        step = made_by(_last(body).operands[position], "stablehlo.add")
        if counter == less.operands[0] and step and step.operands[0] == body.arguments[position]:
            values = loop.operands[position], less.operands[1], step.operands[1]
            start, end, stride = map(integer, values)
            return end - start if {type(start), type(end)} == {int} and stride == 1 else None
    return None


def _unroll(module: Any, loop: Any, name: str) -> None:
    """Replaces a counted loop with calls of a function that has its body."""
    body = loop.regions[1].blocks[0]
    ops = list(_walk(loop))
    blocks = [block for op in (loop, *ops) for region in op.regions for block in region]
    own = {*(v for b in blocks for v in b.arguments), *(v for op in ops for v in op.results)}
    is_closed = all(operand in own for op in ops for operand in op.operands)
    if not is_closed or (count := _trip_count(loop)) is None or count * len(ops) > MAX_OPS:
        return
    types, values = list(body.arguments.types), list(loop.operands)
    with ir.InsertionPoint(module.body), loop.location:
        step = func.FuncOp(name, (types, types), visibility="private")
        returned = _last(body)
        with ir.InsertionPoint(returned):
            func.ReturnOp(list(returned.operands))
        returned.erase()
        body.append_to(step.body)
    with ir.InsertionPoint(loop), loop.location:
        for _ in range(count):
            values = list(func.CallOp(step, values).results)
    for result, value in zip(loop.results, values, strict=True):
        result.replace_all_uses_with(value)
    loop.erase()


def _fix_shapes(module: Any, function: Any, shapes: list[list[int]], is_stablehlo: bool) -> None:
    """Gives the inputs these shapes, and has MLIR carry them through the function."""
    block = function.entry_block
    for argument, shape in zip(block.arguments, shapes, strict=True):
        if shape:
            declared = argument.type
            argument.set_type(ir.RankedTensorType.get(shape, declared.element_type))
            with ir.InsertionPoint.at_block_begin(block):
                cast = ir.Operation.create(
                    "stablehlo.convert" if is_stablehlo else "tensor.cast", [declared], [argument]
                )
            argument.replace_all_uses_except(cast.result, cast)
    _retype(function)
    if is_stablehlo:
        function.attributes["sym_name"] = ir.StringAttr.get("main")
        _run(module, "stablehlo-refine-shapes,func.func(stablehlo-canonicalize-dynamism)")
        _run(module, "func.func(stablehlo-check-shape-assertions)")
        return
    for _ in range(2):
        _run(module, "canonicalize,resolve-shaped-type-result-dims,canonicalize")
    returned = _last(function.entry_block)
    for position, value in enumerate(returned.operands):
        if isinstance(value, ir.OpResult) and value.owner.name == "tensor.cast":
            returned.operands[position] = value.owner.operands[0]
    _retype(function)


def _retype(function: Any) -> None:
    """Declares the function as its block now is."""
    block = function.entry_block
    kind = ir.FunctionType.get(block.arguments.types, [one.type for one in _last(block).operands])
    function.attributes["function_type"] = ir.TypeAttr.get(kind)
    for key in {"arg_attrs", "res_attrs"} & set(function.attributes):
        del function.attributes[key]


def _hoist_weights(module: Any, function: Any, lines: list[bytes]) -> list[str]:
    """Makes arguments of the constants whose elements differ. Returns their names."""
    constants = [
        op
        for op in _walk(function)
        if op.name == "arith.constant" and isinstance(op.result.type, ir.RankedTensorType)
    ]
    names, blobs = list[str](), None
    for op in constants:
        value, kind, array = op.attributes["value"], op.result.type, None
        if isinstance(value, ir.DenseElementsAttr):
            if value.is_splat:
                continue
            array = np.array(_in_single_precision(value)) if _is_plain(kind.element_type) else None
        elif key := re.match(r"dense_resource<(.*)> :", str(value)):
            blobs = _resources(module) if blobs is None else blobs
            array = _from_bytes(bytes.fromhex(blobs[key[1]]), op) if key[1] in blobs else None
        else:
            continue
        if array is not None:
            np.save(f"{len(names)}.npy", array)
        names.append(_name(op.result, lines))
        _replace(op, function.entry_block.add_argument(kind, op.location))
    return names


def _resources(module: Any) -> dict[str, str]:
    """The hexadecimal contents of each, from the printed module: the bindings cannot read them."""
    section = module.operation.get_asm().rpartition("{-#")[2]
    return dict(re.findall(r'^ *(\S+): "0x[0-9A-F]{8}([0-9A-F]*)"', section, re.MULTILINE))


def _is_plain(element: Any) -> bool:
    return bool(re.fullmatch(r"index|i1|[su]?i(8|16|32|64)|b?f16|f32|f64", str(element)))


def _from_bytes(content: bytes, op: Any) -> NDArray[Any] | None:
    kind = op.result.type
    if not _is_plain(kind.element_type):
        return None
    is_brain = str(kind.element_type) == "bf16"
    try:
        array = np.frombuffer(content, "uint16" if is_brain else _dtype(kind.element_type))
        array = array.reshape(kind.shape)
    except ValueError:
        raise ModuleError(
            f"line {_position(op.location)[0]}: its resource has {len(content):,} bytes, "
            f"which is no {kind}; export it again"
        ) from None
    return (array.astype(np.uint32) << 16).view(np.float32) if is_brain else array


def _in_single_precision(value: Any) -> Any:
    """A constant, which MLIR's folder has widened if it is of 16-bit floats."""
    if (wide := _wide(value.type)) == value.type:
        return value
    module = ir.Module.create()
    with ir.InsertionPoint(module.body):
        function = func.FuncOp("f", ([], [wide]))
    with ir.InsertionPoint(function.add_entry_block()):
        func.ReturnOp([arith.extf(wide, arith.ConstantOp(value.type, value))])
    _run(module, "canonicalize")
    return function.entry_block.operations[0].attributes["value"]


def _wide(kind: Any) -> Any:
    if isinstance(kind, ir.RankedTensorType):
        is_half = str(kind.element_type) in _HALVES
        return ir.RankedTensorType.get(kind.shape, ir.F32Type.get()) if is_half else kind
    return ir.F32Type.get() if str(kind) in _HALVES else kind


def _widen(function: Any) -> bool:
    """Turns 16-bit floats into float32. Returns whether there were any."""
    ops, found = list(_walk(function)), False
    blocks = [block for op in (function, *ops) for region in op.regions for block in region]
    for value in (*(v for b in blocks for v in b.arguments), *(v for o in ops for v in o.results)):
        if (wide := _wide(value.type)) != value.type:
            value.set_type(wide)
            found = True
    for op in ops if found else ():
        if op.name == "arith.constant":
            op.attributes["value"] = _in_single_precision(op.attributes["value"])
        elif op.name in ("arith.extf", "arith.truncf") and op.operands[0].type == op.result.type:
            _replace(op, op.operands[0])
    return found


class _Description:
    """Ops as plain data. Values are numbered, with those of the function's own block first."""

    def __init__(self, block: Any, lines: list[bytes], arguments: list[str]) -> None:
        self.values: list[dict[str, Any]] = []
        self._numbers: dict[Any, int] = {}
        self._lines = lines
        results = [result for op in block for result in op.results]
        names = [*arguments, *(_name(result, lines) for result in results)]
        for value, name in zip([*block.arguments, *results], names, strict=True):
            self.values[self._number(value)]["name"] = name

    def block(self, block: Any) -> dict[str, Any]:
        arguments = list(map(self._number, block.arguments))
        ops = [self._op(op.operation) for op in block]
        return {"arguments": arguments, "ops": ops[:-1], "results": ops[-1]["operands"]}

    def _op(self, op: Any) -> dict[str, Any]:
        line, column = _position(op.location)
        written = re.match(rb'"?([\w.]+)', self._lines[line - 1][column - 1 : column + 99])
        described = {
            "name": op.name,
            "written": written[1].decode() if line and written else op.name,
            "line": line,
            "operands": list(map(self._number, op.operands)),
            "results": list(map(self._number, op.results)),
            "attributes": {key: _plain(op.attributes[key]) for key in op.attributes},
        }
        if len(op.regions) == 1 and len(op.regions[0].blocks) == 1:
            described["body"] = self.block(op.regions[0].blocks[0])
        if op.name.startswith("linalg.") and (maps := linalg.get_indexing_maps(op)) is not None:
            described["maps"] = _plain(maps)
        return described

    def _number(self, value: Any) -> int:
        if value not in self._numbers:
            self._numbers[value] = len(self.values)
            self.values.append(_typed(value.type))
        return self._numbers[value]


def _typed(kind: Any) -> dict[str, Any]:
    if not isinstance(kind, ir.RankedTensorType):
        return {"shape": [], "dtype": _dtype(kind)}
    shape = [-1 if kind.is_dynamic_dim(axis) else n for axis, n in enumerate(kind.shape)]
    return {"shape": shape, "dtype": _dtype(kind.element_type)}


def _dtype(element: Any) -> str:
    """NumPy's name for a type, if there is one. An integer without a sign counts as signed."""
    name = {"i1": "bool", "index": "int64"}.get(str(element), str(element))
    for pattern, word in (("s?i", "int"), ("ui", "uint"), ("f", "float"), ("bf", "bfloat")):
        name = re.sub(rf"^{pattern}(?=\d+$)", word, name)
    return name


def _plain(attribute: Any) -> Any:
    """An attribute as JSON. A float is its text, since JSON has no infinity."""
    match attribute:
        case ir.FloatAttr():
            return repr(attribute.value)
        case ir.BoolAttr() | ir.IntegerAttr():
            return attribute.value
        case ir.DenseElementsAttr() if attribute.is_splat:
            return _plain(attribute.get_splat_value())
        case ir.ArrayAttr():
            return list(map(_plain, attribute))
        case ir.DenseI64ArrayAttr() | ir.DenseI32ArrayAttr():
            return list(attribute)
        case ir.AffineMapAttr():
            return [_expression(one, attribute.value.n_dims) for one in attribute.value.results]
    return None


def _expression(expression: Any, dimensions: int) -> Any:
    """An affine expression: a number, `["loop", position]` or `[operator, left, right]`."""
    match expression:
        case ir.AffineConstantExpr():
            return expression.value
        case ir.AffineDimExpr():
            return ["loop", expression.position]
        case ir.AffineSymbolExpr():
            return ["loop", dimensions + expression.position]
    operator = type(expression).__name__.removeprefix("Affine").removesuffix("Expr").lower()
    return [operator, *(_expression(side, dimensions) for side in (expression.lhs, expression.rhs))]


def _name(value: Any, lines: list[bytes]) -> str:
    """The name in the file of an argument or a result, which MLIR itself does not keep."""
    line, column = _position(value.location)
    if isinstance(value, ir.BlockArgument):
        found = re.match(rb"(%[\w$.-]+)", lines[line - 1][column - 1 : column + 199])
    else:
        before = lines[line - 1][max(column - 200, 0) : column - 1]
        found = re.search(rb"(%[\w$.-]+)(?::\d+|(?:, *%[\w$.-]+)*)\s*=\s*$", before)
    name = found[1].decode() if line and found else f"line{line}"
    return name if name[1].isdigit() else name.removeprefix("%")


def _position(location: Any) -> tuple[int, int]:
    """The line and the column, or zeros."""
    if found := re.search(r'"-":(\d+):(\d+)', str(location)):
        return int(found[1]), int(found[2])
    return 0, 0


def _walk(op: Any) -> Iterator[Any]:
    for region in op.regions:
        for block in region:
            for inner in block:
                yield inner.operation
                yield from _walk(inner)


def _last(block: Any) -> Any:
    return block.operations[len(block.operations) - 1]


def _replace(op: Any, value: Any) -> None:
    op.result.replace_all_uses_with(value)
    op.erase()


if __name__ == "__main__":
    main()
