"""Numbers, times and verdicts as the pages say them."""

from datetime import UTC, datetime

from farm.numerics import UNBOUNDED_ERROR
from farm.report.formats import relative_change
from farm.store import Run
from farm.verdict import Verdict

MEANINGS = {
    Verdict.PASS: "Every tile ran, and the hardware equals the reference bit for bit.",
    Verdict.UNSUPPORTED: "The request was refused before any work.",
    Verdict.MISMATCH: "The hardware differs from the reference, or misuses a memory.",
    Verdict.HANG: "The hardware reached its cycle limit.",
    Verdict.BUILD_ERROR: "The design was refused by Calyx, the simulator or synthesis.",
    Verdict.REFERENCE_ERROR: "TVM crashed, or disagrees with onnxruntime.",
    Verdict.INFRASTRUCTURE: "A fault of the farm kept the check from finishing.",
    Verdict.CANCELLED: "The run was stopped before every tile ran.",
    Verdict.INCOMPLETE: "Not every tile ran.",
    Verdict.IMPRECISE: "The hardware is exact, but the number format loses too much.",
    Verdict.VACUOUS: "A layer is almost constant on this data, so the check proves little.",
    Verdict.SLOWER: "The hardware is exact, but takes more cycles than its baseline.",
}

_TONES = {
    "good": ("pass", "healthy", "good"),
    "bad": ("mismatch", "hang", "build-error", "quarantined", "abandoned", "bad"),
    "warn": ("imprecise", "vacuous", "slower", "unsupported", "reference-error", "infrastructure"),
    "busy": ("queued", "running", "checking"),
}
# Colour is never the only sign.
_GLYPHS = {"good": "✓", "bad": "✕", "warn": "!", "busy": "…", "idle": "·"}


def status(run: Run) -> str:
    return run.verdict or run.state


def tone(state: str) -> str:
    return next((name for name, states in _TONES.items() if state in states), "idle")


def glyph(state: str) -> str:
    return _GLYPHS[tone(state)]


def compiler_name(run: Run) -> str:
    build = run.compiler_commit or run.compiler
    return " ".join(filter(None, (run.compiler_version, build[:7], run.compiler_flags)))


def number(value: float) -> str:
    return f"{value:,.1f}" if value % 1 else f"{int(value):,}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def short(value: float) -> str:
    for unit, size in (("G", 1e9), ("M", 1e6), ("k", 1e3)):
        if value >= size * 0.9995:
            return f"{value / size:.3g} {unit}" if value < 9.995e11 else f"{value:.2e}"
    return f"{value:.3g}"


def error(value: float) -> str:
    if value >= UNBOUNDED_ERROR:
        return "unbounded"
    return f"{value:.1e}".replace("e-0", "e-") if 0 < value < 0.01 else f"{value:.3g}"


def change(cycles: int, baseline: int | None) -> str:
    """Empty where there is no change to tell."""
    if not (cycles and baseline) or cycles == baseline:
        return ""
    return relative_change(baseline, cycles)


def span(seconds: float) -> str:
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} s" if seconds >= 10 else f"{max(seconds, 0):.1f} s"


def moment(epoch: float, pattern: str = "%Y-%m-%d %H:%M %Z") -> str:
    return datetime.fromtimestamp(epoch, UTC).astimezone().strftime(pattern)
