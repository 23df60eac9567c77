"""Reads data and snapshots, and names the first value that is wrong."""

import re
import struct
from collections.abc import Mapping
from decimal import Decimal, InvalidOperation
from fractions import Fraction
from math import isfinite
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farm.calyx.fud.contents import MAX_WIDTH, Contents, NumberFormat, Snapshot
from farm.errors import InputError, UnsupportedError, first_index, listing, located
from farm.text import parse_json, read_text

MAX_JSON_BYTES = 512 << 20
# Up to this width, float64 holds every value exactly.
_FLOAT_WIDTH = 48
_MAX_EXPONENT = 5000
_MAX_CYCLES = 1 << 60
_DEEPEST = 16
# fud prints fixed point with a limited number of digits.
_PRINTING_ERROR = 1 / 1024

Bounds = tuple[int, int]
"""The least and the greatest raw value that a file may give."""


def read_data(path: Path, wrap: bool = False) -> dict[str, Contents]:
    """A `.futil.data` file. Fixed-point and float values are rounded to their format, as in fud.

    With `wrap`, a signed memory also takes values that fit its width only without the sign.
    """
    text = read_text(path, MAX_JSON_BYTES)
    with located(path):
        document = _memories(parse_json(text))
        formats = {name: _format(name, entry) for name, entry in document.items()}
        if any(number.width > _FLOAT_WIDTH or number.floating for number in formats.values()):
            document = _parse_exactly(text, formats)
        return {
            name: _contents(name, document[name]["data"], number, _held(number, wrap), rounds=True)
            for name, number in formats.items()
        }


def read_snapshot(path: Path, formats: Mapping[str, NumberFormat]) -> Snapshot:
    """An `.expect` file. It has no formats of its own, so they come from the data file."""
    text = read_text(path, MAX_JSON_BYTES)
    with located(path):
        if "---CODE---" in text:
            raise UnsupportedError("it records a failed command; give the snapshot of a simulation")
        document = _memories(_parse_exactly(text, formats))
        # A list under this name is a memory.
        cycles = None if isinstance(document.get("cycles"), list) else document.pop("cycles", None)
        if cycles is not None and not (type(cycles) is int and 0 <= cycles < _MAX_CYCLES):
            raise InputError(f"cycles is {cycles!r:.60}; give a count, or remove it")
        if isinstance(document.get("memories"), dict):
            document.update(document.pop("memories"))
        if unknown := [name for name in document if name not in formats]:
            raise InputError(f"memory {unknown[0]!r} is unknown; there are: {listing(formats)}")
        memories = {
            name: _contents(name, data, formats[name], _printed(formats[name]), rounds=False)
            for name, data in document.items()
        }
        return Snapshot(memories, cycles)


def _parse_exactly(text: str, formats: Mapping[str, NumberFormat]) -> Any:
    """JSON, with no digit lost that the formats can hold, nor the sign of a zero."""
    if any(number.floating for number in formats.values()):
        # jq prints -0.0 so, and Python would read it as the integer 0.
        text = re.sub(r"(?<=[\[,\s])-0(?=[\],\s])", "-0.0", text)
    wide = any(number.width > _FLOAT_WIDTH for number in formats.values())
    return parse_json(text, str if wide else None)


def _memories(document: Any) -> dict[str, Any]:
    if not isinstance(document, dict):
        raise InputError("the top level is not an object; give one entry for each memory")
    return document


def _format(name: str, entry: Any) -> NumberFormat:
    if not (isinstance(entry, dict) and "data" in entry and isinstance(entry.get("format"), dict)):
        raise InputError(f'{name!r} is not in fud\'s format; give it "data" and "format"')
    given = entry["format"]
    kind, signed = given.get("numeric_type"), given.get("is_signed")
    if kind == "ieee754_float":
        if (width := given.get("width")) not in (32, 64):
            raise InputError(f"{name!r} is a float of width {width!r:.60}; give 32 or 64")
        return NumberFormat(int(width), signed=False, floating=True)
    if kind not in ("bitnum", "fixed_point"):
        raise UnsupportedError(
            f"{name!r} has numeric_type {kind!r}; use bitnum, fixed_point or ieee754_float"
        )
    if not isinstance(signed, bool):
        raise InputError(f"{name!r} has is_signed {signed!r}; give true or false")
    width, whole, fraction = (given.get(key) for key in ("width", "int_width", "frac_width"))
    if any(part is not None and type(part) is not int for part in (width, whole, fraction)):
        raise InputError(f"{name!r} has a width that is not an integer; correct its format")
    if kind == "bitnum":
        fraction = None
    elif [width, whole, fraction].count(None) > 1:
        raise InputError(f"{name!r} is fixed point; give two of width, int_width and frac_width")
    elif width is None:
        width = whole + fraction
    elif whole is not None:
        fraction = width - whole
    if width is None or not 1 <= width <= MAX_WIDTH or not 0 <= (fraction or 0) <= width:
        raise InputError(
            f"{name!r} has width {width}; give 1 to {MAX_WIDTH} bits, the fraction included"
        )
    return NumberFormat(width, signed, fraction)


def _held(number: NumberFormat, wrap: bool) -> Bounds:
    top = (1 << number.width) - 1
    return (-top, top) if wrap and number.signed else (number.lowest, number.highest)


def _printed(number: NumberFormat) -> Bounds:
    """fud prints the lowest signed integer without its sign.

    Wrapping any other value would let an overflow in the design match it.
    """
    return number.lowest, number.highest + (number.signed and number.fraction is None)


def _contents(name: str, data: Any, number: NumberFormat, bounds: Bounds, rounds: bool) -> Contents:
    cells = _cells(name, data)

    def refuse(wrong: NDArray[Any], problem: str) -> None:
        if wrong.any():
            at = first_index(wrong.reshape(cells.shape))
            raise InputError(f"{name!r} at {list(at)} is {cells[at]!r:.60}, {problem}")

    if number.floating:
        raw = np.array([_float_bits(cell, number.width) for cell in cells.flat], dtype=object)
        refuse(np.array([bits is None for bits in raw]), f"which {number} cannot hold; correct it")
        return Contents(number, raw.astype(number.storage).reshape(cells.shape))
    scaled = _scaled_quickly(cells, number)
    if scaled is None:
        scaled = np.array([_scaled(cell, number) for cell in cells.flat], dtype=object)
        refuse(np.array([value is None for value in scaled]), "not a finite number; correct it")
        raw = np.array([round(value) for value in scaled], dtype=object)
    else:
        raw = np.rint(scaled)
    if number.fraction is None or not rounds:
        allowed = 0 if number.fraction is None else _PRINTING_ERROR
        refuse(abs(scaled - raw) > allowed, f"which {number} cannot hold; correct it")
    low, high = bounds
    extremes = f"{number.spell(number.lowest)} to {number.spell(number.highest)}"
    refuse((raw < low) | (raw > high), f"outside its format; {number} go from {extremes:.99}")
    return Contents(number, number.wrap(raw.astype(number.storage)).reshape(cells.shape))


def _cells(name: str, data: Any) -> NDArray[Any]:
    shape: list[int] = []
    level = [data]
    while level and isinstance(level[0], list) and len(shape) < _DEEPEST:
        length = len(level[0])
        for position, row in enumerate(level):
            if not isinstance(row, list) or len(row) != length:
                at = [int(part) for part in np.unravel_index(position, shape)]
                raise InputError(f"{name!r} is ragged at {at}; give each row {length} entries")
        shape.append(length)
        level = [cell for row in level for cell in row]
    if not level:
        raise InputError(f"{name!r} has no data; give a value for each word")
    return np.fromiter(level, dtype=object, count=len(level)).reshape(shape)


def _float_bits(cell: Any, width: int) -> int | None:
    """The nearest float's bits. None for what is no number, or would become 0 or infinite."""
    if type(cell) not in (int, float, str):
        return None
    try:
        if isinstance(cell, str) and cell.strip().startswith(("0x", "0b")):
            return None if int(cell, 0) >> width else int(cell, 0)
        exact, code = Decimal(cell), "f" if width == 32 else "d"
        (nearest,) = struct.unpack(f"<{code}", packed := struct.pack(f"<{code}", float(exact)))
    except (ValueError, OverflowError, InvalidOperation):
        return None
    lost = exact.is_zero() != (nearest == 0) or exact.is_finite() != isfinite(nearest)
    return None if lost else int.from_bytes(packed, "little")


def _scaled_quickly(cells: NDArray[Any], number: NumberFormat) -> NDArray[Any] | None:
    if number.width > _FLOAT_WIDTH or not set(map(type, cells.flat)) <= {int, float, str}:
        return None
    try:
        values = cells.reshape(-1).astype(np.float64)
    except (ValueError, OverflowError):
        return None
    return values * number.scale if (abs(values) < 2.0**64).all() else None


def _scaled(cell: Any, number: NumberFormat) -> Fraction | None:
    if type(cell) not in (int, float, str):
        return None
    try:
        if isinstance(cell, str) and cell.strip().startswith(("0x", "0b")):
            bits = int(cell, 0)
            negative = number.signed and bits >> number.width - 1 == 1
            return Fraction(bits - (negative << number.width))
        value = Decimal(cell)
    except (ValueError, InvalidOperation):
        return None
    if not value.is_finite() or abs(value.adjusted()) > _MAX_EXPONENT:
        return None
    return Fraction(value) * number.scale
