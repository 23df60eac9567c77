"""The files of a reduced case: a test in Calyx's own format, the model, and a bug report."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath

from msgspec import structs

from farm.artifacts import Artifacts
from farm.diagnose.cases import Case, observe, simulations_to_rerun
from farm.errors import InputError
from farm.execute import Context, Observation, write_test
from farm.frontend import Handover, Piece
from farm.graph import parse_dtype
from farm.models import Model, save_graph
from farm.numerics import quantize
from farm.plan import Request, make_plan
from farm.verdict import Blame, Reduction, Size, Verdict

STEM = "reduced"
MODEL = f"{STEM}.json"
REPORT = "report.md"
LOG = "front-end.log"
_HANDOVER = "layer"


def store_test(case: Case, artifacts: Artifacts, model: Model | None) -> dict[str, str]:
    """The failing tile's files as artifacts, by name. A user's own imports keep their places."""
    program = case.program
    tile = structs.replace(case.tile, expected_cycles=case.cycles)
    with artifacts.scratch() as folder:
        stem = folder / _stem(case)
        stem.parent.mkdir(parents=True, exist_ok=True)
        write_test(structs.replace(case.simulation, tile=tile), case.reference, artifacts, stem)
        if model:
            save_graph(model, folder / MODEL)
        return program.exported(artifacts) | _stored(folder, artifacts)


def store_handover(model: Model, case: Case, artifacts: Artifacts) -> dict[str, str]:
    """A front end's reduced model, and the folder that it is given for the model's last op."""
    graph, node = model.graph, model.graph.nodes[-1]
    assert case.origin
    held = quantize(graph, parse_dtype(case.origin.spec.format), fold=False).graph
    types = [held.tensors[name].number for name in (*node.inputs, node.output)]
    with artifacts.scratch() as folder:
        save_graph(model, folder / MODEL)
        (folder / _HANDOVER).mkdir()
        Handover.of(Piece.of(graph, node), types).write(folder / _HANDOVER)
        return _stored(folder, artifacts)


def _stored(folder: Path, artifacts: Artifacts) -> dict[str, str]:
    written = sorted(path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): artifacts.put_file(path) for path in written}


def snapshot_request(case: Case) -> Request:
    """What submits the test, from the folder of its files."""
    stem, was = _stem(case), case.request
    hangs = case.failure.symptom.verdict is Verdict.HANG
    return Request(
        model=f"{stem}.futil",
        input=f"{stem}.futil.data",
        expect=f"{stem}.expect",
        target=was.target,
        runtime=was.runtime,
        calyx=was.calyx,
        calyx_flags=was.calyx_flags,
        cycle_limit=case.tile.cycle_limit if hangs else None,
        simulator=was.simulator,
        cocotb_tests=was.cocotb_tests,
    )


def read_back(case: Case, files: Mapping[str, str], context: Context) -> Observation:
    """Runs the files as `farm submit` would."""
    request = snapshot_request(case)
    with context.artifacts.scratch() as folder:
        copy_artifacts(files, context.artifacts, folder)
        places = {key: str(folder / getattr(request, key)) for key in ("model", "input", "expect")}
        plan = make_plan(structs.replace(request, **places), context.workspace, case.build.compiler)
    (tile,) = plan.tiles.values()
    return observe(
        replace(
            case,
            simulations=simulations_to_rerun(plan.simulations),
            cycles=tile.expected_cycles,
            exact_cycles=True,
        ),
        context,
    )


def copy_artifacts(files: Mapping[str, str], artifacts: Artifacts, folder: Path) -> None:
    try:
        for name, digest in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(artifacts.path(digest).read_bytes())
    except OSError as error:
        raise InputError(
            f"cannot write to {folder}: {error.strerror}; choose another --out"
        ) from error


def _stem(case: Case) -> PurePosixPath:
    return PurePosixPath(case.program.file).with_name(STEM)


_DIFF_LINES = 60


def describe_size(size: Size) -> str:
    parts = [
        f"{size.elements:,} element{'s' * (size.elements != 1)}",
        *[f"{size.lines:,} lines of Calyx"] * bool(size.lines),
    ]
    if size.ops:
        parts.insert(0, f"1 op ({size.ops[0]})" if len(size.ops) == 1 else f"{len(size.ops)} ops")
    return ", ".join(parts)


def write_report(
    reduction: Reduction, case: Case, blame: Blame | None, expectation: str, origin: str
) -> str:
    """The bug report. `expectation` says where the snapshot is from, and `origin` what was run."""
    compiler, request = case.build.compiler, snapshot_request(case)
    culprits = " and ".join((*blame.passes, *blame.primitives)) if blame else ""
    title = f"{reduction.verdict} in {culprits}" if culprits else str(reduction.verdict)
    flags = f"{request.calyx_flags} " if request.calyx_flags else ""
    commands = [reduction.command, f"calyx {request.model} {flags}-b verilog  # its Verilog"]
    subject = f"Calyx {compiler.name}"
    if blame and blame.cause == "front-end":
        subject = f"{case.front_end[:1].upper()}{case.front_end[1:]}"
        commands[1] = f"# The front end is given the folder {_HANDOVER}."
    parts = [
        f"# {subject}: {title}",
        f"The test has {describe_size(reduction.after)}. {expectation}".rstrip(),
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
