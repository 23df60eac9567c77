"""Builds the cells of one Calyx component. Values are two's complement, and as wide as needed."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count

from msgspec import Struct, structs

MAX_WIDTH = 64

# Effort is delay in rough units, of about two thirds of a nanosecond on an ECP5.
_STAGE_EFFORT = 16
MEMORY_EFFORT = 11
_WIRING = ("std_slice", "std_signext", "std_pad", "std_bit_slice", "std_cat")
_EFFORTS = {
    **dict.fromkeys(_WIRING, 0),
    **dict.fromkeys(("std_and", "std_or", "std_not"), 1),
    "std_mux": 2,
    "farm_multiply": _STAGE_EFFORT,
}


class Signal(Struct, frozen=True):
    """A port or a literal, with its width and pipeline stage."""

    port: str
    width: int
    time: int | None = None
    """The pipeline stage in which it is valid. None if it holds still."""
    value: int | None = None
    """Set for a literal."""
    effort: int = 0
    """The delay of the logic since the last register."""

    def in_stage(self, time: int | None) -> "Signal":
        """The same port, taken to be valid in that stage."""
        return structs.replace(self, time=time)


def unstaged(signal: Signal) -> Signal:
    """The signal as it is now, whatever its stage."""
    return signal.in_stage(None)


def literal(value: int, width: int | None = None) -> Signal:
    width = width or (value if value >= 0 else ~value).bit_length() + 1
    return Signal(f"{width}'d{value % (1 << width)}", width, value=value)


FALSE, TRUE = literal(0, 1), literal(1, 1)


def assign(cell: str, **ports: Signal) -> list[str]:
    """Assignments to a cell's ports, where `in_` stands for `in`."""
    return [_assignment(cell, port, signal) for port, signal in ports.items()]


def _assignment(cell: str, port: str, signal: Signal) -> str:
    return f"{cell}.{port.rstrip('_')} = {signal.port};"


def load(register: Signal, value: Signal, enable: Signal = TRUE) -> list[str]:
    """The assignments that write a value into a register."""
    return assign(cell_of(register), in_=value, write_en=enable)


def cell_of(signal: Signal) -> str:
    return signal.port.partition(".")[0]


def block(head: str, lines: Iterable[str]) -> str:
    """Calyx text: `head`, then the lines indented in braces."""
    indented = "\n".join([f"{head} {{", *filter(None, lines)]).replace("\n", "\n  ")
    return f"{indented}\n}}"


class Netlist:
    """A component's cells and wires.

    Among signals that have a stage, registers cut long paths, and line up operands.
    """

    def __init__(self) -> None:
        self.cells: list[str] = []
        self.step: list[str] = []
        """Assignments to registers and memories, to be active in every step of a pipeline."""
        self.driving: list[Signal] = []
        """The signals that those read."""
        self.is_valid: Callable[[int], Signal] = lambda time: TRUE
        """Whether a stage holds a value. Only then is it passed on, or simulated at all."""
        self._counts: dict[str, Iterator[int]] = defaultdict(count)
        self._logic: dict[str, tuple[str, dict[str, Signal]]] = {}
        """By its output, each combinational cell and what drives it."""
        self._known: dict[object, Signal] = {}

    def name(self, stem: str) -> str:
        return f"{stem}{next(self._counts[stem])}"

    def instance(self, stem: str, primitive: str, *parameters: int, prefix: str = "") -> str:
        name = self.name(stem)
        self.cells.append(f"{prefix}{name} = {primitive}({', '.join(map(str, parameters))});")
        return name

    def register(self, stem: str, width: int) -> Signal:
        return Signal(f"{self.instance(stem, 'std_reg', width)}.out", width)

    def drive(self, cell: str, **ports: Signal) -> None:
        self.step += assign(cell, **ports)
        self.driving += ports.values()

    def update(self, register: Signal, value: Signal, enable: Signal = TRUE) -> None:
        self.drive(cell_of(register), in_=value, write_en=enable)

    @staticmethod
    def effort(primitive: str, width: int = 1) -> int:
        """A cell's delay. Those that are not listed have a carry chain."""
        return _EFFORTS.get(primitive, 3 + width // 16)

    def logic(
        self, primitive: str, parameters: Sequence[int], width: int, **ports: Signal
    ) -> Signal:
        effort = self.effort(primitive, parameters[0])
        time = None
        for port, signal in ports.items():
            if signal.time is not None:
                ports[port] = signal = self.ready(signal, effort)
                time = max(signal.time or 0, time or 0)
        slowest = 0
        for port, signal in ports.items():
            if signal.time != time:
                ports[port] = signal = self.at(signal, time)
            slowest = max(signal.effort, slowest)
        key = (primitive, *parameters, *ports.values())
        if (result := self._known.get(key)) is None:
            name = self.instance(primitive.partition("_")[2], primitive, *parameters)
            result = self._known[key] = Signal(f"{name}.out", width, time, effort=effort + slowest)
            self._logic[result.port] = name, ports
        return result

    def cone(self, signals: Iterable[Signal]) -> list[str]:
        """The assignments that a group needs in order to read these signals."""
        needed, lines = {signal.port for signal in signals}, []
        # A cell comes after those that drive it.
        for output, (cell, ports) in reversed(self._logic.items()):
            if output in needed:
                for port, signal in reversed(ports.items()):
                    needed.add(signal.port)
                    lines.append(_assignment(cell, port, signal))
        return lines[::-1]

    def delay(self, signal: Signal) -> Signal:
        if signal.time is None:
            return signal
        if signal not in self._known:
            register = self.register("stage", signal.width)
            self.update(register, signal, self.is_valid(signal.time))
            self._known[signal] = register.in_stage(signal.time + 1)
        return self._known[signal]

    def ready(self, signal: Signal, effort: int) -> Signal:
        """The signal, in a stage that has room for that much more logic."""
        return self.delay(signal) if effort and signal.effort + effort > _STAGE_EFFORT else signal

    def settled(self, signal: Signal) -> Signal:
        """The signal, straight from a register."""
        return self.ready(signal, _STAGE_EFFORT)

    def at(self, signal: Signal, time: int | None) -> Signal:
        while signal.time is not None and time is not None and signal.time < time:
            signal = self.delay(signal)
        return signal

    def resize(self, signal: Signal, width: int, signed: bool = True) -> Signal:
        if signal.value is not None:
            unsigned = signal.value % (1 << min(signal.width, width))
            return literal(signal.value if signed and width >= signal.width else unsigned, width)
        if width == signal.width:
            return signal
        primitive = "std_slice" if width < signal.width else "std_signext" if signed else "std_pad"
        return self.logic(primitive, (signal.width, width), width, in_=signal)

    def bits(self, signal: Signal, low: int, width: int) -> Signal:
        if width == signal.width:
            return signal
        # The end index is inclusive.
        return self.logic(
            "std_bit_slice", (signal.width, low, low + width - 1, width), width, in_=signal
        )

    def join(self, high: Signal, low: Signal) -> Signal:
        width = high.width + low.width
        return self.logic("std_cat", (high.width, low.width, width), width, left=high, right=low)

    def binary(
        self, primitive: str, left: Signal, right: Signal, width: int | None = None
    ) -> Signal:
        width = min(width or max(left.width, right.width), MAX_WIDTH)
        left, right = self.resize(left, width), self.resize(right, width)
        return self.logic(primitive, (width,), width, left=left, right=right)

    def compare(self, primitive: str, left: Signal, right: Signal) -> Signal:
        width = max(left.width, right.width)
        left, right = self.resize(left, width), self.resize(right, width)
        return self.logic(primitive, (width,), 1, left=left, right=right)

    def choose(self, condition: Signal, yes: Signal, no: Signal) -> Signal:
        if condition.value is not None:
            return yes if condition.value else no
        width = max(yes.width, no.width)
        yes, no = self.resize(yes, width), self.resize(no, width)
        return self.logic("std_mux", (width,), width, cond=condition, tru=yes, fal=no)

    def pick(self, position: Signal, options: Sequence[Signal]) -> Signal:
        if len(options) == 1:
            return options[0]
        bit = (len(options) - 1).bit_length() - 1
        upper, lower = options[1 << bit :], options[: 1 << bit]
        condition = self.bits(position, bit, 1)
        return self.choose(condition, self.pick(position, upper), self.pick(position, lower))

    def both(self, *conditions: Signal) -> Signal:
        result = TRUE
        for condition in conditions:
            if condition != TRUE:
                result = condition if result == TRUE else self.binary("std_and", result, condition)
        return result

    def either(self, left: Signal, right: Signal) -> Signal:
        return self.binary("std_or", left, right)

    def invert(self, condition: Signal) -> Signal:
        return self.logic("std_not", (1,), 1, in_=condition)
