"""Finds the model that a user named, and attaches the user's data."""

from dataclasses import replace
from pathlib import Path

from farm.errors import InputError, listing, located
from farm.models.feeds import Feed, read_feed
from farm.models.graph_file import read_graph
from farm.models.model import Model, bind
from farm.models.weights import load_weights
from farm.models.zoo import ZOO


def load_model(name: str, input_file: str | None = None, weights: str | None = None) -> Model:
    feed = read_feed(Path(input_file)) if input_file else Feed()
    model = _from_zoo(name, feed) if name in ZOO else _from_file(name, feed)
    if weights:
        model = load_weights(model, weights, complete=name in ZOO)
    if input_file:
        model = bind(model, feed)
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
    return Model(name, graph)


def _from_file(name: str, feed: Feed) -> Model:
    path = Path(name)
    suffix = path.suffix.lower()
    # The parsers are imported late, because a zoo model needs none of them.
    if suffix in (".relay", ".rly"):
        from farm.models.relay.reader import read_relay

        return read_relay(path, feed)
    if suffix == ".onnx":
        from farm.models.onnx.reader import read_onnx

        return read_onnx(path, feed)
    if suffix == ".json":
        return read_graph(path)
    raise InputError(
        f"unknown model {name!r}; give a .relay, .onnx or Graph .json file, "
        f"or one of the zoo: {', '.join(ZOO)}"
    )
