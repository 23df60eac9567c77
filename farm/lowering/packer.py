"""The kernel that packs a result into wide words, where the same program goes on to multiply it."""

from farm.graph import Access, Affine, Nest, axis, nests
from farm.lowering.analysis import drop_unit_axes
from farm.lowering.datapath import Kernel
from farm.lowering.netlist import Signal, unstaged
from farm.lowering.pipelined import Pipeline
from farm.lowering.placement import TensorSlice


def packer_kernel(window: TensorSlice, sized: bool) -> Kernel:
    """Reads the window's tensor, row-major, and writes it as the window's packing has it."""
    return _Packer(window, sized).build()


def _gathering(window: TensorSlice) -> Nest:
    """A nest with an output for each word, and a term for each of its slots."""
    packing = window.packing
    assert packing
    outer = {f"i{at}": extent for at, extent in enumerate(packing.blocks)}
    words = tuple(map(axis, outer))
    index = list(words)
    index[0] = index[0] * packing.lanes + axis("lane")
    index[-1] = index[-1] * packing.terms + axis("term")
    steps = (at * stride for at, stride in zip(index, packing.strides, strict=True))
    address = sum(steps, Affine(offset=packing.offset))
    element = nests.Read(Access(window.tensor, (window.size,), window.number, (address,)))
    is_used = nests.apply("less", nests.ZERO, nests.Inside(tuple(index), packing.extents))
    slot = nests.apply("select", is_used, element, nests.ZERO)
    store = Access(window.tensor, packing.blocks, window.number, words)
    inner = {"lane": packing.lanes, "term": packing.terms}
    return drop_unit_axes(Nest(outer, inner, store, nests.Reduce("add", slot)))


class _Packer(Pipeline):
    """A pipeline that shifts its terms into a word, where another would sum them."""

    def __init__(self, window: TensorSlice, sized: bool) -> None:
        super().__init__(_gathering(window), None, sized)
        self._window = window

    def result_window(self) -> TensorSlice:
        return self._window

    def reduce(self, reduction: nests.Reduce) -> Signal:
        net, width, slot = self.net, self._window.width, self._window.slot
        term = net.resize(self.evaluate(reduction.operand), slot)
        word = net.register("word", width)
        shifted = net.join(unstaged(term), net.bits(word, slot, width - slot))
        net.update(word, shifted, net.is_valid(term.time or 0))
        return word.in_stage(term.time)
