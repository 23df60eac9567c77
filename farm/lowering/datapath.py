"""Turns a nest's expression into cells. Each schedule supplies memory access and slow operators."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from farm.graph import Affine, DType, Expression, nests
from farm.lowering.netlist import FALSE, MAX_WIDTH, Netlist, Signal, assign, block, literal
from farm.lowering.placement import Content, TensorSlice

ADDRESS_WIDTH = 32
NOMINAL_WORDS = 1 << 30
"""The declared size of a memory behind ports, whose real size no Verilog depends on."""


@dataclass(frozen=True)
class Port:
    """A `ref` memory of a kernel."""

    name: str
    content: Content
    written: bool = False


@dataclass(frozen=True)
class Kernel:
    """One nest as a Calyx component, with its memories."""

    body: str
    """A component's text without its heading. Equal text is one component, and one build."""
    ports: tuple[Port, ...]
    cycles: int
    """An estimate, from which the cycle limit follows."""


def content_width(content: Content) -> int:
    return content.width if isinstance(content, TensorSlice) else 32


def content_words(content: Content) -> int:
    return content.words if isinstance(content, TensorSlice) else len(content)


def table_window(lookup: nests.Lookup) -> TensorSlice:
    """The whole of the table that a lookup reads."""
    return TensorSlice(lookup.tensor, str(lookup.dtype), (lookup.size,), (0,), (lookup.size,))


class Datapath(ABC):
    """Builds the cells for an expression. A schedule subclasses it."""

    def __init__(self, sized: bool) -> None:
        self.net = Netlist()
        self.ports: list[Port] = []
        self.wires: list[str] = []
        self._sized = sized
        # By identity, since two settings that happen to be equal must stay two.
        self._signals: dict[int, Signal] = {}

    @abstractmethod
    def read(self, read: nests.Read) -> Signal: ...

    @abstractmethod
    def inside(self, box: nests.Inside) -> Signal: ...

    @abstractmethod
    def coordinate(self, value: Affine) -> Signal: ...

    @abstractmethod
    def lookup(self, table: nests.Lookup, position: Signal) -> Signal: ...

    @abstractmethod
    def reduce(self, reduction: nests.Reduce) -> Signal: ...

    @abstractmethod
    def multiply(self, left: Signal, right: Signal, width: int) -> Signal: ...

    @abstractmethod
    def quotient(self, dividend: Signal, divisor: Signal) -> Signal: ...

    @abstractmethod
    def root(self, radicand: Signal) -> Signal: ...

    def setting(self, value: int) -> Signal:
        return literal(value)

    def bounds(self, clamp: nests.Clamp) -> tuple[Signal, Signal]:
        return self.evaluate(clamp.low), self.evaluate(clamp.high)

    def memory(self, stem: str, content: Content, written: bool = False) -> str:
        words = content_words(content) if self._sized else NOMINAL_WORDS
        shape = content_width(content), words, ADDRESS_WIDTH
        name = self.net.instance(stem, "seq_mem_d1", *shape, prefix="ref ")
        self.ports.append(Port(name, content, written))
        if not written:
            # Calyx leaves the ports of a `ref` cell undriven if nothing assigns to them.
            self.wires += assign(name, write_en=FALSE)
        return name

    def element(self, bits: Signal, dtype: DType) -> Signal:
        return bits if dtype.signed else self.net.resize(bits, bits.width + 1, signed=False)

    def combine(self, kind: str, total: Signal, term: Signal) -> Signal:
        if kind == "add":
            return self.net.binary("std_sadd", total, term)
        return self._extreme("std_sgt", total, term)

    def kernel(self, control: str, cycles: int) -> Kernel:
        sections = block("cells", self.net.cells), block("wires", self.wires)
        return Kernel(
            "\n".join((*sections, block("control", [control]))), tuple(self.ports), cycles
        )

    def evaluate(self, node: Expression) -> Signal:
        if id(node) not in self._signals:
            self._signals[id(node)] = self._build(node)
        return self._signals[id(node)]

    def _build(self, node: Expression) -> Signal:
        match node:
            case nests.Read():
                return self.read(node)
            case nests.Inside():
                return self.net.resize(self.inside(node), 2, signed=False)
            case nests.Coordinate():
                return self.coordinate(node.position)
            case nests.Constant():
                return literal(node.value)
            case nests.RuntimeConstant():
                return self.setting(node.value)
            case nests.Reduce():
                return self.reduce(node)
            case nests.Lookup():
                return self.lookup(
                    node, self.net.resize(self.evaluate(node.operand), ADDRESS_WIDTH)
                )
            case nests.Shift():
                return self._shift(self.evaluate(node.operand), node.bits)
            case nests.Wrap():
                kept = self.net.resize(self.evaluate(node.operand), node.width)
                return self.net.resize(kept, node.width + (not node.signed), signed=False)
            case nests.Clamp():
                value, (low, high) = self.evaluate(node.operand), self.bounds(node)
                value = self._extreme("std_slt", self._extreme("std_sgt", value, low), high)
                return self.net.resize(value, max(low.width, high.width))
            case nests.Apply():
                return self._apply(node.operator, *map(self.evaluate, node.operands))

    def _apply(self, operator: nests.Operator, *operands: Signal) -> Signal:
        widths = [operand.width for operand in operands]
        match operator:
            case "add" | "subtract":
                primitive = "std_sadd" if operator == "add" else "std_ssub"
                return self.net.binary(primitive, operands[0], operands[1], max(widths) + 1)
            case "multiply":
                return self.multiply(operands[0], operands[1], min(sum(widths), MAX_WIDTH))
            case "minimum" | "maximum":
                return self._extreme("std_slt" if operator == "minimum" else "std_sgt", *operands)
            case "less":
                return self.net.compare("std_slt", *operands)
            case "select":
                return self.net.choose(*operands)
            case "quotient":
                return self.quotient(*operands)
            case "root":
                return self.root(*operands)

    def _extreme(self, comparison: str, left: Signal, right: Signal) -> Signal:
        return self.net.choose(self.net.compare(comparison, left, right), left, right)

    def _shift(self, value: Signal, bits: int) -> Signal:
        if bits > 0:
            kept = self.net.resize(value, min(value.width, MAX_WIDTH - bits))
            return self.net.join(kept, literal(0, bits))
        dropped = min(-bits, value.width - 1)
        return self.net.bits(value, dropped, value.width - dropped)
