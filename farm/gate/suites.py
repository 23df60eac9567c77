"""Compares the suites of a checkout's `runt.toml` under the change and under the base."""

from contextlib import suppress
from pathlib import Path

from msgspec import structs

from farm.calyx import RUNT_FILE
from farm.errors import InputError
from farm.gate.contrast import Contrast, part_of
from farm.gate.records import GateStage
from farm.plan import Build, NothingToRunError, Plan, Request, named_suites
from farm.verdict import Failure, Verdict


def compare_suites(contrast: Contrast, generated: bool, stage: GateStage) -> None:
    """Takes the suites whose programs a front end generates, or else the others.

    They are those of the change's checkout, or else of the base's. If both have one, the base
    runs its own form of each test, so that a change to a front end or a snapshot counts too.
    """
    report = contrast.report
    files = (Path(each.library, RUNT_FILE) for each in (contrast.change, contrast.base))
    if not (found := [str(file) for file in dict.fromkeys(files) if file.is_file()]):
        report.not_run[stage.name] = f"since neither compiler is in a checkout with a {RUNT_FILE}"
        return
    for name, suite in named_suites(Path(found[0])).items():
        if suite.needs_front_end != generated:
            continue
        plan = earlier = None
        try:
            plan = contrast.plan(name, Request(model=found[0], layer=name))
        except NothingToRunError as error:
            report.not_run |= error.not_run
        if plan and found[1:]:
            with suppress(InputError):
                earlier = contrast.plan(name, Request(model=found[1], layer=name))
        if plan and name not in report.not_reached:
            _compare_suite(contrast, stage, plan, earlier, screened=not generated)


def _compare_suite(
    contrast: Contrast, stage: GateStage, plan: Plan, earlier: Plan | None, screened: bool
) -> None:
    """With `screened`, a test runs in Verilator only if both compilers fail it in Icarus."""
    report, tests = contrast.report, {tile.layer for tile in plan.tiles.values()}
    known = {tile.layer for tile in earlier.tiles.values()} if earlier else set()
    report.not_run |= plan.not_run
    for layer in plan.layers:
        if layer.refusal and layer.name in known:
            failure = Failure(Verdict.BUILD_ERROR, layer.refusal)
            contrast.add_failure(stage, plan, layer.name, failure)
        elif layer.refusal:
            report.not_run[layer.name] = f"since it is refused: {layer.refusal}"
    for names, source in ((tests & known, earlier or plan), (tests - known, plan)):
        change, base = part_of(plan, names), source.with_compiler(contrast.base)
        if screened:
            contrast.compare(change.with_builds(_in_icarus), base.with_builds(_in_icarus), stage)
            compiled = (w for w in change.simulations.values() if w.build.target.traits.compiled)
            again = {work.tile.layer for work in compiled} & report.shared.keys()
            report.shared = {name: why for name, why in report.shared.items() if name not in again}
            stage.shared -= len(again)
            change = part_of(change, again)
        contrast.compare(change, base, stage)


def _in_icarus(build: Build) -> Build:
    return structs.replace(build, target=structs.replace(build.target, name="icarus"))
