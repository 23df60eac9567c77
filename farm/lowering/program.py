"""Assembles kernels into a Calyx program, whose `main` owns the memories and invokes each."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from farm.design import Memory
from farm.graph import Access, Expression, Lookup, Nest, Read, axis, rewrite, walk
from farm.lowering.analysis import count_macs
from farm.lowering.datapath import (
    ADDRESS_WIDTH,
    NOMINAL_WORDS,
    Kernel,
    Port,
    content_width,
    content_words,
)
from farm.lowering.netlist import Netlist, block
from farm.lowering.packer import packer_kernel
from farm.lowering.pipelined import PRIMITIVES, pipelined_kernel
from farm.lowering.placement import Content, Packing, TensorSlice
from farm.lowering.sequential import sequential_kernel

_LIBRARIES = ("core", "binary_operators", "memories/seq")
_COPY = "\0copy "


class Schedule(Struct, frozen=True):
    """How nests become kernels."""

    name: Literal["pipelined", "sequential"]
    lanes: int
    """The multipliers of a sum of products."""
    sized: bool
    """Whether memories have their true sizes. Behind ports they need not, so builds are shared."""

    def kernel(self, nest: Nest) -> Kernel:
        if self.name == "sequential":
            return sequential_kernel(nest, self.sized)
        return pipelined_kernel(nest, self.lanes, self.sized)


class LoweredTile(Struct, frozen=True):
    """A Calyx program, with what its memories hold and its predicted cost."""

    source: str
    memories: tuple[Memory, ...]
    contents: tuple[Content, ...]
    """For each memory, what an input holds or an output should come to hold."""
    cycles: int
    macs: int


def lower(nests: Sequence[Nest], schedule: Schedule) -> LoweredTile:
    """One program that runs the nests in order. They pass results on through memories."""
    main = _Main(schedule.sized)
    written: set[str] = set()
    for nest in nests:
        for step in _with_one_port_each(nest, written):
            main.invoke(schedule.kernel(step))
        written.add(nest.store.tensor)
    libraries = _LIBRARIES + (("math",) if schedule.name == "sequential" else ())
    parts = ["\n".join(f'import "primitives/{library}.futil";' for library in libraries)]
    components = main.components()
    parts += [text for name, text in PRIMITIVES.items() if any(name in c for c in components)]
    source = "\n\n".join(parts + components) + "\n"
    macs = sum(map(count_macs, nests))
    return LoweredTile(source, tuple(main.memories), tuple(main.contents), main.cycles, macs)


def _with_one_port_each(nest: Nest, written: set[str]) -> list[Nest]:
    """The nest, after copies of each result that it reads twice, since a memory has one port."""
    steps: list[Nest] = []
    seen = {node.tensor for node in walk(nest.value) if isinstance(node, Lookup)}
    renamed: dict[Read, Read] = {}

    def separate(node: Expression) -> Expression:
        if not isinstance(node, Read) or node.access.tensor not in written:
            return node
        if node not in renamed:
            renamed[node] = node
            if node.access.tensor in seen:
                steps.append(_copy(node.access, len(steps)))
                renamed[node] = replace(
                    node, access=replace(node.access, tensor=steps[-1].store.tensor)
                )
            seen.add(node.access.tensor)
        return renamed[node]

    separated = replace(nest, value=rewrite(nest.value, separate))
    return [*steps, separated]


def _copy(access: Access, number: int) -> Nest:
    outer = {f"i{position}": extent for position, extent in enumerate(access.shape)}
    source = replace(access, index=tuple(map(axis, outer)))
    return Nest(outer, {}, replace(source, tensor=f"{access.tensor}{_COPY}{number}"), Read(source))


class _Main:
    """The `main` component as it is built: memories, kernels and their invocations."""

    def __init__(self, sized: bool) -> None:
        self.memories: list[Memory] = []
        self.contents: list[Content] = []
        self.cycles = 0
        self._sized = sized
        self._net = Netlist()
        self._kernels: dict[str, str] = {}
        self._results: dict[str, str] = {}
        self._packed: dict[TensorSlice, str] = {}
        self._invocations: list[str] = []

    def invoke(self, kernel: Kernel) -> None:
        """Adds a kernel, after one that packs each earlier result that it reads in wide words."""
        for port in kernel.ports:
            match port:
                case Port(_, TensorSlice(packing=Packing()) as window, written=False):
                    if window.tensor in self._results and window not in self._packed:
                        self.invoke(packer_kernel(window, self._sized))
        if kernel.body not in self._kernels:
            self._kernels[kernel.body] = self._net.instance("unit", f"kernel{len(self._kernels)}")
        bindings = ", ".join(f"{port.name} = {self._memory(port)}" for port in kernel.ports)
        self._invocations.append(f"invoke {self._kernels[kernel.body]}[{bindings}]()();")
        self.cycles += kernel.cycles

    def components(self) -> list[str]:
        main = (
            block("cells", self._net.cells),
            "wires {}",
            block("control", [block("seq", self._invocations)]),
        )
        kernels = (block(f"component kernel{n}() -> ()", [b]) for n, b in enumerate(self._kernels))
        return [*kernels, block("component main() -> ()", main)]

    def _memory(self, port: Port) -> str:
        content = port.content
        window = content if isinstance(content, TensorSlice) else None
        if window and not port.written and window.tensor in self._results:
            return self._packed[window] if window.packing else self._results[window.tensor]
        width, words = content_width(content), content_words(content)
        shape = width, words if self._sized else NOMINAL_WORDS, ADDRESS_WIDTH
        stem = port.name.rstrip("0123456789")
        name = self._net.instance(stem, "seq_mem_d1", *shape, prefix="@external ")
        if window and port.written:
            if window.packing:
                self._packed[window] = name
            else:
                self._results[window.tensor] = name
            content = replace(window, tensor=window.tensor.partition(_COPY)[0])
        role: Literal["input", "output"] = "output" if port.written else "input"
        self.memories.append(Memory(name, width, role, (words,) if self._sized else ()))
        self.contents.append(content)
        return name
