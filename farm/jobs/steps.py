"""What a job can ask for once its cells are over."""

import time

from farm.errors import BuildError
from farm.jobs.driver import StepInput, Steps
from farm.plan import Request
from farm.store import StepResult, failure_groups, save_area
from farm.verdict import EXACT, Verdict, worst

# Each step imports its own machinery, which most jobs never need.


def _diagnose(given: StepInput) -> StepResult:
    """Its findings go with the runs. It passes, since their verdicts already say what failed."""
    from farm.jobs.automatic import diagnose_runs

    session, job = given.session, given.job
    assert job.diagnose is not None
    with session.database.read() as connection:
        new = {run for group in failure_groups(connection, given.runs) for run in group.new_runs}
    chosen, seconds = [run for run in given.runs if run.id in new], job.diagnose.time_limit
    if job.window:
        closes = job.window.end(now := time.time(), job.timezone)
        if closes is None or closes < now + seconds:
            chosen = [run for run in chosen if not run.target.startswith("board:")]
    ids = [run.id for run in chosen]
    found = diagnose_runs(
        session.database,
        session.workspace,
        ids,
        seconds,
        reduce=job.diagnose.reduce,
    )
    message = f"{len(found)} of {len(new)} new failures diagnosed" if new else "no new failures"
    return StepResult(name="diagnose", verdict=Verdict.PASS, message=message)


def _area(given: StepInput) -> StepResult:
    from farm.execute import measure_area
    from farm.scheduler import load_graph

    session, artifacts = given.session, given.session.workspace.artifacts
    exact = [run for run in given.runs if run.verdict in EXACT]
    lines, refused = [], 0
    for run in exact:
        try:
            with artifacts.in_use():
                plan = load_graph(artifacts, run).plan
                report = measure_area(plan, session.result(run.id), artifacts)
        except BuildError as error:
            refused += 1
            lines.append(f"{run.cell}: {error}")
            continue
        with session.database.write() as connection:
            save_area(connection, report)
        size = report.total
        lines.append(
            f"{run.cell}: {size.luts:,} LUTs, {size.flip_flops:,} flip-flops, "
            f"{size.dsps:,} DSPs, {size.block_rams:g} block RAMs"
        )
    return StepResult(
        name="area",
        verdict=worst([Verdict.PASS, *[Verdict.BUILD_ERROR] * refused]),
        message=f"{len(exact) - refused} of {len(exact)} exact cells synthesized",
        details=tuple(lines),
    )


def _passes(given: StepInput) -> StepResult:
    from farm.explore import LANES, run_matrix

    wanted = given.job.passes
    assert wanted is not None
    base = Request(model="", lanes=LANES, whole=True, calyx=given.compiler(wanted.calyx))
    found = run_matrix(given.session.workspace, wanted.models, wanted.time_limit, base=base)
    lines = [
        f"{_novelty(cell.known)}: {cell.program}, {cell.setting}: {cell.message}: {cell.command}"
        for cell in found.cells
        if cell.verdict
    ]
    lines += [f"{breach.name} on {breach.program}: {breach.message}" for breach in found.breaches]
    return StepResult(
        name="passes", verdict=found.verdict, message=found.summary, details=tuple(lines)
    )


def _explore(given: StepInput) -> StepResult:
    from farm.explore import explore

    wanted = given.job.explore
    assert wanted is not None
    seed = given.daily_seed if wanted.seed is None else wanted.seed
    base = Request(model="random", calyx=given.compiler(wanted.calyx))
    found = explore(given.session.workspace, seed, wanted.time_limit, base=base)
    lines = (f"{_novelty(f.known)}: {f.signature}: {f.command}" for f in found.findings)
    return StepResult(
        name="explore", verdict=found.verdict, message=found.summary, details=tuple(lines)
    )


def _novelty(known: str | None) -> str:
    return f"known upstream ({known})" if known else "new"


STEPS: Steps = {"diagnose": _diagnose, "area": _area, "passes": _passes, "explore": _explore}
