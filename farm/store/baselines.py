"""The accepted cycle counts."""

import sqlalchemy as sa

from farm.store.database import Now, upsert
from farm.store.runs import IS_CHECK, Run, RunKind
from farm.store.schema import baselines, layers, runs
from farm.verdict import RunResult, Verdict, apply_baselines, measured_layers

_RUNS_SEARCHED = 200


def judge_cycles(connection: sa.Connection, run: Run, result: RunResult) -> RunResult:
    """Compare a run with the baselines. A pass with default flags sets those that are missing."""
    if run.kind is not RunKind.CHECK:
        return result
    accepted = accepted_cycles(connection, result)
    unknown = any(layer.baseline_key not in accepted for layer in measured_layers(result))
    result = apply_baselines(result, accepted, _former_cycles(connection, run) if unknown else {})
    if unknown and result.verdict is Verdict.PASS and not run.compiler_flags:
        insert = upsert(connection, baselines).values(accepted=Now())
        connection.execute(insert.on_conflict_do_nothing(), _rows(result))
    return result


def accepted_cycles(connection: sa.Connection, result: RunResult) -> dict[str, int]:
    """The present baselines of a run's layers, by key."""
    keys = {layer.baseline_key for layer in measured_layers(result)}
    query = sa.select(baselines.c.key, baselines.c.cycles).where(baselines.c.key.in_(keys))
    return {key: cycles for key, cycles in connection.execute(query)}  # noqa: C416


def accept_baselines(connection: sa.Connection, result: RunResult) -> None:
    """Make the cycles of a run's measured layers the baselines, whether they are more or fewer."""
    if rows := _rows(result):
        insert = upsert(connection, baselines).values(accepted=Now())
        moved = {name: insert.excluded[name] for name in ("cycles", "run", "layer", "accepted")}
        connection.execute(insert.on_conflict_do_update(index_elements=["key"], set_=moved), rows)


def _rows(result: RunResult) -> list[dict[str, object]]:
    """Sorted by key, so that two transactions cannot deadlock."""
    by_key = {layer.baseline_key or "": layer for layer in measured_layers(result)}
    return [
        {"key": key, "cycles": layer.cycles, "run": result.run, "layer": layer.name}
        for key, layer in sorted(by_key.items())
    ]


def _former_cycles(connection: sa.Connection, run: Run) -> dict[str, int]:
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
        .join(baselines, baselines.c.key == layers.c.baseline_key)
        .order_by(recent.c.number)
    )
    return {row.name: row.cycles for row in connection.execute(query)}
