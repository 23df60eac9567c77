"""Loop counters and addresses whose bounds and strides are read from memory at run time.

The counters decide what each cycle does, and that word of flags travels down the pipeline. So an
address is counted in the very stage that needs it, and no long path joins it to the counters.
"""

from functools import reduce
from typing import Literal

from farm.graph import Affine
from farm.lowering.datapath import ADDRESS_WIDTH
from farm.lowering.lanes import Loops
from farm.lowering.netlist import FALSE, TRUE, Netlist, Signal, literal

Flag = Literal["summing", "draining", "stepping", "advancing", "final"]
"""`stepping` moves to the next term, and `advancing` to the next block of outputs."""

ZERO = literal(0, ADDRESS_WIDTH)


class State:
    """A kernel's registers: settings that are loaded once, and state that changes step by step.

    State has no pipeline stage, so that the netlist never puts a register into its feedback.
    """

    def __init__(self, net: Netlist) -> None:
        self.net = net
        self.settings: list[tuple[Signal, int]] = []
        self.starts: list[tuple[Signal, Signal]] = []

    def setting(self, value: int) -> Signal:
        register = self.net.register("setting", ADDRESS_WIDTH)
        self.settings.append((register, value % (1 << ADDRESS_WIDTH)))
        return register

    def register(self, stem: str, start: Signal) -> Signal:
        register = self.net.register(stem, start.width)
        self.starts.append((register, start))
        return register

    def ramp(self, stem: str, start: Signal, stride: Signal, moving: Signal) -> Signal:
        """A register that adds `stride` while `moving`, and otherwise returns to `start`."""
        register = self.net.register(stem, start.width)
        following = self.net.binary("std_add", register, stride, start.width)
        self.net.update(register, self.net.choose(moving, following, start))
        return register


class Odometer:
    """Counts through a loop nest: each block of outputs sums its terms, and then drains them."""

    def __init__(self, state: State, outer: Loops, inner: Loops, lanes: int, spare: int) -> None:
        """A block has an output for each lane, but for `spare` lanes in the first loop's last."""
        net = state.net
        self._state, self._net = state, net
        self._outer, self._inner = outer, inner
        # A counter runs down to -1, so that its sign says that it has ended, with no comparator.
        firsts = [state.setting(extent - 2) for _, extent in (*outer, *inner)]
        counters = [state.register("index", first) for first in firsts]
        ends = list(map(self._is_negative, counters))

        def finished(level: int) -> Signal:
            return net.both(*reversed(ends[level:]))

        active = state.register("active", TRUE)
        summing, draining, stepping, advancing = FALSE, active, active, active
        if inner:
            summing = state.register("summing", TRUE)
            draining = advancing = net.both(active, net.invert(summing))
            if lanes > 1:
                full = literal(lanes - 2, lanes.bit_length() + 1)
                last = net.resize(state.setting(lanes - spare - 2), full.width)
                left = state.ramp("left", net.choose(ends[0], last, full), literal(-1), draining)
                advancing = net.both(draining, self._is_negative(left))
            # The inner loops wait at their last position until the drain is over.
            more_terms = net.invert(finished(len(outer)))
            stepping = net.either(more_terms, advancing)
            more_blocks = net.both(advancing, net.invert(finished(0)))
            net.update(summing, net.choose(summing, more_terms, more_blocks))
        for level, (counter, first) in enumerate(zip(counters, firsts, strict=True)):
            fewer = net.binary("std_sub", counter, literal(1))
            carry = net.both(finished(level + 1), stepping)
            net.update(counter, net.choose(ends[level], first, fewer), carry)
        final = net.both(finished(0), advancing)
        net.update(active, FALSE, final)

        self._flags: dict[Flag | int, Signal] = {
            level: ends[level] for level in range(1, len(ends))
        }
        self._flags["summing"], self._flags["draining"] = summing, draining
        self._flags["stepping"], self._flags["advancing"] = stepping, advancing
        self._flags["final"] = final
        self._words = [reduce(net.join, reversed(self._flags.values()))]

    def _is_negative(self, counter: Signal) -> Signal:
        return self._net.bits(counter, counter.width - 1, 1)

    def flag(self, name: Flag | int, time: int) -> Signal:
        """A flag as it reaches a stage. A number asks whether that loop is at its last position."""
        while len(self._words) <= time:
            word = self._state.register("flags", literal(0, len(self._flags)))
            self._net.update(word, self._words[-1])
            self._words.append(word)
        return self._net.bits(self._words[time], list(self._flags).index(name), 1)

    def at_term(self, value: Affine, time: int) -> Signal:
        """`value` at the term that is in that stage."""
        position = self._track(value, [*self._outer, *self._inner], "stepping", time)
        return position.in_stage(time)

    def at_output(self, value: Affine, lane_stride: int | None, time: int) -> Signal:
        """`value` at the output that is in that stage. It depends on the outer loops only."""
        position = self._track(value, self._outer, "advancing", time)
        if lane_stride is not None:
            stride = self._state.setting(lane_stride)
            position = self._state.ramp("output", position, stride, self.flag("draining", time))
        return position.in_stage(time)

    def _track(self, value: Affine, loops: Loops, step: Flag, time: int) -> Signal:
        """A register that follows `value`.

        It needs no multiplier: each loop has a fixed jump, which also rewinds those within it.
        """
        net, state = self._net, self._state
        register = state.register("position", state.setting(value.offset))
        jumps, rewind = [], 0
        for name, extent in reversed(loops):
            jumps.append(state.setting(value.coefficient(name) - rewind))
            rewind += value.coefficient(name) * (extent - 1)
        jump, *others = reversed(jumps)
        for level, own in enumerate(others, 1):
            jump = net.choose(self.flag(level, time), jump, own)
        net.update(register, net.binary("std_add", register, jump), self.flag(step, time))
        return register
