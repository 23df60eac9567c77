"""Cuts a large node into smaller nodes of the same op, each on boxes of the node's tensors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil, prod

from farm.graph import Attributes, Graph, Node, Shape, find_op, resolve_axes

Box = tuple[range, ...]
"""The part of a tensor that has these positions along each axis."""

# An op that the farm itself expands, such as `exp`, takes a series or several passes.
_EXPANSION_STEPS = 10


@dataclass(frozen=True)
class Piece:
    """A node that computes one box of a larger node's result."""

    op: str
    attributes: Attributes
    operands: tuple[Box, ...]
    result: Box

    @classmethod
    def of(cls, graph: Graph, node: Node) -> "Piece":
        """All of a node."""
        boxes = [tuple(map(range, graph.tensors[n].shape)) for n in (*node.inputs, node.output)]
        return cls(node.op, node.attributes, tuple(boxes[:-1]), boxes[-1])

    @property
    def shapes(self) -> list[Shape]:
        """Those of the operands, and then the result's."""
        return [tuple(map(len, box)) for box in (*self.operands, self.result)]

    @property
    def words(self) -> int:
        return sum(map(prod, self.shapes))

    @property
    def macs(self) -> int:
        terms = find_op(self.op).terms
        return prod(self.shapes[-1]) * terms(self.shapes[:-1]) if terms else 0

    @property
    def steps(self) -> int:
        """About how often the body of its innermost loop runs."""
        op, (*operands, result) = find_op(self.op), map(prod, self.shapes)
        if op.kind == "layout":
            return result
        steps = max(self.macs, result * prod(self.attributes.get("pool_size", ())), *operands)
        return steps * (_EXPANSION_STEPS if op.expand and not op.terms else 1)


def cut_node(graph: Graph, node: Node, steps: int, words: int) -> list[Piece]:
    """Pieces within both limits, as far as the op can be cut. Most of them have equal shapes."""

    def split(piece: Piece) -> Iterator[Piece]:
        excess = max(piece.steps / steps, piece.words / words)
        axis = next((at for at in _free_axes(piece) if len(piece.result[at]) > 1), None)
        if excess <= 1 or axis is None:
            yield piece
            return
        extent = len(piece.result[axis])
        size = ceil(extent / ceil(extent / max(int(extent / excess), 1)))
        for start in range(0, extent, size):
            yield from split(_narrowed(piece, axis, range(start, min(start + size, extent))))

    return list(split(Piece.of(graph, node)))


def _free_axes(piece: Piece) -> dict[int, list[int | None]]:
    """The axes of the result that can be cut, each with the axis of every operand that follows."""
    op, given, (*operands, result) = find_op(piece.op), piece.attributes, piece.shapes
    rank, others = len(result), [None] * (len(operands) - 1)
    if op.kind == "elementwise" and "axis" not in given:
        return {at: [_broadcast(shape, at - rank) for shape in operands] for at in range(rank)}
    if op.kind == "normalization":
        return {at: [at, *others] for at in range(rank) if at != given["axis"] % rank}
    if op.kind == "reduction":
        axes = range(len(operands[0]))
        reduced = resolve_axes(given["axis"] or axes, len(axes))
        kept = [at for at in axes if at not in reduced]
        return {at if given["keepdims"] else place: [at] for place, at in enumerate(kept)}
    if op.kind == "pooling" or op.window:
        return _image_axes(piece)
    if piece.op == "linear":
        return {at: [at, None] for at in range(rank - 1)} | {rank - 1: [None, 0]}
    if piece.op == "matmul" and min(map(len, operands)) > 1:
        batch = {at: [_broadcast(shape, at - rank) for shape in operands] for at in range(rank - 2)}
        return batch | {rank - 2: [-2, None], rank - 1: [None, -1]}
    return {}


def _broadcast(shape: Shape, from_end: int) -> int | None:
    return from_end if len(shape) >= -from_end and shape[from_end] > 1 else None


def _image_axes(piece: Piece) -> dict[int, list[int | None]]:
    given, (image, *weights, result) = piece.attributes, piece.shapes
    others = [None] * len(weights)
    axes: dict[int, list[int | None]] = {0: [0, *others]}
    if not weights:
        axes[1] = [1]
    elif given["groups"] == 1:
        axes[1] = [None, 0]
    elif given["groups"] == image[1] == result[1]:
        axes[1] = [1, 0]
    if find_op(piece.op).window and not given.get("ceil_mode"):
        # A window that lies wholly in the padding would leave a piece with no image.
        sides = (n for n in (0, 1) if max(given["padding"][n::2]) < _reach(piece, n))
        axes |= {2 + side: [2 + side, *others] for side in sides}
    return axes


def _reach(piece: Piece, side: int) -> int:
    window = piece.attributes.get("pool_size") or piece.shapes[1][2:]
    return int((window[side] - 1) * piece.attributes["dilation"][side] + 1)


def _narrowed(piece: Piece, axis: int, part: range) -> Piece:
    """The piece that computes only `part` of one axis, counted from the start of `piece`."""
    attributes, read = dict(piece.attributes), part
    if find_op(piece.op).window and (side := axis - 2) >= 0:
        padding, stride = list(attributes["padding"]), attributes["strides"][side]
        start = part[0] * stride - padding[side]
        stop = part[-1] * stride - padding[side] + _reach(piece, side)
        read = range(max(start, 0), min(stop, len(piece.operands[0][axis])))
        padding[side::2] = read.start - start, stop - read.stop
        attributes["padding"] = tuple(padding)
    elif axis == 1 and attributes.get("groups", 1) > 1:
        attributes["groups"] = len(part)
    followers = zip(piece.operands, _free_axes(piece)[axis], strict=True)
    operands = tuple(box if at is None else _within(box, at, read) for box, at in followers)
    return Piece(piece.op, attributes, operands, _within(piece.result, axis, part))


def _within(box: Sequence[range], axis: int, part: range) -> Box:
    ranges = list(box)
    ranges[axis] = ranges[axis][part.start : part.stop]
    return tuple(ranges)
