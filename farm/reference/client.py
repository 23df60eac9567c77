"""One TVM process for many references, since starting TVM takes longer than a small network."""

import math
import os
import select
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Self, TypeVar

import msgspec

from farm.artifacts import Artifacts, Workspace
from farm.errors import InfrastructureError, ReferenceRunError
from farm.execute import LocalRun, run_plan
from farm.hashing import hash_fields
from farm.plan import REFERENCE_TASK, Plan, ReferenceResult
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

# TVM never frees the code that it compiles.
_QUESTIONS_PER_CHILD = 100
_ANSWER_SECONDS = 3600
_KILLED = -9

_Wanted = TypeVar("_Wanted", Reference, PassList, PassResult)


class _Child:
    """Questions and answers are artifacts, and only their hashes go through the two pipes."""

    def __init__(self, artifacts: Artifacts) -> None:
        self.asked = 0
        with ExitStack() as stack:
            folder = stack.enter_context(artifacts.scratch())
            self._questions, self._answers = (
                self._open_pipe(str(folder / name), stack) for name in ("questions", "answers")
            )
            command = Command(
                [sys.executable, "-P", "-m", f"{__package__}.server", str(artifacts.root)],
                folder,
                environment={"TVM_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
                seconds=math.inf,
                memory_bytes=16 << 30,
            )
            stop = threading.Event()

            def run() -> ProcessResult:
                with cancel_scope(stop, ""):
                    return run_process(command)

            thread = stack.enter_context(ThreadPoolExecutor(1))
            stack.callback(stop.set)
            self._life = thread.submit(run)
            self.close: Callable[[], None] = stack.pop_all().close

    @staticmethod
    def _open_pipe(path: str, stack: ExitStack) -> int:
        os.mkfifo(path)
        # Open at both ends, a pipe waits for nobody.
        descriptor = os.open(path, os.O_RDWR)
        stack.callback(os.close, descriptor)
        return descriptor

    def ask(self, question: str) -> str | ProcessResult:
        """The answer, or else how the child ended."""
        self.asked += 1
        os.write(self._questions, question.encode() + b"\n")
        deadline = time.monotonic() + _ANSWER_SECONDS
        while not select.select([self._answers], [], [], POLL_SECONDS)[0]:
            raise_if_cancelled()
            if self._life.done():
                return self._life.result()
            if time.monotonic() > deadline:
                raise InfrastructureError("TVM gave no answer in an hour; use a smaller model")
        return os.read(self._answers, 4096).decode()


class TvmProcess:
    """Use it in a `with` block. A child that dies is replaced at the next question."""

    def __init__(self, artifacts: Artifacts) -> None:
        self._artifacts = artifacts
        self._child: _Child | None = None
        self._known: dict[str, ReferenceResult | Failure] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._dismiss()

    def check(self, plan: Plan, workspace: Workspace) -> LocalRun:
        """Like `run_plan`, with this oracle's reference."""
        known = {REFERENCE_TASK: self.reference(plan.reference)} if plan.reference else {}
        return run_plan(plan, workspace, known)

    def reference(self, spec: ReferenceSpec) -> ReferenceResult | Failure:
        key = hash_fields(spec)
        if key not in self._known:
            started = time.monotonic()
            outcome = self._ask(Compute(spec), Reference)
            if isinstance(outcome, Failure):
                self._known[key] = outcome
            else:
                stored, seconds = self._artifacts.put_record(outcome), time.monotonic() - started
                self._known[key] = ReferenceResult(reference=stored, seconds=seconds, reused=False)
        return self._known[key]

    def relax_passes(self) -> dict[str, bool]:
        """Every Relax pass, and whether it can be made without arguments."""
        listed = self._ask(ListPasses(), PassList)
        if isinstance(listed, Failure):
            raise ReferenceRunError(listed.message)
        return listed.passes

    def apply(self, spec: ReferenceSpec, relax_pass: str = "") -> PassResult | Failure:
        return self._ask(ApplyPass(spec, relax_pass), PassResult)

    def _ask(self, question: Question, kind: type[_Wanted]) -> _Wanted | Failure:
        if self._child and self._child.asked >= _QUESTIONS_PER_CHILD:
            self._dismiss()
        self._child = self._child or _Child(self._artifacts)
        try:
            reply = self._child.ask(self._artifacts.put_record(question))
        except BaseException:
            self._dismiss()
            raise
        if isinstance(reply, ProcessResult):
            self._dismiss()
            return self._explain_death(reply)
        answer: _Wanted | Failure
        answer = msgspec.json.decode(self._artifacts.text(reply), type=kind | Failure)
        if isinstance(answer, Failure) and answer.verdict is Verdict.INFRASTRUCTURE:
            raise InfrastructureError(answer.message)
        return answer

    def _explain_death(self, outcome: ProcessResult) -> Failure:
        if outcome.exit_code == _KILLED or outcome.exit_code >= 0:
            last = outcome.log.strip().rpartition("\n")[2]
            raise InfrastructureError(
                f"TVM was stopped: {last or 'killed'}; check free disk and memory"
            )
        log = self._artifacts.put_bytes(outcome.log.encode())
        return Failure(Verdict.REFERENCE_ERROR, f"TVM died on signal {-outcome.exit_code}", log)

    def _dismiss(self) -> None:
        child, self._child = self._child, None
        if child:
            child.close()
