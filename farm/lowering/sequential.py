"""The sequential schedule: loops, groups and multi-cycle primitives, as front ends write them.

It is slow on purpose, since it gives the compiler's control passes something to do.
"""

from collections.abc import Iterable
from math import prod

from farm.graph import Affine, Extents, Nest, nests
from farm.lowering.analysis import drop_unit_axes, guards, reductions
from farm.lowering.datapath import ADDRESS_WIDTH, Datapath, Kernel, table_window
from farm.lowering.netlist import MAX_WIDTH, TRUE, Signal, assign, block, cell_of, literal, load
from farm.lowering.placement import TensorSlice

# About what a group costs with its handshake, when Calyx cannot schedule it statically.
_GROUP_CYCLES = 3
_LEAST = -(1 << MAX_WIDTH - 1)


def sequential_kernel(nest: Nest, sized: bool) -> Kernel:
    return _Sequence(drop_unit_axes(nest), sized).build()


def _joined(operator: str, statements: list[str]) -> list[str]:
    return [block(operator, statements)] if len(statements) > 1 else statements


class _Body:
    """One loop body: reads side by side, and then what depends on them, in order."""

    def __init__(self) -> None:
        self.reads: dict[nests.Read, Signal] = {}
        self.fetches: list[str] = []
        self.statements: list[str] = []
        self.cycles = 6 * _GROUP_CYCLES

    def add(self, statement: str, cycles: int = 0) -> None:
        self.statements.append(statement)
        self.cycles += cycles + _GROUP_CYCLES

    def lines(self) -> list[str]:
        return _joined("par", self.fetches) + self.statements


class _Sequence(Datapath):
    """Builds the sequential kernel of one nest."""

    def __init__(self, nest: Nest, sized: bool) -> None:
        super().__init__(sized)
        self._nest = nest
        self._positions: dict[Affine, Signal] = {}
        self._term, self._output = _Body(), _Body()
        self._body = self._output
        self._clears: list[str] = []

    def build(self) -> Kernel:
        nest = self._nest
        for reduction in reductions(nest):
            self.evaluate(reduction)
        value = self.net.resize(self.evaluate(nest.value), nest.store.dtype.width)
        output = self.memory("result", TensorSlice.of(nest.store), written=True)
        address = self.coordinate(nest.store.address)
        ports = {"addr0": address, "content_en": TRUE, "write_en": TRUE, "write_data": value}
        self._output.add(self._group("store", output, assign(output, **ports), [value]))

        body = _joined("par", self._clears) + self._loops(nest.inner, self._term.lines())
        loops = self._loops(nest.outer, body + self._output.lines())
        starts = [self._set(at, self._word(of.offset)) for of, at in self._positions.items()]
        cycles = nest.steps * self._term.cycles * bool(self._clears)
        cycles += prod(nest.outer.values()) * self._output.cycles
        return self.kernel(block("seq", _joined("par", starts) + loops), cycles)

    def _loops(self, extents: Extents, body: list[str]) -> list[str]:
        for name, extent in reversed(list(extents.items())):
            index = self.net.register("index", extent.bit_length())
            more = self.net.compare("std_lt", index, literal(extent, index.width))
            moving = [(at, of.coefficient(name)) for of, at in self._positions.items()]
            moving = [(at, stride) for at, stride in moving if stride]
            steps = [self._bump(index, 1), *(self._bump(at, stride) for at, stride in moving)]
            rewinds = [self._bump(at, -stride * extent) for at, stride in moving]
            head = f"while {more.port}{self._with([more])}"
            loop = block(head, _joined("seq", body + _joined("par", steps)))
            body = [self._set(index, literal(0, index.width)), loop, *_joined("par", rewinds)]
        return body

    def _group(self, stem: str, cell: str, lines: list[str], uses: Iterable[Signal]) -> str:
        name = self.net.name(stem)
        done = f"{name}[done] = {cell}.done;"
        self.wires.append(block(f"group {name}", [*self.net.cone(uses), *lines, done]))
        return f"{name};"

    def _with(self, uses: Iterable[Signal]) -> str:
        if not (lines := self.net.cone(uses)):
            return ""
        name = self.net.name("compute")
        self.wires.append(block(f"comb group {name}", lines))
        return f" with {name}"

    def _set(self, register: Signal, value: Signal) -> str:
        value = self.net.resize(value, register.width)
        return self._group("update", cell_of(register), load(register, value), [value])

    def _bump(self, register: Signal, by: int) -> str:
        return self._set(
            register, self.net.binary("std_add", register, literal(by, register.width))
        )

    @staticmethod
    def _word(value: int) -> Signal:
        return literal(value, ADDRESS_WIDTH)

    def coordinate(self, value: Affine) -> Signal:
        if value not in self._positions:
            self._positions[value] = self.net.register("position", ADDRESS_WIDTH)
        return self._positions[value]

    def _fetch(self, stem: str, window: TensorSlice, address: Signal, register: Signal) -> str:
        memory = self.memory(stem, window)
        request = assign(memory, addr0=address, content_en=TRUE)
        steps = [self._group("fetch", memory, request, [address])]
        return block(
            "seq", [*steps, self._set(register, Signal(f"{memory}.read_data", window.width))]
        )

    def _call(
        self, primitive: str, width: int, result: str, cycles: int, **operands: Signal
    ) -> Signal:
        """Invoke a multi-cycle primitive, and keep its result in a register."""
        cell = self.net.instance(primitive.removeprefix("std_"), primitive, width)
        operands = {port.rstrip("_"): self.net.resize(s, width) for port, s in operands.items()}
        bound = ", ".join(f"{port} = {signal.port}" for port, signal in operands.items())
        self._body.add(f"invoke {cell}({bound})(){self._with(operands.values())};", cycles)
        kept = self.net.register("kept", width)
        self._body.add(f"invoke {cell_of(kept)}(in = {cell}.{result})();")
        return kept

    def inside(self, box: nests.Inside) -> Signal:
        checks = guards(box.index, box.shape, self._nest.extents)
        return self.net.both(
            *(self.net.compare("std_lt", self.coordinate(at), self._word(n)) for at, n in checks)
        )

    def read(self, read: nests.Read) -> Signal:
        access = read.access
        if read not in self._body.reads:
            register = self.net.register("value", access.dtype.width)
            fetch = self._fetch(
                "operand", TensorSlice.of(access), self.coordinate(access.address), register
            )
            inside = self.inside(nests.Inside(access.index, access.shape))
            if inside != TRUE:
                otherwise = block("else", [self._set(register, literal(read.fill))])
                fetch = f"{block(f'if {inside.port}{self._with([inside])}', [fetch])} {otherwise}"
            self._body.fetches.append(fetch)
            self._body.reads[read] = self.element(register, access.dtype)
        return self._body.reads[read]

    def lookup(self, table: nests.Lookup, position: Signal) -> Signal:
        register = self.net.register("value", table.dtype.width)
        self._body.add(self._fetch("table", table_window(table), position, register), _GROUP_CYCLES)
        return self.element(register, table.dtype)

    def reduce(self, reduction: nests.Reduce) -> Signal:
        total = self.net.register("total", MAX_WIDTH)
        self._clears.append(self._set(total, literal(0 if reduction.kind == "add" else _LEAST)))
        self._body = self._term
        term = self.evaluate(reduction.operand)
        self._term.add(self._set(total, self.combine(reduction.kind, total, term)))
        self._body = self._output
        return total

    def multiply(self, left: Signal, right: Signal, width: int) -> Signal:
        return self._call("std_smult_pipe", width, "out", 3, left=left, right=right)

    def quotient(self, dividend: Signal, divisor: Signal) -> Signal:
        # Calyx's divider fails its own assertion on a zero divisor, whose quotient is not used.
        divisor = self.net.choose(
            self.net.compare("std_eq", divisor, literal(0)), literal(1), divisor
        )
        width = max(dividend.width, divisor.width)
        return self._call(
            "std_div_pipe", width, "out_quotient", width, left=dividend, right=divisor
        )

    def root(self, radicand: Signal) -> Signal:
        width = radicand.width + radicand.width % 2
        return self._call("sqrt", width, "out", width, in_=radicand)
