"""The samples in a file of --calibration."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farm.errors import InputError, listing, located
from farm.graph import Shape
from farm.models.arrays import Arrays
from farm.models.feeds import read_feed
from farm.models.model import Model, bind, check_indices

MAX_BATCHES = 1000


def read_samples(model: Model, path: Path) -> list[Arrays]:
    """Values for all of the model's inputs, once for each batch that the file holds."""
    feed, graph = read_feed(path), model.graph
    if feed.single is not None and len(graph.inputs) == 1:
        feed = replace(feed, named={graph.inputs[0]: feed.single}, single=None)
    with located(path):
        batches = {
            name: _batches(name, array, graph.tensors[name].shape)
            for name, array in feed.named.items()
            if name in graph.inputs and not feed.memories
        }
        if len(counts := set(map(len, batches.values())) or {1}) > 1:
            raise InputError("its inputs have different numbers of samples; give as many of each")
    samples = []
    for number in range(*counts):
        named = feed.named | {name: arrays[number] for name, arrays in batches.items()}
        bound = bind(replace(model, values={}, files={}), replace(feed, named=named))
        check_indices(bound)
        if bound.values.keys() != set(graph.inputs):
            raise InputError(
                f"{path} holds {listing(bound.values)}; give the inputs {listing(graph.inputs)}"
            )
        samples.append(bound.values)
    return samples


def _batches(name: str, array: NDArray[Any], shape: Shape) -> NDArray[Any]:
    """The array's samples in batches of the input's shape. The last is filled from the start."""
    sample = shape[1:] if len(shape) > 1 else shape
    leading = array.ndim - len(sample)
    if leading < 0 or array.shape[leading:] != sample or not array.size:
        raise InputError(
            f"{name!r} has shape {list(array.shape)}; give one or more samples of {list(sample)}"
        )
    if (count := -(-array.size // int(np.prod(shape)))) > MAX_BATCHES:
        raise InputError(f"{name!r} holds {count:,} batches; give at most {MAX_BATCHES:,}")
    return np.resize(array, (count, *shape))
