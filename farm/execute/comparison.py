"""Compares what hardware wrote with what it should have written, and says where they differ."""

from math import prod
from typing import Any

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from farm.calyx import fud
from farm.design import Image, Memory, from_image
from farm.graph import DType, parse_dtype
from farm.lowering import TensorSlice
from farm.numerics import relative_error
from farm.plan import Binding, Bits, Comparison
from farm.verdict import Difference, DifferenceMap

# Two front ends each round in their own way, however small the value.
_ROUNDING_STEPS = 2
_GRID = 32, 64


def compare(
    memory: Memory, binding: Binding, actual: Image, expected: Image, stored: str
) -> Comparison:
    """Compares a memory with what it should hold. `stored` is the artifact of `actual`."""
    expect = binding.expect
    assert expect
    if isinstance(expect, TensorSlice) and expect.packing:
        # Its words are too wide to be numbers, so differences are found in their 32-bit chunks.
        chunks = Binding(words=expected.size, expect=Bits(image="", shape=expected.shape))
        flat = actual.reshape(-1, 1), expected.reshape(-1, 1)
        return compare(structs.replace(memory, width=32), chunks, *flat, stored)
    # A memory of the wrong size must fail here, not be broadcast.
    wrong = (actual.reshape(expected.shape) != expected).any(axis=1).reshape(expect.shape)
    summary = {"memory": memory.name, "image": stored, "elements": wrong.size}
    if not wrong.any():
        return Comparison(**summary, mismatches=0)

    if isinstance(expect, TensorSlice):
        dtype = parse_dtype(expect.dtype)
        tensor, start, whole = expect.tensor, expect.start, expect.whole
        signed, scale = dtype.signed and dtype.kind != "float", dtype.step
    else:
        tensor, start, whole = memory.name, (0,) * len(expect.shape), expect.shape
        signed, scale = expect.signed, DType("fixed", memory.width, expect.fraction).step
    differing = int(np.count_nonzero(wrong))
    number = number_format(memory, binding)
    if number.floating and isinstance(expect, TensorSlice):
        floats = (image.view(np.float32).reshape(-1) for image in (actual, expected))
        wrong = _floats_beyond_tolerance(*floats, tolerance=binding.tolerance).reshape(expect.shape)
    elif binding.tolerance:
        ours, theirs = (from_image(i, memory.width, signed) for i in (actual, expected))
        wrong = _beyond_tolerance(ours, theirs, binding.tolerance).reshape(expect.shape)
    if not (mismatches := int(np.count_nonzero(wrong))):
        return Comparison(**summary, mismatches=0, tolerated=differing)
    first = int(np.argmax(wrong))
    was, should = (_word(image[first], memory.width, signed) for image in (actual, expected))
    index = np.add(np.unravel_index(first, expect.shape), start) if start else ()
    difference = Difference(
        tensor=tensor,
        index=tuple(map(int, index)),
        expected=_as_json(number.float_of(should)) if number.floating else should * scale,
        actual=_as_json(number.float_of(was)) if number.floating else was * scale,
        expected_raw=should,
        actual_raw=was,
    )
    return Comparison(
        **summary,
        mismatches=mismatches,
        tolerated=differing - mismatches,
        difference=difference,
        difference_map=map_differences(tensor, wrong, start, whole),
    )


def _beyond_tolerance(
    actual: NDArray[np.int64], expected: NDArray[np.int64], tolerance: float
) -> NDArray[np.bool_]:
    """The elements that are too far off. If none is but the norm is, all that differ."""
    allowed = np.maximum(tolerance * _sizes(expected), _ROUNDING_STEPS)
    beyond: NDArray[np.bool_] = np.abs(actual - expected) > allowed
    if beyond.any() or relative_error(actual, expected) <= tolerance:
        return beyond
    return np.not_equal(actual, expected)


def _floats_beyond_tolerance(*floats: NDArray[np.float32], tolerance: float) -> NDArray[np.bool_]:
    """Compares the actual floats with the expected. Any NaN equals any other, and -0 equals 0."""
    with np.errstate(all="ignore"):
        actual, expected = (values.astype(np.float64) for values in floats)
        allowed = tolerance * _sizes(np.where(np.isfinite(expected), expected, 0))
        close = (np.abs(actual - expected) <= allowed) | (actual == expected)
    return np.asarray(~(close | (np.isnan(actual) & np.isnan(expected))))


def _sizes(expected: NDArray[Any]) -> NDArray[Any]:
    """The size against which each element's error is measured."""
    sizes = np.abs(expected)
    # A sum that cancels keeps the rounding of its terms, so no element counts as smaller than a
    # typical one. That is the median, which a few huge elements cannot raise.
    return np.asarray(np.maximum(sizes, np.median(sizes[sizes > 0]) if sizes.any() else 0))


def _as_json(value: float) -> float | str:
    """The value, or its name if JSON has no such number."""
    return value if np.isfinite(value) else str(value)


def _word(chunks: Image, width: int, signed: bool) -> int:
    value = int.from_bytes(chunks.tobytes(), "little")
    return value - (1 << width) if signed and value >> width - 1 else value


def number_format(memory: Memory, binding: Binding) -> fud.NumberFormat:
    """How a memory's bits are read as numbers."""
    content = binding.load or binding.expect
    if isinstance(content, TensorSlice) and not content.packing:
        number = fud.NumberFormat.of(parse_dtype(content.dtype))
    elif isinstance(content, Bits):
        number = fud.NumberFormat(
            memory.width, content.signed, content.fraction or None, content.floating
        )
    else:
        number = fud.NumberFormat(memory.width, signed=False)
    # fud has no binary point outside a word, so it gets such a word as an integer.
    is_inside = 0 <= (number.fraction or 0) <= number.width
    return number if is_inside else fud.NumberFormat(number.width, number.signed)


def map_differences(
    tensor: str, wrong: NDArray[np.bool_], start: tuple[int, ...], whole: tuple[int, ...]
) -> DifferenceMap:
    """Count the wrong elements of a box of a tensor, on a grid over the whole tensor."""
    split = min(2, max(len(whole) - 1, 0))
    sizes = prod(whole[:split]), prod(whole[split:])
    index = np.argwhere(wrong) + np.array(start, np.int64)
    flat = index @ np.array([prod(whole[at + 1 :]) for at in range(len(whole))], np.int64)
    height, width = (min(size, most) for size, most in zip(sizes, _GRID, strict=True))
    cells = flat // sizes[1] * height // sizes[0] * width + flat % sizes[1] * width // sizes[1]
    counts = np.bincount(cells, minlength=height * width).reshape(height, width)
    rows, columns = ("channel", "pixel") if len(whole) == 4 else ("row", "element")
    return DifferenceMap(tensor=tensor, rows=rows, columns=columns, counts=_as_tuples(counts))


def merge_maps(maps: list[DifferenceMap]) -> DifferenceMap:
    """Add up the tiles of the first map's tensor."""
    first = maps[0]
    counts = np.sum([part.counts for part in maps if part.tensor == first.tensor], axis=0)
    return DifferenceMap(
        tensor=first.tensor, rows=first.rows, columns=first.columns, counts=_as_tuples(counts)
    )


def _as_tuples(counts: NDArray[Any]) -> tuple[tuple[int, ...], ...]:
    return tuple(map(tuple, counts.tolist()))
