"""The keys under which baselines and history are stored.

A changed key detaches what users have stored, so each lists its fields by hand, and tests/golden
holds its value. A new field may join a key only where it differs from its default.
"""

from collections.abc import Iterable, Mapping, Sequence

import msgspec

from farm.calyx import Program
from farm.design import listed_memories
from farm.graph import Graph, Node
from farm.hashing import hash_fields, listed
from farm.plan.records import Binding, Bits, ConfigWords
from farm.plan.request import Request

_OUTSIDE_SERIES = (
    *("seed", "calyx", "calyx_flags", "runtime", "cache", "tolerance"),
    "front_end_timeout",
)


def series_key(request: Request) -> str:
    """The series of history that a run joins. Options at their defaults are left out of it."""
    fields = msgspec.to_builtins(request)
    return hash_fields({name: fields[name] for name in fields if name not in _OUTSIDE_SERIES})


def data_key(graph: Graph, values: Mapping[str, str], seed: int, number_format: str) -> str:
    """A hash of all the data that a model runs on. `values` are artifacts."""
    tensors = {name: listed(tensor, "shape", "dtype") for name, tensor in graph.tensors.items()}
    fields = "tensors", "inputs", "parameters", "nodes", "outputs"
    model = listed(graph, *fields, tensors=tensors, nodes=list(map(_node, graph.nodes)))
    return hash_fields(model, values, seed, number_format)


def layer_key(tiles: Iterable[tuple[str, Sequence[Binding], str | None]], target: str) -> str:
    """The baseline key of a layer that the farm lowered.

    Each tile has its source's artifact, its bindings, and a `data_key` if data decides its cycles.
    """
    hardware: list[object] = []
    for source, bindings, data in tiles:
        settings = (b.load for b in bindings if isinstance(b.load, ConfigWords))
        hardware.append((source, [listed(s, "type", "words", type="settings") for s in settings]))
        if data:
            hardware.append((data, []))
    return hash_fields(hardware, target)


def design_key(program: Program, data: str, target: str) -> str:
    """The baseline key of a user's design for a model. `data` is a `data_key`."""
    return hash_fields(_program(program), data, target)


def front_end_key(programs: Iterable[Program], data: str, target: str) -> str:
    """The baseline key of a layer whose tiles a front end wrote. `data` is a `data_key`."""
    return hash_fields(list(map(_program, programs)), data, target)


def snapshot_key(program: Program, bindings: Sequence[Binding], target: str) -> str:
    """The baseline key of a snapshot test."""
    fields = "type", "image", "shape", "signed", "fraction"
    loads = [
        listed(b.load, *fields, type="bits") if isinstance(b.load, Bits) else None for b in bindings
    ]
    return hash_fields(_program(program), loads, target)


def _program(program: Program) -> str:
    fields = "source", "memories", "ports", "imports", "file", "brief"
    digest = hash_fields(
        listed(
            program, *fields, brief=program.quick_build, memories=listed_memories(program.memories)
        )
    )
    return f"build-{digest[:12]}"


def _node(node: Node) -> msgspec.Raw:
    given = (name for name in ("attributes", "part_of") if getattr(node, name))
    return listed(node, "op", "inputs", "output", *given)
