"""Graph JSON: the farm's own file for a model, with its values in an .npz file beside it."""

from dataclasses import replace
from pathlib import Path

import msgspec

from farm.errors import InputError, UnsupportedError, located
from farm.graph import OPS, Graph, rebuild
from farm.models.arrays import read_npz, write_npz
from farm.models.feeds import Feed
from farm.models.model import Model, bind
from farm.models.refusals import Refusals, require_one_kind
from farm.text import parse_json, read_text

VERSION = 1
MAX_GRAPH_BYTES = 32 << 20


def save_graph(model: Model, path: Path) -> list[Path]:
    """Writes Graph JSON and its values, and returns the files written."""
    document, written = {"version": VERSION, **msgspec.to_builtins(model.graph)}, [path]
    if model.values:
        written.append(values_path(path))
        document["values"] = written[-1].name
        write_npz(written[-1], model.values)
    path.write_bytes(msgspec.json.format(msgspec.json.encode(document)) + b"\n")
    return written


def values_path(path: Path) -> Path:
    return path.with_suffix(".values.npz")


def read_graph(path: Path, feed: Feed | None = None, part: bool = False) -> Model:
    """Reads Graph JSON, whose shapes are fixed and whose ops are the farm's: it is read whole."""
    text = read_text(path, MAX_GRAPH_BYTES)
    with located(path):
        document = parse_json(text)
        if not isinstance(document, dict) or "nodes" not in document:
            raise InputError(
                'it has no "nodes", so it is not Graph JSON; `farm export` writes that'
            )
        if (version := document.pop("version", VERSION)) != VERSION:
            remedy = "upgrade the farm" if isinstance(version, int) else "give an integer"
            raise UnsupportedError(f"it has version {version!r}, not {VERSION}; {remedy}")
        values = document.pop("values", None)
        if values is not None and not _is_file_name(values):
            raise InputError(f'"values" is {values!r}; name an .npz file in the same folder')
        try:
            graph = msgspec.convert(document, Graph)
        except msgspec.ValidationError as error:
            raise InputError(f"{error}; see Graph JSON in docs/models.md") from None
        model = Model(path.name, _checked(graph))
    if values is None:
        return model
    side = path.with_name(values)
    # These are the model's own values, like an ONNX file's, and not the user's data.
    return replace(
        bind(replace(model, unused=frozenset(graph.sources)), Feed(side, read_npz(side))), files={}
    )


def _is_file_name(given: object) -> bool:
    return isinstance(given, str) and given.isprintable() and "" != given == Path(given).name


def _checked(given: Graph) -> Graph:
    refusals, has_reals = Refusals(), given.has_reals
    for node in given.nodes:
        if node.op not in OPS or OPS[node.op].reads_tables:
            refusals.add(f"op {node.op}", f"node {node.output!r}")
        elif not has_reals and not OPS[node.op].integers:
            refusals.add(f"{node.op}: it has no meaning for integers", f"node {node.output!r}")
    refusals.raise_if_any()
    graph = rebuild(given)
    require_one_kind(graph)
    if given_back := [name for name in graph.outputs if name in graph.sources]:
        raise InputError(f"output {given_back[0]!r} is a source; name the output of a node")
    for name, tensor in graph.tensors.items():
        if not name.isprintable():
            raise InputError(f"the name {name!r} cannot be printed; rename the tensor")
        if tensor.shape != given.tensors.get(name, tensor).shape:
            raise InputError(
                f"{name!r} is listed with shape {list(given.tensors[name].shape)}, "
                f"but has {list(tensor.shape)}; correct or remove its entry in tensors"
            )
    return graph
