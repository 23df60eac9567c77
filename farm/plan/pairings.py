"""Pairs the memories of a program that the farm did not write with tensors, or slices of them."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from math import prod

import numpy as np
from msgspec import structs

from farm.design import Memory
from farm.errors import InputError, first_index, listing
from farm.frontend import Box
from farm.graph import Shape, Tensor
from farm.lowering import TensorSlice
from farm.plan.records import Binding

_SLICED = re.compile(r"(.+)\[([^\[\]]*)\]", re.DOTALL)
_SUBSCRIPT = re.compile(r"\s*(-?[0-9]{1,18})?\s*(?:(:)\s*(-?[0-9]{1,18})?\s*)?")


@dataclass(frozen=True)
class Pairing:
    """The box of a tensor that a memory holds."""

    tensor: str
    box: Box

    @classmethod
    def whole(cls, name: str, shape: Shape) -> "Pairing":
        return cls(name, tuple(map(range, shape)))

    @property
    def shape(self) -> Shape:
        return tuple(map(len, self.box))

    def inside(self, outer: "Pairing") -> "Pairing":
        """The same elements in the tensor of `outer`, if this one's tensor is that box."""
        ranges = zip(outer.box, self.box, strict=True)
        return Pairing(outer.tensor, tuple(whole[part.start : part.stop] for whole, part in ranges))

    def window(self, tensor: Tensor, storage: str) -> TensorSlice:
        """`storage` names the tensor under which the reference keeps these elements."""
        start = tuple(part.start for part in self.box)
        return TensorSlice(storage, tensor.dtype, tensor.shape, start, self.shape)


def read_binds(
    binds: Iterable[str], memories: Collection[str], tensors: Mapping[str, Tensor], origin: str
) -> dict[str, Pairing]:
    """Reads lines such as `l0=a[0]`, by memory. `origin` is where they were written."""
    pairs: dict[str, Pairing] = {}
    for bind in binds:
        memory, _, text = (part.strip() for part in bind.partition("="))
        if memory not in memories:
            raise InputError(
                f"{origin} {bind} names no @external memory; there are {listing(memories)}"
            )
        sliced = None if text.removeprefix("%") in tensors else _SLICED.fullmatch(text)
        name = sliced[1] if sliced and text not in tensors else text
        name = name if name in tensors else name.removeprefix("%")
        if name not in tensors:
            raise InputError(f"{origin} {bind} names no tensor; the model has {listing(tensors)}")
        pairing = Pairing.whole(name, tensors[name].shape)
        if sliced and text not in tensors:
            pairing = Pairing(name, _sliced(pairing.box, sliced[2], f"{origin} {bind}"))
        if pairs.setdefault(memory, pairing) != pairing:
            raise InputError(f"{origin} gives {memory} two tensors; keep one")
    return pairs


def _sliced(whole: Box, subscripts: str, place: str) -> Box:
    parts, box = [_SUBSCRIPT.fullmatch(part) for part in subscripts.split(",")], list(whole)
    shape = list(map(len, whole))
    if len(parts) > len(whole):
        raise InputError(f"{place} has too many subscripts for the shape {shape}; drop some")
    for at, part in enumerate(parts):
        if not (part and any(part.groups())):
            raise InputError(f"{place} has no slice that the farm reads; write as in a[0, 2:4, :]")
        start, stop = (int(n) + shape[at] * (int(n) < 0) if n else None for n in part.group(1, 3))
        start = start or 0
        stop = (shape[at] if stop is None else stop) if part[2] else start + 1
        if not 0 <= start < stop <= shape[at]:
            raise InputError(f"{place} is empty, or outside the shape {shape}; correct it")
        box[at] = range(start, stop)
    return tuple(box)


def check_fit(memory: Memory, pairing: Pairing, tensor: Tensor) -> None:
    """Refuses a memory of another shape or width than what it should hold."""
    shape, name = pairing.shape, repr(pairing.tensor)
    extents = [[extent for extent in each if extent > 1] for each in (memory.shape, shape)]
    if prod(memory.shape) != prod(shape) or (len(extents[0]) > 1 and extents[0] != extents[1]):
        what = name if shape == tensor.shape else f"its slice of {name}"
        raise InputError(
            f"memory {memory.name} has shape {list(memory.shape)}, but {what} has "
            f"{list(shape)}; give it that shape, or one dimension of {prod(shape)}"
        )
    if memory.width != tensor.number.width:
        remedy = "change one of them" if tensor.number.wraps else "give the design's --format"
        raise InputError(
            f"memory {memory.name} is {memory.width} bits wide, but {name} is {tensor.dtype}; "
            f"{remedy}"
        )


def first_gap(name: str, shape: Shape, pairs: Iterable[Pairing]) -> str | None:
    """The first element of a tensor that no memory holds, as `out[3, 0]`."""
    boxes = [pairing.box for pairing in pairs if pairing.tensor == name]
    if Pairing.whole(name, shape).box in boxes:
        return None
    missing = np.ones(shape, bool)
    for box in boxes:
        missing[tuple(slice(part.start, part.stop) for part in box)] = False
    return f"{name}{list(first_index(missing))}" if missing.any() else None


def as_input(memory: Memory, window: TensorSlice) -> tuple[Memory, Binding]:
    return structs.replace(memory, role="input"), Binding(words=prod(memory.shape), load=window)


def as_output(
    memory: Memory, window: TensorSlice, tolerance: float, layer: str
) -> tuple[Memory, Binding]:
    binding = Binding(words=prod(memory.shape), expect=window, tolerance=tolerance, layer=layer)
    return structs.replace(memory, role="output"), binding


def as_spare(memory: Memory) -> tuple[Memory, Binding]:
    """A memory that holds no tensor. It starts as zeros, as fud's data would have it."""
    return memory, Binding(words=prod(memory.shape), zeroed=True)
