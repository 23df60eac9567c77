"""Runs a generated program's own tree, which gives its right answer without asking Calyx.

Control is a generator that yields at each clock edge, where the cycle's writes take effect. That is
exact for static control. For dynamic control it is one of many schedules, which all agree.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from math import prod

from farm.explore.language.primitives import UNITS, IllDefinedError, operate
from farm.explore.language.rules import Surroundings, check_rules, inputs_of
from farm.explore.language.tree import (
    ComponentTree,
    Control,
    During,
    Either,
    Enable,
    If,
    Invoke,
    Number,
    Operation,
    Par,
    Part,
    PortRead,
    ProgramTree,
    Rendezvous,
    Repeat,
    Seq,
    Start,
    Stopwatch,
    Tap,
    Term,
    Timed,
    While,
    Wired,
    WordRead,
    Write,
)

_MOST_STEPS = 400
_Edges = Iterator[None]
_Values = dict[int | str, int | None]
"""A cell's words by address, and its outputs by name. What is missing or None is undefined."""


@dataclass(frozen=True)
class Answer:
    """What a program must do."""

    memories: dict[str, tuple[int, ...]]
    latency: int | None
    """The cycles of `main`, if its control is static."""
    steps: int
    """The cycles of this schedule, which has no handshakes."""


def interpret(specimen: ProgramTree) -> Answer:
    """Raises IllDefinedError unless the program has exactly one right answer."""
    check_rules(specimen)
    pending: dict[tuple[int, int | str], tuple[_Values, int | None]] = {}
    main, steps = _Instance(specimen.main, specimen, pending), 0
    for _ in main.run(specimen.main.control):
        for (_, key), (values, value) in pending.items():
            values[key] = value
        pending.clear()
        if (steps := steps + 1) > _MOST_STEPS:
            raise IllDefinedError("it runs for too long")
    memories = {
        part.name: tuple(_defined(main.state[part.name], at) for at in range(prod(part.shape)))
        for part in specimen.memories
    }
    return Answer(memories, main.around.latency(specimen.main.control), steps)


@dataclass
class _Instance:
    """One instance of a component, with the state of its cells."""

    component: ComponentTree
    specimen: ProgramTree
    pending: dict[tuple[int, int | str], tuple[_Values, int | None]]
    """The writes of this cycle, in all instances."""
    state: dict[str, _Values] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.around = Surroundings(self.component.cells, self.specimen.named)
        for part in self.component.parts:
            self.state[part.name] = {"out": 0} if part.reset else {**dict(enumerate(part.contents))}
        self._inner = {
            part.name: self._new(part.prototype) for part in self.component.of_kind("instance")
        }

    def run(self, control: Control) -> _Edges:
        match control:
            case Enable():
                yield from self._group(control)
            case Timed():
                yield from _together(
                    [self._timed(control, a) for a in control.actions], control.latency
                )
            case Invoke():
                yield from self._act(control.action, control.bound)
            case Seq(steps=steps) | Rendezvous(phases=steps):
                for step in steps:
                    yield from self.run(step)
            case Par():
                yield from _together([self.run(arm) for arm in control.arms])
            case If():
                taken = control.then if self._value(control.condition) else control.otherwise
                yield from _together([self.run(taken)], self.around.latency(control) or 0)
            case While():
                trips = 0
                while self._value(control.condition):
                    trips += 1
                    yield from _together([self.run(control.body)], 1)
                if control.bound not in (None, trips):
                    raise IllDefinedError("a loop breaks its bound")
            case Repeat():
                for _ in range(control.count):
                    yield from self.run(control.body)
            case Stopwatch():
                cycles = 1
                self._store(control.cell, "out", None)
                yield
                for _ in self.run(control.body):
                    cycles += 1
                    yield
                self._store(control.cell, "out", cycles)
                yield

    def _group(self, group: Enable) -> _Edges:
        before = self._values(inputs_of(group.first))
        yield from _together([self._act(action) for action in (group.first, *group.also)])
        for write in group.then:
            if group.held and self._values(inputs_of(group.first)) != before:
                raise IllDefinedError("a cell runs again, on other inputs")
            yield from self._act(write)

    def _timed(self, group: Timed, action: Write | Start) -> _Edges:
        if isinstance(action, Start):
            yield from [None] * action.at
            yield from self._act(action, cycle=action.at)
        else:
            for cycle in range(group.latency):
                yield from self._act(action, cycle=cycle)

    def _act(self, action: Write | Start, bound: Sequence[str] = (), cycle: int = 0) -> _Edges:
        cell = self.component.cells[action.cell]
        if isinstance(action, Write):
            if action.when is None or self._value(action.when, cycle):
                *address, value = self._values(inputs_of(action), cycle)
                self._store(cell.name, _place(cell, address), value)
                if cell.kind == "seq_mem":
                    self._store(cell.name, "read_data", None)
            yield
            return
        arguments = self._values(action.arguments, cycle)
        for elapsed, _ in enumerate(self._start(cell, arguments, bound)):
            if self._values(action.arguments, cycle + elapsed) != arguments:
                raise IllDefinedError("an input changes while its cell runs")
            yield

    def _start(self, cell: Part, arguments: list[int], bound: Sequence[str]) -> _Edges:
        if cell.kind == "seq_mem":
            word = _defined(self.state[cell.name], _place(cell, arguments))
            self._store(cell.name, "read_data", word)
            yield
        elif cell.kind == "unit":
            unit = UNITS[cell.prototype]
            for port in unit.outputs:
                self._store(cell.name, port, None)
            yield from [None] * ((unit.latency or 2) - 1)
            for port, value in zip(unit.outputs, unit.compute(cell.width, *arguments), strict=True):
                self._store(cell.name, port, value)
            yield
        else:
            inner = self._inner[cell.name]
            inner._receive(arguments)
            for part, name in zip(inner.component.bindable, bound, strict=True):
                inner.state[part.name] = self.state[name]
            self.state[cell.name].clear()
            yield from inner.run(inner.component.control)
            self.state[cell.name]["finished"] = 1
            for part in inner.component.of_kind("input"):
                inner.state[part.name] = {}

    def _new(self, component: str) -> "_Instance":
        return _Instance(self.specimen.named[component], self.specimen, self.pending)

    def _receive(self, arguments: list[int]) -> None:
        for part, value in zip(self.component.of_kind("input"), arguments, strict=True):
            self.state[part.name] = {"out": value}

    def _store(self, name: str, key: int | str, value: int | None) -> None:
        values = self.state[name]
        if (id(values), key) in self.pending:
            raise IllDefinedError("two writes in one cycle")
        mask = (1 << self.component.cells[name].width) - 1
        self.pending[id(values), key] = values, None if value is None else value & mask

    def _values(self, terms: Sequence[Term], cycle: int = 0, tap: int | None = None) -> list[int]:
        return [self._value(term, cycle, tap) for term in terms]

    def _value(self, term: Term, cycle: int = 0, tap: int | None = None) -> int:
        match term:
            case Number():
                return term.value
            case PortRead():
                return self._port(term.cell, term.name)
            case WordRead():
                address = self._values(term.address, cycle, tap)
                place = _place(self.component.cells[term.cell], address)
                return _defined(self.state[term.cell], place)
            case Operation():
                values = self._values(term.operands, cycle, tap)
                if term.op in self.specimen.named:
                    inner = self._new(term.op)
                    inner._receive(values)
                    return inner._port(inner.component.of_kind("output")[0].name)
                widths = [operand.width for operand in term.operands]
                return operate(term.op, values, widths, term.low) & (1 << term.width) - 1
            case Either():
                test, *both = self._values([term.condition, term.then, term.otherwise], cycle, tap)
                return both[not test]
            case Wired():
                return self._value(term.body, cycle, self._value(term.value, cycle, tap))
            case During():
                return int(term.start <= cycle < term.end)
            case Tap():
                return _defined({0: tap}, 0)

    def _port(self, name: str, port: str = "out") -> int:
        if value := self.component.cells[name].value:
            return self._value(value)
        if name in self._inner:
            _defined(self.state[name], "finished")
            return self._inner[name]._port(port)
        return _defined(self.state[name], port)


def _together(threads: list[_Edges], least: int = 0) -> _Edges:
    """Runs threads in lockstep, for at least so many cycles."""
    for _ in zip_longest(*threads, range(least)):
        yield


def _place(cell: Part, address: Sequence[int]) -> int | str:
    place = 0
    for index, size in zip(address, cell.shape, strict=True):
        if index >= size:
            raise IllDefinedError("an address outside its memory")
        place = place * size + index
    return place if cell.shape else "out"


def _defined(values: _Values, key: int | str) -> int:
    if (value := values.get(key)) is None:
        raise IllDefinedError("a read of what nothing wrote")
    return value
