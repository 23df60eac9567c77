"""The script that compiles and runs a function. It runs in MLIR's own Python, without the farm.

It reads `function.mlir`, and argument N from `N.npy`. `variables.json` has the numbers of the
variables that the farm's reader `accepted`, and of those that are `shown`, each in `resultN.npy`.
Only ops that were accepted are compiled, so none calls anything or writes outside its result.
"""

import ctypes
import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch_mlir import ir
from torch_mlir._mlir_libs import _torchMlir
from torch_mlir.dialects import arith, bufferization, func, linalg, tensor
from torch_mlir.execution_engine import ExecutionEngine
from torch_mlir.passmanager import PassManager
from torch_mlir.runtime import get_ranked_memref_descriptor

_LOWERING = """
    canonicalize,
    func.func(tm-tensor-bufferize),
    one-shot-bufferize{
        copy-before-write
        bufferize-function-boundaries
        function-boundary-type-conversion=identity-layout-map},
    func.func(tm-tensor-to-loops),
    canonicalize,
    buffer-deallocation-pipeline,
    func.func(refback-munge-memref-copy, convert-linalg-to-loops, arith-expand),
    expand-strided-metadata,
    lower-affine,
    convert-scf-to-cf,
    convert-math-to-funcs,
    convert-math-to-llvm,
    convert-math-to-libm,
    convert-to-llvm,
    reconcile-unrealized-casts
"""


def main() -> None:
    with ir.Context() as context, ir.Location.unknown():
        context.enable_multithreading(False)
        # Ops that the farm refused or did not need are still there, and a call has no callee.
        context.allow_unregistered_dialects = True
        _torchMlir.register_dialect(context)
        _run(ir.Module.parse("func.func @f() { return }"), "func.func(convert-torch-to-tmtensor)")
        text = Path("function.mlir").read_text(encoding="utf-8")
        module = ir.Module.parse(text.replace('"func.call"', '"refused.call"'))
        (function,) = module.body
        block = function.entry_block
        count = len(block.arguments)
        variables = [*block.arguments, *(result for op in block for result in op.results)]
        chosen = json.loads(Path("variables.json").read_text())
        shown, accepted = chosen["shown"], {variables[number] for number in chosen["accepted"]}
        _keep_only(block, accepted)
        results = _write_to_arguments(block, [variables[number] for number in shown])
        arrays = _take_arguments(block, count)
        function.walk(_make_defined)
        for name in list(function.attributes):
            del function.attributes[name]
        function.attributes["function_type"] = ir.TypeAttr.get(
            ir.FunctionType.get(list(block.arguments.types), [])
        )
        function.attributes["sym_name"] = ir.StringAttr.get("model")
        function.attributes["llvm.emit_c_interface"] = ir.UnitAttr.get()
        scalars = [not isinstance(kind, ir.ShapedType) for kind in block.arguments.types]
        _run(module, _LOWERING)
        pointers = map(_pointer, [*arrays, *results], scalars)
        ExecutionEngine(module, opt_level=2).invoke("model", *pointers)
    for number, result in zip(shown, results, strict=True):
        np.save(f"result{number}.npy", result)


def _run(module: Any, passes: str) -> None:
    PassManager.parse(f"builtin.module({' '.join(passes.split())})").run(module.operation)


def _zeros(kind: Any) -> NDArray[Any]:
    is_tensor = isinstance(kind, ir.RankedTensorType)
    element = str(kind.element_type if is_tensor else kind)
    dtype = {"i1": "bool", "index": "int64"}.get(element) or f"{element[0]}{int(element[1:]) // 8}"
    return np.zeros(kind.shape if is_tensor else (), dtype)


def _take_arguments(block: Any, count: int) -> list[NDArray[Any]]:
    """The values of the function's own arguments. Those that nothing reads are removed."""
    arrays = []
    for position in reversed(range(count)):
        if not list(block.arguments[position].uses):
            block.erase_argument(position)
            continue
        arrays.append(array := _zeros(block.arguments[position].type))
        if (path := Path(f"{position}.npy")).exists():
            array[...] = np.load(path, mmap_mode="r").reshape(array.shape)
    return arrays[::-1]


def _write_to_arguments(block: Any, values: list[Any]) -> list[NDArray[Any]]:
    """Has the function store the values in new arguments, and return nothing."""
    with ir.InsertionPoint(block):
        for value in values:
            if not isinstance(value.type, ir.RankedTensorType):
                value = tensor.from_elements(ir.RankedTensorType.get([], value.type), [value])
            memory = ir.MemRefType.get(value.type.shape, value.type.element_type)
            target = block.add_argument(memory, ir.Location.unknown())
            bufferization.materialize_in_destination(None, value, target, writable=True)
        func.ReturnOp([])
    return [_zeros(value.type) for value in values]


def _keep_only(block: Any, accepted: set[Any]) -> None:
    """Erases every other op, and the return. Zeros stand in where only a result's shape matters."""
    for op in reversed(list(block)):
        if accepted.isdisjoint(op.results):
            for result in op.results:
                if list(result.uses):
                    _replace_with_zeros(op, result)
            op.erase()


def _replace_with_zeros(op: Any, result: Any) -> None:
    is_tensor = isinstance(result.type, ir.RankedTensorType)
    element = result.type.element_type if is_tensor else result.type
    with ir.InsertionPoint(op):
        zeros = arith.constant(element, 0.0 if isinstance(element, ir.FloatType) else 0)
        if is_tensor:
            zeros = linalg.fill(zeros, outs=[tensor.empty(result.type.shape, element)])
    result.replace_all_uses_with(zeros)


def _make_defined(op: Any) -> Any:
    """Fills an empty tensor with zeros, and keeps an index inside its tensor."""
    if op.name == "tensor.empty":
        _replace_with_zeros(op, op.result)
    elif op.name == "tensor.extract":
        with ir.InsertionPoint(op):
            for position, extent in enumerate(op.operands[0].type.shape, 1):
                last = arith.constant(ir.IndexType.get(), extent - 1)
                op.operands[position] = arith.minui(op.operands[position], last)
    return ir.WalkResult.ADVANCE


def _pointer(array: NDArray[Any], is_scalar: bool) -> Any:
    if is_scalar:
        return ctypes.c_void_p(array.ctypes.data)
    return ctypes.pointer(ctypes.pointer(get_ranked_memref_descriptor(array)))


if __name__ == "__main__":
    main()
