"""Draws the leaves of a generated program's control: its groups, and its simplest invokes."""

from math import prod

from msgspec import structs

from farm.explore.language.cells import CellPool
from farm.explore.language.terms import Swarm, Terms
from farm.explore.language.tree import (
    CellKind,
    Control,
    During,
    Enable,
    Invoke,
    Number,
    Operation,
    Part,
    PortRead,
    Seq,
    Start,
    Term,
    Timed,
    WordRead,
    Write,
    find,
)


class GroupAuthor:
    """Draws groups for one component, which is `static` or not, from the cells that it may use."""

    def __init__(self, swarm: Swarm, is_main: bool, static: bool) -> None:
        self._swarm, self._random, self._static = swarm, swarm.random, static
        self._pool = CellPool(swarm, is_main)

    def _memory(self, kind: CellKind, external: bool) -> Part:
        width, random = self._pool.width(), self._random
        shape: tuple[int, ...] = (random.choice([1, 2, 3, 4, 5, 8] if external else [1, 2]),)
        if external and "many-dimensions" in self._swarm.features:
            shape = tuple(random.randint(1, 3) for _ in range(random.randint(2, 4)))
        contents = tuple(self._swarm.number(width) for _ in range(prod(shape) * external))
        return self._pool.add(kind, width, shape=shape, contents=contents)

    def _opening(self) -> list[Control]:
        """Gives a first register a value, and fills a memory of the component's own."""
        pool = self._pool
        writes = [pool.write(pool.terms(), pool.register(), depth=0)]
        pool.wrote(*writes)
        if self._swarm.wants("local-memories", 0.7):
            terms = pool.terms()
            memory = self._memory(self._random.choice(["comb_mem", "seq_mem"]), external=False)
            for at in range(memory.shape[0]):
                writes.append(Write(memory.name, terms.leaf(memory.width), (Number(1, at),)))
        static = self._static or self._swarm.wants("static-groups", 0.5)
        return [self._step(write, static) for write in writes]

    def _digest(self, ports: list[PortRead], width: int) -> Term:
        first, *rest = (self._pool.terms().resized(port, width) for port in ports)
        for term in rest:
            first = Operation(width, "std_sub", (first, term))
        return first

    def _emission(self, outlet: Part) -> Control:
        pool = self._pool
        inputs = [port for port in pool.ports() if pool.cells[port.cell].kind == "input"]
        terms = Terms(self._swarm, inputs)
        when = terms.guard() if self._swarm.wants("conditional-writes", 0.5) else None
        write = Write(outlet.name, terms.value(outlet.width), when=when)
        if self._static:
            return Timed(1, (write,))
        return Enable(
            Write(pool.register().name, terms.leaf(list(pool.cells.values())[-1].width)), (write,)
        )

    def _step(self, write: Write, static: bool) -> Control:
        return Timed(1, (write,)) if static else Enable(write)

    def _write(self, terms: Terms, when: Term | None = None, width: int = 0) -> Write | None:
        cell = self._pool.target(width, sure=when is None)
        return (
            self._pool.write(terms, cell, when, self._random.choice([1, 1, 1, 2])) if cell else None
        )

    def _sure_write(self, terms: Terms, width: int = 0) -> Write:
        write = self._write(terms, width=width)
        assert write
        return write

    def _group(self) -> Enable:
        swarm, pool, terms = self._swarm, self._pool, self._pool.terms()
        first, also = self._sure_write(terms), list[Write]()
        if swarm.wants("chained-groups", 0.3):
            return self._chain(first, terms)
        for feature in "joint-writes", "joint-writes", "conditional-writes":
            with pool.barring(drives=[first.cell, *(write.cell for write in also)]):
                if swarm.wants(feature, 0.3):
                    when = terms.guard() if feature == "conditional-writes" else None
                    also += filter(None, [self._write(terms, when)])
        unused = (terms.value(pool.width()),) if swarm.wants("dead-code", 0.3) else ()
        pool.wrote(first, *also)
        held, hinted = self._random.random() < 0.9, swarm.wants("promotable", 0.3)
        return Enable(first, tuple(also), (), held, unused, held and hinted)

    def _chain(self, first: Write | Start, terms: Terms, result: PortRead | None = None) -> Enable:
        """A group in which each cell's `done` starts the next."""
        pool, then = self._pool, list[Write]()
        if isinstance(first, Write):
            pool.wrote(first)
        for _ in range(2 if self._swarm.wants("chained-groups", 0.2) else 1):
            with pool.barring(drives=[first.cell, *(write.cell for write in then)]):
                terms.ports = pool.ports()
                terms.memories = pool.drivable("comb_mem")
                then.append(self._use(result, terms) if result else self._sure_write(terms))
            pool.wrote(then[-1])
        reads = pool.around.footprint(first)[0] | {each.cell for each in find(first, WordRead)}
        repeatable = len(then) == 1 and pool.around.duration(first) and first.cell not in reads
        return Enable(first, (), tuple(then), bool(repeatable) and self._random.random() < 0.5)

    def _use(self, result: PortRead, terms: Terms) -> Write:
        """A write whose value depends on `result`."""
        cell = self._pool.target()
        assert cell
        value = terms.resized(result, cell.width)
        if self._random.random() < 0.4:
            value = Operation(cell.width, "std_add", (value, terms.leaf(cell.width)))
        return Write(cell.name, value, terms.address(cell))

    def _static_group(self) -> Timed:
        swarm, pool, random = self._swarm, self._pool, self._random
        latency = random.choice([1, 1, 1, 2, 2, 3, 4, 5, 8, 9])
        terms, writes, sure = pool.terms(latency), list[Write](), list[Write]()
        timed = latency > 1 and "timing-guards" in swarm.features
        for _ in range(random.choice([0, 1, 1, 1, 1, 1, 2, 2, 3])):
            with pool.barring(drives=[write.cell for write in writes]):
                if swarm.wants("conditional-writes", 0.3) or (timed and random.random() < 0.3):
                    writes += filter(None, [self._write(terms, terms.guard())])
                    continue
                write = self._sure_write(terms)
            sure.append(write)
            if timed and random.random() < 0.8:
                when = terms.interval()
                write = structs.replace(write, when=when)
                if when.end < latency and random.random() < 0.4:
                    later = During(random.randrange(when.end, latency), latency)
                    writes.append(
                        structs.replace(pool.write(terms, pool.cells[write.cell]), when=later)
                    )
            writes.append(write)
        pool.wrote(*sure)
        return Timed(latency, tuple(writes))

    def _argument(self, terms: Terms, width: int) -> Term:
        computed = not self._static and self._swarm.wants("with", 0.5)
        return terms.value(width) if computed else terms.plain(width)

    def _invoke(self, static: bool) -> Control:
        pool = self._pool
        cell = pool.target(pool.width(), bare=True)
        assert cell
        write = Write(cell.name, self._argument(pool.terms(), cell.width))
        pool.wrote(write)
        return Invoke(write, static=static)

    def _onlooker(self, port: PortRead) -> Control:
        """A static thread that samples another's register in one cycle."""
        write = Write(self._pool.register(port.width).name, port)
        self._pool.wrote(write)
        return Seq((Timed(self._random.randint(1, 4)), Timed(1, (write,))), static=True)
