"""A Vivado project is a folder of plain files, which any machine with Vivado can build."""

import math
from contextlib import suppress
from pathlib import Path

import msgspec

from farm.design import Design
from farm.errors import BuildError, InputError, UnsupportedError
from farm.fpga.bundles import BITSTREAM, DESCRIPTION, Manifest, Timing, write_bundle
from farm.fpga.fit import check_fit
from farm.fpga.kinds import BoardKind
from farm.fpga.wrapper import design_identity, logic_identity, wrap
from farm.resources import resource_folder
from farm.text import decode

SCRIPT = "build.tcl"
RESULT = "result.txt"
PRODUCTS = (BITSTREAM, DESCRIPTION, "timing.rpt", "utilization.rpt", RESULT)
_XDC = "timing.xdc"
_PLAN = "project.json"
_LARGEST_NOTE = 1 << 16


class SlowDesignError(BuildError):
    """The design misses setup timing, which it should meet at `reachable_mhz`."""

    def __init__(self, message: str, reachable_mhz: int) -> None:
        super().__init__(message)
        self.reachable_mhz = reachable_mhz


def project_files(design: Design, kind: BoardKind, clock_mhz: int) -> dict[str, str]:
    """The files of a design's Vivado project, by name."""
    if kind.device is None:
        raise UnsupportedError(
            f"the {kind.name} board takes no bitstream; submit with --target board:{kind.name}"
        )
    check_fit(design, kind)
    sources = wrap(design, kind)
    settings = {
        "part": kind.device.part,
        "board_part": kind.device.board_part,
        "processor": kind.device.processor,
        "clock_mhz": clock_mhz,
        "bus_bits": kind.bus_bits,
        "control_address": f"0x{kind.control_address:08X}",
        "sources": " ".join(sources),
    }
    identity = design_identity(design, kind)
    plan = Manifest(kind=kind.name, identity=identity, emulated=False, clock_mhz=clock_mhz, tool="")
    plan = msgspec.structs.replace(plan, logic=logic_identity(design, kind))
    return sources | {
        "settings.tcl": "".join(f"set {name} {{{value}}}\n" for name, value in settings.items()),
        **{n: (resource_folder("boards") / "vivado" / n).read_text() for n in (SCRIPT, _XDC)},
        _PLAN: msgspec.json.encode(plan).decode(),
    }


def write_project(files: dict[str, str], folder: Path) -> None:
    """Write a project, and remove an earlier build's products, which could pass for its own."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in PRODUCTS:
        (folder / name).unlink(missing_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text)


def is_built_from(folder: Path, files: dict[str, str]) -> bool:
    """Whether a folder is a built project of the same hardware and clock, by any script."""
    with suppress(OSError, ValueError):
        texts = _read_note(folder / _PLAN), files[_PLAN]
        old, new = (msgspec.json.decode(text, type=Manifest) for text in texts)
        alike = (old.identity, old.clock_mhz) == (new.identity, new.clock_mhz)
        return alike and (folder / RESULT).exists()
    return False


def judge_project(folder: Path) -> Manifest:
    """What a built project holds. Raises BuildError unless it meets timing."""
    try:
        plan = msgspec.json.decode(_read_note(folder / _PLAN), type=Manifest)
        version, setup, hold, *more, end = (
            line.strip() for line in _read_note(folder / RESULT).split("\n")
        )
        if end != "end":
            raise ValueError(f"{RESULT} is cut short")
        # The first release's script wrote only the two slacks.
        pulse_width, untimed, period = (float(line or "nan") for line in more or "000")
        timing = Timing(float(setup or "nan"), float(hold or "nan"), period or None)
    except (OSError, ValueError) as error:
        raise InputError(
            f"{folder} is not a finished project ({_reason(error)}); "
            f"run `vivado -mode batch -source {SCRIPT}` there"
        ) from error
    manifest = msgspec.structs.replace(plan, tool=f"Vivado {version}", timing=timing)
    _check_timing(timing, manifest.highest_mhz, pulse_width, untimed, folder / "timing.rpt")
    return manifest


def pack_project(folder: Path, manifest: Manifest, bundle: Path) -> Path:
    """Make a bundle of a built project's products."""
    try:
        products = [(folder / name).read_bytes() for name in (BITSTREAM, DESCRIPTION)]
    except OSError as error:
        raise InputError(f"{folder} is not whole ({_reason(error)}); build it again") from error
    bundle.parent.mkdir(parents=True, exist_ok=True)
    return write_bundle(bundle, manifest, *products)


def _read_note(path: Path) -> str:
    with path.open("rb") as file:
        return decode(file.read(_LARGEST_NOTE)).strip()


def _reason(error: Exception) -> str:
    if isinstance(error, OSError):
        return f"{Path(error.filename).name}: {error.strerror}"
    return f"{_PLAN} or {RESULT} is damaged"


def _check_timing(
    timing: Timing, clock_mhz: float, pulse_width: float, untimed: float, report: Path
) -> None:
    setup, hold = timing.setup_slack_ns, timing.hold_slack_ns
    if not all(map(math.isfinite, (setup, hold, pulse_width, timing.period_ns or 0))):
        raise BuildError(f"Vivado timed no path, so the clock is not constrained; see {report}")
    if untimed:
        raise BuildError(
            f"Vivado left {untimed:g} pins untimed, so the design may fail at any clock; "
            f"see `check_timing` in {report}, and look for a latch or a clock made of logic"
        )
    if setup < 0:
        reachable = max(1, int(1000 / (1000 / clock_mhz - setup)))
        raise SlowDesignError(
            f"the design misses setup timing by {-setup:g} ns at {clock_mhz:g} MHz; "
            f"build it with --clock-mhz {reachable}, or see {report}",
            reachable,
        )
    if hold < 0:
        raise BuildError(
            f"the design misses hold timing by {-hold:g} ns; see {report}, or use fewer --lanes"
        )
    if pulse_width < 0:
        raise BuildError(
            f"the clock's pulses are too short for the device; see {report}, or lower --clock-mhz"
        )
