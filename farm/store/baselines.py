"""The accepted cycle counts: which of them a run is held to, and which it may set.

A baseline has an owner. Most are shared, and only the pinned release or a job sets those unasked.
In a job with several compilers, each but the pinned release owns its baselines. Other compilers,
run by hand, set provisional ones, which hold only such runs, and only where there is no other.
"""

import re
from collections.abc import Collection, Sequence

import msgspec
import sqlalchemy as sa
from msgspec import Struct
from msgspec.structs import replace

from farm.store.database import Connection, Now, upsert
from farm.store.runs import IS_CHECK, Run, RunKind, of_model, series_label
from farm.store.schema import BASELINE_OF_LAYER, baselines, job_runs, layers, runs
from farm.toolchain import CONTENT_DIGITS, PINNED_VERSION
from farm.verdict import EXACT, LayerResult, RunResult, Verdict, apply_baselines, measured_layers

SHARED = ""
PROVISIONAL = "provisional"

_RUNS_SEARCHED = 200
_COMPILER_OPTION = re.compile(r" --calyx (?:'[^']*'|\S)+")


class Baseline(Struct, frozen=True, kw_only=True):
    """A baseline, beside the newest measurement that is held to it."""

    key: str
    model: str
    label: str
    layer: str
    cycles: int
    run: str
    accepted: float
    last_cycles: int
    last_run: str
    owner: str
    """The job and compiler whose own baseline it is. Empty for a shared one."""


def judge_cycles(connection: Connection, run: Run, result: RunResult) -> RunResult:
    """Compare a check with its baselines. A pass with default flags sets those that are missing."""
    measured = measured_layers(result)
    if run.kind is not RunKind.CHECK or not measured:
        return result
    keys = {layer.baseline_key or "" for layer in measured}
    owners = _owners(connection, run, keys)
    stored = _cycles(connection, {key + owner for key in keys for owner in owners})
    owner_of = {key: next((o for o in owners if key + o in stored), owners[-1]) for key in keys}
    accepted = {key: stored[key + o] for key, o in owner_of.items() if key + o in stored}
    missing = keys - accepted.keys()
    owned = [
        replace(layer, baseline_owner=owner_of.get(layer.baseline_key or "", owners[-1]))
        for layer in result.layers
    ]
    former = _former_cycles(connection, run, owners) if missing else {}
    result = apply_baselines(replace(result, layers=tuple(owned)), accepted, former)
    if missing and result.verdict is Verdict.PASS and not run.compiler_flags:
        rows = {(x.baseline_key or "") + x.baseline_owner: x for x in measured_layers(result)}
        _write(connection, [_row(key, x, run.id) for key, x in rows.items()], overwrite=False)
    if notice := _missing_notice(run, result):
        return replace(result, notices=(*result.notices, notice))
    return result


def accepted_key(layer: LayerResult) -> str:
    """The baseline that accepting a layer moves. Acceptance makes a provisional one shared."""
    owner = SHARED if layer.baseline_owner == PROVISIONAL else layer.baseline_owner
    return (layer.baseline_key or "") + owner


def accepted_cycles(connection: Connection, result: RunResult) -> dict[str, int]:
    """The present figures of the baselines that accepting a run would move, by `accepted_key`."""
    return _cycles(connection, set(map(accepted_key, measured_layers(result))))


def accept_baselines(connection: Connection, result: RunResult) -> None:
    """Make the cycles of a run's measured layers the baselines, whether they are more or fewer."""
    rows = {accepted_key(layer): layer for layer in measured_layers(result)}
    _write(connection, [_row(key, x, result.run) for key, x in rows.items()], overwrite=True)
    provisional = baselines.c.key.in_([key + PROVISIONAL for key in rows])
    superseded = connection.execute(baselines.delete().where(provisional)).rowcount
    if superseded or any(layer.baseline_owner == PROVISIONAL for layer in rows.values()):
        # So that lists and metrics compare those runs with the baseline that now holds.
        held = layers.c.baseline_key.in_(rows), layers.c.baseline_owner == PROVISIONAL
        connection.execute(layers.update().where(*held).values(baseline_owner=SHARED))


def _owners(connection: Connection, run: Run, keys: Collection[str]) -> list[str]:
    """Whose baselines hold a run, the first choice first. The last is the one that it may set."""
    pinned = run.compiler_release == PINNED_VERSION
    if run.job is None:
        return [SHARED] if pinned else [*_job_of_compiler(connection, run), SHARED, PROVISIONAL]
    own = _cell_owner(run.job, run.cell)
    if not _keeps_compilers_apart(connection, run):
        return [SHARED] if pinned else [own, SHARED]
    _take_out_of_shared(connection, run.job, keys)
    if pinned:
        return [SHARED]
    _carry_over(connection, run, keys, own)
    return [own]


def _cell_owner(job: str, cell: str | None) -> str:
    """Such as `nightly --calyx main`. A cell's label has the compiler as the job file names it."""
    option = _COMPILER_OPTION.search(cell or "")
    return job + (option[0] if option else f" --calyx {PINNED_VERSION}")


def _keeps_compilers_apart(connection: Connection, run: Run) -> bool:
    """Whether the job has several compilers, or follows a branch.

    That goes by its definition, since the other cells may not be submitted yet.
    """
    job = connection.scalar(sa.select(job_runs.c.definition).where(job_runs.c.id == run.job_run))
    cells = msgspec.json.decode(job or "{}").get("cells", ())
    several = len({_cell_owner("", cell["label"]) for cell in cells}) > 1
    return several or any(cell.get("branch") for cell in cells)


def _job_of_compiler(connection: Connection, run: Run) -> list[str]:
    """The owner that this compiler is in a job, if any, so that a cell's rerun agrees."""
    query = (
        sa.select(layers.c.baseline_owner)
        .join_from(runs, layers, layers.c.run == runs.c.id)
        .where(runs.c.model == run.model, runs.c.cell.is_not(None))
        .where(runs.c.compiler.startswith(run.compiler[:CONTENT_DIGITS]))
    )
    return list(connection.scalars(query.order_by(runs.c.number.desc()).limit(1)))


def _take_out_of_shared(connection: Connection, job: str, keys: Collection[str]) -> None:
    """Give a job's other compilers the shared baselines that they set while they owned none."""
    query = (
        sa.select(baselines, runs.c.cell)
        .join_from(baselines, runs, runs.c.id == baselines.c.run)
        .where(baselines.c.key.in_(keys), runs.c.job == job)
        .where(runs.c.compiler_release != PINNED_VERSION)
    )
    if rows := [dict(row) for row in connection.execute(query).mappings()]:
        # By run too, since another cell may have just put the release's figure in its place.
        taken = sa.tuple_(baselines.c.key, baselines.c.run).in_(
            [(r["key"], r["run"]) for r in rows]
        )
        connection.execute(baselines.delete().where(taken))
        for row in rows:
            row["key"] += _cell_owner(job, row.pop("cell"))
            del row["accepted"]
        _write(connection, rows, overwrite=True)


def _carry_over(connection: Connection, run: Run, keys: Collection[str], owner: str) -> None:
    """Start a cell's own baselines at the shared ones with which it last passed."""
    last_pass = sa.select(runs.c.id).where(
        runs.c.job == run.job, runs.c.cell == run.cell, runs.c.verdict == Verdict.PASS
    )
    query = sa.select(
        (layers.c.baseline_key + owner).label("key"),
        sa.func.coalesce(layers.c.baseline_cycles, layers.c.cycles).label("cycles"),
        layers.c.run,
        layers.c.name.label("layer"),
    ).where(
        layers.c.run == last_pass.order_by(runs.c.number.desc()).limit(1).scalar_subquery(),
        layers.c.baseline_key.in_(keys),
        layers.c.baseline_owner == SHARED,
    )
    if not run.compiler_flags:
        _write(connection, list(map(dict, connection.execute(query).mappings())), overwrite=False)


def _missing_notice(run: Run, result: RunResult) -> str | None:
    """Tells a run that it has no baseline and sets none, and why."""
    measured = measured_layers(result)
    provisional = any(layer.baseline_owner == PROVISIONAL for layer in measured)
    accept = f"`farm baseline accept {run.id}` makes its cycles the baseline"
    if all(layer.baseline_cycles is not None for layer in measured):
        if not provisional:
            return None
        reason = "it was held instead to the first pass of another compiler than the pinned release"
    elif run.compiler_flags:
        reason = "a run with --calyx-flags sets none"
    elif result.verdict is not Verdict.PASS:
        return "this run has no baseline for its cycles, and sets none, since it did not pass"
    elif provisional:
        reason = (
            "it sets none, since its compiler is not the pinned release; "
            "until there is one, later runs of other compilers are held to this run"
        )
    else:
        return None
    return f"this run has no baseline for its cycles, and {reason}; {accept}"


def _former_cycles(connection: Connection, run: Run, owners: Sequence[str]) -> dict[str, int]:
    """For each layer name, the baseline of the newest run of the same series that has one."""
    recent = (
        sa.select(runs.c.id, runs.c.number)
        .where(runs.c.series == run.series, IS_CHECK)
        .order_by(runs.c.number.desc())
        .limit(_RUNS_SEARCHED)
        .subquery()
    )
    query = (
        sa.select(layers.c.name, baselines.c.cycles)
        .join_from(recent, layers, layers.c.run == recent.c.id)
        .join(baselines, BASELINE_OF_LAYER)
        .where(layers.c.baseline_owner.in_(owners))
        .order_by(recent.c.number)
    )
    return {row.name: row.cycles for row in connection.execute(query)}


def _cycles(connection: Connection, keys: Collection[str]) -> dict[str, int]:
    query = sa.select(baselines.c.key, baselines.c.cycles).where(baselines.c.key.in_(keys))
    return {row.key: row.cycles for row in connection.execute(query)}


def _row(key: str, layer: LayerResult, run_id: str) -> dict[str, object]:
    return {"key": key, "cycles": layer.cycles, "run": run_id, "layer": layer.name}


def _write(connection: Connection, rows: list[dict[str, object]], *, overwrite: bool) -> None:
    insert = upsert(connection, baselines).values(accepted=Now())
    moved = {name: insert.excluded[name] for name in ("cycles", "run", "layer", "accepted")}
    update = insert.on_conflict_do_update(index_elements=["key"], set_=moved)
    if rows:
        # In the order of their keys, so that two transactions cannot deadlock.
        ordered = sorted(rows, key=lambda row: str(row["key"]))
        connection.execute(update if overwrite else insert.on_conflict_do_nothing(), ordered)


def list_baselines(connection: Connection, model: str | None = None) -> list[Baseline]:
    """The baselines that the newest measurement of each layer of each series is held to."""
    newest = (
        sa.select(sa.func.max(runs.c.number).label("number"), layers.c.name)
        .join_from(runs, layers, layers.c.run == runs.c.id)
        .join(baselines, BASELINE_OF_LAYER)
        .where(IS_CHECK, layers.c.verdict.in_(EXACT), *([of_model(model)] if model else []))
        .where(layers.c.baseline_owner != PROVISIONAL)
        .group_by(runs.c.series, layers.c.name, layers.c.baseline_owner)
        .subquery()
    )
    query = (
        sa.select(
            *(baselines.c[name] for name in ("cycles", "run", "accepted")),
            layers.c.baseline_key.label("key"),
            layers.c.baseline_owner.label("owner"),
            runs.c.model,
            runs.c.command,
            runs.c.id.label("last_run"),
            layers.c.name.label("layer"),
            layers.c.cycles.label("last_cycles"),
        )
        .join_from(newest, runs, runs.c.number == newest.c.number)
        .join(layers, (layers.c.run == runs.c.id) & (layers.c.name == newest.c.name))
        .join(baselines, BASELINE_OF_LAYER)
        .order_by(runs.c.model, runs.c.series, layers.c.position)
    )
    found = [
        Baseline(label=series_label(row.pop("command")), **row)
        for row in map(dict, connection.execute(query).mappings())
    ]
    return sorted(found, key=lambda baseline: (baseline.label, baseline.owner))
