"""Loop counters and addresses whose bounds and strides are read from memory at run time."""

from collections.abc import Sequence

from farm.graph import Affine
from farm.lowering.datapath import ADDRESS_WIDTH
from farm.lowering.netlist import TRUE, Netlist, Signal, literal, load

Loops = Sequence[tuple[str, int]]
"""Axis names and extents, outermost first."""

ZERO = literal(0, ADDRESS_WIDTH)


class State:
    """A kernel's registers: settings that are loaded once, and state that changes step by step."""

    def __init__(self, net: Netlist) -> None:
        self.net = net
        self.settings: list[tuple[Signal, int]] = []
        self.starts: list[tuple[Signal, Signal]] = []
        self.updates: list[tuple[Signal, Signal, Signal]] = []

    def setting(self, value: int) -> Signal:
        register = self.net.register("setting", ADDRESS_WIDTH)
        self.settings.append((register, value % (1 << ADDRESS_WIDTH)))
        return register

    def register(self, stem: str, start: Signal, time: int = 0) -> Signal:
        register = self.net.register(stem, start.width, time)
        self.starts.append((register, start))
        return register

    def update(self, register: Signal, value: Signal, enable: Signal = TRUE) -> None:
        self.updates.append((register, value, enable))

    def count(self, register: Signal, by: Signal, wraps: Signal, enable: Signal) -> None:
        following = self.net.binary("std_add", register, by)
        self.update(register, self.net.choose(wraps, ZERO, following), enable)

    def start_lines(self) -> list[str]:
        return [line for register, value in self.starts for line in load(register, value)]

    def step_lines(self) -> list[str]:
        return [line for update in self.updates for line in load(*update)]


class Odometer:
    """Counts through a loop nest, one position for each step."""

    def __init__(self, state: State, loops: Loops) -> None:
        self._state, self._net, self._loops = state, state.net, loops
        self._counters = [state.register("index", ZERO) for _ in loops]
        self.at_end = [
            self._net.compare("std_eq", counter, state.setting(extent - 1))
            for counter, (_, extent) in zip(self._counters, loops, strict=True)
        ]

    def finished(self, level: int) -> Signal:
        """Whether the loop at `level` and all within it are at their last position."""
        return self._net.both(*reversed(self.at_end[level:]))

    def drive(self, step: Signal) -> None:
        for level, counter in enumerate(self._counters):
            carry = self._net.both(self.finished(level + 1), step)
            self._state.count(counter, literal(1, ADDRESS_WIDTH), self.at_end[level], carry)

    def track(self, value: Affine, depth: int, step: Signal) -> Signal:
        """A register that follows `value`, which depends on the outer `depth` loops only.

        It needs no multiplier: each loop has a fixed jump, which also rewinds those within it.
        """
        register = self._state.register("position", self._state.setting(value.offset))
        jumps, rewind = [], 0
        for name, extent in reversed(self._loops[:depth]):
            jumps.append(self._state.setting(value.coefficient(name) - rewind))
            rewind += value.coefficient(name) * (extent - 1)
        jump, *others = reversed(jumps)
        for at_end, own in zip(self.at_end[1:], others, strict=False):
            jump = self._net.choose(at_end, jump, own)
        self._state.update(register, self._net.binary("std_add", register, jump), step)
        return register
