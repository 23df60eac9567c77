"""Writes a graph as linalg on tensors, for front ends that start from MLIR.

Its element types are those of the hardware's memories, so fixed point is written as integer
arithmetic, with the farm's own rounding and saturation.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from typing import Any

from farm.errors import UnsupportedError
from farm.graph import DType, Graph, Node, Shape, resolve_axes, sliced_ranges
from farm.models.mlir.scalars import FINE, Body, Formula, Term, element_type, literal

# Their sums and quotients must be exact before they wrap.
_NEED_64_BITS = ("divide", "mean", "nn.avg_pool2d", "nn.adaptive_avg_pool2d", "nn.softmax")

_Indices = Sequence[int | None]
"""For each dimension of an operand, the loop that indexes it. None stays at 0."""


def to_linalg(graph: Graph, types: Mapping[str, DType]) -> str:
    """The graph as `@main`, with an argument for each source. Its names must be identifiers.

    `types` says how each tensor is held. Raises UnsupportedError for an op that it cannot write.
    """
    writer = _LinalgWriter()
    values = {n: _Operand(f"%{n}", graph.tensors[n].shape, types[n]) for n in graph.sources}
    arguments = ", ".join(f"{value.name}: {value.type}" for value in values.values())
    for node in graph.nodes:
        result = _Operand("", graph.tensors[node.output].shape, types[node.output])
        values[node.output] = writer.write(node, [values[name] for name in node.inputs], result)
    results = [values[name] for name in graph.outputs]
    head = f"func.func @main({arguments}) -> ({', '.join(value.type for value in results)}) {{"
    return "\n  ".join([head, *writer.lines, f"return {_typed(results)}"]) + "\n}\n"


@dataclass(frozen=True)
class _Operand:
    """An SSA value that is a tensor."""

    name: str
    shape: Shape
    dtype: DType

    @property
    def type(self) -> str:
        return f"tensor<{''.join(f'{n}x' for n in self.shape)}{element_type(self.dtype)}>"


def _typed(values: Sequence[_Operand]) -> str:
    return f"{', '.join(v.name for v in values)} : {', '.join(v.type for v in values)}"


class _LinalgWriter:
    """Writes nodes one after another. Its fields describe the one that is being written."""

    attributes: dict[str, Any]
    operand: DType
    """The type of the node's first operand."""
    result: _Operand
    work: DType
    """The type that the node computes in."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self._names = (f"%{number}" for number in count())

    def write(self, node: Node, operands: list[_Operand], result: _Operand) -> _Operand:
        if node.op not in _FORMULAS and node.op not in _WRITERS:
            raise UnsupportedError(f"the farm cannot write {node.op} as linalg")
        types = [value.dtype for value in (*operands, result)]
        fit = all(dtype.wraps and dtype.highest < 1 << 31 for dtype in types)
        self.work = DType("int", 32 if fit and node.op not in _NEED_64_BITS else 64)
        self.work = result.dtype if result.dtype.kind == "float" else self.work
        self.attributes, self.operand, self.result = node.attributes, types[0], result
        if node.op in _FORMULAS:
            return self.map(partial(_FORMULAS[node.op], self), *operands)
        value = _WRITERS[node.op](self, *operands)
        same = (element_type(value.dtype), value.dtype.fraction) == (
            element_type(result.dtype),
            result.dtype.fraction,
        )
        return replace(value, dtype=result.dtype) if same else self.converted(value, result.dtype)

    def wide(self, fraction: int) -> DType:
        """The working type, with that many fraction bits."""
        return self.work if self.work.kind == "float" else replace(self.work, fraction=fraction)

    def emit(self, text: str, shape: Shape, dtype: DType, *block: str) -> _Operand:
        """Adds an op. In its lines, `TYPE` stands for the type of its result."""
        value = _Operand(next(self._names), shape, dtype)
        lines = f"{value.name} = {text}", *block
        self.lines += (line.replace("TYPE", value.type) for line in lines)
        return value

    def scalar(self, value: float, dtype: DType) -> str:
        name = next(self._names)
        self.lines.append(
            f"{name} = arith.constant {literal(value, dtype)} : {element_type(dtype)}"
        )
        return name

    def empty(self, shape: Shape, dtype: DType) -> _Operand:
        return self.emit("tensor.empty() : TYPE", shape, dtype)

    def filled(self, value: float, shape: Shape, dtype: DType) -> _Operand:
        given = f"ins({self.scalar(value, dtype)} : {element_type(dtype)})"
        empty = self.empty(shape, dtype)
        return self.emit(f"linalg.fill {given} outs({_typed([empty])}) -> TYPE", shape, dtype)

    def named(self, op: str, operands: Sequence[_Operand], start: _Operand) -> _Operand:
        text = f"{op} ins({_typed(operands)}) outs({_typed([start])}) -> TYPE"
        return self.emit(text, start.shape, start.dtype)

    def generic(
        self,
        formula: Formula,
        operands: Sequence[tuple[_Operand, _Indices]],
        start: _Operand,
        kept: _Indices,
        combine: str = "",
    ) -> _Operand:
        """A `linalg.generic`. Over the loops that `kept` lacks, `combine` joins the terms."""
        every = [*operands, (start, kept)]
        loops = 1 + max(
            (at for _, at_each in every for at in at_each if at is not None), default=-1
        )
        space = ", ".join(f"d{at}" for at in range(loops))
        reads = (", ".join("0" if at is None else f"d{at}" for at in each) for _, each in every)
        maps = ", ".join(f"affine_map<({space}) -> ({read})>" for read in reads)
        kinds = ", ".join('"parallel"' if at in kept else '"reduction"' for at in range(loops))
        body, names = Body(self.work, self._names), [next(self._names) for _ in every]
        loaded = [body.load(n, value.dtype) for n, (value, _) in zip(names, operands, strict=False)]
        value = formula(body, *loaded)
        if combine:
            value = body.apply(combine, body.load(names[-1], start.dtype), value)
        stored = body.store(value, start.dtype)
        arguments = (
            f"{n}: {element_type(v.dtype)}" for n, (v, _) in zip(names, every, strict=True)
        )
        return self.emit(
            f"linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}}",
            start.shape,
            start.dtype,
            f"    ins({_typed([value for value, _ in operands])}) outs({_typed([start])}) {{",
            f"^bb0({', '.join(arguments)}):",
            *(f"  {line}" for line in body.lines),
            f"  linalg.yield {stored} : {element_type(start.dtype)}",
            "} -> TYPE",
        )

    def map(self, formula: Formula, *operands: _Operand, like: _Operand | None = None) -> _Operand:
        """Applies a formula to broadcast operands. The result is `like` that, or the node's."""
        like = like or self.result
        loops = range(len(like.shape))
        read = [(value, _broadcast(value.shape, like.shape)) for value in operands]
        return self.generic(formula, read, self.empty(like.shape, like.dtype), loops)

    def converted(self, value: _Operand, dtype: DType) -> _Operand:
        if value.dtype == dtype:
            return value
        return self.map(lambda body, x: x, value, like=replace(value, dtype=dtype))

    def signed(self, value: _Operand) -> _Operand:
        """An operand for a named op, which takes any integer for a signed one."""
        return value if value.dtype.signed else self.converted(value, self.work)

    def reduced(self, value: _Operand, axes: Sequence[int], combine: str) -> _Operand:
        """The sum or the maximum over some axes, which the result lacks."""
        loops = range(len(value.shape))
        kept = [at for at in loops if at not in axes]
        shape, dtype = tuple(value.shape[at] for at in kept), self.wide(value.dtype.fraction)
        start = self.filled(0 if combine == "add" else -math.inf, shape, dtype)
        return self.generic(lambda body, x: x, [(value, loops)], start, kept, combine)

    def padded(self, value: _Operand, low: Shape, high: Shape, fill: float) -> _Operand:
        if not any(low + high):
            return value
        constant, element = self.scalar(fill, value.dtype), element_type(value.dtype)
        return self.emit(
            f"tensor.pad {value.name} low{list(low)} high{list(high)} {{",
            tuple(map(sum, zip(low, value.shape, high, strict=True))),
            value.dtype,
            f"^bb0({', '.join(f'{next(self._names)}: index' for _ in low)}):",
            f"  tensor.yield {constant} : {element}",
            f"}} : {value.type} to TYPE",
        )

    def reshaped(self, value: _Operand, shape: Shape) -> _Operand:
        if value.shape == shape:
            return value
        types = f": {value.type} into TYPE"
        if (groups := _groups(shape, value.shape)) is not None:
            text = f"tensor.collapse_shape {value.name} {groups} {types}"
        elif (groups := _groups(value.shape, shape)) is not None:
            text = f"tensor.expand_shape {value.name} {groups} output_shape {list(shape)} {types}"
        else:
            return self.reshaped(self.reshaped(value, (math.prod(shape),)), shape)
        return self.emit(text, shape, value.dtype)


def _groups(coarse: Shape, fine: Shape) -> list[list[int]] | None:
    """The dimensions of `fine` that each of `coarse` joins, if it only joins them."""
    groups: list[list[int]] = [[] for _ in coarse]
    place = 0
    for at in range(len(fine) if coarse else 0):
        is_whole = groups[place] and math.prod(fine[n] for n in groups[place]) == coarse[place]
        place += bool(is_whole and place + 1 < len(coarse))
        groups[place].append(at)
    joined = tuple(math.prod(fine[at] for at in group) for group in groups)
    return groups if joined == coarse and all(groups) else None


def _broadcast(shape: Shape, result: Shape) -> list[int | None]:
    loops = range(len(result) - len(shape), len(result))
    return [at if extent == result[at] else None for at, extent in zip(loops, shape, strict=True)]


def _product_start(w: _LinalgWriter, left: _Operand, right: _Operand, shape: Shape) -> _Operand:
    return w.filled(0, shape, w.wide(left.dtype.fraction + right.dtype.fraction))


def _contraction(w: _LinalgWriter, *factors: tuple[_Operand, _Indices]) -> _Operand:
    start = _product_start(w, factors[0][0], factors[1][0], w.result.shape)
    multiply = partial(_FORMULAS["multiply"], w)
    return w.generic(multiply, factors, start, range(len(start.shape)), "add")


def _linear(w: _LinalgWriter, data: _Operand, weight: _Operand) -> _Operand:
    rank = len(data.shape)
    return _contraction(w, (data, [*range(rank - 1), rank]), (weight, [rank - 1, rank]))


def _matmul(w: _LinalgWriter, left: _Operand, right: _Operand) -> _Operand:
    shape = w.result.shape
    if len(left.shape) == len(right.shape) == 2:
        operands = [w.signed(left), w.signed(right)]
        return w.named("linalg.matmul", operands, _product_start(w, left, right, shape))
    # A vector operand has no row, or no column, in the result.
    batch, term = list(range(len(shape))), len(shape)
    column = [batch.pop()] if len(right.shape) > 1 else []
    row = [batch.pop()] if len(left.shape) > 1 else []
    left_batch, right_batch = (_broadcast(v.shape[:-2], shape[: len(batch)]) for v in (left, right))
    return _contraction(
        w, (left, [*left_batch, *row, term]), (right, [*right_batch, term, *column])
    )


def _sliding(w: _LinalgWriter, op: str) -> str:
    dilations, strides = (list(w.attributes[key]) for key in ("dilation", "strides"))
    vector = "vector<2xi64>"
    return (
        f"{op} {{dilations = dense<{dilations}> : {vector}, strides = dense<{strides}> : {vector}}}"
    )


def _framed(w: _LinalgWriter, image: _Operand, window: Shape, fill: float) -> _Operand:
    """The image with its padding, and with more where `ceil_mode` lets a window pass that."""
    top, left, *ends = w.attributes["padding"]
    for side, before in enumerate((top, left)):
        last = (w.result.shape[2 + side] - 1) * w.attributes["strides"][side]
        reach = last + (window[side] - 1) * w.attributes["dilation"][side] + 1
        ends[side] = max(ends[side], reach - before - image.shape[2 + side])
    return w.padded(image, (0, 0, top, left), (0, 0, *ends), fill)


def _convolution(w: _LinalgWriter, image: _Operand, weight: _Operand) -> _Operand:
    image, weight = _framed(w, w.signed(image), weight.shape[2:], 0), w.signed(weight)
    groups, shape = w.attributes["groups"], w.result.shape
    if groups == 1:
        start = _product_start(w, image, weight, shape)
        return w.named(_sliding(w, "linalg.conv_2d_nchw_fchw"), [image, weight], start)

    def grouped(whole: Shape, at: int) -> Shape:
        return *whole[:at], groups, whole[at] // groups, *whole[at + 1 :]

    operands = (
        w.reshaped(image, grouped(image.shape, 1)),
        w.reshaped(weight, grouped(weight.shape, 0)),
    )
    start = _product_start(w, image, weight, grouped(shape, 1))
    return w.reshaped(w.named(_sliding(w, "linalg.conv_2d_ngchw_gfchw"), operands, start), shape)


def _pooled(w: _LinalgWriter, op: str, image: _Operand, fill: float, dtype: DType) -> _Operand:
    window = w.attributes["pool_size"]
    operands = _framed(w, image, window, fill), w.empty(window, image.dtype)
    start = w.filled(fill, (*image.shape[:2], *w.result.shape[2:]), dtype)
    return w.named(_sliding(w, op), operands, start)


def _max_pool(w: _LinalgWriter, image: _Operand) -> _Operand:
    op = "linalg.pooling_nchw_max"
    if image.dtype.signed:
        return _pooled(w, op, image, -math.inf, image.dtype)
    return _pooled(w, op, w.signed(image), 0, w.work)


def _average_pool(w: _LinalgWriter, image: _Operand) -> _Operand:
    op, given = "linalg.pooling_nchw_sum", w.attributes
    total = _pooled(w, op, w.signed(image), 0, w.wide(image.dtype.fraction))
    if not (given["ceil_mode"] or (any(given["padding"]) and not given["count_include_pad"])):
        return _mean_of(w, total, math.prod(given["pool_size"]))
    sides = image.shape[2:]
    if given["count_include_pad"]:
        sides = tuple(n + sum(given["padding"][side::2]) for side, n in enumerate(sides))
        w.attributes = given | {"padding": (0, 0, 0, 0)}
    counts = _pooled(w, op, w.filled(1, (1, 1, *sides), w.work), 0, w.work)
    return w.map(partial(_FORMULAS["divide"], w), total, counts)


def _adaptive_pool(w: _LinalgWriter, image: _Operand) -> _Operand:
    window = tuple(n // m for n, m in zip(image.shape[2:], w.result.shape[2:], strict=True))
    w.attributes = {"pool_size": window, "strides": window, "dilation": (1, 1)}
    w.attributes |= {"padding": (0, 0, 0, 0), "ceil_mode": False}
    return _average_pool(w, image)


def _mean_of(w: _LinalgWriter, total: _Operand, terms: int) -> _Operand:
    dtype = w.result.dtype
    like = replace(total, dtype=dtype)
    return w.map(lambda body, x: body.divide(x, body.constant(terms), dtype), total, like=like)


def _reduction(op: str, w: _LinalgWriter, data: _Operand) -> _Operand:
    rank = len(data.shape)
    axes = resolve_axes(w.attributes["axis"] or range(rank), rank)
    value = w.reduced(data, axes, "maximum" if op == "max" else "add")
    if op == "mean":
        value = _mean_of(w, value, math.prod(data.shape[at] for at in axes))
    return w.reshaped(value, w.result.shape)


def _softmax(w: _LinalgWriter, logits: _Operand) -> _Operand:
    loops = range(len(logits.shape))
    (along,) = resolve_axes([w.attributes["axis"]], len(loops))
    others, dtype = [at for at in loops if at != along], w.result.dtype

    def beside(formula: Formula, each: _Operand, of_all: _Operand, result: DType) -> _Operand:
        return w.generic(
            formula, [(each, loops), (of_all, others)], w.empty(each.shape, result), loops
        )

    def term(body: Body, logit: Term, greatest: Term) -> Term:
        return body.decay(body.apply("subtract", logit, greatest))

    terms = beside(term, logits, w.reduced(logits, [along], "maximum"), w.wide(FINE))
    # An integer softmax rounds, where an integer division would truncate.
    share = DType("fixed", 32, FINE) if dtype.wraps else dtype
    total = w.reduced(terms, [along], "add")
    return beside(lambda body, x, y: body.divide(x, y, share), terms, total, dtype)


def _batch_norm(w: _LinalgWriter, data: _Operand, *statistics: _Operand) -> _Operand:
    def formula(body: Body, x: Term, gamma: Term, beta: Term, *moments: Term) -> Term:
        variance = body.apply("add", moments[1], body.constant(w.attributes["epsilon"]))
        deviation = body.function("sqrt", variance)
        normal = body.divide(body.apply("subtract", x, moments[0]), deviation, w.work)
        return body.apply("add", body.apply("multiply", normal, gamma), beta)

    loops = range(len(data.shape))
    along = resolve_axes([w.attributes["axis"]], len(loops))
    operands = [(data, loops), *((value, along) for value in statistics)]
    return w.generic(formula, operands, w.empty(data.shape, w.result.dtype), loops)


def _transpose(w: _LinalgWriter, data: _Operand) -> _Operand:
    if not (rank := len(data.shape)):
        return data
    axes = list(resolve_axes(w.attributes["axes"] or range(rank)[::-1], rank))
    empty = w.empty(w.result.shape, data.dtype)
    text = f"linalg.transpose ins({_typed([data])}) outs({_typed([empty])}) permutation = {axes}"
    return w.emit(text, empty.shape, data.dtype)


def _concat(w: _LinalgWriter, *parts: _Operand) -> _Operand:
    same = [w.converted(part, w.result.dtype) for part in parts]
    names, types = _typed(same).split(" : ")
    text = f"tensor.concat dim({w.attributes['axis'] % len(w.result.shape)}) {names}"
    return w.emit(f"{text} : ({types}) -> TYPE", w.result.shape, w.result.dtype)


def _pad(w: _LinalgWriter, data: _Operand) -> _Operand:
    widths = w.attributes["pad_width"]
    return w.padded(data, widths[::2], widths[1::2], w.attributes["pad_value"])


def _slice(w: _LinalgWriter, data: _Operand) -> _Operand:
    ranges = sliced_ranges(data.shape, w.attributes)
    if any(taken.step < 0 for taken in ranges):
        raise UnsupportedError("the farm cannot write a reversed slice as linalg")
    bounds = f"{[r.start for r in ranges]} {list(w.result.shape)} {[r.step for r in ranges]}"
    text = f"tensor.extract_slice {data.name}{bounds} : {data.type} to TYPE"
    return w.emit(text, w.result.shape, data.dtype)


def _arithmetic(op: str) -> Formula:
    return lambda w, body, x, y: body.apply(op, x, y)


def _comparison(op: str) -> Formula:
    return lambda w, body, x, y: body.select(op, x, y, body.constant(1), body.constant(0))


def _function(name: str) -> Formula:
    return lambda w, body, x: body.function(name, x)


def _sigmoid(w: _LinalgWriter, body: Body, x: Term) -> Term:
    one = body.constant(1)
    return body.divide(one, body.apply("add", one, body.function("exp", body.negative(x))), w.work)


def _leaky_relu(w: _LinalgWriter, body: Body, x: Term) -> Term:
    leak = body.apply("multiply", x, body.constant(w.attributes["alpha"], 24))
    return body.select("less", x, body.constant(0), leak, x)


def _clip(w: _LinalgWriter, body: Body, x: Term) -> Term:
    return body.clip(x, w.attributes["min"], w.attributes["max"], w.operand)


_FORMULAS: dict[str, Formula] = {
    **{op: _arithmetic(op) for op in ("add", "subtract", "multiply", "maximum", "minimum")},
    **{op: _comparison(op) for op in ("less", "less_equal", "equal")},
    **{op: _function(op) for op in ("sqrt", "exp", "tanh", "erf", "log", "sin", "cos")},
    "divide": lambda w, body, x, y: body.divide(x, y, w.result.dtype),
    "negative": lambda w, body, x: body.negative(x),
    "abs": lambda w, body, x: body.magnitude(x),
    "astype": lambda w, body, x: x,
    "nn.relu": lambda w, body, x: body.apply("maximum", x, body.constant(0, x.fraction)),
    "where": lambda w, body, test, x, y: body.select("equal", test, body.constant(0), y, x),
    "clip": _clip,
    "sigmoid": _sigmoid,
    "nn.leakyrelu": _leaky_relu,
}
"""The elementwise ops. Each takes the writer before the body."""

_WRITERS: dict[str, Callable[..., _Operand]] = {
    "linear": _linear,
    "matmul": _matmul,
    "nn.conv2d": _convolution,
    "nn.max_pool2d": _max_pool,
    "nn.avg_pool2d": _average_pool,
    "nn.adaptive_avg_pool2d": _adaptive_pool,
    **{op: partial(_reduction, op) for op in ("sum", "max", "mean")},
    "nn.softmax": _softmax,
    "nn.batch_norm": _batch_norm,
    "reshape": lambda w, data: w.reshaped(data, w.result.shape),
    "permute_dims": _transpose,
    "concat": _concat,
    "nn.pad": _pad,
    "strided_slice": _slice,
}
