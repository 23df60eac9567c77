"""Runs a front end on layers, and reads what it wrote.

It runs on the host that plans, with the user's environment and working directory, since only
there are its interpreter and whatever it calls. The plan then carries its programs to any worker.
"""

import logging
import os
import signal
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import Future
from pathlib import Path

from msgspec import Struct

from farm.artifacts import Artifacts
from farm.calyx import Program, read_futil
from farm.errors import InfrastructureError, InputError, printable
from farm.frontend.commands import FrontEnd
from farm.frontend.handover import Handover
from farm.hashing import hash_fields, hash_file
from farm.text import read_text
from farm.toolchain import LOG_BYTES, Command, LimitError, last_line, run_process, threads
from farm.verdict import Failure, Verdict

PROGRAM = "layer.futil"
BINDS = "layer.bind"

_DECLINED = 2
_MOST_AT_ONCE = 8
# Each costs the whole time limit, and a front end that hangs mostly hangs on every layer.
_MOST_OVERRUNS = 2
_PROGRESS_SECONDS = 10
_REASON_LENGTH = 300
_BINDS_BYTES = 1 << 20

_log = logging.getLogger(__name__)


class Reply(Struct, frozen=True, kw_only=True):
    """What a front end made of one layer: a program, a refusal or a failure."""

    program: Program | None = None
    """Its memories have no roles yet."""
    binds: tuple[str, ...] = ()
    """The lines of layer.bind."""
    declined: str = ""
    failure: Failure | None = None
    log: str | None = None
    """An artifact."""


def ask_front_end(
    front_end: FrontEnd,
    layers: Sequence[Handover],
    artifacts: Artifacts,
    seconds: float,
    reuse: bool = True,
) -> list[Reply]:
    """The replies for several layers, which are asked side by side. Each may take `seconds`."""
    asker, replies = _Asker(front_end, artifacts, seconds, reuse), list[Reply]()
    due = time.monotonic() + _PROGRESS_SECONDS
    with threads(min(len(os.sched_getaffinity(0)), _MOST_AT_ONCE)) as start:
        futures: list[Future[Reply]] = [start(asker.ask, layer) for layer in layers]
        for future in futures:
            replies.append(future.result())
            if time.monotonic() > due:
                due = time.monotonic() + _PROGRESS_SECONDS
                _log.info("%s has answered for %d of %d layers", asker, len(replies), len(layers))
    return replies


class _Asker:
    """Asks one front end for layers. Threads may share it."""

    def __init__(
        self, front_end: FrontEnd, artifacts: Artifacts, seconds: float, reuse: bool
    ) -> None:
        self._front_end, self._artifacts = front_end, artifacts
        self._seconds, self._reuse = seconds, reuse
        self._overruns: list[Reply] = []

    def __str__(self) -> str:
        return f"the front end `{self._front_end.name}`"

    def ask(self, layer: Handover) -> Reply:
        if len(self._overruns) >= _MOST_OVERRUNS:
            problem = f"was not asked, since it passed its limits on {_MOST_OVERRUNS} other layers"
            return self._failed(problem, self._overruns[0].log)
        # The store holds TVM's tensors, so the folder is not in it.
        with tempfile.TemporaryDirectory(prefix="farm-", ignore_cleanup_errors=True) as top:
            (folder := Path(top, "layer")).mkdir()
            layer.write(folder)
            if not (identity := self._front_end.identity):
                return self._run(folder)
            given = {file.name: hash_file(file) for file in folder.iterdir()}
            key = hash_fields("front end", identity, given)
            if self._reuse and (known := self._artifacts.recall(key, Reply)):
                return known
            if (reply := self._run(folder)).program and reply.log:
                self._artifacts.remember(key, reply, [reply.log, *reply.program.artifacts()])
            return reply

    def _run(self, folder: Path) -> Reply:
        argv, output = [*self._front_end.argv, str(folder)], folder.with_name("output")
        command = Command(argv, Path.cwd(), stdout=str(output), seconds=self._seconds)
        try:
            outcome = run_process(command)
        except LimitError as error:
            problem = f"passed its memory limit of {command.memory_bytes >> 30} GiB"
            if error.is_of_time:
                problem = f"did not finish in {self._seconds:g} s; see --front-end-timeout"
            self._overruns.append(self._failed(problem, self._store_log(output, error.log)))
            return self._overruns[-1]
        except InfrastructureError as error:
            return self._failed(f"did not start: {error.__cause__}", None)
        log, status = self._store_log(output, outcome.log), outcome.exit_code
        said = last_line(outcome.log).replace(f"{folder}/", "")
        reason = printable(said[:_REASON_LENGTH])
        if status == _DECLINED:
            return Reply(declined=reason or "it gave no reason", log=log)
        if status:
            ending = f"exited with status {status}"
            ending = f"was killed ({signal.strsignal(-status)})" if status < 0 else ending
            return self._failed(f"{ending}: {reason}" if reason else ending, log)
        return self._read(folder, log)

    def _read(self, folder: Path, log: str) -> Reply:
        if not (folder / PROGRAM).is_file():
            return self._failed(f"wrote no {PROGRAM} in the folder that it was given", log)
        try:
            written = read_futil(folder / PROGRAM)
            lines = read_text(folder / BINDS, _BINDS_BYTES) if (folder / BINDS).exists() else ""
        except InputError as error:
            reason = str(error).replace(f"{folder}/", "")
            return self._failed(f"wrote what the farm cannot read: {reason}", log)
        binds = tuple(filter(None, (line.partition("#")[0].strip() for line in lines.splitlines())))
        return Reply(program=written.store(self._artifacts, written.memories), binds=binds, log=log)

    def _store_log(self, output: Path, errors: str) -> str:
        with output.open("rb") as file:
            return self._artifacts.put_bytes(file.read(LOG_BYTES) + errors.encode())

    def _failed(self, problem: str, log: str | None) -> Reply:
        return Reply(failure=Failure(Verdict.BUILD_ERROR, f"{self} {problem}", log), log=log)
