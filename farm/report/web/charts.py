"""Where the marks of each plot go. The templates draw them."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from farm.report.web import pages as wording
from farm.store import Run, trends
from farm.verdict import DifferenceMap

LEFT, RIGHT, TOP = 96, 1080, 30
_LABEL_WIDTH = 190
_DATES = 7
_DECADES = 12
_SHADES = 6


@dataclass(frozen=True)
class ErrorScale:
    """A logarithmic axis of errors, from ten to the power of `low` to that of `high`."""

    low: int
    high: int

    @classmethod
    def covering(cls, errors: Sequence[float | None]) -> "ErrorScale | None":
        powers = [math.log10(error) for error in errors if error]
        if not powers:
            return None
        high = min(math.floor(max(powers)) + 1, 2)
        return cls(min(max(math.floor(min(powers)), high - _DECADES), high - 1), high)

    def percent(self, error: float) -> float:
        power = math.log10(error) if error else self.low
        return round(100 * min(max((power - self.low) / (self.high - self.low), 0), 1), 2)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        powers = range(self.low, self.high + 1, math.ceil((self.high - self.low) / 4))
        return [(self.percent(10.0**p), f"1e{p}" if p else "1") for p in powers]


@dataclass(frozen=True, kw_only=True)
class Dot:
    """One run's point on a chart."""

    x: float
    y: float | None
    """None for a run that has no such figure."""
    value: float | None
    run: Run


@dataclass(frozen=True, kw_only=True)
class Chart:
    """The coordinates that a template draws a chart from."""

    bottom: int
    dots: list[Dot]
    line: str
    limit: str
    """SVG paths of the values, and of the baseline or tolerance."""
    levels: list[tuple[float, str]]
    dates: list[tuple[float, str]]
    compilers: list[tuple[float, Run, bool]]
    """Where the compiler changed, to that of which run, and whether its name has room."""
    left: int = LEFT
    right: int = RIGHT
    top: int = TOP


def chart(
    runs: Sequence[Run],
    values: Sequence[float | None],
    limits: Sequence[float | None] = (),
    *,
    bottom: int,
    whole: bool = True,
) -> Chart | None:
    """Lay out one figure of several runs as a chart."""
    known = [value for value in (*values, *limits) if value is not None]
    if not known:
        return None
    levels = _levels(min(known), max(known), whole=whole)
    pitch = (RIGHT - LEFT) / len(runs)

    def across(index: float) -> float:
        return round(LEFT + (index + 0.5) * pitch, 1)

    def down(value: float) -> float:
        return round(bottom - (value - levels[0]) / (levels[-1] - levels[0]) * (bottom - TOP), 1)

    dots = [
        Dot(x=across(at), y=None if value is None else down(value), value=value, run=run)
        for at, (run, value) in enumerate(zip(runs, values, strict=True))
    ]
    steps = [
        f"M{across(at - 0.5)} {down(limit)}H{across(at + 0.5)}"
        if at == 0 or limits[at - 1] is None
        else f"V{down(limit)}H{across(at + 0.5)}"
        for at, limit in enumerate(limits)
        if limit is not None
    ]
    line = "L".join(f"{dot.x} {dot.y}" for dot in dots if dot.y is not None)
    pattern = "%d %b" if runs[-1].created - runs[0].created > 3 * 86400 else "%d %b %H:%M"
    dated = range(0, len(runs), math.ceil(len(runs) / _DATES))
    changes = trends.compiler_changes(runs)
    ends = [*(across(at - 0.5) for at in changes), math.inf][1:]
    return Chart(
        bottom=bottom,
        dots=dots,
        line=line and f"M{line}",
        limit="".join(steps),
        levels=[(down(v), f"{v:,.0f}" if whole else wording.error(v)) for v in levels],
        dates=[(across(at), wording.moment(runs[at].created, pattern)) for at in dated],
        compilers=[
            (across(at - 0.5), runs[at], end - across(at - 0.5) >= _LABEL_WIDTH)
            for at, end in zip(changes, ends, strict=True)
        ],
    )


def shades(differences: DifferenceMap) -> list[tuple[float, str]]:
    """An opacity and an SVG path for each shade. One wrong element is never too faint to see."""
    most = max(map(max, differences.counts))
    paths: dict[int, list[str]] = defaultdict(list)
    for y, row in enumerate(differences.counts):
        for x, count in enumerate(row):
            if count:
                paths[math.ceil(count / most * _SHADES)].append(f"M{x} {y}h1v1h-1z")
    return [(0.25 + 0.75 * shade / _SHADES, "".join(paths[shade])) for shade in sorted(paths)]


def _levels(low: float, high: float, *, whole: bool) -> list[float]:
    margin = (high - low) * 0.1 or high * 0.05 or 1
    low, high = max(low - margin, 0), high + margin
    rough = max((high - low) / 4, 1 if whole else 0)
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    return [count * step for count in range(math.floor(low / step), math.ceil(high / step) + 1)]
