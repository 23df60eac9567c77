"""Runs model.tflite on inputs.npz, and writes the tensors in wanted.json to results.npz.

It runs in LiteRT's own Python, without the farm. Tensors are known by their positions.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType


def main() -> None:
    # A delegate would hide the tensors between its ops.
    interpreter = Interpreter(
        model_path="model.tflite",
        experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
        experimental_preserve_all_tensors=True,
    )
    given = {int(at): values for at, values in np.load("inputs.npz").items()}
    for at, values in given.items():
        interpreter.resize_tensor_input(at, values.shape)
    interpreter.allocate_tensors()
    for source in interpreter.get_input_details():
        values = given.get(source["index"], np.zeros(source["shape"]))
        interpreter.set_tensor(source["index"], values.astype(source["dtype"]))
    interpreter.invoke()
    wanted = json.loads(Path("wanted.json").read_text())
    results: Any = {str(at): interpreter.get_tensor(at) for at in wanted}
    np.savez("results.npz", **results)


if __name__ == "__main__":
    main()
