"""Explains an `imprecise` verdict: the layer that lost the precision, and a format to try."""

from collections.abc import Iterable

from farm.graph import MAX_WIDTH, parse_dtype
from farm.numerics import USEFUL_BITS
from farm.plan import Plan
from farm.reference import Reference

# With more, an ordinary layer's sum of products may pass 64 bits.
_MOST_FRACTION_BITS = 22
_MORE_BITS = 4


def explain_imprecision(plan: Plan, reference: Reference, tensor: str) -> str:
    """The cause of the error in a judged tensor, and what to do about it."""
    peak = _peak(reference, reference.tensors)
    if peak is None:
        # A reference that an earlier release stored has no peaks.
        return "use a wider --format"
    assert plan.reference
    model, dtype = plan.reference.graph, parse_dtype(plan.reference.format)
    trail = _trail(plan, reference, tensor)

    def overflows(name: str) -> bool:
        own = model.tensors[name].number
        held = dtype if own.kind == "float" else own
        return (_peak(reference, [name]) or 0) > (held.highest + 1) * held.step

    reach = _peak(reference, filter(overflows, trail))
    saturates = reach is not None
    cause = f"values of up to {reach:.3g} saturate" if saturates else "rounding loses too much"
    layers = {layer.output: f"layer {layer.name}" for layer in plan.layers}
    place = f"first in {layers.get(trail[-1], trail[-1])}"
    integer_bits = int(peak).bit_length() + 1
    fraction = min(MAX_WIDTH - integer_bits, _MOST_FRACTION_BITS)
    width = int(plan.format.removeprefix("fixed:")) if plan.format.startswith("fixed:") else 0
    if width and saturates and plan.request.calibration:
        remedy = "give --calibration data that is as large as the run's"
    elif 0 < width < USEFUL_BITS:
        remedy = f"try --format fixed:{min(width + _MORE_BITS, USEFUL_BITS)}"
    elif (
        not width and model.is_float and fraction >= 0 and (saturates or fraction > dtype.fraction)
    ):
        remedy = f"try --format q{MAX_WIDTH - fraction}.{fraction}"
    else:
        remedy = "no format of 32 bits does better, so rescale the model or raise --tolerance"
    return f"{cause}, {place}; {remedy}"


def _peak(reference: Reference, names: Iterable[str]) -> float | None:
    peaks = (reference.tensors[name].peak for name in names if name in reference.tensors)
    return max((peak for peak in peaks if peak is not None), default=None)


def _trail(plan: Plan, reference: Reference, tensor: str) -> list[str]:
    """The tensors whose errors carry on to `tensor`, up to the first that is over the tolerance."""
    assert plan.reference
    assert plan.tolerance is not None
    model, tolerance, carriers = plan.reference.graph, plan.tolerance, {tensor}
    errors = {name: f.error for name, f in reference.tensors.items() if f.error is not None}
    for node in reversed(model.nodes):
        # An error that fades, as that of a mean near zero does, is not the cause of a later one.
        if node.output in carriers and errors.get(node.output, tolerance) >= tolerance / 2:
            carriers.update(node.inputs)
    trail = [name for name in (*model.sources, *model.producers()) if name in carriers]
    first = next(at for at, name in enumerate(trail) if errors.get(name, 0) > tolerance)
    return trail[: first + 1]
