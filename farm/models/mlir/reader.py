"""Walks the function of an MLIR file to build a graph."""

import io
import json
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farm.errors import InputError, UnsupportedError, located
from farm.graph import FLOAT, Graph
from farm.models import idioms
from farm.models.feeds import Feed
from farm.models.mlir.evaluator import Scope, unknown_ops
from farm.models.mlir.function import MlirFunction, MlirOp, SsaValue, parse_function
from farm.models.mlir.labelled import Labelled, Tokens, as_value, dense
from farm.models.mlir.translation import MlirTranslation
from farm.models.model import Model, Original, conform
from farm.models.values import INTEGER_TYPES, Value, stand_in
from farm.text import read_text

_MAX_BYTES = 1 << 30
_MAX_ROWS = 1 << 20
_FLOATS = ("float32", "float64")
_TYPE = re.compile(r"bool|float(32|64)|int(8|16|32|64)")


def read_mlir(path: Path, feed: Feed, part: bool = False) -> Model:
    text = read_text(path, _MAX_BYTES)
    with located(path):
        return _FunctionReader(parse_function(text, feed), feed).read(path.name, part)


class _FunctionReader:
    """Evaluates the ops that the function's results need, in order."""

    def __init__(self, function: MlirFunction, feed: Feed) -> None:
        self._function, self._feed = function, feed
        self._ops, self._used = function.body.needed_for(function.body.results)
        self._t = MlirTranslation(any(one.dtype in _FLOATS for one in self._used))
        self._scope = Scope(self._t, {})
        count = len(function.body.results)
        self._output_names = [f"output_{n}" for n in range(count)] if count > 1 else ["output"]
        self._names = Counter(self._output_names)
        self._sources: dict[SsaValue, Value] = {}
        self._accepted: list[SsaValue] = []
        self._shown: dict[Value, tuple[SsaValue, Labelled]] = {}
        """For values of the graph, the variable that holds the same elements, and in what order."""

    def read(self, name: str, part: bool) -> Model:
        t, function = self._t, self._function
        for position, argument in enumerate(function.body.arguments):
            self._declare(argument, position)
        for op in self._ops:
            self._translate(op)
        results = zip(self._output_names, function.body.results, function.output_types, strict=True)
        outputs = [self._output(*result) for result in results]
        inputs = [value for value in self._sources.values() if value.kind == "argument"]
        assumed = [one for one in inputs if one in t.built_in and one.array is None]
        for one in assumed:
            t.assume_ones(one)
        if function.widened:
            t.notices.append("the file's 16-bit floats are read and run as float32")
        model = t.finish(name, outputs, inputs, part)
        graph = model.graph
        values = {
            one.name: conform(one.name, np.asarray(one.array), graph.tensors[one.name])
            for one in assumed
            if one.name in graph.tensors
        }
        unused = model.unused | ({one.name for one in self._sources.values()} - set(graph.tensors))
        original = self._original(graph)
        return replace(model, values=model.values | values, unused=unused, original=original)

    def _unique(self, name: str) -> str:
        while self._names[name]:
            self._names[name] += 1
            name = f"{name}_{self._names[name]}"
        self._names[name] += 1
        return name

    def _declare(self, argument: SsaValue, position: int) -> None:
        """Gives a value to an input or a weight. A weight that is no float is a plain constant."""
        t, types, shape = self._t, self._function.input_types, argument.shape
        is_input, name = position < len(types), self._unique(argument.name)
        array = None if is_input else self._function.weights[position - len(types)]
        dtype = FLOAT if argument.dtype in _FLOATS else argument.dtype
        if is_input and dtype != FLOAT:
            dtype = types[position]
        if array is not None and dtype == FLOAT:
            with np.errstate(over="ignore"):
                array = array.astype(FLOAT, copy=False)
        value = Value(name, "argument" if is_input else "constant", (shape, dtype), array)
        self._sources[argument] = value
        if argument not in self._used or not self._is_readable(argument, repr(name)):
            return
        data: Value | NDArray[Any] | Tokens = value
        if array is not None and dtype != FLOAT:
            data = array
        elif dtype != FLOAT and (t.is_float or dtype not in INTEGER_TYPES):
            data = self._tokens(value, argument.dtype)
        self._scope.values[argument] = Labelled.whole(data, shape)

    def _tokens(self, value: Value, dtype: str) -> Tokens:
        feed = self._feed
        single = feed.single if len(self._function.input_types) == 1 else None
        if (given := feed.named.get(value.name, single)) is not None:
            with np.errstate(all="ignore"):
                value.array = given.astype(value.dtype).reshape(-1)
            if value.array.size != np.prod(value.shape) or (value.array != given.ravel()).any():
                raise InputError(
                    f"{value.name!r} in {feed.path} is no {value.dtype} array of shape "
                    f"{list(value.shape)}; correct the data"
                )
        own = np.ones(value.shape) if value.array is None else value.array
        rows = max(extent for one in self._used for extent in (*one.shape, 1))
        return Tokens(value, np.arange(min(rows, _MAX_ROWS)).astype(dtype), own.astype(dtype))

    def _is_readable(self, variable: SsaValue, place: str) -> bool:
        """Whether the farm has the variable's type. If not, it is refused."""
        try:
            if not _TYPE.fullmatch(variable.dtype):
                raise UnsupportedError(f"type {variable.dtype}")
            if min(variable.shape, default=0) < 0:
                raise UnsupportedError("a dimension that stays open once the inputs' are fixed")
            idioms.require_size(variable.shape)
        except UnsupportedError as error:
            self._t.refusals.add(str(error), place)
            return False
        return True

    def _translate(self, op: MlirOp) -> None:
        t, values, place = self._t, self._scope.values, f"line {op.line}"
        unknown = unknown_ops(op)
        for one in unknown:
            t.refusals.add(f"op {one.written}", f"line {one.line}")
        inner = [] if unknown else list(op.walk())
        made = [result for one in inner for result in one.results]
        own = {*made, *(one for part in inner if part.body for one in part.body.arguments)}
        is_sound = (
            not unknown
            and all(one in values or one in own for part in inner for one in part.reads)
            and all(self._is_readable(variable, place) for variable in made)
        )
        wanted = [position for position, result in enumerate(op.results) if result in self._used]
        if is_sound and all(self._evaluate(op, position) for position in wanted):
            self._accepted += op.results
            return
        for position in wanted:
            self._stand_in(op.results[position])

    def _evaluate(self, op: MlirOp, position: int) -> bool:
        result = op.results[position]
        name = result.name

        def evaluate(t: MlirTranslation) -> Value:
            found = self._scope.values[result] = self._scope.evaluate(op, position)
            if not isinstance(value := found.data, Value) or value.kind != "computed":
                return Value(name, "constant")
            if value not in self._shown:
                value.name, value.named = self._unique(name), True
                self._shown[value] = result, found
            return value

        return bool(self._t.convert(evaluate, [], {}, name, op.written, f"line {op.line}"))

    def _stand_in(self, result: SsaValue) -> None:
        """Gives a value to a refused op's result, so that the ops after it are still checked."""
        self._scope.values.pop(result, None)
        dtype = FLOAT if result.dtype in _FLOATS else result.dtype
        value = stand_in(self._unique(result.name), (result.shape, dtype))
        usable = value.kind != "failed" and (dtype == FLOAT) == self._t.is_float
        if usable and min(result.shape, default=1) > 0:
            self._scope.values[result] = Labelled.whole(value, result.shape)

    def _output(self, name: str, result: SsaValue, dtype: str) -> tuple[str, Value]:
        def lay_out(t: MlirTranslation) -> Value:
            whole = dense(t, self._scope.values[result], result.shape)
            value = t.reshaped(as_value(t, whole), result.shape)
            value = t.cast(value, dtype) if not t.is_float and dtype in INTEGER_TYPES else value
            if value.kind != "computed" or value.name in self._output_names:
                value = t.emit("reshape", value, shape=value.shape)
            value.name, value.named = name, True
            self._shown[value] = result, whole
            return value

        known = result in self._scope.values
        value = self._t.convert(lay_out, [], {}, name, "output", repr(name)) if known else None
        return name, value or Value(name, "failed")

    def _original(self, graph: Graph) -> Original:
        """The function, with what `run_mlir` needs to give it the graph's sources and names."""
        shown = {
            value.name: {
                "variable": variable.number,
                "axes": list(layout.axes),
                "shape": value.shape,
                "dtype": value.dtype,
            }
            for value, (variable, layout) in self._shown.items()
            if value.name in graph.tensors
        }
        sources = list(self._sources.values())
        names = [one.name if one.name in graph.sources else None for one in sources]
        arrays: dict[str, Any] = {
            str(position): one.array
            for position, one in enumerate(sources)
            if names[position] is None and one.array is not None
        }
        accepted = [variable.number for variable in self._accepted]
        job = {"text": self._function.text, "sources": names, "accepted": accepted, "shown": shown}
        content = io.BytesIO()
        np.savez(content, job=np.frombuffer(json.dumps(job).encode(), np.uint8), **arrays)
        return Original("MLIR", content.getvalue())
