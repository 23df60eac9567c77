"""The size of a run's hardware, as it is stored and as `farm area --json` prints it."""

from msgspec import Struct


class Area(Struct, frozen=True, kw_only=True):
    """The FPGA resources that some hardware takes."""

    luts: int
    flip_flops: int
    dsps: int
    block_rams: float
    """Of 36 Kibit each. A half is one of 18 Kibit."""


class KernelArea(Struct, frozen=True, kw_only=True):
    """The area of one kernel."""

    layers: tuple[str, ...]
    """The layers that run on this hardware."""
    cycles: int
    area: Area
    reused: bool = False


class AreaReport(Struct, frozen=True, kw_only=True):
    """The areas of all the kernels of a run."""

    run: str
    tool: str
    shell: str | None = None
    """The kind of board whose shell was synthesized with each kernel."""
    kernels: tuple[KernelArea, ...]

    @property
    def total(self) -> Area:
        areas = [kernel.area for kernel in self.kernels]
        return Area(
            luts=sum(area.luts for area in areas),
            flip_flops=sum(area.flip_flops for area in areas),
            dsps=sum(area.dsps for area in areas),
            block_rams=sum(area.block_rams for area in areas),
        )
