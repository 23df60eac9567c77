"""The pipelined schedule: one loop step a cycle, over several lanes, with shapes as settings.

For each block of outputs, a kernel first sums: each lane takes a term, or several, a cycle. Then it
drains: the totals pass through one copy of the rest of the expression, one output a cycle.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache, partial
from math import prod

from farm.graph import Affine, Nest, axis, nests
from farm.lowering.analysis import drop_unit_axes, guards, reductions
from farm.lowering.datapath import ADDRESS_WIDTH, Datapath, Kernel, table_window
from farm.lowering.digits import divider, square_root
from farm.lowering.lanes import Lanes, Loops, Packed, count_cycles, find_lanes
from farm.lowering.netlist import (
    FALSE,
    MAX_WIDTH,
    MEMORY_EFFORT,
    TRUE,
    Signal,
    assign,
    block,
    literal,
    load,
    unstaged,
)
from farm.lowering.odometer import ZERO, Flag, Odometer, State
from farm.lowering.placement import TensorSlice

PRIMITIVES = {
    "farm_multiply": """comb primitive farm_multiply[LEFT, RIGHT, OUT](
  @data left: LEFT, @data right: RIGHT
) -> (out: OUT) {
  assign out = OUT'($signed(left)) * OUT'($signed(right));
}""",
    # As a loop, it compiles in the time of one multiplier, and to vector instructions. Verilator
    # keeps `sum` and `n` in local variables only because every cycle first assigns them.
    "farm_dot": """primitive farm_dot[LEFT, RIGHT, LANE](
  @clk clk: 1, enable: 1, @data left: LEFT, @data right: RIGHT
) -> (@stable out: 64) {
  localparam int unsigned TERMS = LEFT / 32;
  logic [63:0] sum;
  logic [31:0] n;
  always @(posedge clk) begin
    sum = 0;
    n = 0;
    if (enable) begin
      /*verilator unroll_disable*/
      for (n = 0; n < TERMS; n++)
        sum = sum + 64'($signed(left[32 * n +: 32]))
                  * 64'($signed(right[32 * (LANE * TERMS + n) +: 32]));
      out <= sum;
    end
  end
}""",
}
"""The farm's own primitives: a multiplier, and a row of them whose products are summed."""

# Every kernel has at least this many, so that a dense layer and a padded convolution share one.
_OUTER_LOOPS, _INNER_LOOPS, _GUARDS = 4, 3, 2
_SKETCHED_LANES = 2


def pipelined_kernel(nest: Nest, multipliers: int, sized: bool) -> Kernel:
    """The kernel. Most of its text is lanes, which are built once for all shapes that share it."""
    lanes = find_lanes(nest, multipliers)
    pipeline = partial(Pipeline, drop_unit_axes(nest), lanes, sized)
    if not lanes or lanes.count <= _SKETCHED_LANES:
        return pipeline().build()
    sketch = pipeline(_SKETCHED_LANES).build()
    body, more_stages = _in_full(_Sketch(sketch.body, lanes.count, sketch.cycles, pipeline))
    return Kernel(body, sketch.ports, sketch.cycles + more_stages)


@dataclass(frozen=True)
class _Sketch:
    """A kernel with only its first lanes. The others repeat them, so equal sketches end equal."""

    body: str
    lanes: int
    cycles: int = field(compare=False)
    pipeline: Callable[[], "Pipeline"] = field(compare=False)


@lru_cache(maxsize=64)
def _in_full(sketch: _Sketch) -> tuple[str, int]:
    """The text with every lane, and how many stages that adds."""
    kernel = sketch.pipeline().build()
    return kernel.body, kernel.cycles - sketch.cycles


def _padded(loops: Loops, count: int) -> list[tuple[str, int]]:
    return [("", 1)] * (count - len(loops)) + list(loops)


def _rounded_up(bits: int) -> int:
    """A width of few kinds, so that layers of different sizes share a kernel."""
    return max(8, 1 << (bits - 1).bit_length())


class Pipeline(Datapath):
    """Builds the pipelined kernel of one nest."""

    def __init__(self, nest: Nest, lanes: Lanes | None, sized: bool, only: int = 0) -> None:
        """With `only`, it builds just so many of the lanes."""
        super().__init__(sized)
        self._built_lanes = range(only or (lanes.count if lanes else 0))
        self._nest, self._lanes = nest, lanes
        self._state = State(self.net)
        self._reads: dict[tuple[nests.Read, Flag], Signal] = {}
        outer, count, spare = _padded(list(nest.outer.items()), _OUTER_LOOPS), 1, 0
        if lanes:
            outer = [lanes.outer[0], *_padded(lanes.outer[1:], _OUTER_LOOPS - 1)]
            count, spare = lanes.count, -nest.outer[lanes.axis] % lanes.count
        inner = _padded(lanes.inner if lanes else list(nest.inner.items()), _INNER_LOOPS)
        self._odometer = Odometer(self._state, outer, inner * bool(reductions(nest)), count, spare)
        self._phase: Flag = "summing"
        self._now = 1
        """The stage in which the phase's expressions begin."""
        self.net.is_valid = self._valid

    def _valid(self, time: int) -> Signal:
        """Whether that stage holds a step of the phase that is being built."""
        return self._odometer.flag(self._phase, time)

    def build(self) -> Kernel:
        net, window = self.net, self.result_window()
        totals = list(map(self.evaluate, reductions(self._nest)))
        self._phase, self._now = "draining", max((t.time or 0 for t in totals), default=1)
        value = net.settled(net.resize(self.evaluate(self._nest.value), window.width))
        time = value.time or self._now
        valid, address = self._valid(time), self._position(self._nest.store.address, time)
        output = self.memory("result", window, written=True)
        net.drive(output, addr0=address, content_en=valid, write_en=valid, write_data=value)
        running = self._state.register("running", TRUE)
        net.update(running, FALSE, self._odometer.flag("final", time))

        prologue = block("static seq", [*self._load_settings(), "start;"])
        start = [line for pair in self._state.starts for line in load(*pair)]
        step = net.cone(net.driving) + net.step
        self.wires += [block("static<1> group step", step), block("static<1> group start", start)]
        control = block("seq", [prologue, block(f"while {running.port}", ["step;"])])
        cycles = count_cycles(self._nest, self._lanes)
        return self.kernel(control, cycles + len(self._state.settings) + time + 8)

    def result_window(self) -> TensorSlice:
        return TensorSlice.of(self._nest.store)

    def _load_settings(self) -> list[str]:
        """Loads the settings by shifting them through their registers, which needs no decoder."""
        registers, values = zip(*self._state.settings, strict=True)
        memory, cursor = self.memory("settings", values), self.net.register("cursor", ADDRESS_WIDTH)
        following = self.net.binary("std_add", cursor, literal(1))
        fetch = assign(memory, addr0=cursor, content_en=TRUE) + load(cursor, following)
        sources = [*registers[1:], Signal(f"{memory}.read_data", ADDRESS_WIDTH)]
        shift = [line for pair in zip(registers, sources, strict=True) for line in load(*pair)]
        self.wires += [
            block("static<1> group rewind", load(cursor, ZERO)),
            block("static<1> group fetch", self.net.cone([following]) + fetch),
            block("static<1> group shift", shift),
        ]
        overlapped = block(f"static repeat {len(values) - 1}", ["static par { fetch; shift; }"])
        return ["rewind;", "fetch;", overlapped, "shift;"]

    def coordinate(self, value: Affine) -> Signal:
        return self._position(value, self._now)

    def _position(self, value: Affine, time: int) -> Signal:
        """`value` at the term being summed, or at the output being drained."""
        if self._phase == "summing":
            return self._odometer.at_term(value, time)
        if not (lanes := self._lanes):
            return self._odometer.at_output(value, None, time)
        by_block = value.substitute({lanes.axis: axis(lanes.axis) * lanes.count})
        return self._odometer.at_output(by_block, value.coefficient(lanes.axis), time)

    def _request(
        self, stem: str, window: TensorSlice, address: Signal, inside: Signal = TRUE
    ) -> Signal:
        memory, time = self.memory(stem, window), address.time or self._now
        enable = self.net.both(self._valid(time), self.net.at(inside, time))
        self.net.drive(memory, addr0=address, content_en=enable)
        return Signal(f"{memory}.read_data", window.width, time + 1, effort=MEMORY_EFFORT)

    def setting(self, value: int) -> Signal:
        fits = literal(value).width <= ADDRESS_WIDTH
        return self._state.setting(value) if fits else literal(value)

    def bounds(self, clamp: nests.Clamp) -> tuple[Signal, Signal]:
        """A bound that is a setting is cut to the type that it saturates, and so is the result."""
        low, high = super().bounds(clamp)
        match clamp:
            case nests.Clamp(_, nests.RuntimeConstant(least), nests.RuntimeConstant(most)):
                width = _rounded_up(max(literal(least).width, literal(most).width))
                return self.net.resize(low, width), self.net.resize(high, width)
        return low, high

    def inside(self, box: nests.Inside) -> Signal:
        checks = guards(box.index, box.shape, self._nest.extents)
        if self._phase == "summing":
            checks += [(Affine(), 1)] * (_GUARDS - len(checks))
        # Compared without sign, a negative coordinate is above every limit.
        return self.net.both(
            *(self.net.compare("std_lt", self.coordinate(at), self.setting(n)) for at, n in checks)
        )

    def _fetch(self, read: nests.Read, packed: Packed | None = None) -> tuple[Signal, Signal]:
        """A read's word, and whether it lies inside the tensor. The memory is asked only if so."""
        access = read.access
        source = packed or Packed(TensorSlice.of(access), access.address)
        inside = self.net.settled(self.inside(nests.Inside(access.index, access.shape)))
        address = self._position(source.address, inside.time or self._now)
        return self._request("operand", source.window, address, inside), inside

    def read(self, read: nests.Read) -> Signal:
        if (read, self._phase) not in self._reads:
            bits, inside = self._fetch(read)
            value = self.element(bits, read.access.dtype)
            if inside != TRUE:
                fill = self.net.resize(self.setting(read.fill), value.width)
                value = self.net.choose(inside, value, fill)
            self._reads[read, self._phase] = value
        return self._reads[read, self._phase]

    def lookup(self, table: nests.Lookup, position: Signal) -> Signal:
        bits = self._request("table", table_window(table), self.net.settled(position))
        return self.element(bits, table.dtype)

    def reduce(self, reduction: nests.Reduce) -> Signal:
        net, lanes = self.net, self._lanes
        terms = self._products(lanes) if lanes else [self.evaluate(reduction.operand)]
        terms = list(map(net.settled, terms))
        time, width = terms[0].time or self._now, terms[0].width
        if reduction.kind == "add":
            growth = max(16, _rounded_up(prod(self._nest.inner.values()).bit_length()))
            width = min(width + growth, MAX_WIDTH)
        empty = literal(0 if reduction.kind == "add" else -(1 << width - 1), width)
        # Calyx sorts cells by name, and only lanes that lie in order become vector instructions.
        totals = [net.register(f"total{n:03}_", width) for n in range(len(terms))]
        for total, term in zip(totals, terms, strict=True):
            # A drain comes before every sum, so a term is the first unless the last cycle summed.
            so_far = net.choose(self._valid(time + 1), total, empty)
            net.update(
                total, self.combine(reduction.kind, so_far, unstaged(term)), self._valid(time)
            )
        if not lanes:
            return totals[0].in_stage(time)
        first = literal(0, lanes.count.bit_length())
        lane = self._state.ramp("lane", first, literal(1), self._odometer.flag("draining", time))
        return net.pick(lane, totals).in_stage(time)

    def _products(self, lanes: Lanes) -> list[Signal]:
        """What each lane adds to its total."""
        net, window = self.net, lanes.weights.window
        if lanes.shared_terms:
            bits, inside = self._fetch(lanes.shared, lanes.shared_terms)
            fill = self.setting(lanes.shared.fill)
            while fill.width < bits.width:
                fill = net.join(fill, fill)
            shared = net.settled(net.choose(inside, bits, fill))
        else:
            shared = net.settled(self.evaluate(lanes.shared))
        address = self._position(lanes.weights.address, (shared.time or 0) - 2)
        word = net.settled(self._request("weights", window, address))
        if lanes.shared_terms:
            return [self._dot(shared, word, lane) for lane in self._built_lanes]
        dtype = window.number
        slots = (net.bits(word, n * window.slot, dtype.width) for n in self._built_lanes)
        weights = (self.element(bits, dtype) for bits in slots)
        return [self.multiply(shared, w, min(shared.width + w.width, MAX_WIDTH)) for w in weights]

    def _dot(self, left: Signal, right: Signal, lane: int) -> Signal:
        cell = self.net.instance("dot", "farm_dot", left.width, right.width, lane)
        time = left.time or 0
        self.net.drive(cell, enable=self._valid(time), left=left, right=right)
        return Signal(f"{cell}.out", MAX_WIDTH, time + 1)

    def multiply(self, left: Signal, right: Signal, width: int) -> Signal:
        parameters = left.width, right.width, width
        return self.net.logic("farm_multiply", parameters, width, left=left, right=right)

    def quotient(self, dividend: Signal, divisor: Signal) -> Signal:
        return divider(self.net, dividend, divisor)

    def root(self, radicand: Signal) -> Signal:
        return square_root(self.net, radicand)
