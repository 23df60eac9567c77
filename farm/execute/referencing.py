"""The reference task: TVM in a child process, since it can die on a signal."""

import os
import sys
import time
from functools import cache
from importlib.metadata import version
from pathlib import Path

import msgspec
import psutil

import farm
from farm.artifacts import Artifacts
from farm.errors import InfrastructureError, ReferenceRunError
from farm.hashing import hash_fields, hash_file
from farm.plan import ReferenceResult
from farm.reference import Reference, ReferenceSpec
from farm.toolchain import Command, run_process
from farm.verdict import Failure, Verdict

_CODE = ("graph/**/*.py", "numerics/*.py", "reference/*.py")
_KILLED = -9
# Every tile waits for the reference, so it may use all cores. Builds run beside it, so its
# threads must neither spin nor pin themselves.
_THREADS = {
    "TVM_NUM_THREADS": str(len(os.sched_getaffinity(0))),
    "TVM_BIND_THREADS": "0",
    "TVM_THREAD_POOL_SPIN_COUNT": "0",
    "OPENBLAS_NUM_THREADS": "1",
}


@cache
def _reference_identity() -> str:
    """A changed op or generator must not be answered from the old one's tensors."""
    package = Path(farm.__file__).parent
    files = sorted(path for pattern in _CODE for path in package.glob(pattern))
    libraries = [version(name) for name in ("apache-tvm", "numpy", "onnxruntime")]
    return hash_fields([hash_file(path) for path in files], libraries)


def run_reference(
    spec: ReferenceSpec, artifacts: Artifacts, reuse: bool
) -> ReferenceResult | Failure:
    key = hash_fields("reference", spec, _reference_identity())
    if reuse and (known := artifacts.recall(key, Reference)):
        return ReferenceResult(reference=artifacts.put_record(known), seconds=0, reused=True)
    for given in filter(None, (*spec.values.values(), spec.onnx)):
        artifacts.path(given)
    started = time.monotonic()
    outcome = _ask_child(spec, artifacts)
    if isinstance(outcome, Failure):
        if outcome.verdict == Verdict.INFRASTRUCTURE:
            raise InfrastructureError(outcome.message)
        return outcome
    artifacts.remember(key, outcome, outcome.artifacts())
    seconds = time.monotonic() - started
    return ReferenceResult(reference=artifacts.put_record(outcome), seconds=seconds, reused=False)


def require_reference(outcome: ReferenceResult | Failure, artifacts: Artifacts) -> Reference:
    """For a caller that has no verdict to put a failure in."""
    if isinstance(outcome, Failure):
        raise ReferenceRunError(outcome.message)
    return artifacts.record(outcome.reference, Reference)


def _ask_child(spec: ReferenceSpec, artifacts: Artifacts) -> Reference | Failure:
    with artifacts.scratch() as folder:
        answer = folder / "answer.json"
        arguments = [str(artifacts.root), artifacts.put_record(spec), str(answer)]
        command = Command(
            [sys.executable, "-P", "-m", "farm.execute.reference_child", *arguments],
            folder,
            environment=_THREADS,
            seconds=6 * 3600,
            memory_bytes=psutil.virtual_memory().total,
        )
        outcome = run_process(command)
        if outcome.exit_code == 0:
            answered: Reference | Failure
            answered = msgspec.json.decode(answer.read_bytes(), type=Reference | Failure)
            return answered
    last = outcome.log.strip().rpartition("\n")[2]
    if outcome.exit_code == _KILLED or last.startswith(("OSError", "MemoryError")):
        raise InfrastructureError(
            f"TVM was stopped: {last or 'killed'}; check free disk and memory"
        )
    reason = f"died on signal {-outcome.exit_code}" if outcome.exit_code < 0 else f"failed: {last}"
    return Failure(
        Verdict.REFERENCE_ERROR, f"TVM {reason}", artifacts.put_bytes(outcome.log.encode())
    )
