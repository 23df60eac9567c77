"""The Verilog bench that the Icarus and cocotb targets share: its sources, and one run of it."""

import re
import threading
import time
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Literal

import jinja2

from farm import design as design_records
from farm import verilog as verilog_reader
from farm.design import Design, Execution, Stimulus
from farm.errors import CancelledError, UnsupportedError
from farm.hashing import hash_fields, hash_file
from farm.resources import resource_folder
from farm.targets.hexfiles import read_hex, read_written, write_hex
from farm.targets.target import SimulatorName
from farm.toolchain import (
    Command,
    ProcessResult,
    Runtime,
    cancel_scope,
    current_owner,
    raise_if_cancelled,
    require_success,
)
from farm.verilog import (
    loaded_arrays,
    memory_ports,
    tie_off_undriven,
    with_clocked_assertions,
    with_loop_watchers,
)

TOP = "farm_bench"
MOST_SECONDS = 3600
UNKNOWN_BITS = "unknown (X)"
"""Words of every fault that only a four-state simulator can see."""
UNSETTLED = "has a combinational loop that never settles"

Ending = tuple[Literal["done", "hang", "fault"], int, str]
"""An execution's status, cycles and fault."""

_CHECKED_LOG = re.compile(rf"^{TOP}.checking=1$(.*?)(?:^{TOP}.checking=0$|\Z)", re.M | re.DOTALL)
_environment = jinja2.Environment(
    loader=jinja2.FileSystemLoader(resource_folder("cocotb_tests")),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    keep_trailing_newline=True,
)


def bench_sources(design: Design, simulator: SimulatorName, driver: str = "") -> dict[str, str]:
    """The design and its bench, by file name. `driver` is Verilog that takes cocotb's place."""
    if design.ports and (unclocked := [m.name for m in design.memories if m.kind != "seq"]):
        raise UnsupportedError(
            f"the memory {unclocked[0]} is read without a clock, so it cannot be behind ports; "
            "compile the design with its memories inside"
        )
    bench = _environment.get_template(f"{TOP}.sv.j2").render(
        design=design,
        ports=memory_ports(design),
        arrays=loaded_arrays(design.verilog),
        edition=_edition(),
        driver=driver,
    )
    if simulator == "icarus":
        verilog = with_loop_watchers(design.verilog, TOP)
    else:
        verilog = tie_off_undriven(design.verilog)
    return {"design.sv": with_clocked_assertions(verilog, TOP), "bench.sv": bench}


def bench_key(design: Design) -> str:
    """A hash of all that `bench_sources` reads, which costs far less than those do."""
    return hash_fields(design.verilog, design.memories, design.ports, _edition())


@cache
def _edition() -> str:
    """A hash of the bench's files, and of the code that fits them to a design."""
    files = sorted(resource_folder("cocotb_tests").glob("farm_*"))
    files += map(Path, (__file__, verilog_reader.__file__, design_records.__file__))
    return hash_fields(list(map(hash_file, files)))


def bench_defines(waves: bool) -> list[str]:
    return ["-DFARM_SIMULATION", *["-DFARM_WAVES"] * waves]


def build_in_icarus(
    runtime: Runtime, folder: Path, top: str, sources: Sequence[str], waves: bool
) -> Path:
    """Compiles the sources in `folder` into the file that `vvp` runs. Raises BuildError."""
    (folder / "options.txt").write_text("+timescale+1ns/1ps\n")
    argv = ["iverilog", "-g2012", "-f", "options.txt", *bench_defines(waves), "-s", top]
    require_success("Icarus", runtime.run(Command([*argv, "-o", "built", *sources], folder)))
    return folder / "built"


def refuse_if_slow(seconds: float, cycles: int, target: str, remedy: str) -> None:
    """Raises UnsupportedError if a run's estimated time is over the limit."""
    if seconds > MOST_SECONDS:
        raise UnsupportedError(
            f"{cycles:,} cycles would take about {seconds / 3600:,.1f} hours under {target}, "
            f"and the limit is {MOST_SECONDS // 3600} hour; {remedy}"
        )


def write_memories(design: Design, stimulus: Stimulus, folder: Path) -> None:
    """Writes each memory's first contents as NAME.dat."""
    folder.mkdir(exist_ok=True)
    for memory in design.memories:
        write_hex(folder / f"{memory.name}.dat", stimulus.images[memory.name], memory)


def run_bench(
    runtime: Runtime,
    command: Command,
    design: Design,
    stimulus: Stimulus,
    read_ending: Callable[[Path, ProcessResult], Ending],
) -> Execution:
    """Runs a simulator on the bench, whose driver leaves each written memory as NAME.last."""
    folder, started = command.folder, time.monotonic()
    try:
        with cancel_scope(_FileEvent(folder / "unsettled"), current_owner()):
            outcome = runtime.run(command)
            raise_if_cancelled()
    except CancelledError:
        # Unless the work itself was cancelled, the bench has found a loop.
        raise_if_cancelled()
        return Execution("fault", 0, time.monotonic() - started, fault=UNSETTLED)
    if fault := _reported_fault(outcome.log):
        return Execution("fault", 0, outcome.seconds, fault=fault, log=outcome.log)
    status, cycles, fault = read_ending(folder, outcome)
    images = {}
    for memory in (memory for memory in design.memories if memory.role != "input"):
        path, words = folder / f"{memory.name}.last", len(stimulus.images[memory.name])
        if not (unknown := _unknown_addresses(path)):
            images[memory.name] = read_hex(path, memory, words)
        elif status == "done":
            status = "fault"
            fault = (
                f"left {UNKNOWN_BITS} bits in {len(unknown)} of the {words} words of "
                f"{memory.name}, the first at address {unknown[0]}"
            )
    waves, written = next(folder.glob("waves.fst"), None), read_written(folder)
    return Execution(status, cycles, outcome.seconds, images, fault, outcome.log, waves, written)


class _FileEvent(threading.Event):
    """An event that is set once a file exists. A runtime polls it while its command runs."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path

    def is_set(self) -> bool:
        return self._path.exists()


def _reported_fault(log: str) -> str:
    """A fault that the simulator found itself, such as an `assert` with no `else`."""
    if unsettled := re.search(r"%Error: .*did not converge.*", log):
        return f"{UNSETTLED}: {unsettled[0]}"
    checked = "".join(_CHECKED_LOG.findall(log))
    if failed := re.search(r"^(?:ERROR|FATAL): (design\.sv:.*)", checked, re.MULTILINE):
        return f"failed an assertion: {failed[1].strip(': ')}"
    if ended := re.search(r"^design\.sv:\d+: (\$finish|\$stop)", log, re.MULTILINE):
        return f"called {ended[1]} before it was done"
    return ""


def _unknown_addresses(dump: Path) -> list[int]:
    text = re.sub(r"//.*", "", dump.read_text()) if dump.exists() else ""
    words = text.split() if re.search("[xXzZ]", text) else []
    return [address for address, word in enumerate(words) if re.search("[xXzZ]", word)]
