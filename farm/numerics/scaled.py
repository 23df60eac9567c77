"""Real values that are known as integer tensors times constants, and never computed."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from farm.numerics.constants import Array, compact

ONE = np.ones(())


@dataclass(frozen=True)
class Scaled:
    """The sum of some tensors, each times its scale, plus `offset`, then clipped to `bounds`."""

    terms: Mapping[str, Array]
    offset: Array = field(default_factory=lambda: np.zeros(()))
    bounds: tuple[float, float] = (-math.inf, math.inf)

    @property
    def is_linear(self) -> bool:
        return self.bounds == (-math.inf, math.inf)

    def times(self, factor: Array | float) -> "Scaled":
        terms = {name: np.asarray(scale * factor) for name, scale in self.terms.items()}
        return Scaled(terms, np.asarray(self.offset * factor) if self.offset.any() else self.offset)

    def plus(self, other: "Scaled") -> "Scaled":
        terms = dict(self.terms)
        for name, scale in other.terms.items():
            terms[name] = np.asarray(terms.get(name, 0) + scale)
        return Scaled(terms, np.asarray(self.offset + other.offset))

    def clipped(self, low: float, high: float) -> "Scaled":
        least, most = (min(max(bound, low), high) for bound in self.bounds)
        return replace(self, bounds=(least, most))

    def moved(self, tensor: str, move: Callable[[Array], Array] = np.asarray) -> "Scaled":
        """With `tensor` in place of the only term's, and the constants moved as that was."""
        (scale,) = self.terms.values()
        return Scaled({tensor: compact(move(scale))}, compact(move(self.offset)), self.bounds)

    def peak(self, peak_of: Callable[[str], float]) -> float:
        """A bound on the magnitude before clipping, given those of the tensors."""
        parts = (peak_of(name) * float(abs(scale).max()) for name, scale in self.terms.items())
        total = sum(parts) + float(abs(self.offset).max())
        return math.inf if math.isnan(total) else total


def whole_number(values: Array | float) -> float:
    """The one integer that all the values are, but for rounding. Otherwise a half."""
    nearest = float(np.rint(np.max(values)))
    return nearest if np.abs(values - nearest).max() < 1e-6 else 0.5
