"""What differs between two runs."""

from typing import Generic, TypeVar

import msgspec
from msgspec import Struct, structs

from farm.plan import Request
from farm.store import Connection, Run, finished_result, load_areas
from farm.verdict import EXACT, Area, LayerResult, RunResult, Verdict

_T = TypeVar("_T")


class Change(Struct, Generic[_T], frozen=True):
    """A value in two runs."""

    before: _T | None
    after: _T | None

    @property
    def differs(self) -> bool:
        return self.before != self.after


class LayerChange(Struct, frozen=True, kw_only=True):
    """One layer in two runs. A side is None where that run has no such layer."""

    name: str
    verdict: Change[Verdict]
    cycles: Change[int]
    """Also None where the layer did not run exactly."""
    mismatches: Change[int]
    error: Change[float]
    same_design: bool | None
    """Whether Calyx was given the same program, so that only the compiler can change its cycles."""


class RunComparison(Struct, frozen=True, kw_only=True):
    """Two runs side by side, as `farm compare --json` prints them."""

    run: Change[str]
    verdict: Change[Verdict]
    cycles: Change[int]
    error: Change[float]
    area: Change[Area]
    fmax_mhz: Change[float]
    settings: dict[str, Change[object]]
    """The options, compiler and tool versions that differ."""
    layers: tuple[LayerChange, ...]


def compare_runs(connection: Connection, before: Run, after: Run) -> RunComparison:
    first, second = (finished_result(connection, run.id) for run in (before, after))
    measured = load_areas(connection, [before.id, after.id])
    reports = [measured.get(run.id) for run in (before, after)]
    old, new = _settings(before, first), _settings(after, second)
    settings = {name: Change(old.get(name), new.get(name)) for name in old | new}
    earlier, later = ({layer.name: layer for layer in r.layers} for r in (first, second))
    return RunComparison(
        run=Change(before.id, after.id),
        verdict=Change(first.verdict, second.verdict),
        cycles=Change(_cycles(first), _cycles(second)),
        error=Change(first.error, second.error),
        area=Change(*(report.total if report else None for report in reports)),
        fmax_mhz=Change(*(report.fmax_mhz if report else None for report in reports)),
        settings={name: change for name, change in settings.items() if change.differs},
        layers=tuple(_layer(name, earlier.get(name), later.get(name)) for name in earlier | later),
    )


def _settings(run: Run, result: RunResult) -> dict[str, object]:
    request = structs.asdict(msgspec.json.decode(run.request, type=Request))
    compiler = {"compiler": run.compiler, "compiler_commit": run.compiler_commit}
    return request | compiler | {f"{tool}_version": text for tool, text in result.versions.items()}


def _cycles(part: RunResult | LayerResult | None) -> int | None:
    return part.cycles if part and part.verdict in EXACT else None


def _layer(name: str, before: LayerResult | None, after: LayerResult | None) -> LayerChange:
    keys = [layer.baseline_key for layer in (before, after) if layer and layer.baseline_key]
    return LayerChange(
        name=name,
        verdict=Change(before.verdict if before else None, after.verdict if after else None),
        cycles=Change(_cycles(before), _cycles(after)),
        mismatches=Change(
            before.mismatches if before else None, after.mismatches if after else None
        ),
        error=Change(before.error if before else None, after.error if after else None),
        same_design=keys[0] == keys[1] if len(keys) == 2 else None,
    )
