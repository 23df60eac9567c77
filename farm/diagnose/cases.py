"""Cuts a failed run down to the one simulation, or the one layer, that is worth repeating."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from msgspec import structs

from farm.artifacts import Artifacts
from farm.calyx import Program
from farm.errors import InputError, listing
from farm.execute import Observation, Symptom, read_outcome, weigh_cycles
from farm.plan import Plan, SimulationResult, TaskResult, Tile
from farm.reference import Reference
from farm.toolchain import Compiler
from farm.verdict import Failure, LayerResult, RunResult, Verdict, worst

DIAGNOSABLE = (Verdict.MISMATCH, Verdict.HANG, Verdict.BUILD_ERROR, Verdict.SLOWER)


@dataclass(frozen=True)
class Case:
    plan: Plan
    """With only the tiles to rerun. Its tasks and its stress tiles are not used."""
    reference: Reference
    layer: str
    failure: Observation
    """What the run saw."""
    cycles: int | None = None
    """What the tiles may take together, where cycles are what is wrong."""
    exact_cycles: bool = False
    run: str = ""

    @property
    def tile(self) -> Tile:
        return self.plan.tiles.get(self.failure.tile) or next(iter(self.plan.tiles.values()))

    @property
    def program(self) -> Program:
        return self.plan.programs[self.tile.program]

    @property
    def is_users_design(self) -> bool:
        return self.plan.reference is None or bool(self.plan.request.design)

    def requesting(self, **fields: Any) -> "Case":
        request = structs.replace(self.plan.request, **fields)
        return replace(self, plan=structs.replace(self.plan, request=request))

    def compiled_by(self, compiler: Compiler) -> "Case":
        return replace(self, plan=structs.replace(self.plan, compiler=compiler))

    def with_source(self, text: str, artifacts: Artifacts) -> "Case":
        name, programs = self.tile.program, self.plan.programs
        program = structs.replace(programs[name], source=artifacts.put_bytes(text.encode()))
        return replace(self, plan=structs.replace(self.plan, programs={**programs, name: program}))

    def limited_to(self, cycles: int) -> "Case":
        """No limit is raised."""
        return self.with_limits(lambda tile: min(tile.cycle_limit, cycles))

    def with_limits(self, limit_of: Callable[[Tile], int]) -> "Case":
        tiles = {
            name: structs.replace(tile, cycle_limit=limit_of(tile))
            for name, tile in self.plan.tiles.items()
        }
        return replace(self, plan=structs.replace(self.plan, tiles=tiles))

    def off_the_board(self) -> "Case":
        """Each probe on a board would need a bitstream."""
        on_board = self.plan.request.target.startswith("board:")
        return self.requesting(target="verilator") if on_board else self


def case_of(
    plan: Plan,
    results: Mapping[str, TaskResult],
    result: RunResult,
    reference: Reference,
    layer: str | None = None,
) -> Case:
    plan = structs.replace(plan, request=structs.replace(plan.request, wave_cycles=None))
    found = [
        case
        for failing in failing_layers(result, layer)
        for case in _cases(plan, results, failing, reference)
    ]
    if not found:
        raise InputError(f"no tile of run {result.run} shows its failure; submit it again")
    # Among equals, as in a --whole run, the first layer is the one that did not inherit its error.
    smallest = min(found, key=lambda case: sum(t.seconds for t in case.plan.tiles.values()))
    return replace(smallest, run=result.run)


def failing_layers(result: RunResult, name: str | None) -> list[LayerResult]:
    """The named one, or those with the gravest verdict. Raises InputError if there is none."""
    failing = [layer for layer in result.layers if layer.verdict in DIAGNOSABLE]
    if not failing:
        what = f"run {result.run}" if result.run else result.model
        raise InputError(
            f"{what} has the verdict {result.verdict}, with no failing layer; "
            "choose a run with a mismatch, a hang, a build-error or a slower layer"
        )
    if name is None:
        verdict = worst(layer.verdict for layer in failing)
        return [layer for layer in failing if layer.verdict is verdict]
    if chosen := [layer for layer in failing if layer.name == name]:
        return chosen
    names = listing(layer.name for layer in failing)
    raise InputError(f"no layer {name!r} failed in run {result.run}; choose one of {names}")


def _cases(
    plan: Plan, results: Mapping[str, TaskResult], layer: LayerResult, reference: Reference
) -> Iterator[Case]:
    tiles = {
        name: tile
        for name, tile in plan.tiles.items()
        if layer.name in (tile.layer, *(binding.layer for binding in tile.bindings))
    }
    if layer.verdict is Verdict.SLOWER and layer.baseline_cycles is not None:
        exact = Observation(Symptom(Verdict.PASS), cycles=layer.cycles)
        seen = weigh_cycles(exact, layer.baseline_cycles, exact=False)
        yield Case(
            structs.replace(plan, tiles=tiles), reference, layer.name, seen, layer.baseline_cycles
        )
        return
    stressed = {name: tile for name, tile in plan.stress_tiles.items() if tile.layer == layer.name}
    for name, tile in (tiles | stressed).items():
        outcome = results.get(name) or results.get(tile.program)
        if not isinstance(outcome, Failure | SimulationResult):
            continue
        seen, cycles = read_outcome(name, outcome), None
        if seen.passed and (cycles := tile.expected_cycles) is not None:
            seen = weigh_cycles(seen, cycles, exact=True)
        if seen.symptom.verdict is layer.verdict:
            alone = structs.replace(plan, tiles={name: tile})
            data = reference.under_stress(layer.name) if name in stressed else reference
            yield Case(alone, data, layer.name, seen, cycles, exact_cycles=True)
