"""Runs the commands of many small pieces of work together, so that they share a container."""

import shlex
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from pathlib import Path
from typing import TypeVar

from farm.errors import InfrastructureError
from farm.toolchain.command import BoundedLog, Command, LimitError, ProcessResult, program_name
from farm.toolchain.runtime import Runtime

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_NOT_ITS_OWN = 126
"""From this status on, a shell says that a command could not start, or died on a signal."""


class Convoy:
    """A runtime for brief commands, whose folders are all inside one.

    The pieces of work take turns on one core. When each has ended or waits for a command, one shell
    runs all those commands. One that crashes there, or passes `cpu_seconds`, is run again alone,
    or else raises LimitError.
    """

    def __init__(
        self, runtime: Runtime, folder: Path, cpu_seconds: int = 1, again_alone: bool = True
    ) -> None:
        self.name, self.identity = runtime.name, runtime.identity
        self.versions, self.verilator_root = runtime.versions, runtime.verilator_root
        self._runtime, self._folder, self._cpu_seconds = runtime, folder, cpu_seconds
        self._again_alone = again_alone
        self._turn = threading.Condition()
        self._waiting: list[tuple[Command, Future[ProcessResult | None]]] = []
        self._unfinished = 0
        self._caller = copy_context()

    def map(self, work: Callable[[_Item], _Result], items: Sequence[_Item]) -> list[_Result]:
        """Calls `work` on each item. Only those calls may use this runtime."""

        def in_turn(item: _Item) -> _Result:
            with self._turn:
                try:
                    return work(item)
                finally:
                    self._unfinished -= 1
                    self._depart_if_full()

        self._unfinished, self._caller = len(items), copy_context()
        with ThreadPoolExecutor(max(len(items), 1)) as pool:
            futures = [pool.submit(copy_context().run, in_turn, item) for item in items]
        return [future.result() for future in futures]

    def run(self, command: Command) -> ProcessResult:
        future: Future[ProcessResult | None] = Future()
        self._waiting.append((command, future))
        self._depart_if_full()
        self._turn.wait_for(future.done)
        if not (future.result() or self._again_alone):
            raise LimitError(f"{program_name(command)} crashed or took long; run it alone")
        return future.result() or self._runtime.run(command)

    def _depart_if_full(self) -> None:
        if not self._waiting or len(self._waiting) < self._unfinished:
            return
        waiting, self._waiting = self._waiting, []
        try:
            # What cancels only the piece of work that comes last must not stop the others.
            results = self._caller.run(self._run_all, [command for command, _ in waiting])
        except Exception as error:  # noqa: BLE001 (it is raised in each thread that waits)
            for _, future in waiting:
                future.set_exception(error)
        else:
            for (_, future), result in zip(waiting, results, strict=True):
                future.set_result(result)
        self._turn.notify_all()

    def _run_all(self, commands: list[Command]) -> list[ProcessResult | None]:
        logs = [self._folder / f"{number}.log" for number in range(len(commands))]
        lines = [f"ulimit -t {self._cpu_seconds}"]
        for command, log in zip(commands, logs, strict=True):
            settings = [f"{name}={value}" for name, value in command.environment.items()]
            argv = shlex.join([*["env"] * bool(settings), *settings, *command.argv])
            output = f">{shlex.quote(command.stdout)}" if command.stdout else ""
            run = f"cd {shlex.quote(str(command.folder))} && {argv} {output}"
            lines.append(f"{{ {run}; }} >{shlex.quote(str(log))} 2>&1; echo $?")
        (self._folder / "convoy.sh").write_text("\n".join(lines) + "\n")
        paths = {path for command in commands for path in command.readable}
        readable = sorted(path for path in paths if not path.is_relative_to(self._folder))
        outcome = self._runtime.run(
            Command(["sh", "convoy.sh"], self._folder, readable, "statuses")
        )
        statuses = list(map(int, (self._folder / "statuses").read_text().split()))
        if len(statuses) != len(commands):
            raise InfrastructureError(
                f"a shell ended after {len(statuses)} of its {len(commands)} commands; "
                f"check free disk and memory\n{outcome.log[-2000:]}"
            )
        seconds = outcome.seconds / len(commands)
        return [
            ProcessResult(status, _read_log(log), seconds) if status < _NOT_ITS_OWN else None
            for status, log in zip(statuses, logs, strict=True)
        ]


def _read_log(path: Path) -> str:
    (log := BoundedLog()).append(path.read_bytes())
    return log.text()
