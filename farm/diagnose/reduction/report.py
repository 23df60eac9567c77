"""The bug report that goes with a reduced test."""

import re

from farm.diagnose.cases import Case
from farm.diagnose.reduction.files import snapshot_request
from farm.verdict import Blame, Reduction, Size

_DIFF_LINES = 60


def describe_size(size: Size) -> str:
    parts = [
        f"{size.elements:,} element{'s' * (size.elements != 1)}",
        f"{size.lines:,} lines of Calyx",
    ]
    if size.ops:
        parts.insert(0, f"1 op ({size.ops[0]})" if len(size.ops) == 1 else f"{len(size.ops)} ops")
    return ", ".join(parts)


def write_report(
    reduction: Reduction, case: Case, blame: Blame | None, expectation: str, origin: str
) -> str:
    """`expectation` says where the snapshot comes from, and `origin` is the first command."""
    compiler, request = case.build.compiler, snapshot_request(case)
    culprits = " and ".join((*blame.passes, *blame.primitives)) if blame else ""
    title = f"{reduction.verdict} in {culprits}" if culprits else str(reduction.verdict)
    flags = f"{request.calyx_flags} " if request.calyx_flags else ""
    commands = [reduction.command, f"calyx {request.model} {flags}-b verilog  # its Verilog"]
    parts = [
        f"# Calyx {compiler.name}: {title}",
        f"The test has {describe_size(reduction.after)}. {expectation}",
        "## To reproduce",
        _fenced("\n".join(commands), "sh"),
        "## What happens",
        _fenced(reduction.message),
    ]
    if not reduction.confirmed:
        parts.append("When read back, the test did not fail in this way.")
    if blame:
        parts += ["## Cause", _fenced(blame.summary)]
        parts += [_fenced(e.excerpt(_DIFF_LINES), "diff") for e in blame.effects if e.diff]
    parts += ["## Where it was found", f"In a case of {describe_size(reduction.before)}:"]
    return "\n\n".join([*parts, _fenced(origin, "sh")]) + "\n"


def _fenced(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"
