"""What a memory holds, in the number formats that fud knows."""

from dataclasses import dataclass
from math import isnan
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farm.graph import DType, integer_bounds

MAX_WIDTH = 4096


@dataclass(frozen=True)
class NumberFormat:
    """How a word's bits stand for a number."""

    width: int
    signed: bool
    fraction: int | None = None
    """The fraction bits of fixed point, and otherwise None."""
    floating: bool = False
    """Whether it is IEEE 754. The raw value is then the word's bits, without a sign."""

    @classmethod
    def of(cls, dtype: DType) -> "NumberFormat":
        if dtype.kind == "float":
            return cls(dtype.width, signed=False, floating=True)
        return cls(dtype.width, dtype.signed, dtype.fraction if dtype.kind == "fixed" else None)

    @property
    def scale(self) -> int:
        return 1 << (self.fraction or 0)

    @property
    def lowest(self) -> int:
        return integer_bounds(self.width, self.signed)[0]

    @property
    def highest(self) -> int:
        return integer_bounds(self.width, self.signed)[1]

    @property
    def storage(self) -> Any:
        return np.int64 if self.width < 63 else object

    def wrap(self, raw: NDArray[Any]) -> NDArray[Any]:
        wrapped: NDArray[Any] = (raw - self.lowest & (1 << self.width) - 1) + self.lowest
        return wrapped

    def float_of(self, raw: int) -> float:
        """The value of an IEEE 754 word, in the fewest digits that tell it from the next."""
        return float(str(np.array(raw, f"u{self.width // 8}").view(f"f{self.width // 8}")[()]))

    def spell(self, raw: int) -> float | str:
        """A value as fud prints it: an integer, an exact decimal, or a float.

        A NaN is given by its bits, unless it is the one that `NaN` is read as.
        """
        if self.floating:
            value = self.float_of(raw)
            usual = np.array(value, f"f{self.width // 8}").view(f"u{self.width // 8}")
            return hex(raw) if isnan(value) and raw != int(usual) else value
        if self.fraction is None:
            return raw
        whole, rest = divmod(abs(raw), self.scale)
        digits = str(rest * 5**self.fraction).zfill(self.fraction).rstrip("0")
        return f"{'-' * (raw < 0)}{whole}.{digits}".rstrip(".")

    def __str__(self) -> str:
        if self.floating:
            return f"{self.width}-bit floats"
        kind = f"{'signed' if self.signed else 'unsigned'} {self.width}-bit"
        if self.fraction is None:
            return f"{kind} integers"
        return f"{kind} fixed point with {self.fraction} fraction bits"


@dataclass(frozen=True)
class Contents:
    """What one memory holds."""

    format: NumberFormat
    raw: NDArray[Any]
    """Values times 2**fraction, in the file's shape: int64, or Python integers from 63 bits."""

    @classmethod
    def from_image(
        cls, image: NDArray[np.uint32], number: NumberFormat, shape: tuple[int, ...]
    ) -> "Contents":
        chunks = image.astype(number.storage).T
        bits = sum(chunk << 32 * position for position, chunk in enumerate(chunks))
        return cls(number, number.wrap(np.asarray(bits)).reshape(shape))

    def image(self) -> NDArray[np.uint32]:
        """One row for each word, in 32-bit chunks, least significant first."""
        bits = self.raw.reshape(-1).astype(self.format.storage) & (1 << self.format.width) - 1
        chunks = [bits >> shift & 0xFFFFFFFF for shift in range(0, self.format.width, 32)]
        return np.stack(chunks, axis=1).astype(np.uint32)

    def real(self) -> NDArray[Any]:
        """int64 for a `bitnum` that fits, and else float64, which may raise OverflowError."""
        if self.format.floating:
            size = self.format.width // 8
            return self.raw.astype(f"u{size}").view(f"f{size}").astype(np.float64)
        if self.format.fraction is None and self.raw.dtype != object:
            return self.raw
        return np.asarray(self.raw / self.format.scale, dtype=np.float64)


@dataclass(frozen=True)
class Snapshot:
    """The memories after a run, and the cycles that it took."""

    memories: dict[str, Contents]
    cycles: int | None = None
