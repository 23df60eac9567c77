"""Ops of quantized models, which go between real values and integer codes."""

from collections.abc import Sequence

from farm.graph.dtypes import DType, fixed
from farm.graph.graph import Attributes, Node, Shape
from farm.graph.nests import Constant, Nest, RuntimeConstant, Wrap, apply, clamp, shift
from farm.graph.ops.op import Expansion, Op, Site, broadcast_shape

_MOST_FRACTION_BITS = 24
# Twice the span of 16-bit codes, so that a quotient which saturates is clipped in any case.
_STEPS = fixed(18, 14)
_WHOLE_STEPS = DType("int", 20)
_ROUNDING = {"min": -128, "max": 127, "floor": False}


def _rounding_shape(shapes: Sequence[Shape], attributes: Attributes) -> Shape:
    low, high = attributes["min"], attributes["max"]
    if not -(1 << 31) <= low <= high < 1 << 31:
        raise ValueError(f"min {low} and max {high} are no range of 32-bit codes")
    return broadcast_shape(shapes)


def _quantize(expansion: Expansion, node: Node) -> str:
    """For a scale that is computed from the data. A constant one is folded into `requantize`."""
    (data, scale, zero_point), emit = node.inputs, expansion.emit
    low, high, floor = (node.attributes[key] for key in _ROUNDING)
    steps = (
        emit("divide", data, scale, dtype=_STEPS),
        expansion.scalar(1, fixed(2, _STEPS.fraction)),
    )
    if node.attributes["zero_first"]:
        return emit("requantize", *steps, zero_point, min=low, max=high, floor=floor)
    nothing, reach = expansion.scalar(0, fixed(2, 0)), _WHOLE_STEPS.highest // 2
    whole = emit(
        "requantize", *steps, nothing, dtype=_WHOLE_STEPS, min=-reach, max=reach, floor=floor
    )
    return emit("clip", emit("add", whole, zero_point, dtype=_WHOLE_STEPS), min=low, max=high)


def _dequantize_nest(site: Site) -> Nest:
    fraction = max(site.fraction(0), site.fraction(2))
    codes, zero_point = (shift(site.broadcast(n), fraction - site.fraction(n)) for n in (0, 2))
    value = apply("multiply", apply("subtract", codes, zero_point), site.broadcast(1))
    return site.nest(value, fraction + site.fraction(1))


def _requantize_nest(site: Site) -> Nest:
    exact = site.fraction(0) + site.fraction(1)
    fraction = min(exact, _MOST_FRACTION_BITS)
    product = shift(apply("multiply", site.broadcast(0), site.broadcast(1)), fraction - exact)
    value = apply("add", product, shift(site.broadcast(2), fraction - site.fraction(2)))
    if fraction > 0 and not site["floor"]:
        # Just under a half, and one more if the whole part is odd, takes a tie to the even side.
        odd = Wrap(shift(value, -fraction), 1, signed=False)
        value = apply("add", value, apply("add", odd, Constant((1 << fraction - 1) - 1)))
    code = apply("add", shift(value, -fraction), RuntimeConstant(site["zero_point"]))
    return site.nest(clamp(code, site["min"], site["max"]), 0)


OPS = (
    Op(
        "quantize",
        "elementwise",
        "clip(round(x / scale) + zero point), with ties to even; `floor` rounds down, and "
        "`zero_first` adds the zero point before rounding",
        feature="quantization",
        roles=("data", "step", "bias"),
        defaults={**_ROUNDING, "zero_first": False},
        shape=_rounding_shape,
        expand=_quantize,
        integers=False,
        codes="makes",
    ),
    Op(
        "dequantize",
        "elementwise",
        "(code - zero point) * scale, from the code, the scale and the zero point",
        feature="quantization",
        roles=("data", "step", "bias"),
        shape=broadcast_shape,
        nest=_dequantize_nest,
        integers=False,
        codes="reads",
    ),
    Op(
        "requantize",
        "elementwise",
        "clip(round(x * factor + offset) + `zero_point`), which constant scales are folded into",
        feature="quantization",
        roles=("data", "scale", "bias"),
        defaults={**_ROUNDING, "zero_point": 0},
        shape=_rounding_shape,
        nest=_requantize_nest,
        integers=False,
        codes="makes",
    ),
)
