"""A file's one function as plain data, and the call of MLIR's parser that gives it."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farm.errors import InfrastructureError, InputError, UnsupportedError
from farm.graph import Shape
from farm.models.feeds import Feed
from farm.models.mlir.upgrades import STRING, upgraded
from farm.toolchain import Command, last_line, optional_python, run_process

_MAX_NESTING = 100
_PARSE_SECONDS = 600


@dataclass(frozen=True, eq=False)
class SsaValue:
    """An SSA value. A scalar has the shape (), and an open dimension the extent -1."""

    number: int
    shape: Shape
    dtype: str
    name: str = ""


@dataclass(frozen=True)
class Region:
    """The one block of a function or of an op. `results` are what its last op returns."""

    arguments: list[SsaValue]
    ops: list["MlirOp"]
    results: list[SsaValue]

    def needed_for(self, wanted: Sequence[SsaValue]) -> tuple[list["MlirOp"], set[SsaValue]]:
        """The ops that compute the variables, in order, and every variable that is then read."""
        ops, read = [], set(wanted)
        for op in reversed(self.ops):
            if read.intersection(op.results):
                ops.append(op)
                read.update(operand for inner in op.walk() for operand in inner.reads)
        return ops[::-1], read


@dataclass(frozen=True, eq=False)
class MlirOp:
    """An op of any dialect."""

    name: str
    written: str
    """The name of the op in the file, which MLIR may have lowered to this one."""
    line: int
    operands: list[SsaValue]
    results: list[SsaValue]
    attributes: dict[str, Any]
    body: Region | None
    maps: list[list[Any]] | None
    """For a structured op of linalg, each operand's index as affine expressions of the loops."""

    @property
    def reads(self) -> list[SsaValue]:
        return [*self.operands, *(self.body.results if self.body else ())]

    def walk(self) -> Iterator["MlirOp"]:
        yield self
        for op in self.body.ops if self.body else ():
            yield from op.walk()


@dataclass(frozen=True)
class MlirFunction:
    """A model in linalg, without calls. The arguments are the file's, and then its weights."""

    body: Region
    text: str
    input_types: list[str]
    output_types: list[str]
    """As the file declares them. In the body, no integer is unsigned and no float has 16 bits."""
    weights: list[NDArray[Any] | None]
    """None stands for one that the file leaves out."""
    widened: bool


def parse_function(text: str, feed: Feed) -> MlirFunction:
    """Has MLIR parse and verify the text. Open dimensions take their size from the feed."""
    _check_nesting(text)
    with TemporaryDirectory(prefix="farm-mlir-") as name:
        folder = Path(name)
        (folder / "case.mlir").write_text(upgraded(text), encoding="utf-8")
        parsed = _run_parser(folder, [])
        if "body" not in parsed:
            declared = {
                one["name"]: tuple("" if extent < 0 else extent for extent in one["shape"])
                for one in parsed["inputs"]
            }
            parsed = _run_parser(folder, list(feed.fix_shapes(declared).values()))
        variables = [
            SsaValue(number, tuple(one["shape"]), one["dtype"], one.get("name", ""))
            for number, one in enumerate(parsed["values"])
        ]
        files = (folder / f"{number}.npy" for number in range(parsed["weights"]))
        return MlirFunction(
            _region(parsed["body"], variables),
            (folder / "function.mlir").read_text(encoding="utf-8"),
            [one["dtype"] for one in parsed["inputs"]],
            [one["dtype"] for one in parsed["outputs"]],
            [np.load(file) if file.exists() else None for file in files],
            parsed["widened"],
        )


def _check_nesting(text: str) -> None:
    """MLIR's parser recurses, and would overflow its stack."""
    brackets = re.sub(rf'{STRING}|//.*|[^][(){{}}"/]+', "", text)
    steps = ((bracket in "([{") - (bracket in ")]}") for bracket in brackets)
    if max(accumulate(steps), default=0) > _MAX_NESTING:
        raise UnsupportedError(f"it has over {_MAX_NESTING} levels of nesting; flatten it")


def _run_parser(folder: Path, shapes: list[Shape]) -> Any:
    (folder / "shapes.json").write_text(json.dumps(shapes))
    argv = [str(optional_python("mlir")), "-I", str(Path(__file__).with_name("parser.py"))]
    ended = run_process(Command(argv, folder, seconds=_PARSE_SECONDS, memory_bytes=8 << 30))
    if (refusal := folder / "refusal.txt").exists():
        raise InputError(refusal.read_text(encoding="utf-8"))
    if ended.exit_code < 0:
        raise InputError(f"MLIR died on signal {-ended.exit_code} as it read the file; simplify it")
    if ended.exit_code:
        raise InfrastructureError(f"MLIR failed: {last_line(ended.log)}; please report it")
    return json.loads((folder / "function.json").read_text())


def _region(block: dict[str, Any], variables: list[SsaValue]) -> Region:
    def each(numbers: list[int]) -> list[SsaValue]:
        return [variables[number] for number in numbers]

    ops = [
        MlirOp(
            op["name"],
            op["written"],
            op["line"],
            each(op["operands"]),
            each(op["results"]),
            op["attributes"],
            _region(op["body"], variables) if "body" in op else None,
            op.get("maps"),
        )
        for op in block["ops"]
    ]
    return Region(each(block["arguments"]), ops, each(block["results"]))
