"""Turns the layers that a change broke into findings, each with its pass and its reduced test."""

import logging
import re
import time
from collections.abc import Iterator
from pathlib import Path

from msgspec import structs

from farm.diagnose import DEFAULT_SECONDS, Diagnosis, copy_artifacts, diagnosis_task
from farm.execute import Executor, defect
from farm.explore import Finding
from farm.gate.contrast import BrokenLayer
from farm.toolchain import Compiler
from farm.verdict import Failure

logger = logging.getLogger(__name__)

# A diagnosis stops this long before the deadline, so that its result still arrives.
_SETTLING_SECONDS = 1.5


def explain(
    regressions: list[BrokenLayer],
    executor: Executor,
    base: Compiler,
    folder: Path,
    deadline: float,
    reduce: bool,
) -> list[Finding]:
    """A finding for each kind of failure, diagnosed as far as the monotonic `deadline` allows."""
    kinds: dict[object, BrokenLayer] = {}
    for each in sorted(regressions, key=lambda each: each.layer.seconds):
        failure = Failure(each.layer.verdict, each.layer.message)
        kinds.setdefault(defect("", failure).symptom, each)
    examples = {each.name: each for each in kinds.values()}
    found = dict(_diagnose(examples, executor, base, deadline, reduce))
    if reduce:
        # What cannot be reduced may still be blamed.
        rest = {name: each for name, each in examples.items() if name not in found}
        found |= _diagnose(rest, executor, base, deadline, reduce=False)
    findings: dict[object, Finding] = {}
    for name, each in examples.items():
        place = folder / re.sub(r"[^\w.]+", "-", name).strip("-")[-100:]
        finding = _finding(each, found.get(name, Diagnosis()), place, executor)
        findings.setdefault((finding.verdict, finding.passes or name), finding)
    return list(findings.values())


def _diagnose(
    examples: dict[str, BrokenLayer],
    executor: Executor,
    base: Compiler,
    deadline: float,
    reduce: bool,
) -> Iterator[tuple[str, Diagnosis]]:
    seconds = deadline - time.monotonic()
    options = {"base": base, "reduce": reduce, "seconds": 2 * DEFAULT_SECONDS}
    options["deadline"] = time.time() + seconds - _SETTLING_SECONDS
    tasks = [
        diagnosis_task(name, each.run, executor, layer=each.layer.name, **options)
        for name, each in examples.items()
        if each.run and seconds > _SETTLING_SECONDS
    ]
    for task, result in executor.run(tasks, seconds):
        if isinstance(result, Failure):
            logger.info("%s is left as it is: %s", task.id, result.message)
        else:
            yield task.id, executor.context.record(result, Diagnosis)


def _finding(
    regression: BrokenLayer, found: Diagnosis, folder: Path, executor: Executor
) -> Finding:
    layer, blame, artifacts = regression.layer, found.blame, executor.context.artifacts
    untried = "it was not blamed" + ", since the time ran out" * bool(regression.run)
    message = f"{layer.message}\n{blame.summary if blame else untried}"
    log = artifacts.text(layer.log) if layer.log else ""
    files = {"case.log": artifacts.put_bytes(f"{layer.reproduce}\n{message}\n\n{log}".encode())}
    copy_artifacts(files | (found.reduction.files if found.reduction else {}), artifacts, folder)
    request = found.request and structs.replace(
        # A test finds its data and its snapshot beside it.
        found.request,
        model=str(folder / found.request.model),
        input=None,
        expect=None,
    )
    return Finding(
        signature=f"{layer.verdict}: {regression.name}",
        verdict=layer.verdict,
        message=message,
        cases=(),
        folder=str(folder),
        command=request.command() if request else layer.reproduce,
        reduced=bool(found.reduction),
        passes=blame.passes if blame else (),
        request=request,
    )
