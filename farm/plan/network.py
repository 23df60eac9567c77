"""Plans the check of a network that the farm lowers itself."""

import difflib
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from msgspec.structs import replace

from farm.calyx import Program
from farm.errors import InputError
from farm.graph import Graph, Nest, find_storage, judged_tensors, must_vary
from farm.lowering import (
    WIDE_LANES,
    Layer,
    LoweredTiles,
    Schedule,
    TensorSlice,
    TileLimits,
    content_words,
    count_macs,
    cut,
    find_layers,
    find_stages,
)
from farm.plan.draft import Draft
from farm.plan.keys import layer_key
from farm.plan.records import QUICK_BUILD_CYCLES, Binding, ConfigWords, Output, PlannedLayer, Tile
from farm.plan.request import Request
from farm.targets import Capacity

WHOLE = "whole network"
_SEQUENTIAL_STEPS = 1 << 21
# Passes may be switched off, which makes the same program several times slower.
_CYCLE_ALLOWANCE = 4
_MANY_MACS = 1 << 26


def _default_lanes(layers: Iterable[Layer], capacity: Capacity) -> int:
    """The multipliers without `--lanes`. All layers get the same, so that they share a build."""
    macs = sum(count_macs(stage.nest) for layer in layers for stage in layer.stages)
    return WIDE_LANES if capacity.takes_wide_lanes and macs >= _MANY_MACS else capacity.lanes


class NetworkPlanner:
    """Lowers a model's layers, cuts them into tiles, and adds those to a draft."""

    def __init__(
        self, model: Graph, graph: Graph, request: Request, capacity: Capacity, draft: Draft
    ) -> None:
        """`graph` is the integer form of `model`."""
        self._graph, self._request, self._draft = graph, request, draft
        self._capacity, self._lowered = capacity, LoweredTiles()
        pipelined = request.schedule == "pipelined"
        self._ports = pipelined or capacity.needs_ports
        steps = capacity.tile_steps if pipelined else min(capacity.tile_steps, _SEQUENTIAL_STEPS)
        self._limits = TileLimits(steps, capacity.tile_bytes)
        self._storage, self._sources = find_storage(graph), frozenset(graph.sources)
        self._producers = model.producers()
        self._layers = self._named(find_layers(graph, request.fuse))
        lanes = request.lanes or _default_lanes(self._layers, capacity)
        self._schedule = Schedule(request.schedule, lanes if pipelined else 1, not self._ports)
        self._owners = {node.output: layer.name for layer in self._layers for node in layer.nodes}
        self._varying = must_vary(model, draft.own_data)
        self._judged = {self._storage.get(name, name) for name in judged_tensors(model)}

    def _named(self, layers: list[Layer]) -> list[Layer]:
        """Where a reader split a file's node, its layer takes the file's name, if that is free."""
        taken = {layer.name for layer in layers}
        named = []
        for layer in layers:
            node = self._producers.get(layer.name)
            name = node.origin if node and node.origin not in taken else layer.name
            taken.add(name)
            named.append(replace(layer, name=name))
        return named

    def with_internal_memories(self) -> None:
        """Give each memory its size and keep it in the design, as Calyx's own tools need."""
        self._ports, self._schedule = False, replace(self._schedule, sized=True)
        if self._schedule.lanes == WIDE_LANES:
            # fud cannot read numbers as long as those words.
            self._schedule = replace(self._schedule, lanes=self._capacity.lanes)

    @property
    def keep(self) -> tuple[str, ...]:
        """The tensors that the reference must store.

        It ignores `--layer`, so a run of one layer reuses the full run's cache entry.
        """
        stored = [stage.nest.store.tensor for layer in self._layers for stage in layer.stages]
        return (*self._graph.sources, *stored)

    def add_stress(self) -> dict[str, tuple[str, ...]]:
        """Adds tiles on stress data, after `plan`. Returns the layers that TVM must run on it."""
        small = small_layers(self._graph, self._layers)
        for tile in choose_stress_tiles(self._draft.tiles.values(), small):
            self._draft.add_stress_tile(tile)
        return small

    def plan(self) -> None:
        layers = self._chosen_layers()
        if self._request.whole:
            nests = [stage.nest for stage in find_stages(self._graph, self._request.fuse)]
            whole = PlannedLayer(
                name=WHOLE, baseline_key=self._add_tiles(WHOLE, [nests], self._schedule)
            )
            self._draft.layers += [self._describe(layer, None) for layer in layers]
            self._draft.layers.append(whole)
        else:
            for layer in layers:
                key = self._add_layer(layer) if layer.stages else None
                self._draft.layers.append(self._describe(layer, key))
        wanted = self._graph.outputs
        if self._request.layer:
            wanted = (layers[0].nodes[-1].output,)
        for name in wanted:
            tensor = self._graph.tensors[name]
            self._draft.outputs[name] = Output(self._storage[name], tensor.shape, tensor.dtype)

    def add_node(self, name: str) -> str:
        """Adds the tiles of one of the model's nodes, in place of `plan`. Returns their key."""
        parts = [layer for layer in self._layers if layer.nodes[0].origin == name]
        nodes = tuple(node for part in parts for node in part.nodes)
        self._owners |= {node.output: name for node in nodes}
        return self._add_layer(Layer(name, nodes, tuple(s for p in parts for s in p.stages)))

    def _chosen_layers(self) -> list[Layer]:
        wanted = self._request.layer
        if wanted is None:
            return self._layers
        names = [layer.name for layer in self._layers]
        chosen = wanted if wanted in names else self._owners.get(wanted)
        if chosen is None:
            raise no_such_layer(wanted, names)
        layer = self._layers[names.index(chosen)]
        if not layer.stages:
            raise InputError(f"layer {wanted!r} is only a view, with no hardware; choose another")
        return [layer]

    def _add_layer(self, layer: Layer) -> str:
        """Cuts a layer into tiles and adds them. Returns the key of their baseline."""
        nests, schedule = [stage.nest for stage in layer.stages], self._schedule
        pieces = [piece for nest in nests for piece in cut(nest, self._limits, schedule.lanes)]
        # A layer's stages share a program, unless one is too large for that.
        apart = len(pieces) > len(nests) and (
            len(nests) == 1 or schedule.name == "pipelined" or any(map(count_macs, nests))
        )
        return self._add_tiles(layer.name, [[p] for p in pieces] if apart else [nests], schedule)

    def _add_tiles(self, name: str, tiles: Sequence[Sequence[Nest]], schedule: Schedule) -> str:
        """Lowers a layer's tiles into the draft, and returns the key of their baseline."""
        hardware, mac_seconds = [], 0.25e-9 if schedule.lanes == WIDE_LANES else 1e-9
        for nests in tiles:
            lowered = self._lowered.lower(nests, schedule)
            source = self._draft.store_text(lowered.source)
            single_use = self._request.whole or self._schedule.name == "sequential"
            quick_build = single_use and lowered.cycles <= QUICK_BUILD_CYCLES
            program = Program(
                source=source, memories=lowered.memories, ports=self._ports, quick_build=quick_build
            )
            bindings = []
            for memory, content in zip(lowered.memories, lowered.contents, strict=True):
                words = content_words(content)
                if not isinstance(content, TensorSlice):
                    bindings.append(Binding(words=words, load=ConfigWords(content)))
                elif memory.role == "input":
                    bindings.append(Binding(words=words, load=content))
                else:
                    owner = self._owners[content.tensor]
                    bindings.append(Binding(words=words, expect=content, layer=owner))
            tile = Tile(
                layer=name,
                program=self._draft.add_program(program),
                bindings=tuple(bindings),
                cycle_limit=self._request.cycle_limit or _CYCLE_ALLOWANCE * lowered.cycles + 10_000,
                estimated_cycles=lowered.cycles,
                seconds=lowered.cycles * 60e-9 * len(nests) ** 0.5 + lowered.macs * mac_seconds,
            )
            self._draft.add_tile(tile)
            # Calyx's divider ends early on some operands, so there the data decides the cycles.
            data = self._draft.data_identity if "std_div_pipe" in lowered.source else None
            hardware.append((source, bindings, data))
        return layer_key(hardware, self._capacity.kind)

    def _describe(self, layer: Layer, baseline_key: str | None) -> PlannedLayer:
        output = layer.nodes[-1].output
        tensor = self._graph.tensors[output]
        computed = [node.output for node in layer.nodes]
        sources = [n for node in layer.nodes for n in node.inputs if n in self._sources]
        origins = [self._producers[n] for n in dict.fromkeys(node.origin for node in layer.nodes)]
        ops = [node.op for node in (origins if self._request.fuse else layer.nodes)]
        return PlannedLayer(
            name=layer.name,
            ops=tuple(ops),
            output=output,
            shape=tensor.shape,
            view=not layer.stages,
            macs=sum(count_macs(stage.nest) for stage in layer.stages),
            tensors=tuple(dict.fromkeys(sources + computed)),
            judged=tuple(name for name in computed if name in self._judged),
            must_vary=bool(layer.stages) and output in self._varying,
            baseline_key=baseline_key,
        )


def no_such_layer(wanted: str, names: Sequence[str]) -> InputError:
    close = ", ".join(difflib.get_close_matches(wanted, names, n=3) or names[:3])
    return InputError(f"there is no layer {wanted!r}; try {close}, or see `farm inspect`")


_MOST_STEPS = 1 << 23
_MOST_OUTPUTS = 1 << 18
_MOST_CYCLES = 1 << 21
# With this many, some outputs are all but sure to tie, and some to saturate at each end.
_ENOUGH_OUTPUTS = 256


def small_layers(graph: Graph, layers: Iterable[Layer]) -> dict[str, tuple[str, ...]]:
    """The layers that are small enough for stress data, with their nodes.

    TVM runs all of them, so that every schedule shares one reference.
    """
    activations = graph.downstream(graph.inputs)
    position = {node.output: at for at, node in enumerate(graph.nodes)}
    return {
        layer.name: tuple(sorted((node.output for node in layer.nodes), key=position.__getitem__))
        for layer in layers
        if layer.stages
        and layer.nodes[-1].output in activations
        and graph.tensors[layer.nodes[-1].output].size <= _MOST_OUTPUTS
        and sum(stage.nest.steps for stage in layer.stages) <= _MOST_STEPS
    }


def choose_stress_tiles(tiles: Collection[Tile], small: Collection[str]) -> list[Tile]:
    """One small tile for each design."""
    counts = Counter(tile.layer for tile in tiles)
    by_design: dict[str, list[Tile]] = {}
    for tile in tiles:
        uncut = counts[tile.layer] == 1
        if tile.layer in small and uncut and tile.estimated_cycles <= _MOST_CYCLES:
            by_design.setdefault(tile.program, []).append(tile)
    return [min(candidates, key=_preference) for candidates in by_design.values()]


def _preference(tile: Tile) -> tuple[int, int]:
    outputs = sum(binding.words for binding in tile.bindings if binding.expect)
    return -min(outputs, _ENOUGH_OUTPUTS), tile.estimated_cycles
