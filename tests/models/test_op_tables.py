"""docs/ops.md is generated from the code. Run this file to write it again."""

import textwrap
from pathlib import Path

from farm.graph import FLOAT_MAX, OPS
from farm.models.onnx import constants, quantization
from farm.models.onnx import operators as onnx_operators
from farm.models.relay import operators as relay_operators
from farm.models.tflite import operators as tflite_operators

PAGE = Path(__file__).resolve().parents[2] / "docs" / "ops.md"
MARKER = "<!-- The rest is generated: python tests/models/test_op_tables.py -->\n"


def default(value):
    if isinstance(value, float) and abs(value) == FLOAT_MAX:
        return "none"
    return str(list(value) if isinstance(value, tuple) else value).lower()


def row(op):
    attributes = ", ".join(f"`{key}` {default(value)}" for key, value in op.defaults.items())
    hardware = "view" if op.view else "one loop nest" if op.nest else "simpler ops"
    integers = "yes" if op.integers else "no"
    return f"| `{op.name}` | {op.summary} | {attributes} | {hardware} | {integers} |"


def names(ops):
    return textwrap.fill(", ".join(f"`{op}`" for op in sorted(ops)), 100)


def generated():
    only_constant = constants.FOLDABLE - onnx_operators.OPERATORS.keys()
    return "\n\n".join(
        [
            "\n## The farm's ops",
            "| Op | Meaning | Attributes and defaults | In hardware | Integer models |\n"
            "|---|---|---|---|---|\n" + "\n".join(map(row, OPS.values())),
            "## Read from Relay",
            names(relay_operators.OPERATORS),
            "## Read from ONNX",
            names(onnx_operators.OPERATORS),
            "These are read only where every operand is a constant:",
            names(only_constant),
            "From onnxruntime's domain, `com.microsoft`:",
            names(quantization.DOMAINS["com.microsoft"]),
            "From QONNX's:",
            names(quantization.DOMAINS["qonnx.custom_op.general"]),
            "## Read from TFLite",
            names(tflite_operators.OPERATORS) + "\n",
        ]
    )


def test_the_tables_are_current():
    assert PAGE.read_text().partition(MARKER)[2] == generated()


if __name__ == "__main__":
    PAGE.write_text(PAGE.read_text().partition(MARKER)[0] + MARKER + generated())
