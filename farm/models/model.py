"""A model: a graph with the data that came with it, or that a user gave for it."""

from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farm.errors import InputError, first_index, listing, located
from farm.graph import FLOAT_MAX, Graph, Shape, Tensor, index_limits, maskable_tensors
from farm.models.arrays import Arrays, read_npz, require_finite
from farm.models.feeds import Feed
from farm.numerics import container


@dataclass(frozen=True)
class Preprocessing:
    """How a colour picture becomes an input. The defaults are torchvision's for ImageNet."""

    mean: tuple[float, float, float] = (0.485, 0.456, 0.406)
    std: tuple[float, float, float] = (0.229, 0.224, 0.225)
    crop_fraction: float = 0.875
    interpolation: str = "bilinear"
    notice: str = ""
    """Why the defaults stand in for a configuration file."""


@dataclass(frozen=True)
class Original:
    """A model in its file's own terms, which that format's runtime runs as a check on the reader.

    Its sources and results have the graph's names.
    """

    runtime: str
    """An entry of the reference's `RUNTIMES`."""
    content: bytes


@dataclass(frozen=True)
class Model:
    """A network, as every reader returns it."""

    name: str
    graph: Graph
    values: dict[str, NDArray[Any]] = field(default_factory=dict)
    """Real values of sources, in their tensors' shapes. The rest are generated from the seed."""
    files: dict[str, Path] = field(default_factory=dict)
    """The data file that each of the user's own values came from, for messages."""
    notices: tuple[str, ...] = ()
    original: Original | None = None
    expected: dict[str, NDArray[Any]] = field(default_factory=dict)
    """Outputs that the model's own framework gave for these values."""
    unused: frozenset[str] = frozenset()
    """Names in the file that the graph has no need of, which a data file may still give."""
    fixed: frozenset[str] = frozenset()
    """Inputs, such as shapes and indices, whose given values were built into the graph."""
    preprocessing: Preprocessing = Preprocessing()


def bind(model: Model, feed: Feed) -> Model:
    """The model with the feed's arrays as values, each checked against its source."""
    graph, notices = model.graph, list(model.notices)
    with located(feed.path):
        given = _by_name(model, feed)
        if feed.image is not None:
            from farm.models.images import preprocess

            name = _only_input(model)
            given[name], done = preprocess(
                feed.image, name, graph.tensors[name], model.preprocessing
            )
            notices += filter(None, (done, model.preprocessing.notice))
        elif feed.single is not None:
            given[feed.label if feed.label in graph.sources else _only_input(model)] = feed.single
        if not given and model.fixed.isdisjoint(feed.named):
            raise InputError(f"it names no source of the model; give {listing(graph.sources)}")
        masks = maskable_tensors(graph)
        values = {
            name: conform(name, array, graph.tensors[name], feed.memories, mask=name in masks)
            for name, array in given.items()
        }
    return replace(
        model,
        values=model.values | values,
        files=model.files | dict.fromkeys(values, feed.path),
        notices=tuple(notices),
    )


def with_expected(model: Model, path: Path) -> Model:
    """The model with the outputs in the file of --expect, which TVM's run must agree with."""
    if path.suffix.lower() != ".npz":
        raise InputError(
            "--expect is for a .futil test, or for a model's outputs in an .npz file; "
            "give one, or drop it"
        )
    graph, given = model.graph, read_npz(path)
    with located(path):
        if unknown := [name for name in graph.sources if name not in model.values]:
            raise InputError(
                f"outputs cannot be known while {listing(unknown, 3)} come from the seed; "
                "give them with --input or --weights"
            )
        if given.keys() != set(graph.outputs):
            held = listing(given) or "nothing"
            raise InputError(f"it holds {held}; give the outputs {listing(graph.outputs)}")
        masks = maskable_tensors(graph)
        expected = {
            name: conform(name, array, graph.tensors[name], mask=name in masks)
            for name, array in given.items()
        }
    return replace(model, expected=expected)


def check_indices(model: Model) -> None:
    """Refuses indices of the user's that are outside their table, since hardware clips them."""
    for name, limit in index_limits(model.graph).items():
        if name in model.files:
            with located(model.files[name]):
                indices = model.values[name]
                outside = (indices < 0) | (indices >= limit)
                _refuse(name, indices, outside, f"outside its table; give 0 to {limit - 1}")


def conform(
    name: str, array: NDArray[Any], tensor: Tensor, flat: bool = False, mask: bool = False
) -> NDArray[Any]:
    """The array in the tensor's shape and type. Nothing is rounded, wrapped or reordered."""
    fits = _trimmed(array.shape) == _trimmed(tensor.shape)
    if not fits and not (flat and array.shape == (tensor.size,)):
        raise InputError(
            f"{name!r} has shape {list(array.shape)}; the model needs {list(tensor.shape)}"
        )
    if array.dtype.kind in "cSU":
        raise InputError(f"{name!r} holds {array.dtype.name}; give real numbers")
    if array.dtype.kind not in "biuf":
        array = array.astype(np.float64)
    number = tensor.number
    require_finite(name, array, mask and not number.wraps)
    if not number.wraps:
        if array.dtype != np.float32:
            array = array.astype(np.float64)
            outside = np.isfinite(array) & (abs(array) > FLOAT_MAX)
            _refuse(name, array, outside, "outside float32; scale the data down")
            if np.array_equal(single := array.astype(np.float32), array):
                array = single
        return np.ascontiguousarray(array).reshape(tensor.shape)
    if array.dtype.name != tensor.dtype:
        exact = array.astype(np.float64)
        _refuse(name, array, exact != np.rint(exact), f"not an integer; the model needs {number}")
        outside = (exact < number.lowest) | (exact > number.highest)
        _refuse(name, array, outside, f"outside {number}; give {number.lowest} to {number.highest}")
    return np.ascontiguousarray(array, container(number)).reshape(tensor.shape)


def _by_name(model: Model, feed: Feed) -> Arrays:
    graph, given = model.graph, {}
    sources = set(graph.sources)
    for name, array in feed.named.items():
        if name not in graph.tensors and name.removeprefix("%") in graph.tensors:
            name = name.removeprefix("%")
        if name in sources:
            given[name] = array
        elif name in model.unused or (feed.memories and name in graph.tensors):
            continue
        elif name in graph.tensors:
            raise InputError(f"{name!r} is computed by the model; give only inputs and weights")
        else:
            close = get_close_matches(name, graph.sources, n=1)
            hint = f"did you mean {close[0]!r}? It" if close else "it"
            raise InputError(
                f"the model has no tensor {name!r}; {hint} takes {listing(graph.sources)}"
            )
    return given


def _only_input(model: Model) -> str:
    inputs = model.graph.inputs
    if len(inputs) != 1:
        raise InputError(
            f"it holds one array, but the model's inputs are {listing(inputs)}; "
            "give an .npz file with those names"
        )
    return inputs[0]


def _trimmed(shape: Shape) -> Shape:
    """The shape without leading axes of extent 1, which one image without a batch leaves out."""
    while shape[:1] == (1,):
        shape = shape[1:]
    return shape


def _refuse(name: str, array: NDArray[Any], wrong: NDArray[np.bool_], problem: str) -> None:
    if wrong.any():
        at = first_index(np.asarray(wrong))
        raise InputError(f"{name!r} at {list(at)} is {array[at]}, {problem}")
