"""The data that a user gives for a model's sources."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from farm.calyx import fud
from farm.errors import InputError, UnsupportedError
from farm.graph import Shape
from farm.models.arrays import Arrays, read_npy, read_npz, read_safetensors
from farm.text import check_file

if TYPE_CHECKING:
    from PIL.Image import Image

OpenShape = tuple[int | str, ...]
"""A string names a dimension that the file leaves open; an empty one has no name."""

_IMAGES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm")


@dataclass(frozen=True)
class Feed:
    """What a data file holds: arrays by name, a single array, or a picture."""

    path: Path = field(default_factory=Path)
    named: Arrays = field(default_factory=dict)
    single: NDArray[Any] | None = None
    """An array for the model's only input."""
    label: str = ""
    """The name that `single` carries, which picks an input if it is one's."""
    image: "Image | None" = None
    memories: bool = False
    """Whether it is fud data, which also fills a design's outputs and may be flat."""

    def fix_shapes(self, declared: Mapping[str, OpenShape], guess: int = 0) -> dict[str, Shape]:
        """Shapes with open dimensions taken from the data, or else 1 for a batch, or `guess`."""

        def symbol(name: str, axis: int) -> str:
            return str(declared[name][axis]) or (f"{name}[{axis}]" if axis else "batch")

        sizes: dict[str, int] = {}
        for name, shape in declared.items():
            if (array := self.named.get(name, self.single)) is None or array.ndim > len(shape):
                continue
            given = (1,) * (len(shape) - array.ndim) + array.shape
            for axis, extent in enumerate(shape):
                if isinstance(extent, str) and given[axis]:
                    sizes.setdefault(symbol(name, axis), given[axis])
        for name, shape in declared.items():
            if shape and isinstance(shape[0], str):
                sizes.setdefault(symbol(name, 0), 1)

        def fix(name: str, axis: int, extent: int | str) -> int:
            if isinstance(extent, int):
                return extent
            if symbol(name, axis) not in sizes and not guess:
                raise UnsupportedError(
                    f"input {name!r} leaves dimension {axis} open ({extent or '?'}); "
                    f"give an array of {len(declared[name])} dimensions with --input to fix it"
                )
            return sizes.get(symbol(name, axis), guess)

        return {
            name: tuple(fix(name, axis, extent) for axis, extent in enumerate(shape))
            for name, shape in declared.items()
        }


def read_feed(path: Path) -> Feed:
    """Reads the file of --input, by its extension."""
    suffix = path.suffix.lower()
    if suffix == ".npz":
        return Feed(path, read_npz(path))
    if suffix == ".safetensors":
        return Feed(path, read_safetensors(path))
    if suffix == ".npy":
        return Feed(path, single=read_npy(path))
    if suffix in (".json", ".data"):
        return Feed(path, _read_memories(path), memories=True)
    if suffix == ".pb":
        from farm.models.onnx.tensors import read_tensor_file

        label, array = read_tensor_file(path)
        return Feed(path, single=array, label=label)
    if suffix in _IMAGES:
        from farm.models.images import read_image

        return Feed(path, image=read_image(path))
    check_file(path)
    raise InputError(
        f"{path}: its extension names no known format; --input takes .npz, .safetensors, "
        "fud JSON (.json or .data), .npy, .pb or an image"
    )


def _read_memories(path: Path) -> Arrays:
    arrays = {}
    for name, contents in fud.read_data(path).items():
        try:
            arrays[name] = contents.real()
        except OverflowError:
            raise InputError(f"{path}: {name!r} is outside float32; scale the data down") from None
    return arrays
