"""What goes into each memory of a program: part of a tensor, packed weights, or settings."""

from math import prod
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from farm.design import Image, to_image
from farm.graph import Access, DType, Shape, parse_dtype


class Packing(Struct, frozen=True, omit_defaults=True):
    """An operand in the order that a kernel reads it, one word for each step.

    The first axis is spread over the lanes, and the last over each lane's terms, block by block.
    Spare slots hold zero.
    """

    lanes: int
    extents: Shape
    strides: Shape
    offset: int
    terms: int = 1

    @property
    def blocks(self) -> Shape:
        """The words along each axis."""
        blocks = list(self.extents)
        blocks[0] = -(-blocks[0] // self.lanes)
        blocks[-1] = -(-blocks[-1] // self.terms)
        return tuple(blocks)


class TensorSlice(Struct, frozen=True, omit_defaults=True, tag="window"):
    """A box in a tensor that is seen as having the shape `whole`, stored row-major or packed."""

    tensor: str
    dtype: str
    whole: Shape
    start: Shape
    shape: Shape
    packing: Packing | None = None

    @classmethod
    def of(cls, access: Access, packing: Packing | None = None) -> "TensorSlice":
        start, whole = (0,) * len(access.shape), access.shape
        if access.part:
            start, whole = access.part.start, access.part.whole
        return cls(access.tensor, str(access.dtype), whole, start, access.shape, packing)

    @property
    def box(self) -> tuple[slice, ...]:
        return tuple(slice(at, at + size) for at, size in zip(self.start, self.shape, strict=True))

    @property
    def number(self) -> DType:
        return parse_dtype(self.dtype)

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def slot(self) -> int:
        """The bits that an element takes in a packed word."""
        if self.packing and self.packing.terms > 1:
            return 32
        return self.number.width if self.number.wraps else _whole_bytes(self.number.width)

    @property
    def width(self) -> int:
        if self.packing:
            return self.slot * self.packing.lanes * self.packing.terms
        return self.number.width

    @property
    def words(self) -> int:
        return prod(self.packing.blocks) if self.packing else self.size

    def take(self, tensor: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(tensor.reshape(self.whole)[self.box])

    def image(self, tensor: NDArray[Any]) -> Image:
        values = self.take(tensor)
        if not self.packing:
            return to_image(values, self.width)
        roomy = _whole_bytes(self.slot)
        image = _pack(values, self.packing, roomy)
        return image if roomy == self.slot else _tighten(image, self.packing.lanes, self.slot)


Content = TensorSlice | tuple[int, ...]
"""A memory holds a window on a tensor, or a kernel's 32-bit settings."""


def _whole_bytes(bits: int) -> int:
    """The width of the narrowest of NumPy's integers that has so many bits."""
    return next(width for width in (8, 16, 32) if width >= bits)


def _tighten(image: Image, lanes: int, slot: int) -> Image:
    """Words of byte-sized slots, with only the low `slot` bits of each."""
    bits = np.unpackbits(image.view(np.uint8), axis=1, bitorder="little")
    kept = bits.reshape(len(image), -1, _whole_bytes(slot))[:, :lanes, :slot]
    words = np.pad(kept.reshape(len(image), -1), [(0, 0), (0, -lanes * slot % 32)])
    return np.packbits(words, axis=1, bitorder="little").view(np.uint32)


def _pack(values: NDArray[Any], packing: Packing, slot: int) -> Image:
    flat = np.ascontiguousarray(values).reshape(-1)
    strides = [stride * flat.itemsize for stride in packing.strides]
    weights = as_strided(flat[packing.offset :], packing.extents, strides, writeable=False)
    lanes, terms, blocks = packing.lanes, packing.terms, packing.blocks
    slots_per_word = -(-lanes * terms * slot // 32) * 32 // slot
    words = np.zeros((*blocks, slots_per_word), dtype=f"<u{slot // 8}")
    for block in range(blocks[0]):
        group = weights[block * lanes : (block + 1) * lanes]
        if terms == 1:
            words[block, ..., : len(group)] = np.moveaxis(group, 0, -1)
            continue
        if spare := -group.shape[-1] % terms:
            group = np.pad(group, [(0, 0)] * (group.ndim - 1) + [(0, spare)])
        slots = words[block].reshape(*blocks[1:], lanes, terms)
        slots[..., : len(group), :] = np.moveaxis(group.reshape(-1, *blocks[1:], terms), 0, -2)
    return words.reshape(-1, slots_per_word).view(np.uint32)
