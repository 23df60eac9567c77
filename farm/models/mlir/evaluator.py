"""Evaluates MLIR's ops on labelled tensors. A structured op's body runs once, for all elements."""

from collections import ChainMap
from collections.abc import Callable, MutableMapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from farm.errors import UnsupportedError
from farm.models import idioms
from farm.models.mlir import layouts
from farm.models.mlir.arithmetic import SCALAR_OPS, compute
from farm.models.mlir.function import MlirOp, Region, SsaValue
from farm.models.mlir.indexing import affine, read
from farm.models.mlir.labelled import Axes, Labelled, counter, unrolled
from farm.models.mlir.reductions import contract, reduce
from farm.models.mlir.translation import MlirTranslation

_LAYOUTS: dict[str, Callable[..., Labelled]] = {
    "tensor.collapse_shape": layouts.reshape,
    "tensor.expand_shape": layouts.reshape,
    "tensor.reshape": layouts.reshape,
    "tensor.cast": layouts.reshape,
    "tensor.splat": lambda t, op, element: element,
    "tensor.extract_slice": layouts.extract_slice,
    "tensor.insert_slice": layouts.insert_slice,
    "tensor.concat": layouts.concat,
    "tensor.from_elements": layouts.from_elements,
    "tensor.dim": layouts.dimension,
    "tm_tensor.scan": layouts.scan,
}
_SCALARS = {*SCALAR_OPS, "arith.constant", "tensor.extract", "tensor.dim", "affine.apply"}
_TENSORS = {*_LAYOUTS, "tensor.empty", "tensor.pad"}
_REDUCTIONS = {
    f"arith.{name}": kind
    for kind, names in {
        "sum": "addf addi",
        "product": "mulf muli",
        "max": "maximumf maxnumf maxsi ori",
        "min": "minimumf minnumf minsi andi",
    }.items()
    for name in names.split()
}
# The predicates of arith.cmpf and arith.cmpi that hold where the first operand is the greater.
_GREATER = {"arith.cmpf": (2, 3, 9, 10), "arith.cmpi": (4, 5)}
_LESS = {"arith.cmpf": (4, 5, 11, 12), "arith.cmpi": (2, 3)}
_UNDEFINED = np.zeros((), np.int8)


def unknown_ops(op: MlirOp) -> list[MlirOp]:
    """Those that cannot be evaluated, of an op of the function and the ops in its body."""
    if op.maps is None and op.name not in _SCALARS | _TENSORS:
        return [op]
    inner = op.body.ops if op.body else []
    return [one for one in inner if one.name not in _SCALARS and one.name != "linalg.index"]


@dataclass(frozen=True)
class Scope:
    """The values of the variables in the function, or in the body of one of its ops."""

    t: MlirTranslation
    values: MutableMapping[SsaValue, Labelled]
    loops: Sequence[Labelled] = ()
    reduced: Axes = field(default_factory=dict)

    def evaluate(self, op: MlirOp, position: int = 0) -> Labelled:
        """One of the op's results."""
        t, result = self.t, op.results[position]
        if op.maps is not None:
            return self._structured(op, position)
        operands = [self.values[operand] for operand in op.operands]
        if op.name in SCALAR_OPS:
            return compute(t, op, operands)
        if op.name in _LAYOUTS and not position:
            return _LAYOUTS[op.name](t, op, *operands)
        match op.name, op.attributes.get("value"):
            case "arith.constant", str() as text:
                return Labelled(np.array(float(text), result.dtype), {})
            case "arith.constant", int() as integer:
                return Labelled(np.array(integer).astype(result.dtype), {})
            case "tensor.empty", _:
                return Labelled(_UNDEFINED, {})
            case "tensor.extract", _:
                return read(t, operands[0], op.operands[0].shape, operands[1:], self.reduced)
            case "linalg.index", _:
                index: Labelled = self.loops[op.attributes["dim"]]
                return index
            case "affine.apply", _:
                return affine(t, op.attributes["map"][0], operands)
            case "tensor.pad", _ if op.body:
                indices = map(counter, range(len(result.shape)), result.shape)
                inner = Scope(
                    t, ChainMap(dict(zip(op.body.arguments, indices, strict=True)), self.values)
                )
                (fill,) = inner._run(op.body, op.body.results)
                return layouts.pad(t, op, operands[0], fill, *operands[1:])
        raise UnsupportedError("this form of it is unknown")

    def _run(self, body: Region, wanted: Sequence[SsaValue]) -> list[Labelled]:
        for op in body.needed_for(wanted)[0]:
            if op.results[0] not in self.values:
                self.values[op.results[0]] = self.evaluate(op)
        return [self.values[variable] for variable in wanted]

    def _structured(self, op: MlirOp, position: int) -> Labelled:
        """A result of `linalg.generic`, or of a named op, which has the same maps and body."""
        assert op.maps is not None
        assert op.body is not None
        t, body, extents = self.t, op.body, _loop_extents(op)
        first_output = len(op.operands) - len(op.results)
        dimensions = _written_dimensions(op, first_output + position)
        reduced: Axes = {n: x for n, x in enumerate(extents) if x != 1 and n not in dimensions}
        loops = [counter(loop, extent) for loop, extent in enumerate(extents)]
        inner = Scope(t, ChainMap({}, self.values), loops, reduced)
        yielded = body.results[position]
        used = body.needed_for([yielded])[1]
        for argument, operand, index in zip(body.arguments, op.operands, op.maps, strict=False):
            if argument in used:
                if self.values[operand].data is _UNDEFINED:
                    t.notices.append(
                        f"line {op.line} reads an undefined tensor.empty, which counts as zeros"
                    )
                indices = [affine(t, expression, loops) for expression in index]
                inner.values[argument] = read(
                    t, self.values[operand], operand.shape, indices, reduced
                )
        if reduced:
            result = inner._reduction(body, yielded, body.arguments[first_output:], position)
        else:
            (result,) = inner._run(body, [yielded])
        # What is computed from an undefined tensor is defined.
        result = replace(result, data=_UNDEFINED.copy()) if result.data is _UNDEFINED else result
        return result.renamed(dimensions)

    def _reduction(
        self, body: Region, yielded: SsaValue, totals: Sequence[SsaValue], position: int
    ) -> Labelled:
        """Evaluates a body of the form `total = combine(total, term)`."""
        makers = {op.results[0]: op for op in body.ops}
        combine = _as_binary(makers.get(yielded), makers)
        total = totals[position] if totals else None
        terms = [one for one in combine.operands if one is not total] if combine else []
        is_bitwise = combine and combine.name[6:] in ("andi", "ori") and yielded.dtype != "bool"
        if (
            not combine
            or len(terms) != 1
            or is_bitwise
            or body.needed_for(terms)[1].intersection(totals)
        ):
            raise UnsupportedError("a reduction must be a sum, a maximum or a minimum of terms")
        kind, maker, result = _REDUCTIONS[combine.name], makers.get(terms[0]), None
        if kind == "sum" and maker and _REDUCTIONS.get(maker.name) == "product":
            left, right = self._run(body, maker.operands)
            result = contract(self.t, left, right, self.reduced, yielded.dtype)
        if result is None:
            (term,) = self._run(body, terms)
            result = reduce(self.t, kind, term, self.reduced, yielded.dtype)
        return compute(self.t, combine, [result, unrolled(self.t, self.values[totals[position]])])


def _as_binary(op: MlirOp | None, makers: dict[SsaValue, MlirOp]) -> MlirOp | None:
    """The op, if it can reduce. A choice between two values that are compared is their extreme."""
    if op is None or op.name != "arith.select":
        return op if op and op.name in _REDUCTIONS else None
    test, choices = makers.get(op.operands[0]), op.operands[1:]
    if not test or test.name not in _GREATER or test.operands not in (choices, choices[::-1]):
        return None
    is_greater = test.attributes["predicate"] in _GREATER[test.name]
    if not is_greater and test.attributes["predicate"] not in _LESS[test.name]:
        return None
    stem = "max" if is_greater == (test.operands == choices) else "min"
    suffix = "imumf" if test.name == "arith.cmpf" else "si"
    return replace(op, name=f"arith.{stem}{suffix}", operands=choices)


def _loop(expression: object) -> int | None:
    return expression[1] if isinstance(expression, list) and expression[0] == "loop" else None


def _loop_extents(op: MlirOp) -> list[int]:
    """The verifier has seen to it that each loop alone indexes some dimension."""
    extents = {
        loop: extent
        for operand, index in zip(op.operands, op.maps or (), strict=True)
        for extent, loop in zip(operand.shape, map(_loop, index), strict=True)
        if loop is not None
    }
    for extent in extents.values():
        idioms.require_size([extent])
    return [extents[loop] for loop in range(len(extents))]


def _written_dimensions(op: MlirOp, wanted: int) -> dict[int, int]:
    """For each loop that indexes an output, its dimension there. Every output is checked."""
    found = {}
    for position in range(len(op.operands) - len(op.results), len(op.operands)):
        index, shape = (op.maps or ())[position], op.operands[position].shape
        loops = [_loop(x) for x, extent in zip(index, shape, strict=True) if (x, extent) != (0, 1)]
        if None in loops or len(set(loops)) < len(loops):
            raise UnsupportedError(
                "each dimension of a result must be indexed by a loop of its own"
            )
        found[position] = {n: at for at, n in enumerate(map(_loop, index)) if n is not None}
    return found[wanted]
