"""Draws Calyx programs that have one right answer, each from its own subset of the language."""

from contextlib import ExitStack
from functools import partial
from random import Random

from msgspec import structs

from farm.explore.language.features import PROGRAM_FEATURES
from farm.explore.language.groups import GroupAuthor
from farm.explore.language.primitives import UNITS, address_bits
from farm.explore.language.terms import Swarm, Terms
from farm.explore.language.tree import (
    ComponentTree,
    Control,
    During,
    Enable,
    If,
    Invoke,
    Number,
    Operation,
    Par,
    Part,
    PortRead,
    ProgramTree,
    Rendezvous,
    Repeat,
    Seq,
    Start,
    Stopwatch,
    Term,
    Timed,
    While,
    WordRead,
    Write,
    find,
    is_plain,
)

_WIDTHS = 3, 4, 5, 7, 8, 8, 9, 13, 16, 31, 32, 32, 33, 63, 64
_DEEPEST_CALL = 2


def generate(random: Random) -> ProgramTree:
    """A program. About one in fifty runs too long or has unsteady inputs, as `interpret` finds."""
    features = {name for name, share in PROGRAM_FEATURES.items() if random.random() < share}
    fresh = random.choice([0.15, 0.45, 0.7])
    swarm = Swarm(random, features, random.sample(_WIDTHS, random.choice([1, 1, 2])), fresh)
    main = _Author(swarm, 0, "static-main" in features).main()
    return ProgramTree((*swarm.components.values(), main))


class _Author(GroupAuthor):
    """Draws one component. A `size` is about the number of groups that a statement may have."""

    def __init__(self, swarm: Swarm, depth: int, static: bool) -> None:
        super().__init__(swarm, not depth, static)
        self._depth = depth
        self._drawn: list[tuple[Control, set[PortRead]]] = []
        """Statements that may be used again, each with the ports that had values before it."""

    def main(self) -> ComponentTree:
        pool, static = self._pool, self._static
        self._memory("comb_mem", external=True)
        if "seq-memories" in self._swarm.features:
            self._memory("seq_mem", external=True)
        steps = self._opening()
        steps += self._steps(self._random.randint(4, 11), static)
        kept = [p for p in pool.ports() if p.cell in pool.unread or self._random.random() < 0.2]
        if kept:
            width, size = max(port.width for port in kept), (len(kept) + 1) // 2
            out = pool.add("comb_mem", width, shape=(size,), contents=(0,) * size)
            for at in range(size):
                value = self._digest(kept[at::size], width)
                steps.append(
                    self._step(Write(out.name, value, (Number(address_bits(size), at),)), static)
                )
        return self._component("main", steps)

    def _callee(self, bound: list[Part]) -> ComponentTree:
        """A component with `ref` cells like those of `bound`, or outlets for its registers."""
        pool, swarm = self._pool, self._swarm
        for _ in range(self._random.randint(1, 2)):
            pool.add("input", pool.width())
        for like in bound:
            by_port = not like.shape and (
                swarm.wants("output-bindings", 0.5) or "ref-cells" not in swarm.features
            )
            pool.add(
                "outlet" if by_port else like.kind, like.width, shape=like.shape, ref=not by_port
            )
        # Calyx compiles a component of one group with no state machine.
        size = self._random.choice([0, 0, 1, 1, 2, 3, 4])
        steps = self._opening() if size or not bound else []
        steps += self._steps(size, self._static)
        for outlet in pool.drivable("outlet"):
            steps.insert(self._random.choice([0, len(steps)]), self._emission(outlet))
        for ref in pool.drivable("register", "comb_mem", "seq_mem"):
            if ref.ref and (not steps or self._random.random() < 0.8):
                steps.append(self._step(pool.write(pool.terms(), ref), self._static))
        own = [p for p in pool.lasting_terms("register").ports if isinstance(p, PortRead)]
        kept = [port for port in own if port.cell in pool.unread] or own[-1:]
        width = pool.width()
        pool.add("output", width, value=self._digest(kept, width) if kept else Number(width, 1))
        return self._component(f"part{len(swarm.components)}", steps)

    def _component(self, name: str, steps: list[Control]) -> ComponentTree:
        if self._swarm.wants("dead-code", 0.5):
            self._pool.register()
        return ComponentTree(
            name,
            tuple(self._pool.cells.values()),
            Seq(tuple(steps), self._static),
            "static" if self._static and self._depth else "dynamic",
            "reused-cells" in self._swarm.features,
        )

    def _steps(self, size: int, static: bool) -> list[Control]:
        steps = []
        while size > 0:
            share = self._random.choice(
                [1, self._random.randint(1, size), self._random.randint(1, size)]
            )
            steps.append(self._control(share, static))
            size -= share
        return steps

    def _control(self, size: int, static: bool) -> Control:
        swarm, pool, before = self._swarm, self._pool, set(self._pool.defined)
        static = static or swarm.wants("static-groups", 0.2)
        prefix, large, nested = "static-" * static, size > 1, self._depth < _DEEPEST_CALL
        again = [
            control
            for control, needs in self._drawn[-6:]
            if "repeated-groups" in swarm.features
            and needs <= before
            and self._fits(control, static)
        ]
        if swarm.wants("nets", 0.15):
            pool.net(pool.width())
        control = swarm.one_of(
            (not large and not static, 6, self._group),
            (not large and static, 6, self._static_group),
            (not large and f"{prefix}invoke", 2, partial(self._invoke, static)),
            (not large and "empty-control", 0.4, lambda: Seq((), static)),
            (size < 4 and again, 1.5, lambda: self._random.choice(again)),
            (size < 4 and "multipliers", 1.2, partial(self._unit, size, static, "mult")),
            (
                size < 4 and not static and "dividers",
                1.2,
                partial(self._unit, size, static, "div", "sqrt"),
            ),
            (size < 4 and self._fetchable(), 1.5, partial(self._fetch, size, static)),
            (
                size < 5 and nested and not static and "components",
                2.5,
                partial(self._call, size, static, False),
            ),
            (
                size < 5 and nested and "static-components",
                2.5 if static else 0.5,
                partial(self._call, size, static, True),
            ),
            (
                large,
                2,
                lambda: Seq(tuple(self._steps(size, static)), static, self._new_fsm(static)),
            ),
            (large and f"{prefix}par", 5, lambda: self._par(size, static)),
            (f"{prefix}if", 3 if large else 0.7, partial(self._if, size, static)),
            (f"{prefix}repeat", 2 if large else 0.5, partial(self._repeat, size, static)),
            (large and not static and "while", 3, partial(self._while, size)),
            (large and not static and "barriers", 2, partial(self._rendezvous, size)),
            (large and static and "stopwatches", 2, partial(self._stopwatch, size)),
        )
        if size < 4 and not find(control, Stopwatch):
            self._drawn.append((control, before))
        return control

    def _fits(self, control: Control, static: bool) -> bool:
        around = self._pool.around
        reads, drives = around.footprint(control)
        clobbers = any(p.name == "read_data" and p.cell in drives for p in self._pool.defined)
        timely = not static or around.latency(control) is not None
        return timely and not clobbers and self._pool.may(reads, drives)

    def _new_fsm(self, static: bool) -> bool:
        return not static and self._swarm.wants("new-fsm", 0.4)

    def _unit(self, size: int, static: bool, *families: str) -> Control:
        pool, random = self._pool, self._random
        names = [name for name in UNITS if any(family in name for family in families)]
        old = [part for part in pool.drivable("unit") if part.prototype in names]
        cell = random.choice(old) if old and random.random() < 0.5 else None
        cell = cell or pool.add("unit", pool.width(), prototype=random.choice(names))
        unit, width = UNITS[cell.prototype], cell.width
        with pool.barring(reads=[cell.name]):
            terms = pool.terms()
        operands = [self._argument(terms, width) for _ in unit.inputs]
        if cell.prototype == "std_sdiv_pipe":
            operands = [Operation(width, "std_srsh", (x, Number(width, 2))) for x in operands]
        if "div" in cell.prototype:
            operands[1] = Operation(width, "std_or", (operands[1], Number(width, 1)))
        result = PortRead(width, cell.name, random.choice(unit.outputs))
        return self._run(Start(cell.name, tuple(operands)), terms, result, size, static)

    def _fetchable(self) -> list[Part]:
        return self._pool.drivable("seq_mem")

    def _fetch(self, size: int, static: bool) -> Control:
        memory, terms = self._random.choice(self._fetchable()), self._pool.terms()
        start = Start(memory.name, terms.address(memory))
        return self._run(
            start, terms, PortRead(memory.width, memory.name, "read_data"), size, static
        )

    def _run(
        self, start: Start, terms: Terms, result: PortRead, size: int, static: bool
    ) -> Control:
        """Starts a cell in one of the ways that it allows, and uses its result."""
        pool, random, cycles = self._pool, self._random, self._pool.around.duration(start)
        timed = cycles and (static or self._swarm.wants("static-groups", 0.3))
        if random.random() < 0.4 and (timed or not static):
            if not (timed and cycles):
                return self._chain(start, terms, result)
            at = random.randint(0, 2)
            with pool.barring(drives=[start.cell]):
                write = self._use(result, terms)
            pool.wrote(write)
            when = During(at + cycles, at + cycles + 1)
            return Timed(
                when.end, (structs.replace(start, at=at), structs.replace(write, when=when))
            )
        invokes = not (self._static and not all(map(is_plain, start.arguments)))
        first: Control = (
            Timed(cycles, (start,))
            if timed and cycles
            else Enable(start, held=random.random() < 0.7)
        )
        if invokes and self._swarm.wants("static-invoke" if timed else "invoke", 0.5):
            first = Invoke(start, static=bool(timed))
        return self._then_use(first, result, size, static)

    def _then_use(self, first: Control, result: PortRead, size: int, static: bool) -> Control:
        pool = self._pool
        pool.define(result)
        with pool.barring(drives=[result.cell]):
            between = self._steps(size - 2, static)
            write = self._use(result, pool.terms())
        pool.wrote(write)
        pool.defined.discard(result)
        return Seq((first, *between, self._step(write, static)), static)

    def _call(self, size: int, static: bool, static_callee: bool) -> Control:
        swarm, pool, random = self._swarm, self._pool, self._random
        spare = [
            p
            for p in pool.drivable("register", "comb_mem", "seq_mem")
            if pool.has_value(p) and not p.fed
        ]
        random.shuffle(spare)
        timing = "static" if static_callee else "dynamic"
        known = [c for c in swarm.components.values() if c.timing == timing]
        callee = random.choice(known) if known and random.random() < 0.6 else None
        if callee is None or (bound := _matching(callee, spare)) is None:
            binds = [
                p
                for p in spare
                if "ref-cells" in swarm.features
                or ("output-bindings" in swarm.features and not p.shape)
            ]
            bound = binds[: random.randint(0, 2)]
            callee = _Author(swarm, self._depth + 1, static_callee)._callee(bound)
            swarm.components[callee.name] = callee
        old = [p for p in pool.drivable("instance") if p.prototype == callee.name and not p.inline]
        cell = random.choice(old) if old and random.random() < 0.6 else None
        cell = cell or pool.add(
            "instance", prototype=callee.name, inline=swarm.wants("inline", 0.4)
        )
        names = tuple(part.name for part in bound)
        with pool.barring(reads=[cell.name, *names], drives=names):
            terms = pool.terms()
        start = Start(
            cell.name, tuple(self._argument(terms, p.width) for p in callee.of_kind("input"))
        )
        (output,) = callee.of_kind("output")
        result = PortRead(output.width, cell.name, output.name)
        pool.unread.update(names)
        if not (static_callee or bound or cell.inline) and random.random() < 0.6:
            return self._run(start, terms, result, size, static)
        call = self._then_use(Invoke(start, names, static_callee), result, size, static)
        # State shows only from the second call on.
        return Seq((call, call), static) if size < 3 and swarm.wants("state", 0.4) else call

    def _par(self, size: int, static: bool, count: int = 0) -> Par:
        pool, arms, before = self._pool, list[Control](), set(self._pool.defined)
        count, after = count or self._random.choice([1, 2, 2, 2, 3, 3, 4]), set(before)
        lockstep = static and self._swarm.wants("lockstep", 0.8)
        with ExitStack() as stack:
            for _ in range(count):
                pool.defined = set(before)
                arms.append(
                    self._control(
                        self._random.randint(1, max(2 * size // count - 1, 1))
                        if count > 1
                        else size - 1,
                        static,
                    )
                )
                after |= pool.defined
                reads, drives = pool.around.footprint(arms[-1])
                # A multi-cycle cell needs steady inputs, so it takes none that another arm writes.
                shown = {w.cell for w in find(arms[-1], Write) if lockstep and not w.address}
                stack.enter_context(pool.barring(drives - shown, reads | drives))
            written = {
                write.cell for arm in arms for write in find(arm, Write) if not write.address
            }
            changing = [p for p in sorted(before, key=str) if p.cell in written and lockstep]
            if changing:
                pool.defined = set(before)
                arms.append(self._onlooker(self._random.choice(changing)))
                after |= pool.defined
        pool.defined = after
        self._random.shuffle(arms)
        return Par(tuple(arms), static)

    def _rendezvous(self, size: int) -> Control:
        return Rendezvous(
            tuple(self._par(size // 2, False, 2) for _ in range(self._random.randint(2, 3)))
        )

    def _stopwatch(self, size: int) -> Control:
        cell = self._pool.add("register", 8)
        with self._pool.barring(drives=[cell.name]):
            body = self._control(size - 1, True)
        self._pool.define(PortRead(8, cell.name))
        return Stopwatch(cell.name, body)

    def _if(self, size: int, static: bool) -> Control:
        swarm, pool, terms = self._swarm, self._pool, self._pool.terms()
        steps: list[Control] = []
        condition: Term
        if not static and swarm.wants("with", 0.6):
            condition = terms.comparison() if self._random.random() < 0.8 else terms.guard()
        elif swarm.wants("nets", 0.4):
            condition = pool.net(1)
        elif (
            flags := [port for port in pool.ports() if port.width == 1]
        ) and self._random.random() < 0.6:
            condition = self._random.choice(flags)
        else:
            flag = Write(pool.register(1).name, terms.value(1))
            pool.wrote(flag)
            steps, condition = [self._step(flag, static)], PortRead(1, flag.cell)
        pool.unread -= (
            pool.around.footprint(condition)[0] if isinstance(condition, PortRead) else set()
        )
        branches: list[Control] = []
        with pool.barring(drives=pool.around.footprint(condition)[1]):
            for share in (size + 1) // 2, self._random.choice([0, size // 2, size // 2]):
                with pool.perhaps():
                    branches.append(self._branch(share, static, condition))
        if self._random.random() < 0.15:
            branches.reverse()
        branch = If(condition, branches[0], branches[1], static, self._new_fsm(static))
        return Seq((*steps, branch), static) if steps else branch

    def _branch(self, size: int, static: bool, condition: Term | None = None) -> Control:
        """Control that may not run. It ends by adding what it alone computed to an older cell."""
        pool, before = self._pool, set(self._pool.defined)
        steps: list[Control] = []
        filled = [part for part in pool.drivable("register") if pool.has_value(part)]
        replaced = (
            self._random.sample(filled, 1)
            if size and filled and self._random.random() < 0.4
            else []
        )
        # Only what comes afterwards can tell whether this register is still live.
        names = [part.name for part in replaced]
        with pool.barring(names, names):
            steps += (
                self._step(Write(p.name, pool.terms().value(p.width)), static) for p in replaced
            )
            steps += self._steps(size, static)
        pool.unread.update(names)
        flags = [PortRead(1, part.name) for part in pool.drivable("register")]
        if condition in flags and steps and self._random.random() < 0.3:
            flag = flags[flags.index(condition)]
            steps.insert(0, self._step(Write(flag.cell, Operation(1, "std_not", (flag,))), static))
        own = [port for port in pool.ports() if port not in before and port.cell in pool.unread]
        pool.defined = before
        if own and (cell := pool.target(sure=False)) and cell.kind != "seq_mem":
            address = pool.terms().address(cell)
            old = (
                WordRead(cell.width, cell.name, address)
                if address
                else PortRead(cell.width, cell.name)
            )
            write = Write(
                cell.name,
                Operation(cell.width, "std_add", (old, self._digest(own, cell.width))),
                address,
            )
            pool.wrote(write)
            steps.append(self._step(write, static))
        return steps[0] if len(steps) == 1 else Seq(tuple(steps), static)

    def _trips(self) -> int:
        return (
            0
            if self._swarm.wants("zero-trips", 0.25)
            else self._random.choice([1, 2, 2, 2, 3, 3, 4, 5])
        )

    def _repeat(self, size: int, static: bool) -> Control:
        count = self._trips()
        if count and self._random.random() < 0.5:
            return Repeat(count, self._control(max(size - 1, 1), static), static)
        with self._pool.perhaps():
            return Repeat(count, self._branch(max(size - 1, 1), static), static)

    def _while(self, size: int) -> Control:
        """A loop on a counter. The data may say where it starts, and a register where it ends."""
        swarm, pool, random, trips = self._swarm, self._pool, self._random, self._trips()
        width = random.choice([3, pool.width()])
        counter, setup = PortRead(width, pool.add("register", width).name), list[Write]()
        bound = trips if swarm.wants("bound", 0.6) else None
        first: Term = Number(width, 0)
        if bound is None and random.random() < 0.4:
            first = Operation(width, "std_pad", (pool.terms().leaf(2),))
        setup.append(Write(counter.cell, first))
        limit: Term = Number(width, trips)
        if random.random() < 0.4:
            # Only the condition keeps this register alive.
            setup.append(Write(pool.add("register", width).name, limit))
            limit = PortRead(width, setup[-1].cell)
        pool.wrote(setup[0])
        held = [write.cell for write in setup]
        condition: Term = Operation(1, "std_lt", (counter, limit))
        update = [Write(counter.cell, Operation(width, "std_add", (counter, Number(width, 1))))]
        if swarm.wants("nets", 0.3):
            condition = pool.net(1, condition)
        elif not swarm.wants("with", 0.7):
            flag = Write(pool.add("register", 1).name, condition)
            setup.append(flag)
            update.append(flag)
            condition = PortRead(1, flag.cell)
        static = swarm.wants("static-groups", 0.3)
        with pool.barring(drives=[*held, *(write.cell for write in update)]), pool.perhaps():
            body = [
                self._branch(size - 1, static),
                *(self._step(write, static) for write in update),
            ]
        if len(update) == 1 and random.random() < 0.3:
            body.reverse()
        pool.unread.discard(counter.cell)
        loop = While(condition, Seq(tuple(body), static), bound, self._new_fsm(False))
        return Seq((*map(Enable, setup), loop))


def _matching(callee: ComponentTree, spare: list[Part]) -> list[Part] | None:
    """Distinct cells for all that an `invoke` of `callee` must bind, if there are such."""
    found: list[Part] = []
    for part in callee.bindable:
        wanted = part.kind if part.ref else "register", part.width, part.shape
        fitting = [p for p in spare if (p.kind, p.width, p.shape) == wanted and p not in found]
        if not fitting:
            return None
        found.append(fitting[0])
    return found
