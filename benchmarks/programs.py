"""Generated programs for each core-minute, on the pinned compiler.

It counts the CPU time of the farm and of every tool that it starts, so it runs natively: what a
container uses is not a child's time. Known faults, their detours and the tracing are all included.
"""

import os
import tempfile
from pathlib import Path

import click

from farm.artifacts import Workspace
from farm.execute import LocalExecutor, open_context
from farm.explore import run_programs
from farm.toolchain import resolve_compiler


@click.command(help=__doc__)
@click.option("--cases", default=512, show_default=True)
@click.option("--seed", default=0, show_default=True)
def main(cases: int, seed: int) -> None:
    compiler = resolve_compiler()
    with tempfile.TemporaryDirectory() as home, open_context(Workspace(Path(home)), 1) as context:
        before = os.times()
        found = run_programs(
            LocalExecutor(context), seed, None, compiler=compiler, runtime="native", cases=cases
        )
        user, system, *tools, _ = (b - a for a, b in zip(before, os.times(), strict=True))
    seconds = user + system + sum(tools)
    print(f"{found.verdict}: {found.summary}")
    print(f"{seconds:.1f} CPU-seconds, {(user + system) / seconds:.0%} of them in the farm itself")
    print(f"{60 * found.cases / seconds:.0f} programs for each core-minute")


if __name__ == "__main__":
    main()
