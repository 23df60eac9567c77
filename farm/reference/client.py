"""The farm's end of the TVM process. TVM runs apart, since it can die on a signal."""

import math
import os
import select
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from importlib.metadata import version
from pathlib import Path
from signal import SIGKILL
from typing import TypeVar

import msgspec
import psutil

from farm.artifacts import Artifacts
from farm.errors import InfrastructureError, ReferenceRunError
from farm.hashing import hash_fields, hash_file
from farm.reference.records import (
    ApplyPass,
    Compute,
    ListPasses,
    PassList,
    PassResult,
    Question,
    Reference,
    ReferenceSpec,
)
from farm.toolchain import (
    POLL_SECONDS,
    Command,
    ProcessResult,
    cancel_scope,
    raise_if_cancelled,
    run_process,
)
from farm.verdict import Failure, Verdict

SOURCES = ("graph", "numerics", "reference", "hashing.py")
"""The farm's own code that decides what a reference holds."""
_LIBRARIES = ("apache-tvm", "apache-tvm-ffi", "numpy", "onnx", "onnxruntime")

# TVM never frees the code that it compiles.
_QUESTIONS_PER_PROCESS = 100
_ANSWER_HOURS = 6

_Answer = TypeVar("_Answer", Reference, PassList, PassResult)

_started_early: dict[Path, "_Child"] = {}
"""Processes that nobody has asked yet, by their store."""


class TvmProcess:
    """Answers questions about models, one at a time. Threads may share it.

    The process starts at the first question and serves many, since starting TVM takes longer than
    a small network does. One that dies is replaced.
    """

    def __init__(self, artifacts: Artifacts) -> None:
        self._artifacts = artifacts
        self._child: _Child | None = None
        self._turn = threading.Lock()

    def cached(self, spec: ReferenceSpec) -> Reference | None:
        return self._artifacts.recall(_key(spec), Reference)

    def compute(self, spec: ReferenceSpec) -> Reference | Failure:
        """Runs a model in floats and in integers, and caches the tensors."""
        # Here a lost input is raised as such, and not as a fault of TVM.
        for given in spec.artifacts():
            self._artifacts.path(given)
        answer = self._ask(Compute(spec), Reference)
        if isinstance(answer, Reference):
            self._artifacts.remember(_key(spec), answer, answer.artifacts())
        return answer

    def reference(self, spec: ReferenceSpec) -> Reference:
        """The cached or newly computed reference. Raises ReferenceRunError."""
        return self.cached(spec) or _required(self.compute(spec))

    def relax_passes(self) -> dict[str, bool]:
        """Every Relax pass, and whether it can be made without arguments."""
        return _required(self._ask(ListPasses(), PassList)).passes

    def apply(self, spec: ReferenceSpec, relax_pass: str = "") -> PassResult | Failure:
        """Runs a model as one Relax function, with one pass added to TVM's pipeline."""
        return self._ask(ApplyPass(spec, relax_pass), PassResult)

    def close(self) -> None:
        child, self._child = self._child, None
        if child:
            child.close()

    def _ask(self, question: Question, kind: type[_Answer]) -> _Answer | Failure:
        with self._turn:
            raise_if_cancelled()
            if self._child and self._child.asked >= _QUESTIONS_PER_PROCESS:
                self.close()
            self._child = self._child or _started_early.pop(self._artifacts.root, None)
            self._child = self._child or _Child(self._artifacts)
            reply: str | ProcessResult | None = None
            try:
                reply = self._child.ask(self._artifacts.put_record(question))
            finally:
                if not isinstance(reply, str):
                    self.close()
        if isinstance(reply, ProcessResult):
            return self._explain_death(reply)
        answer: _Answer | Failure
        answer = msgspec.json.decode(self._artifacts.text(reply), type=kind | Failure)
        if isinstance(answer, Failure) and answer.verdict is Verdict.INFRASTRUCTURE:
            raise InfrastructureError(answer.message)
        return answer

    def _explain_death(self, ending: ProcessResult) -> Failure:
        if ending.exit_code == -SIGKILL or ending.exit_code >= 0:
            last = ending.log.strip().rpartition("\n")[2]
            raise InfrastructureError(
                f"TVM was stopped: {last or 'killed'}; check free disk and memory"
            )
        log = self._artifacts.put_bytes(ending.log.encode())
        return Failure(Verdict.REFERENCE_ERROR, f"TVM died on signal {-ending.exit_code}", log)


@contextmanager
def tvm_started(artifacts: Artifacts) -> Iterator[None]:
    """Starts a process now for the next `TvmProcess` that needs one, so that it need not wait."""
    if artifacts.root not in _started_early:
        _started_early[artifacts.root] = _Child(artifacts)
    try:
        yield
    finally:
        if unused := _started_early.pop(artifacts.root, None):
            unused.close()


class _Child:
    """One life of the process. Questions and answers are artifacts; two pipes carry the hashes."""

    def __init__(self, artifacts: Artifacts) -> None:
        self.asked = 0
        with ExitStack() as stack:
            folder = stack.enter_context(artifacts.scratch())
            self._questions, self._answers = (
                _open_pipe(folder / name, stack) for name in ("questions", "answers")
            )
            command = Command(
                [sys.executable, "-P", "-m", f"{__package__}.server", str(artifacts.root)],
                folder,
                # Every tile waits for TVM, so it may use all cores. Builds run beside it, so its
                # threads must neither spin nor pin themselves.
                environment={
                    "TVM_NUM_THREADS": str(len(os.sched_getaffinity(0))),
                    "TVM_BIND_THREADS": "0",
                    "TVM_THREAD_POOL_SPIN_COUNT": "0",
                    "OPENBLAS_NUM_THREADS": "1",
                    "TVM_DEVICE_BACKEND_AUTOLOAD": "0",
                    # Huge pages spare most of the faults on new tensors.
                    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
                },
                seconds=math.inf,
                memory_bytes=psutil.virtual_memory().total,
            )
            stop = threading.Event()

            def live() -> ProcessResult:
                with cancel_scope(stop, ""):
                    return run_process(command)

            thread = stack.enter_context(ThreadPoolExecutor(1))
            stack.callback(stop.set)
            # An empty question ends an idle process at once.
            stack.callback(os.write, self._questions, b"\n")
            self._life = thread.submit(live)
            self.close: Callable[[], None] = stack.pop_all().close

    def ask(self, question: str) -> str | ProcessResult:
        """The answer, or else how the process ended."""
        self.asked += 1
        os.write(self._questions, question.encode() + b"\n")
        deadline = time.monotonic() + 3600 * _ANSWER_HOURS
        while not select.select([self._answers], [], [], POLL_SECONDS)[0]:
            raise_if_cancelled()
            if self._life.done():
                return self._life.result()
            if time.monotonic() > deadline:
                raise InfrastructureError(
                    f"TVM gave no answer in {_ANSWER_HOURS} hours; use a smaller model"
                )
        return os.read(self._answers, 4096).decode()


def _open_pipe(path: Path, stack: ExitStack) -> int:
    os.mkfifo(path)
    # Open at both ends, a pipe waits for nobody.
    descriptor = os.open(path, os.O_RDWR)
    stack.callback(os.close, descriptor)
    return descriptor


def _required(answer: _Answer | Failure) -> _Answer:
    if isinstance(answer, Failure):
        raise ReferenceRunError(answer.message)
    return answer


def _key(spec: ReferenceSpec) -> str:
    return hash_fields("reference", spec, code_identity(Path(__file__).parent.parent))


@cache
def code_identity(package: Path) -> str:
    """A hash of the code that computes references, so that a changed op clears their cache."""
    hashes: list[str] = []
    for source in (package / name for name in SOURCES):
        files = [source] if source.is_file() else sorted(source.rglob("*.py"))
        if not files:
            raise InfrastructureError(f"the farm's source {source} is gone; reinstall calyx-farm")
        hashes += map(hash_file, files)
    return hash_fields(hashes, list(map(version, _LIBRARIES)))
