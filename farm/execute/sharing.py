"""Builds and runs several small designs, with one start of a container for each step.

It keeps only what went smoothly. A design that is refused, crashes a tool or takes long is left to
its own tasks, which meet that alone. Each design runs in its own process, so none can fail another.
"""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from msgspec import structs

from farm.artifacts import NotCachedError
from farm.calyx import write_files
from farm.errors import CancelledError
from farm.execute.build import binary_key, build, compile_design
from farm.execute.runner import Context, Needs
from farm.execute.simulation import simulate, trial_of
from farm.hashing import hash_fields
from farm.plan import Build, BuildResult, RunTogether, SharedResult, Simulate, SimulationResult
from farm.targets import TargetSpec
from farm.toolchain import Budget, Convoy
from farm.verilog import reads_unknown

_BUILD_CPU_SECONDS = 20
_RUN_CPU_SECONDS = 2
_SLOWER_HOST = 8
"""How many times its estimate a short tile may take besides."""
_MOST_AT_ONCE = 64
_PATIENCE_SECONDS = 180
"""How long a compiler that never ends on one design can hold up the others."""

_log = logging.getLogger(__name__)


def run_together(work: RunTogether, needs: Needs, context: Context) -> SharedResult:
    """The results of the builds and simulations that were cached, or that went smoothly."""
    group = _Group(context, needs, (work.builds or [work.simulations[0].build])[0].target)
    unbuilt = [each for each in work.builds if not group.recall_build(each)]
    unrun = [each for each in work.simulations if not group.simulate(each, context.cached_only())]
    if unbuilt or unrun:
        with Budget(_PATIENCE_SECONDS), context.artifacts.scratch() as folder:
            with _left_alone():
                group.build_all(unbuilt, folder)
            group.simulate_all(unrun, folder)
    return SharedResult(results=group.results, reused=not (unbuilt or unrun))


class _Group:
    """The results so far, of designs that have one target."""

    def __init__(self, context: Context, needs: Needs, spec: TargetSpec) -> None:
        self._context, self._needs, self._spec = context, needs, spec
        self.results: dict[str, BuildResult | SimulationResult] = {}

    def recall_build(self, work: Build, seconds: float = 0) -> bool:
        """Takes a build from the cache. `seconds` is its share of the time, if it was just made."""
        with _left_alone():
            built = build(work, {}, self._context.cached_only())
            self.results[hash_fields(work)] = structs.replace(
                built, seconds=seconds, reused=not seconds
            )
        return hash_fields(work) in self.results

    def simulate(self, work: Simulate, context: Context) -> bool:
        if (key := hash_fields(work.build)) in self.results or self.recall_build(work.build):
            with _left_alone():
                needs = {**self._needs, work.tile.program: self.results[key]}
                result = simulate(trial := trial_of(work), needs, context)
                if result.status != "hang" or trial == work:
                    self.results[hash_fields(work)] = result
                return True
        return False

    def simulate_all(self, simulations: Sequence[Simulate], folder: Path) -> None:
        longest = max((work.tile.seconds for work in simulations), default=0)
        convoy = self._convoy(folder, _RUN_CPU_SECONDS + int(_SLOWER_HOST * min(longest, 1)))
        inside = self._context.working_in(folder, convoy)
        for at in range(0, len(simulations), _MOST_AT_ONCE):
            convoy.map(partial(self.simulate, context=inside), simulations[at : at + _MOST_AT_ONCE])

    def build_all(self, builds: Sequence[Build], folder: Path) -> None:
        started, artifacts = time.monotonic(), self._context.artifacts
        convoy = self._convoy(folder, _BUILD_CPU_SECONDS)
        inside = self._context.working_in(folder, convoy)
        target, parts = inside.target(self._spec), dict[str, Path]()

        def build_part(work: Build) -> str | None:
            with _left_alone():
                design = compile_design(work, inside)
                key = binary_key(design, target)
                # Verilog that reaches outside itself could reach into its neighbours' C++.
                if not reads_unknown(design.verilog) and artifacts.recall(key, str) is None:
                    with suppress(FileExistsError):  # Another program gave the same Verilog.
                        (folder / key).mkdir()
                        write_files(design.data, artifacts, folder / key)
                        parts[key] = target.build_part(design, folder / key)
                return key
            return None

        keys = convoy.map(build_part, builds)
        if parts:
            files = self._context.target(self._spec).join_parts(list(parts.values()), folder)
            stored = {file: artifacts.put_file(file) for file in set(files)}
            for key, file in zip(parts, files, strict=True):
                artifacts.remember(key, stored[file], [stored[file]])
        share = (time.monotonic() - started) / max(len(parts), 1)
        for work, made in zip(builds, keys, strict=True):
            self.recall_build(work, share * (made in parts))

    def _convoy(self, folder: Path, cpu_seconds: int) -> Convoy:
        runtime = self._context.runtime(self._spec.runtime)
        return Convoy(runtime, folder, cpu_seconds, again_alone=False)


@contextmanager
def _left_alone() -> Iterator[None]:
    """Gives up at any error, which would otherwise fail every design of the group."""
    try:
        yield
    except CancelledError:
        raise
    except NotCachedError:
        pass
    except Exception:  # noqa: BLE001 (the design's own task reports it)
        _log.debug("a design is left to its own tasks", exc_info=True)
