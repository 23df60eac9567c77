"""Builds a graph from the nodes of a foreign file, one node at a time."""

import inspect
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence, Set
from functools import cache
from typing import Any

import numpy as np
from msgspec import structs

from farm.errors import InputError, UnsupportedError, listing
from farm.graph import (
    FLOAT,
    MAX_ELEMENTS,
    OPS,
    Graph,
    GraphBuilder,
    Node,
    Shape,
    ShapeLimitError,
    has_later_ops,
    maskable_tensors,
)
from farm.models.arrays import require_finite
from farm.models.feeds import Feed, OpenShape
from farm.models.model import Model
from farm.models.norms import gather_norms
from farm.models.refusals import PartlyUnsupportedError, Refusals, require_one_kind
from farm.models.values import (
    INDEX_TYPES,
    Value,
    constant,
    require_element_type,
    require_held,
    require_tensor,
)

Converter = Callable[..., Any]
"""Takes the translation and the operands, then the attributes. Returns one value, or several."""

_signature = cache(inspect.signature)
# A converter trusts the types of what it is given, so a wrong one surfaces as a built-in error.
_WRONG_TYPE = (TypeError, ValueError, LookupError, ArithmeticError, AttributeError)
_GUESSED_EXTENT = 32


class Translation:
    """The graph that a reader has built so far, with its notices and refusals."""

    gathers_norms = False
    """Whether it does so even for a model with only the first release's ops."""

    def __init__(self) -> None:
        self.notices: list[str] = []
        self.refusals = Refusals()
        self.settable: set[Value] = set()
        """The arguments that become constants once --input gives them."""
        self._builder = GraphBuilder()
        self._keys: dict[Value, str] = {}
        """The builder knows tensors by number, since their names are settled only at the end."""
        self._wholes: dict[str, str] = {}
        """For each helper node, the one that gives the result of the file's own node."""
        self._stem = ""
        self._emitted: list[str] = []
        self._literal_elements = 0
        self._translated: list[tuple[Value, bool]] = []
        """The results of the file's nodes so far, and whether each was its node's only one."""

    def input_shapes(self, declared: Mapping[str, OpenShape], feed: Feed) -> dict[str, Shape]:
        """The inputs' shapes. One left open is guessed, so that the nodes are still checked."""
        try:
            return feed.fix_shapes(declared)
        except UnsupportedError as error:
            self.refusals.defer(error)
            return feed.fix_shapes(declared, guess=_GUESSED_EXTENT)

    def assume_ones(self, mask: Value) -> None:
        """Fills in a mask that --input does not give, so that it hides nothing."""
        mask.array = np.ones(mask.shape, mask.dtype)
        self.notices.append(f"{mask.name!r} counts as all ones; --input can give it")

    def convert(
        self,
        converter: Converter,
        operands: Sequence[Any],
        attributes: Mapping[str, Any],
        name: str,
        op: str,
        place: str,
    ) -> Any:
        """Translates one node. None means that it is refused, which `finish` will report."""
        self._stem, self._emitted = name, []
        try:
            _check_call(converter, operands, attributes)
            result = converter(self, *operands, **attributes)
            parts = result if isinstance(result, tuple) else (result,)
            require_tensor(parts[0])
        except UnsupportedError as error:
            # After an error, shapes are guesses.
            if not (self.refusals.error and isinstance(error, ShapeLimitError)):
                self.refusals.add(f"{op}: {error}", place)
            return None
        except (InputError, *_WRONG_TYPE) as error:
            problem = str(error)
            if not isinstance(error, InputError):
                problem = f"an operand or an attribute is wrong ({error})"
            remedy = "" if ";" in problem else "; correct the model"
            self.refusals.defer(InputError(f"{place}: {op}: {problem}{remedy}"))
            return None
        self._translated += [(value, len(parts) == 1) for value in parts]
        usable = [self._keys.get(value) for value in parts if not value.flaw]
        if self._emitted and usable == self._emitted[-1:]:
            self._wholes.update(dict.fromkeys(self._emitted[:-1], self._emitted[-1]))
        return result

    def emit(self, op: str, *operands: Value, dtype: str | None = None, **attributes: Any) -> Value:
        if view := self._view_of_wide_indices(op, operands, dtype, attributes):
            return view
        data = operands[:1] if OPS[op].takes_indices else operands
        keys = [self._use(operand, indices=n >= len(data)) for n, operand in enumerate(operands)]
        if dtype is not None:
            require_element_type("the result", dtype)
        if not OPS[op].codes:
            _check_types(op, data, dtype)
        name, key = f"{self._stem}.{op.removeprefix('nn.')}", str(len(self._keys))
        try:
            self._builder.emit(op, *keys, name=key, dtype=dtype, **attributes)
        except InputError as error:
            problem = str(error).removeprefix(f"{op} {key!r}: ")
            raise type(error)(problem.replace(f"tensor {key!r}", "the result")) from None
        tensor = self._builder.tensors[key]
        value = Value(name, "computed", (tensor.shape, tensor.dtype), named=False)
        if op in ("reshape", "astype") and {operands[0].dtype, value.dtype} <= INDEX_TYPES:
            value.view_of = operands[0].origin
        value.is_condition = OPS[op].kind == "layout" and operands[0].is_condition
        self._keys[value] = key
        self._emitted.append(key)
        return value

    def _view_of_wide_indices(
        self, op: str, operands: Sequence[Value], dtype: str | None, attributes: Mapping[str, Any]
    ) -> Value | None:
        """A reshape or a cast of an input to or from int64. It has no node: only lookups use it."""
        if op not in ("reshape", "astype") or not isinstance(data := operands[0], Value):
            return None
        types = {data.dtype, dtype or data.dtype, data.origin.dtype}
        if data.origin.kind != "argument" or "int64" not in types or not types <= INDEX_TYPES:
            return None
        shape = OPS[op].shape([data.shape], dict(attributes))
        held = shape, dtype or data.dtype
        return Value(data.name, "computed", held, named=False, view_of=data.origin)

    def literal(self, contents: Any, dtype: str) -> Value:
        self._literal_elements += np.size(contents)
        if self._literal_elements > MAX_ELEMENTS:
            raise UnsupportedError(
                f"computed constants pass the limit of {MAX_ELEMENTS:,} elements"
            )
        require_held(contents, dtype)
        return constant(f"{self._stem}.constant", np.asarray(contents, dtype), named=False)

    def static(self, given: Any, what: str) -> Any:
        """The contents, as Python numbers, of an attribute or of an operand that acts as one."""
        if not isinstance(given, Value):
            return given
        if given.array is None:
            if given in self.settable:
                raise UnsupportedError(
                    f"{what} is the input {given.name!r}; give it by name with --input"
                )
            raise UnsupportedError(f"{what} must be a constant")
        return given.array.tolist()

    def finish(
        self,
        name: str,
        outputs: Sequence[tuple[str, Value]],
        order: list[Value],
        part: bool = False,
    ) -> Model:
        """The model, or with `part`, what comes before its refused nodes.

        `order` has the file's arguments as listed.
        """
        results = self._results(outputs)
        if self.refusals:
            results = self._supported_results(results, order)
            if not (results and part):
                self.refusals.raise_if_any(PartlyUnsupportedError if results else UnsupportedError)
            self.notices.append(
                f"only the part up to {listing((value.name for value in results), 3)} is checked; "
                f"the rest has {listing(self.refusals.reasons(), 3)}"
            )
        graph = self._builder.finish(*(self._keys[value] for value in results))
        values = {key: value for value, key in self._keys.items() if key in graph.tensors}
        names = _unique_names(values, set(results))
        arguments = [key for value in order if (key := self._keys.get(value, "")) in values]
        given = (value for value in order if value.array is not None)
        fixed = frozenset(value.name for value in given if self._keys.get(value) not in values)
        graph = _sort_sources(graph, arguments, was_fixed=bool(fixed))
        graph = _renamed(graph, names, self._wholes)
        require_one_kind(graph)
        known = {
            names[key]: value.array
            for key, value in values.items()
            if value.kind == "constant" and value.array is not None
        }
        if graph.is_float and (self.gathers_norms or has_later_ops(graph)):
            graph = gather_norms(graph, known)
            known = {name: array for name, array in known.items() if name in graph.tensors}
        masks = maskable_tensors(graph)
        for source, array in known.items():
            require_finite(source, array, mask=source in masks)
        unused = frozenset(value.name for value in order) - graph.tensors.keys()
        notices = tuple(dict.fromkeys(self.notices))
        return Model(name, graph, known, notices=notices, unused=unused, fixed=fixed)

    def _supported_results(self, outputs: list[Value], arguments: list[Value]) -> list[Value]:
        """The outputs and the last tensors that no refused node comes before."""
        values = [value for value, alone in self._translated if alone or value.named]
        keys = {
            self._keys[value]: value
            for value in values
            if value.kind == "computed" and value in self._keys and not value.view_of
        }
        if self.refusals.error or not keys:
            return []
        graph = self._builder.finish(*keys)
        inputs = {self._keys[value] for value in arguments if value in self._keys}
        # Any other input of the graph stands in for the result of a refused node.
        sound = graph.downstream(inputs) - graph.downstream(set(graph.inputs) - inputs)
        readers = graph.slice(sound & keys.keys()).consumers()
        return [v for key, v in keys.items() if key in sound and (v in outputs or not readers[key])]

    def _results(self, outputs: Sequence[tuple[str, Value]]) -> list[Value]:
        """For each output, a computed tensor of its own, which carries its name."""
        results: dict[Value, None] = {}
        for wanted, value in outputs:
            if value.kind == "failed":
                continue
            is_taken = value in results or (value.named and value.name != wanted)
            if value.kind != "computed" or is_taken:
                value = self.convert(_copy, [value], {}, wanted, "output", repr(wanted))
            elif value.flaw:
                self.refusals.add(value.flaw, f"output {wanted!r}")
            if value is not None:
                value.name, value.named = wanted, True
                results[value] = None
        return list(results)

    def _use(self, value: Value, indices: bool) -> str:
        require_tensor(value)
        # A computed value without a node is a view of int64 indices.
        held = value.origin if value.kind == "computed" and value not in self._keys else value
        dtype = "int32" if indices and held.dtype == "int64" else held.dtype
        if dtype in ("int64", "bool") and held in self.settable:
            self.static(held, f"an operand of type {dtype}")
        require_element_type(repr(held.name), dtype if held is value else "int64")
        if value not in self._keys:
            key = str(len(self._keys))
            declare = self._builder.parameter if value.kind == "constant" else self._builder.input
            try:
                declare(key, value.shape, dtype)
            except InputError as error:
                raise type(error)(str(error).replace(repr(key), repr(value.name), 1)) from None
            self._keys[value] = key
        return self._keys[value]


def _copy(translation: Translation, value: Value) -> Value:
    return translation.emit("reshape", value, shape=value.shape)


def _check_types(op: str, data: Sequence[Value], dtype: str | None) -> None:
    if len(types := dict.fromkeys(operand.dtype for operand in data)) > 1 and not dtype:
        raise InputError(f"the operands have types {' and '.join(types)}; cast them to one")
    if len({kind == FLOAT for kind in (*types, dtype or data[0].dtype)}) > 1:
        raise UnsupportedError("floats and integers cannot be mixed in one model")
    if FLOAT not in types and not OPS[op].integers:
        raise UnsupportedError("it has no meaning for integers")


def _check_call(converter: Converter, operands: Sequence[Any], given: Mapping[str, Any]) -> None:
    signature = _signature(converter)
    known = list(signature.parameters)[1:]
    passes_on = any(one.kind is one.VAR_KEYWORD for one in signature.parameters.values())
    if not passes_on and (unknown := [name for name in given if name not in known]):
        raise UnsupportedError(f"attribute {unknown[0]!r} is unknown")
    for name, value in given.items():
        # Any word would count as true, "False" included.
        is_flag = name in known and isinstance(signature.parameters[name].default, bool)
        if is_flag and value not in (False, True):
            raise InputError(f"{name} is {value!r}; give True or False")
    try:
        signature.bind(None, *operands, **given)
    except TypeError as error:
        raise InputError(str(error).replace("positional arguments", "operands")) from None


def _sort_sources(graph: Graph, arguments: list[str], was_fixed: bool) -> Graph:
    """Makes the arguments that are weights parameters, and puts the inputs in the given order.

    `was_fixed` says that an input became a constant, as an embedding's indices do. The data may
    then be among the constants, where it would take the whole network out of the hardware.
    """
    if was_fixed:
        arguments = [*arguments, *_unreached(graph, set(arguments)).parameters]
    weights = _weight_arguments(structs.replace(graph, inputs=tuple(arguments)))
    listed = set(arguments)
    constants = (name for name in graph.parameters if name not in listed)
    return structs.replace(
        graph,
        inputs=tuple(name for name in arguments if name not in weights),
        parameters=(*(name for name in arguments if name in weights), *constants),
    )


def _weight_arguments(graph: Graph) -> set[str]:
    """The inputs that serve only as the weights, biases or statistics of other data.

    What depends on weights alone is computed ahead of the hardware, so any doubt means data.
    """
    readers, weights = graph.consumers(), set[str]()

    def serves_as_weight(name: str, reader: Node) -> bool:
        shape, result = graph.tensors[name].shape, graph.tensors[reader.output].shape
        op = OPS[reader.op]
        if op.takes_indices:
            return name == reader.inputs[0] and reader.inputs[1] in graph.inputs
        if op.takes_weights or (op.codes and reader.output not in weights):
            return name != reader.inputs[0]
        if reader.output in weights:
            return op.rearranges or bool(op.codes) or sum(extent > 1 for extent in shape) <= 1
        shapes = [graph.tensors[operand].shape for operand in reader.inputs]
        return op.broadcast_role not in (None, "data") and shape != result and result in shapes

    for name in (*(node.output for node in reversed(graph.nodes)), *graph.inputs):
        if name not in graph.outputs and all(serves_as_weight(name, n) for n in readers[name]):
            weights.add(name)
    weights.intersection_update(graph.inputs)
    return weights - set(_unreached(graph, set(graph.inputs) - weights).inputs)


def _unreached(graph: Graph, data: set[str]) -> Graph:
    """The part that computes the outputs which do not depend on `data`."""
    varying = graph.downstream(data)
    return graph.slice(name for name in graph.outputs if name not in varying)


def _unique_names(values: Mapping[str, Value], outputs: Set[Value]) -> dict[str, str]:
    """A distinct name for each key. Arguments keep theirs first, then outputs, then the rest."""

    def claim(key: str) -> tuple[bool, ...]:
        value = values[key]
        return value.kind != "argument", value not in outputs, not value.named

    names: dict[str, str] = {}
    taken: set[str] = set()
    repeats: dict[str, int] = defaultdict(lambda: 1)
    for key in sorted(values, key=claim):
        name = stem = values[key].name
        while name in taken:
            repeats[stem] += 1
            name = f"{stem}_{repeats[stem]}"
        names[key] = name
        taken.add(name)
    return names


def _renamed(graph: Graph, names: Mapping[str, str], wholes: Mapping[str, str]) -> Graph:
    """The graph under new names. `wholes` gives the node that each helper node is part of."""

    def each(keys: Sequence[str]) -> tuple[str, ...]:
        return tuple(names[key] for key in keys)

    def rename(node: Node) -> Node:
        whole = names.get(wholes.get(node.output, ""))
        return Node(node.op, each(node.inputs), names[node.output], node.attributes, whole)

    return Graph(
        tensors={names[key]: tensor for key, tensor in graph.tensors.items()},
        inputs=each(graph.inputs),
        parameters=each(graph.parameters),
        nodes=tuple(map(rename, graph.nodes)),
        outputs=each(graph.outputs),
    )
