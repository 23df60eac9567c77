"""The pipelined schedule: one loop step a cycle, over several lanes, with shapes as settings.

For each block of outputs, a kernel first sums: each lane takes one term a cycle. Then it drains:
the totals pass through one copy of the rest of the expression, one output a cycle.
"""

from collections.abc import Collection
from dataclasses import replace

from farm.graph import Affine, Nest, axis, nests
from farm.lowering.analysis import count_cycles, drop_unit_axes, find_reuse, guards, reductions
from farm.lowering.datapath import ADDRESS_WIDTH, LEAST, Datapath, Kernel, table_window
from farm.lowering.netlist import (
    FALSE,
    MAX_WIDTH,
    TRUE,
    Netlist,
    Signal,
    assign,
    block,
    literal,
    load,
)
from farm.lowering.odometer import ZERO, Loops, Odometer, State
from farm.lowering.placement import Packing, TensorSlice

MULTIPLIER = """comb primitive farm_multiply[LEFT, RIGHT, OUT](
  @data left: LEFT, @data right: RIGHT
) -> (out: OUT) {
  assign out = OUT'($signed(left)) * OUT'($signed(right));
}"""

# Every kernel has at least this many, so that a dense layer and a padded convolution share one.
_OUTER_LOOPS, _INNER_LOOPS, _GUARDS = 4, 3, 2
_ONE = literal(1, ADDRESS_WIDTH)
# Two subtractions between registers still meet the slow clocks that boards run at.
_DIGITS_PER_STAGE = 2


def pipelined_kernel(nest: Nest, lanes: int, packable: Collection[str], sized: bool) -> Kernel:
    return _Pipeline(drop_unit_axes(nest), lanes, packable, sized).build()


def _padded(loops: Loops, count: int) -> list[tuple[str, int]]:
    return [("", 1)] * (count - len(loops)) + list(loops)


class _Pipeline(Datapath):
    """Builds the pipelined kernel of one nest."""

    def __init__(self, nest: Nest, lanes: int, packable: Collection[str], sized: bool) -> None:
        super().__init__(sized)
        self._nest = nest
        self._reuse = find_reuse(nest, packable) if lanes > 1 else None
        self._lanes = lanes if self._reuse else 1
        self._state = State(self.net)
        self._requests: list[tuple[str, dict[str, Signal]]] = []
        self._reads: dict[tuple[nests.Read, bool], Signal] = {}
        self._summing = False

        self._outer = _padded(list(nest.outer.items()), _OUTER_LOOPS)
        if self._reuse:
            rest = [loop for loop in nest.outer.items() if loop[0] != self._reuse.axis]
            blocks = self._reuse.axis, -(-nest.outer[self._reuse.axis] // lanes)
            self._outer = [blocks, *_padded(rest, _OUTER_LOOPS - 1)]
        self._inner = _padded(list(nest.inner.items()), _INNER_LOOPS) if reductions(nest) else []
        self._odometer = Odometer(self._state, self._outer + self._inner)
        self._sequence()

    def _sequence(self) -> None:
        """The flags that say what each cycle does."""
        net, state, odometer = self.net, self._state, self._odometer
        self._active = state.register("active", TRUE)
        self._drain = self._advance = self._step = self._active
        if self._inner:
            self._sum = state.register("summing", TRUE)
            self._drain = self._advance = net.both(self._active, net.invert(self._sum))
            if self._reuse:
                self._lane = lane = state.register("lane", ZERO)
                spare = state.setting((self._nest.outer[self._reuse.axis] - 1) % self._lanes)
                full = literal(self._lanes - 1, ADDRESS_WIDTH)
                last = net.choose(odometer.at_end[0], spare, full)
                self._last_lane = net.compare("std_eq", lane, last)
                state.count(lane, _ONE, self._last_lane, self._drain)
                self._advance = net.both(self._drain, self._last_lane)
            # The inner loops wait at their last position until the drain is over.
            more_terms = net.invert(odometer.finished(len(self._outer)))
            self._step = net.either(more_terms, self._advance)
            more_blocks = net.both(self._advance, net.invert(odometer.finished(0)))
            state.update(self._sum, net.choose(self._sum, more_terms, more_blocks))
        odometer.drive(self._step)
        self._final = net.both(odometer.finished(0), self._advance)
        state.update(self._active, FALSE, self._final)

    def build(self) -> Kernel:
        net, store = self.net, self._nest.store
        value = net.resize(self.evaluate(self._nest.value), store.dtype.width)
        output = self.memory("result", TensorSlice.of(store), written=True)
        time = value.time or 0
        valid = self._flag_at(self._drain, time)
        address = net.at(self.coordinate(store.address), time)
        ports = {"addr0": address, "content_en": valid, "write_en": valid, "write_data": value}
        self._requests.append((output, ports))
        running = self._state.register("running", TRUE)
        self._state.update(running, FALSE, self._flag_at(self._final, time))

        used = [signal for _, ports in self._requests for signal in ports.values()]
        used += [signal for update in self._state.updates for signal in update[1:]]
        step = net.cone(used + net.clocked_inputs) + net.clocked + self._state.step_lines()
        step += [line for memory, ports in self._requests for line in assign(memory, **ports)]
        self.wires += [
            block("static<1> group step", step),
            block("static<1> group start", self._state.start_lines()),
        ]
        prologue = block("static seq", [*self._load_settings(), "start;"])
        control = block("seq", [prologue, block(f"while {running.port}", ["step;"])])
        cycles = count_cycles(self._nest, self._reuse, self._lanes)
        return self.kernel(control, cycles + len(self._state.settings) + time + 8)

    def _load_settings(self) -> list[str]:
        """Loads the settings by shifting them through their registers, which needs no decoder."""
        registers, values = zip(*self._state.settings, strict=True)
        memory, cursor = self.memory("settings", values), self.net.register("cursor", ADDRESS_WIDTH)
        following = self.net.binary("std_add", cursor, _ONE)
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

    def _flag_at(self, flag: Signal, time: int) -> Signal:
        """The flag at a later stage. Unlike data's, its registers are cleared at the start."""
        while (flag.time or 0) < time:
            flag = self.net.delay(flag)
            if (flag, FALSE) not in self._state.starts:
                self._state.starts.append((flag, FALSE))
        return flag

    def coordinate(self, value: Affine) -> Signal:
        """`value` at the term being summed, or at the output being drained."""
        lane_axis = self._reuse.axis if self._reuse else ""
        by_block = value.substitute({lane_axis: axis(lane_axis) * self._lanes})
        if self._summing:
            return self._odometer.track(by_block, len(self._outer + self._inner), self._step)
        position = self._odometer.track(by_block, len(self._outer), self._advance)
        if not self._reuse:
            return position
        offset = self._state.register("offset", ZERO)
        stride = self._state.setting(value.coefficient(lane_axis))
        self._state.count(offset, stride, self._last_lane, self._drain)
        return self.net.binary("std_add", position, offset)

    def _request(self, stem: str, window: TensorSlice, address: Signal, enable: Signal) -> Signal:
        memory = self.memory(stem, window)
        self._requests.append((memory, {"addr0": address, "content_en": enable}))
        return Signal(f"{memory}.read_data", window.width, (address.time or 0) + 1)

    def setting(self, value: int) -> Signal:
        fits = literal(value).width <= ADDRESS_WIDTH
        return self._state.setting(value) if fits else literal(value)

    def inside(self, box: nests.Inside) -> Signal:
        checks = guards(box.index, box.shape, self._nest.extents)
        if self._summing:
            checks += [(Affine(), 1)] * (_GUARDS - len(checks))
        # Compared without sign, a negative coordinate is above every limit.
        return self.net.both(
            *(self.net.compare("std_lt", self.coordinate(at), self.setting(n)) for at, n in checks)
        )

    def read(self, read: nests.Read) -> Signal:
        if (read, self._summing) not in self._reads:
            access = read.access
            inside = self.inside(nests.Inside(access.index, access.shape))
            enable = self.net.both(self._sum if self._summing else self._drain, inside)
            bits = self._request(
                "operand", TensorSlice.of(access), self.coordinate(access.address), enable
            )
            value = self.element(bits, access.dtype)
            if inside != TRUE:
                fill = self.net.resize(self.setting(read.fill), value.width)
                value = self.net.choose(inside, value, fill)
            self._reads[read, self._summing] = value
        return self._reads[read, self._summing]

    def lookup(self, table: nests.Lookup, position: Signal) -> Signal:
        enable = self._flag_at(self._drain, position.time or 0)
        bits = self._request("table", table_window(table), position, enable)
        return self.element(bits, table.dtype)

    def reduce(self, reduction: nests.Reduce) -> Signal:
        self._summing = True
        terms = self._lane_terms(reduction) if self._reuse else [self.evaluate(reduction.operand)]
        self._summing = False
        time = terms[0].time or 0
        summing = self._flag_at(self._sum, time)
        continuing = self._flag_at(self._sum, time + 1)
        empty = literal(0 if reduction.kind == "add" else LEAST, MAX_WIDTH)
        # Calyx sorts cells by name, and only lanes that lie in order become vector instructions.
        totals = [self.net.register(f"total{n:03}_", MAX_WIDTH, time) for n in range(len(terms))]
        for total, term in zip(totals, terms, strict=True):
            # A drain comes before every sum, so a term is the first unless the last cycle summed.
            so_far = self.net.choose(replace(continuing, time=time), total, empty)
            self._state.update(total, self.combine(reduction.kind, so_far, term), summing)
        return self.net.pick(self.net.at(self._lane, time), totals) if self._reuse else totals[0]

    def _lane_terms(self, reduction: nests.Reduce) -> list[Signal]:
        assert self._reuse
        weights = self._reuse.weights
        factors = [node for node in nests.walk(reduction) if isinstance(node, nests.Read)]
        shared = self.evaluate(next(read for read in factors if read.access != weights))
        loops = [lp for lp in self._outer + self._inner if weights.address.coefficient(lp[0])]
        packing = Packing(
            self._lanes,
            extents=tuple(self._nest.extents[name] for name, _ in loops),
            strides=tuple(weights.address.coefficient(name) for name, _ in loops),
            offset=weights.address.offset,
        )
        address = Affine()
        for name, extent in loops:
            address = address * extent + axis(name)
        position = self._odometer.track(address, len(self._outer + self._inner), self._step)
        window = TensorSlice.of(weights, packing)
        word = self._request("weights", window, position, self._sum)
        slots = (
            self.net.bits(word, n * window.slot, weights.dtype.width) for n in range(self._lanes)
        )
        values = (self.element(slot, weights.dtype) for slot in slots)
        return [self.multiply(shared, v, min(shared.width + v.width, MAX_WIDTH)) for v in values]

    def multiply(self, left: Signal, right: Signal, width: int) -> Signal:
        parameters = left.width, right.width, width
        return self.net.logic("farm_multiply", parameters, width, left=left, right=right)

    def quotient(self, dividend: Signal, divisor: Signal) -> Signal:
        return _divider(self.net, dividend, divisor)

    def root(self, radicand: Signal) -> Signal:
        return _square_root(self.net, radicand)


def _divider(net: Netlist, dividend: Signal, divisor: Signal) -> Signal:
    """Restoring division of non-negative values. Quotient bits shift in as the dividend's leave."""
    width = min(divisor.width + 1, MAX_WIDTH)
    divisor = net.resize(divisor, width)
    remainder, digits = literal(0, width), net.resize(dividend, dividend.width - 1)
    for step in range(digits.width):
        remainder = _shift_in(net, remainder, net.bits(digits, digits.width - 1, 1))
        remainder, fits = _subtract_if_fits(net, remainder, divisor)
        digits = _shift_in(net, digits, fits)
        if step % _DIGITS_PER_STAGE:
            remainder, digits = net.delay(remainder), net.delay(digits)
    return net.join(FALSE, digits)


def _square_root(net: Netlist, radicand: Signal) -> Signal:
    """The digit-by-digit root of a non-negative value, rounded down."""
    count = radicand.width // 2
    pairs = net.resize(radicand, 2 * count)
    remainder, root = literal(0, count + 2), literal(0, count)
    for step in range(count):
        remainder = _shift_in(net, remainder, net.bits(pairs, 2 * (count - step - 1), 2))
        remainder, fits = _subtract_if_fits(net, remainder, net.join(root, literal(1, 2)))
        root = _shift_in(net, root, fits)
        if step % _DIGITS_PER_STAGE:
            remainder, root = net.delay(remainder), net.delay(root)
    return net.join(FALSE, root)


def _shift_in(net: Netlist, word: Signal, bits: Signal) -> Signal:
    if word.width == bits.width:
        return bits
    return net.join(net.resize(word, word.width - bits.width), bits)


def _subtract_if_fits(net: Netlist, remainder: Signal, amount: Signal) -> tuple[Signal, Signal]:
    fits = net.compare("std_ge", remainder, amount)
    return net.choose(fits, net.binary("std_sub", remainder, amount), remainder), fits
