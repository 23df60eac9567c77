"""Finds the model that a user named, and attaches the user's data."""

import shlex
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

from farm.errors import InputError, UnsupportedError, listing, located
from farm.models.feeds import Feed, read_feed
from farm.models.model import Model, bind, check_indices, with_expected
from farm.models.refusals import PartlyUnsupportedError
from farm.models.weights import load_weights
from farm.models.zoo import ZOO, int8_scales

READERS = {
    ".relay": "farm.models.relay.reader:read_relay",
    ".rly": "farm.models.relay.reader:read_relay",
    ".onnx": "farm.models.onnx.reader:read_onnx",
    ".mlir": "farm.models.mlir.reader:read_mlir",
    ".tflite": "farm.models.tflite.reader:read_tflite",
    ".json": "farm.models.graph_file:read_graph",
}
"""The reader for each extension. It is imported on first use, since the zoo needs none."""

_PICKLES = (".pt2", ".pt", ".pth")


def load_model(
    name: str,
    input_file: str | None = None,
    weights: str | None = None,
    part: bool = False,
    expect: str | None = None,
) -> Model:
    """The zoo model or model file `name`, with the values of --input, --weights and --expect.

    With `part`, a file is read as far as its unsupported nodes.
    """
    feed = read_feed(Path(input_file)) if input_file else Feed()
    try:
        model = _from_zoo(name, feed) if name in ZOO else _from_file(name, feed, part)
    except PartlyUnsupportedError as error:
        words = ["farm", "submit", name, "--supported-part"]
        for option, value in (("--input", input_file), ("--weights", weights)):
            words += [option, value] if value else []
        hint = f"to check the part before them, run: {shlex.join(words)}"
        raise UnsupportedError(f"{error}\n{hint}") from None
    if weights:
        model = load_weights(model, weights, complete=name in ZOO)
    if input_file:
        model = bind(model, feed)
    check_indices(model)
    if expect:
        model = with_expected(model, Path(expect))
    graph, notices = model.graph, list(model.notices)
    if name not in ZOO and (missing := [n for n in graph.parameters if n not in model.values]):
        notices.append(f"no values for {listing(missing, 3)}; they are generated from the seed")
    if input_file and (missing := [n for n in graph.inputs if n not in model.values]):
        notices.append(f"{input_file} lacks {listing(missing, 3)}; generated from the seed instead")
    return replace(model, notices=tuple(notices))


def _from_zoo(name: str, feed: Feed) -> Model:
    graph = ZOO[name]()
    (source,) = graph.inputs
    if source in feed.named or feed.single is not None:
        usual, *rest = graph.tensors[source].shape
        batch = feed.fix_shapes({source: ("", *rest)})[source][0]
        if batch != usual:
            with located(feed.path):
                graph = ZOO[name](batch=batch)
    return Model(name, graph, int8_scales(graph))


def _from_file(name: str, feed: Feed, part: bool) -> Model:
    path = Path(name)
    if path.suffix.lower() in _PICKLES:
        raise UnsupportedError(
            f"{name}: loading a PyTorch file can run code, so the farm does not; load it yourself, "
            "and call farm.api.submit(module, input=x), or export it with torch.onnx.export"
        )
    if not (reader := READERS.get(path.suffix.lower())):
        raise InputError(
            f"unknown model {name!r}; give a .relay, .onnx, .tflite, .mlir or Graph .json file, "
            f"or one of the zoo: {', '.join(ZOO)}"
        )
    read: Callable[[Path, Feed, bool], Model] = resolve_name(reader)
    return read(path, feed, part)
