"""Plans the check of a network whose Calyx another front end writes, one op at a time."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from msgspec import structs

from farm.calyx import Program
from farm.design import Memory
from farm.errors import InputError, listing
from farm.frontend import (
    BINDS,
    PROGRAM,
    FrontEnd,
    Handover,
    Piece,
    Reply,
    ask_front_end,
    cut_node,
    resolve_front_end,
)
from farm.graph import Graph, Node, find_op, find_storage, judged_tensors, must_vary
from farm.plan.draft import BuildOptions, Draft
from farm.plan.keys import front_end_key
from farm.plan.network import NetworkPlanner, choose_stress_tiles, no_such_layer
from farm.plan.pairings import (
    Pairing,
    as_input,
    as_output,
    as_spare,
    check_fit,
    first_gap,
    read_binds,
)
from farm.plan.records import Binding, Output, PlannedLayer, Tile
from farm.plan.request import Request
from farm.targets import Capacity, traits_of
from farm.verdict import Failure, Verdict

CYCLES_PER_STEP = 30
"""About what Calyx's own Relay front end takes for each step of a loop nest."""
CYCLE_SECONDS = 100e-9

_MOST_SECONDS = 86_400
_MOST_STEPS = 1 << 21
_CYCLE_ALLOWANCE = 20
_STRESS_STEPS = 1 << 16
# Fixed point leaves these nothing to round, and so they have one answer, as integers have.
_UNROUNDED = (
    *("add", "subtract", "negative", "abs", "maximum", "minimum", "nn.relu", "max", "sum"),
    *("nn.max_pool2d", "where", "take", "reshape", "permute_dims", "concat", "strided_slice"),
)
# On extreme integers, front ends may differ in the width of their sums and in what x / 0 is.
_DIVIDING = ("divide", "mean", "nn.avg_pool2d", "sqrt", "take")


def check_front_end_options(request: Request) -> None:
    """Refuses the options that contradict `--front-end`, or that mean nothing without it."""
    if not 1 <= (seconds := request.front_end_timeout) <= _MOST_SECONDS:
        raise InputError(f"--front-end-timeout {seconds} is out of range; use 1 to {_MOST_SECONDS}")
    if request.front_end is None:
        if request.fill_in:
            raise InputError("--fill-in is for what a --front-end declines; give one, or drop it")
        return
    if request.design or request.whole:
        option = "--design" if request.design else "--whole"
        raise InputError(f"a front end writes a program for each layer; drop {option}")
    if request.fill_in and request.holds_floats:
        raise InputError("the farm's own lowering has no floats; drop --fill-in, or --format")
    if not request.fill_in and (request.lanes or request.schedule != "pipelined"):
        option = "--lanes" if request.lanes else "--schedule"
        raise InputError(f"{option} is for the farm's own lowering; drop it, or add --fill-in")


@dataclass(frozen=True)
class _Cut:
    """A piece of one of the model's nodes, as it is handed over."""

    piece: Piece
    layer: Handover
    places: dict[str, Pairing]
    """For each of the layer's memories, where it lies in the model's tensors."""


class FrontEndPlanner:
    """Asks a front end for the model's layers, and adds its programs to a draft as tiles."""

    def __init__(
        self,
        model: Graph,
        graph: Graph,
        request: Request,
        capacity: Capacity,
        draft: Draft,
        ask: bool,
    ) -> None:
        """`graph` is `model` in the hardware's types, with nothing folded.

        Without `ask`, the plan has the right tiles and estimates, but cannot run.
        """
        assert request.front_end
        self._model, self._graph, self._request, self._draft = model, graph, request, draft
        self._capacity, self._ports = capacity, capacity.needs_ports
        self._front_end = resolve_front_end(request.front_end) if ask else FrontEnd("", ())
        self._storage, self._parts = find_storage(graph), defaultdict[str, list[str]](list)
        for part in graph.nodes:
            self._parts[part.origin].append(part.output)
        self._varying = must_vary(model, draft.own_data)
        self._judged = {self._storage[name] for name in judged_tensors(model)}
        own = structs.replace(request, layer=None, fuse=False)
        self._own = NetworkPlanner(model, graph, own, capacity, draft) if request.fill_in else None

    def with_internal_memories(self) -> None:
        """Keep each memory in the design, as Calyx's own tools need."""
        self._ports = False
        if self._own:
            self._own.with_internal_memories()

    @property
    def keep(self) -> tuple[str, ...]:
        """The tensors that the reference must store, whatever the front end replies."""
        stored = (self._storage[name] for name in self._model.tensors if name in self._storage)
        return tuple(dict.fromkeys([*stored, *(self._own.keep if self._own else ())]))

    def plan(self) -> None:
        nodes = self._chosen_nodes()
        cuts = {node.output: self._cut(node) for node in nodes if not self._is_view(node)}
        layers = {cut.layer.key: cut.layer for each in cuts.values() for cut in each}
        replies = self._ask(layers)
        declined = {}
        for node in nodes:
            layer, pieces = self._describe(node, cuts.get(node.output, [])), cuts.get(node.output)
            answers = [replies[cut.layer.key] for cut in pieces or ()]
            if reason := next((reply.declined for reply in answers if reply.declined), None):
                declined[node.output], layer = reason, self._decline(layer, reason)
            elif pieces:
                layer = structs.replace(layer, baseline_key=self._add_tiles(node, pieces, answers))
            self._draft.layers.append(layer)
        self._explain(declined, len(cuts))
        for name in [nodes[0].output] if self._request.layer else self._model.outputs:
            tensor = self._graph.tensors[name]
            self._draft.outputs[name] = Output(self._storage[name], tensor.shape, tensor.dtype)

    def add_stress(self) -> dict[str, tuple[str, ...]]:
        """Adds tiles on stress data, where that too has one right answer. Returns their layers."""
        activations = self._model.downstream(self._model.inputs)
        small: dict[str, tuple[str, ...]] = {
            node.output: (node.output,)
            for node in self._model.nodes
            if node.output in activations and not self._is_view(node)
            if find_op(node.op).nest and Piece.of(self._model, node).steps <= _STRESS_STEPS
            if self._is_spelled_out(node)
            or (self._graph.tensors[node.output].number.wraps and node.op not in _DIVIDING)
        }
        for tile in choose_stress_tiles(self._draft.tiles.values(), small):
            self._draft.add_stress_tile(tile)
        return small

    def _is_view(self, node: Node) -> bool:
        return all(self._storage[part] != part for part in self._parts[node.output])

    def _chosen_nodes(self) -> list[Node]:
        activations, wanted = self._model.downstream(self._model.inputs), self._request.layer
        nodes = [n for n in self._model.nodes if n.output in activations or not self._is_view(n)]
        if wanted is None:
            return nodes
        if not (chosen := [node for node in nodes if node.output == wanted]):
            raise no_such_layer(wanted, [node.output for node in nodes])
        if self._is_view(chosen[0]):
            raise InputError(f"layer {wanted!r} is only a view, with no hardware; choose another")
        return chosen

    def _cut(self, node: Node) -> list[_Cut]:
        names, capacity, cuts = (*node.inputs, node.output), self._capacity, []
        types = [self._graph.tensors[name].number for name in names]
        limits = min(capacity.tile_steps, _MOST_STEPS), capacity.tile_bytes // 4
        for piece in cut_node(self._model, node, *limits):
            layer = Handover.of(piece, types)
            places = map(Pairing, names, (*piece.operands, piece.result))
            cuts.append(_Cut(piece, layer, dict(zip(layer.memories, places, strict=True))))
        return cuts

    def _ask(self, layers: Mapping[str, Handover]) -> dict[str, Reply]:
        if not self._front_end.argv:
            return dict.fromkeys(layers, Reply())
        request, distinct = self._request, list(layers.values())
        seconds, artifacts = request.front_end_timeout, self._draft.artifacts
        replies = ask_front_end(self._front_end, distinct, artifacts, seconds, request.cache)
        return dict(zip(layers, replies, strict=True))

    def _decline(self, layer: PlannedLayer, reason: str) -> PlannedLayer:
        if self._own:
            key = self._own.add_node(layer.name)
            return structs.replace(layer, baseline_key=key, filled_in=True)
        refusal = f"the front end `{self._front_end.name}` declined it: {reason}"
        return structs.replace(layer, refusal=refusal, must_vary=False)

    def _explain(self, declined: Mapping[str, str], layers: int) -> None:
        name, by_reason = f"the front end `{self._front_end.name}`", defaultdict(list)
        for layer, reason in declined.items():
            by_reason[reason].append(layer)
        if self._own and len(declined) == layers and not self._request.layer:
            raise InputError(
                f"{name} declined every layer ({next(iter(by_reason))}), so --fill-in would check "
                "only the farm's own lowering; give a model that it takes"
            )
        outcome = "lowered by the farm" if self._own else "not checked without --fill-in"
        self._draft.notices += (
            f"{outcome}, since {name} declined ({reason}): {listing(names, len(names))}"
            for reason, names in by_reason.items()
        )

    def _add_tiles(self, node: Node, cuts: Sequence[_Cut], replies: Sequence[Reply]) -> str:
        """Adds a layer's tiles to the draft, and returns the key of their baseline."""
        programs = []
        for cut, reply in zip(cuts, replies, strict=True):
            program, pairs, failure = self._program(cut.layer, reply)
            bound = [self._bind(node, cut, each, pairs.get(each.name)) for each in program.memories]
            memories, bindings = zip(*bound, strict=True)
            programs.append(structs.replace(program, memories=memories, ports=self._ports))
            cycles = CYCLES_PER_STEP * cut.piece.steps
            limit = _CYCLE_ALLOWANCE * cycles + traits_of(self._request.target).cycle_limit // 100
            options = BuildOptions(failure=failure) if failure else None
            tile = Tile(
                layer=node.output,
                program=self._draft.add_program(programs[-1], options),
                bindings=bindings,
                cycle_limit=self._request.cycle_limit or limit,
                estimated_cycles=cycles,
                seconds=cycles * CYCLE_SECONDS,
            )
            self._draft.add_tile(tile)
        return front_end_key(programs, self._draft.data_identity, self._capacity.kind)

    def _program(
        self, layer: Handover, reply: Reply
    ) -> tuple[Program, dict[str, Pairing], Failure | None]:
        """The program, and what its memories hold. If there is none, a blank, and the reason."""
        failure = reply.failure
        if reply.program:
            try:
                return reply.program, _pair(layer, reply.program.memories, reply.binds), None
            except InputError as error:
                wrong = f"the front end `{self._front_end.name}` wrote the wrong memories: {error}"
                failure = Failure(Verdict.BUILD_ERROR, wrong, reply.log)
        wanted = layer.memories.items()
        memories = tuple(Memory(n, t.number.width, "free", (t.size,)) for n, t in wanted)
        source = self._draft.store_text(f"// The front end wrote no program for {layer.key}.\n")
        blank = Program(source=source, memories=memories, ports=False, file=PROGRAM)
        return blank, _pair(layer, memories, ()), failure

    def _bind(
        self, node: Node, cut: _Cut, memory: Memory, pairing: Pairing | None
    ) -> tuple[Memory, Binding]:
        if pairing is None:
            return as_spare(memory)
        place = pairing.inside(cut.places[pairing.tensor])
        window = place.window(self._graph.tensors[place.tensor], self._storage[place.tensor])
        if place.tensor != node.output:
            return as_input(memory, window)
        return as_output(memory, window, self._tolerance(node), node.output)

    def _is_spelled_out(self, node: Node) -> bool:
        """Whether the front end is given the very arithmetic that the reference does."""
        is_float = self._graph.tensors[node.output].number.kind == "float"
        return self._front_end.exact and bool(find_op(node.op).nest) and not is_float

    def _tolerance(self, node: Node) -> float:
        types = {self._graph.tensors[name].number for name in (*node.inputs, node.output)}
        dtype = self._graph.tensors[node.output].number
        unrounded = node.op in _UNROUNDED and types == {dtype} and dtype.kind == "fixed"
        exact = dtype.wraps or unrounded or self._is_spelled_out(node)
        return 0 if exact else self._request.allowed_error

    def _describe(self, node: Node, cuts: Sequence[_Cut]) -> PlannedLayer:
        name, parts = node.output, self._parts[node.output]
        sources = [n for n in node.inputs if n in self._model.sources]
        return PlannedLayer(
            name=name,
            ops=(node.op,),
            output=name,
            shape=self._graph.tensors[name].shape,
            view=not cuts,
            macs=sum(cut.piece.macs for cut in cuts),
            tensors=tuple(dict.fromkeys(sources + parts)),
            judged=tuple(part for part in parts if part in self._judged),
            must_vary=bool(cuts) and name in self._varying,
        )


def _pair(layer: Handover, memories: Sequence[Memory], binds: Sequence[str]) -> dict[str, Pairing]:
    """What each memory holds of the layer's tensors: as layer.bind says, or else by its name."""
    names, tensors = [memory.name for memory in memories], layer.memories
    named = {name: Pairing.whole(name, tensors[name].shape) for name in names if name in tensors}
    pairs = named | read_binds(binds, names, tensors, f"in {BINDS},")
    if missing := [n for n in tensors if all(pairing.tensor != n for pairing in pairs.values())]:
        raise InputError(
            f"it has no @external memory for {listing(missing)}, only {listing(names)}; "
            f"name them as job.json does, or pair them in {BINDS}"
        )
    for memory in memories:
        if pairing := pairs.get(memory.name):
            check_fit(memory, pairing, tensors[pairing.tensor])
    (result,) = layer.graph.outputs
    if gap := first_gap(result, tensors[result].shape, pairs.values()):
        raise InputError(f"none holds {gap}; bind every element of the result in {BINDS}")
    return pairs
