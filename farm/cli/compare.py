from contextlib import closing

import click
from msgspec import structs

from farm.artifacts import Workspace
from farm.cli.following import json_option
from farm.cli.printing import print_columns, print_json, say
from farm.errors import InputError
from farm.report import Change, LayerChange, RunComparison, compare_runs, count, relative_change
from farm.store import find_run, open_database, previous_run
from farm.verdict import Verdict


@click.command()
@click.argument("first", metavar="RUN")
@click.argument("second", metavar="[RUN]", required=False)
@json_option
def compare(first: str, second: str | None, as_json: bool) -> None:
    """Show what changed from the first run to the second.

    One run alone is compared with the one before it in its history.
    """
    with closing(open_database(Workspace().home)) as database, database.read() as connection:
        before, after = find_run(connection, first), find_run(connection, second or first)
        if second is None:
            if (previous := previous_run(connection, after)) is None:
                raise InputError(f"run {after.id} is the first of its kind; name two runs")
            before = previous
        comparison = compare_runs(connection, before, after)
    if as_json:
        print_json(comparison)
    else:
        _print(comparison)


def _print(comparison: RunComparison) -> None:
    say(f"run {comparison.run.before} -> {comparison.run.after}")
    for name, change in comparison.settings.items():
        say(f"  {name.replace('_', ' ')}: {_setting(change.before)} -> {_setting(change.after)}")
    if not comparison.settings:
        say("  with the same options, compiler and tools")
    say()
    rows = [("layer", "before", "after", "change", "verdict", "")]
    rows += [
        (layer.name, *_figures(layer.cycles), _verdicts(layer.verdict), _remarks(layer))
        for layer in comparison.layers
    ]
    rows.append(("all cycles", *_figures(comparison.cycles), _verdicts(comparison.verdict), ""))
    area = comparison.area
    if area.before or area.after:
        sides = [structs.astuple(s) if s else (None,) * 4 for s in (area.before, area.after)]
        for name, *pair in zip(("LUTs", "flip-flops", "DSPs", "block RAMs"), *sides, strict=True):
            rows.append((name, *_figures(Change(*pair)), "", ""))
    print_columns(rows, right={1, 2, 3})


def _setting(value: object) -> str:
    return "none" if value in (None, "", ()) else str(value)


def _figures(change: Change[int]) -> tuple[str, str, str]:
    if not (change.before or change.after):
        return "", "", ""
    return count(change.before), count(change.after), relative_change(change.before, change.after)


def _verdicts(change: Change[Verdict]) -> str:
    after = change.after or "absent"
    return f"{change.before or 'absent'} -> {after}" if change.differs else after


def _remarks(layer: LayerChange) -> str:
    remarks = ["another design"] if layer.same_design is False else []
    if (wrong := layer.mismatches).before or wrong.after:
        remarks.append(f"mismatches {wrong.before or 0:,} -> {wrong.after or 0:,}")
    error = layer.error
    if error.before is not None and error.after is not None:
        before, after = f"{error.before:.1e}", f"{error.after:.1e}"
        remarks += [f"error {before} -> {after}"] * (before != after)
    return ", ".join(remarks)
