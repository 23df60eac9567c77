"""A graph, with whatever data came with it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from farm.graph import Graph


@dataclass(frozen=True)
class Preprocessing:
    """How a colour picture becomes an input. The defaults are torchvision's for ImageNet."""

    mean: tuple[float, float, float] = (0.485, 0.456, 0.406)
    std: tuple[float, float, float] = (0.229, 0.224, 0.225)
    crop_fraction: float = 0.875
    interpolation: str = "bilinear"


@dataclass(frozen=True)
class Model:
    name: str
    graph: Graph
    values: dict[str, NDArray[Any]] = field(default_factory=dict)
    """Real values of sources, in their tensors' shapes. The rest are generated from the seed."""
    files: dict[str, Path] = field(default_factory=dict)
    """The data file that each of the user's own values came from, for messages."""
    notices: tuple[str, ...] = ()
    onnx: bytes | None = None
    """For an ONNX file, its own nodes: sources are inputs, and named tensors are outputs."""
    unused: frozenset[str] = frozenset()
    """Names in the file that the graph has no need of, which a data file may still give."""
    fixed: frozenset[str] = frozenset()
    """Inputs, such as shapes and indices, whose given values were built into the graph."""
    preprocessing: Preprocessing = Preprocessing()
