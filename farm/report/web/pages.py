"""Renders the templates, for the server and for files, with the filters that word their values."""

import functools
import re
import time
from datetime import UTC, datetime
from urllib.parse import quote, urlencode

import jinja2
from markupsafe import Markup

from farm.numerics import UNBOUNDED_ERROR
from farm.report.formats import relative_change
from farm.report.schedules import series_name
from farm.report.web import charts
from farm.store import EMULATED, Run
from farm.verdict import EXACT, Verdict

POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'self'"
"""No script can run, even if some text were to escape."""

MEANINGS = {
    Verdict.PASS: "Every tile ran, and the hardware agrees with the reference.",
    Verdict.UNSUPPORTED: "The request, or a test of the suite, was refused.",
    Verdict.MISMATCH: "The hardware differs from the reference, or misuses a memory.",
    Verdict.HANG: "The hardware reached its cycle limit.",
    Verdict.BUILD_ERROR: "The design was refused by Calyx, the simulator or synthesis.",
    Verdict.REFERENCE_ERROR: "TVM crashed, or disagrees with onnxruntime.",
    Verdict.INFRASTRUCTURE: "A fault of the farm kept the check from finishing.",
    Verdict.CANCELLED: "The run was stopped before every tile ran.",
    Verdict.INCOMPLETE: "Not every tile ran.",
    Verdict.IMPRECISE: "The hardware is exact, but the number format loses too much.",
    Verdict.VACUOUS: "The check proves little: it compared only constant or unwritten data.",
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


def render(template: str, *, served: bool = True, **values: object) -> str:
    """Render a template. A page that is not `served` has no link to any other."""
    page = _environment().get_template(f"{template}.html")
    return page.render(served=served, now=time.time(), **values)


def url(*path: str, **query: object) -> str:
    """A link to a page of this server, with its parts quoted."""
    given = {name: value for name, value in query.items() if value not in (None, "")}
    address = "/" + "/".join(quote(part, safe="") for part in path)
    return f"{address}?{urlencode(given)}" if given else address


def prose(message: str) -> Markup:
    """A message, escaped, with what it has in backquotes set as code."""
    pieces = enumerate(re.split(r"`([^`\n]+)`", message))
    code = Markup("<code>{}</code>")
    return Markup().join(code.format(piece) if at % 2 else piece for at, piece in pieces)


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    filters = (
        *(status, tone, glyph, compiler_name, series_name),
        *(number, counted, short, error, change),
        *(span, moment, charts.shades, prose),
    )
    environment.filters.update({function.__name__: function for function in filters})
    environment.globals.update(
        url=url, POLICY=POLICY, MEANINGS=MEANINGS, EMULATED=EMULATED, EXACT=EXACT
    )
    return environment


def status(run: Run) -> str:
    return run.verdict or run.state


def tone(state: str) -> str:
    """The CSS class that colours a verdict or a state."""
    return next((name for name, states in _TONES.items() if state in states), "idle")


def glyph(state: str) -> str:
    """The sign that stands beside a colour."""
    return _GLYPHS[tone(state)]


def compiler_name(run: Run) -> str:
    return " ".join(filter(None, (run.compiler_name, run.compiler_flags)))


def number(value: float) -> str:
    return f"{value:,.1f}" if value % 1 else f"{int(value):,}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def short(value: float) -> str:
    """A number to three digits, with k, M or G."""
    for unit, size in (("G", 1e9), ("M", 1e6), ("k", 1e3)):
        if value >= size * 0.9995:
            return f"{value / size:.3g} {unit}" if value < 9.995e11 else f"{value:.2e}"
    return f"{value:.3g}"


def error(value: float) -> str:
    """A relative error as a page shows it."""
    if value >= UNBOUNDED_ERROR:
        return "unbounded"
    return f"{value:.1e}".replace("e-0", "e-") if 0 < value < 0.01 else f"{value:.3g}"


def change(cycles: int, baseline: int | None) -> str:
    """The change of cycles against a baseline, or nothing if there is none."""
    if not (cycles and baseline) or cycles == baseline:
        return ""
    return relative_change(baseline, cycles)


def span(seconds: float) -> str:
    """A span of time in its largest sensible unit."""
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} s" if seconds >= 10 else f"{max(seconds, 0):.1f} s"


def moment(epoch: float, pattern: str = "%Y-%m-%d %H:%M %Z") -> str:
    """A timestamp in the server's time zone."""
    return datetime.fromtimestamp(epoch, UTC).astimezone().strftime(pattern)
