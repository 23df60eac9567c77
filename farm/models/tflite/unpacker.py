"""Describes model.tflite in subgraph.json, and then has LiteRT load it.

It runs in LiteRT's own Python, without the farm. It exits with the reason if either step fails.
"""

import json
import re
import sys
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType


def _names(enumeration: type) -> dict[int, str]:
    return {code: name for name, code in vars(enumeration).items() if name.isupper()}


_OPS, _TYPES = _names(schema.BuiltinOperator), _names(schema.TensorType)


def _listed(vector: Any) -> Any:
    return [] if vector is None else np.asarray(vector).tolist()


def _text(name: bytes | None) -> str:
    return (name or b"").decode(errors="replace")


def _tensor(model: Any, tensor: Any, start: int) -> dict[str, Any]:
    if tensor.buffer >= model.BuffersLength():
        raise IndexError
    buffer = schema.BufferT.InitFromObj(model.Buffers(tensor.buffer))
    # The data of a large model follows the flatbuffer.
    place = (buffer.offset, buffer.size) if buffer.offset > 1 else (0, 0)
    if buffer.data is not None:
        place = buffer.data.ctypes.data - start, buffer.data.size
    quantization = tensor.quantization or schema.QuantizationParametersT()
    return {
        "name": _text(tensor.name),
        "shape": _listed(tensor.shape),
        "signature": _listed(tensor.shapeSignature),
        "dtype": _TYPES.get(tensor.type, f"type {tensor.type}").lower(),
        "place": place,
        "scales": list(map(str, _listed(quantization.scale))),
        "zero_points": _listed(quantization.zeroPoint),
        "axis": quantization.quantizedDimension,
        "is_plain": not (
            tensor.sparsity or tensor.isVariable or tensor.externalBuffer or quantization.details
        ),
    }


def _operator(model: Any, operator: Any) -> dict[str, Any]:
    if operator.opcodeIndex >= model.OperatorCodesLength():
        raise IndexError
    code = schema.OperatorCodeT.InitFromObj(model.OperatorCodes(operator.opcodeIndex))
    number = max(code.builtinCode, code.deprecatedBuiltinCode)
    options = vars(operator.builtinOptions) if operator.builtinOptions else {}
    return {
        "op": f"{_OPS.get(number, number)} {_text(code.customCode)}".strip(),
        "inputs": _listed(operator.inputs),
        "outputs": _listed(operator.outputs),
        "options": {
            re.sub("(?=[A-Z])", "_", key).lower(): _listed(x) for key, x in options.items()
        },
    }


def describe(content: bytes, most_operators: int) -> dict[str, Any]:
    model = schema.Model.GetRootAs(content)
    if not model.SubgraphsLength():
        raise IndexError
    first, start = model.Subgraphs(0), np.frombuffer(content, np.uint8).ctypes.data
    if first.OperatorsLength() > most_operators or first.TensorsLength() > 8 * most_operators:
        sys.exit(f"the graph has over {most_operators} nodes; submit it in parts")
    graph = schema.SubGraphT.InitFromObj(first)
    return {
        "tensors": [_tensor(model, tensor, start) for tensor in graph.tensors],
        "operators": [_operator(model, operator) for operator in graph.operators or ()],
        "inputs": _listed(graph.inputs),
        "outputs": _listed(graph.outputs),
    }


def main(most_operators: str) -> None:
    content = Path("model.tflite").read_bytes()
    # Neither the flatbuffer's accessors nor LiteRT have an error class of their own.
    try:
        text = json.dumps(describe(content, int(most_operators)), allow_nan=False)
    except Exception:  # noqa: BLE001
        sys.exit(f"its {len(content):,} bytes are truncated or damaged; convert the model again")
    Path("subgraph.json").write_text(text)
    try:
        resolver = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        Interpreter(
            model_content=content, experimental_op_resolver_type=resolver
        ).allocate_tensors()
    except Exception as error:  # noqa: BLE001
        reason = " ".join(str(error).split())
        sys.exit(f"LiteRT cannot load it ({reason:.300}); convert the model again")


if __name__ == "__main__":
    main(*sys.argv[1:])
