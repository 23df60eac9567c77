"""The size and speed of a run's hardware, as it is stored and as `farm area --json` prints it."""

from msgspec import Struct, structs

FMAX = "fmax_mhz"
NOISE = {"luts": 0.1, "flip_flops": 0.01, "dsps": 0, "block_rams": 0, FMAX: 0.15}
"""The share by which the tools alone may worsen each figure. benchmarks/timing.py measures it."""
_UNITS = {
    "luts": "LUTs",
    "flip_flops": "flip-flops",
    "dsps": "DSPs",
    "block_rams": "block RAMs",
    FMAX: "MHz",
}


class Area(Struct, frozen=True, kw_only=True):
    """The FPGA resources that some hardware takes."""

    luts: int
    flip_flops: int
    dsps: int
    block_rams: float
    """Of 36 Kibit each. A half is one of 18 Kibit."""


class CriticalPath(Struct, frozen=True, kw_only=True):
    """The longest path between two registers of a placed and routed design."""

    delay_ns: float
    routing_ns: float
    """The part of the delay that is in wires."""
    through: tuple[str, ...]
    """The signals along it, by the names that synthesis kept."""
    between_clocks: bool = False
    """Whether it runs between the shell's free clock and the design's gated one."""

    @property
    def fmax_mhz(self) -> float:
        return round(1000 / self.delay_ns, 1)


class KernelArea(Struct, frozen=True, kw_only=True):
    """The area of one kernel, and its highest clock if that was measured."""

    layers: tuple[str, ...]
    """The layers that run on this hardware."""
    cycles: int
    area: Area
    memory_bits: int = 0
    """What the memories of its largest tile hold. They lie outside the kernel and its `area`."""
    reused: bool = False
    fmax_mhz: float | None = None
    critical_path: CriticalPath | None = None


class Figure(Struct, frozen=True, kw_only=True):
    """One resource of a kernel, or its Fmax, beside the accepted value."""

    kernel: str
    """The first of its layers."""
    resource: str
    value: float
    tool: str
    accepted: float | None = None

    @property
    def unit(self) -> str:
        return _UNITS[self.resource]

    @property
    def worse(self) -> bool:
        """Whether it is worse than the accepted value by more than the tools' noise."""
        if self.accepted is None:
            return False
        loss = self.accepted - self.value if self.resource == FMAX else self.value - self.accepted
        return loss > NOISE[self.resource] * self.accepted

    @property
    def summary(self) -> str:
        """Its change from the accepted value, on one line."""
        before = "none" if self.accepted is None else f"{self.accepted:,.12g}"
        return f"the kernel of {self.kernel}: {before} -> {self.value:,.12g} {self.unit}"


class AreaReport(Struct, frozen=True, kw_only=True):
    """The areas of all the kernels of a run."""

    run: str
    tool: str
    shell: str | None = None
    """The kind of board whose shell was synthesized with each kernel."""
    kernels: tuple[KernelArea, ...]
    timing_tool: str | None = None

    @property
    def fmax_mhz(self) -> float | None:
        """That of the slowest kernel."""
        return min((k.fmax_mhz for k in self.kernels if k.fmax_mhz), default=None)

    def figures(self) -> list[Figure]:
        """All that was measured of each kernel."""
        tools = {FMAX: self.timing_tool or ""}
        return [
            Figure(kernel=k.layers[0], resource=name, value=value, tool=tools.get(name, self.tool))
            for k in self.kernels
            for name, value in (structs.asdict(k.area) | {FMAX: k.fmax_mhz}).items()
            if value is not None
        ]

    @property
    def total(self) -> Area:
        areas = [kernel.area for kernel in self.kernels]
        return Area(
            luts=sum(area.luts for area in areas),
            flip_flops=sum(area.flip_flops for area in areas),
            dsps=sum(area.dsps for area in areas),
            block_rams=sum(area.block_rams for area in areas),
        )
