"""What goes into each memory of a program: part of a tensor, packed weights, or settings."""

from math import prod
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from farm.design import Image, to_image
from farm.graph import Access, Shape, parse_dtype


class Packing(Struct, frozen=True):
    """Weights in the order that a kernel reads them, one word for all lanes.

    The first axis is spread over the lanes, block by block; spare lanes hold zero.
    """

    lanes: int
    extents: Shape
    strides: Shape
    offset: int

    @property
    def blocks(self) -> int:
        return -(-self.extents[0] // self.lanes)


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
    def slot(self) -> int:
        """The bits that a lane takes in a packed word."""
        return next(bits for bits in (8, 16, 32) if bits >= parse_dtype(self.dtype).width)

    @property
    def width(self) -> int:
        return self.slot * self.packing.lanes if self.packing else parse_dtype(self.dtype).width

    @property
    def words(self) -> int:
        if self.packing:
            return self.packing.blocks * prod(self.packing.extents[1:])
        return prod(self.shape)

    def take(self, tensor: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(tensor.reshape(self.whole)[self.box])

    def image(self, tensor: NDArray[Any]) -> Image:
        values = self.take(tensor)
        return (
            _pack(values, self.packing, self.slot) if self.packing else to_image(values, self.width)
        )


Content = TensorSlice | tuple[int, ...]
"""A memory holds a window on a tensor, or a kernel's 32-bit settings."""


def _pack(values: NDArray[Any], packing: Packing, slot: int) -> Image:
    flat = np.ascontiguousarray(values).reshape(-1)
    strides = [stride * flat.itemsize for stride in packing.strides]
    weights = as_strided(flat[packing.offset :], packing.extents, strides, writeable=False)
    slots_per_word = -(-packing.lanes * slot // 32) * 32 // slot
    words = np.zeros((packing.blocks, *packing.extents[1:], slots_per_word), dtype=f"<u{slot // 8}")
    for block in range(packing.blocks):
        group = weights[block * packing.lanes : (block + 1) * packing.lanes]
        words[block, ..., : len(group)] = np.moveaxis(group, 0, -1)
    return words.reshape(-1, slots_per_word).view(np.uint32)
