"""A run as a table of layers and one verdict."""

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from farm.errors import printable
from farm.report.formats import explanation
from farm.verdict import Guess, LayerResult, RunResult, Verdict

# Wide enough that a log or a pipe gets whole names.
_UNLIMITED = 10_000


def plain(text: str) -> Text:
    """Text for rich with no markup, and with its control characters spelled out."""
    return Text(printable(text, keep="\n\t"))


def verdict_text(verdict: Verdict) -> Text:
    color = {0: "green", 1: "red"}.get(verdict.exit_code, "yellow")
    return Text(verdict.value, style=f"bold {color}")


def print_run(result: RunResult, console: Console) -> None:
    """Print a run's table of layers, its notices and its verdict."""

    def say(*parts: str | Text) -> None:
        texts = (plain(part) if isinstance(part, str) else part for part in parts)
        console.print(Text.assemble(*texts), soft_wrap=True)

    if result.layers:
        width = console.width if console.is_terminal else _UNLIMITED
        for line in console.render_lines(
            _table(result), console.options.update(width=width), pad=False
        ):
            say(Text.assemble(*((part.text, part.style or "") for part in line)))
        say("")
    for ranking in result.rankings:
        say(f"top classes of {ranking.output}[{ranking.sample}]")
        say(f"  hardware  {_guesses(ranking.hardware)}")
        say(f"  TVM       {_guesses(ranking.reference)}")
        if ranking.witness:
            say(f"  {ranking.witness:8}  {_guesses(ranking.witnessed)}")
    for agreement in result.agreements:
        say(str(agreement))
    for notice in result.notices:
        say(Text("note: ", style="yellow"), notice)
    say(verdict_text(result.verdict), f": {_summary(result)}")
    if result.message:
        say(f"  {result.message}")
    culprits = (layer for layer in result.layers if layer.verdict == result.verdict)
    if command := next((layer.reproduce for layer in culprits if layer.reproduce), None):
        say(f"  reproduce with: {command}")
    for test in result.failed_tests:
        if result.message != f"{test.name}: {test.message}":
            say(f"  {explanation(test)}")


def _summary(result: RunResult) -> str:
    compared = sum(layer.compared for layer in result.layers)
    parts = [result.model]
    if result.format:
        parts[0] += f" in {result.format}"
    if result.target:
        parts[0] += f" on {result.target}"
    if compared:
        parts.append(f"{compared:,} elements compared, {result.cycles:,} cycles")
    if result.run:
        parts.append(f"run {result.run}")
    return ", ".join(parts)


def _guesses(guesses: tuple[Guess, ...]) -> str:
    return ", ".join(f"{guess.label} ({guess.score:.4g})" for guess in guesses)


def _table(result: RunResult) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    table.add_column("layer", overflow="fold")
    if result.has_mixed_formats:
        table.add_column("factors", no_wrap=True)
        table.add_column("format", no_wrap=True)
    for heading in ("MACs", "cycles", "mismatches", "error", "saturations"):
        table.add_column(heading, justify="right", no_wrap=True)
    table.add_column("verdict")
    for layer in result.layers:
        verdict = verdict_text(layer.verdict)
        if remarks := _remarks(layer):
            verdict = Text.assemble(verdict, (f" ({', '.join(remarks)})", "dim"))
        table.add_row(
            plain(layer.name),
            *[", ".join(layer.factors), layer.format] * result.has_mixed_formats,
            f"{layer.macs:,}" if layer.macs else "",
            f"{layer.cycles:,}" if layer.tiles else "",
            f"{layer.mismatches:,}" if layer.compared else "",
            "" if layer.error is None else f"{layer.error:.1e}",
            f"{layer.saturations:,}" if layer.compared else "",
            verdict,
        )
    return table


def _remarks(layer: LayerResult) -> list[str]:
    remarks = ["view"] * layer.view + ["reused"] * layer.reused
    if layer.baseline_cycles and layer.cycles and layer.cycles != layer.baseline_cycles:
        remarks.append(f"{layer.cycles - layer.baseline_cycles:+,} cycles")
    return remarks
