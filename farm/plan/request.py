"""What a user asks the farm to check."""

import re
import shlex
from typing import Literal

from msgspec import Struct, structs

from farm.errors import InputError

DEFAULT_FORMAT = "q16.16"
DEFAULT_TOLERANCE = 0.02
FLOAT_TOLERANCE = 1e-4
FRONT_END_SECONDS = 60
MAX_LANES = 256


class Request(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """Each field is the `farm submit` option of the same name."""

    model: str
    target: str = "verilator"
    runtime: Literal["auto", "docker", "native"] = "auto"
    format: str | None = None
    tolerance: float | None = None
    seed: int = 0
    layer: str | None = None
    schedule: Literal["pipelined", "sequential"] = "pipelined"
    lanes: int | None = None
    fuse: bool = True
    whole: bool = False
    input: str | None = None
    weights: str | None = None
    supported_part: bool = False
    design: str | None = None
    bind: tuple[str, ...] = ()
    expect: str | None = None
    calyx: str | None = None
    calyx_flags: str = ""
    cache: bool = True
    cycle_limit: int | None = None
    simulator: Literal["icarus", "verilator"] = "icarus"
    cocotb_tests: tuple[str, ...] = ()
    wave_cycles: str | None = None
    """FIRST:LAST. Waves are recorded if it is set."""
    calibration: str | None = None
    front_end: str | None = None
    fill_in: bool = False
    front_end_timeout: int = FRONT_END_SECONDS

    @property
    def holds_floats(self) -> bool:
        """Whether the hardware's memories hold floats, as only another's hardware can."""
        return (self.format or "").lower() == "float32"

    @property
    def is_foreign(self) -> bool:
        """Whether the Calyx for the model is not the farm's own."""
        return bool(self.design or self.front_end)

    @property
    def allowed_error(self) -> float:
        default = FLOAT_TOLERANCE if self.holds_floats else DEFAULT_TOLERANCE
        return default if self.tolerance is None else self.tolerance

    @property
    def window(self) -> tuple[int, int] | None:
        if self.wave_cycles is None:
            return None
        found = re.fullmatch(r"([0-9]{1,18}):([0-9]{1,18})", self.wave_cycles)
        if not found or int(found[1]) > int(found[2]):
            raise InputError(f"cannot read --wave-cycles {self.wave_cycles!r}; write it as 100:600")
        return int(found[1]), int(found[2])

    def command(self) -> str:
        """The shell command that makes this request."""
        words = ["farm", "submit", self.model]
        for field in structs.fields(self)[1:]:
            value, option = getattr(self, field.name), field.name.replace("_", "-")
            if value == field.default:
                continue
            if isinstance(value, bool):
                words.append(f"--{option}" if value else f"--no-{option}")
                continue
            for item in value if isinstance(value, tuple) else [value]:
                words += [f"--{option}", str(item)]
        return shlex.join(words)
