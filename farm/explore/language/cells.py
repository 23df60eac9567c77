"""The cells of a component that is being generated, and which of them a statement may use."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from farm.explore.language.rules import Surroundings
from farm.explore.language.terms import Swarm, Terms
from farm.explore.language.tree import CellKind, Operation, Part, PortRead, Term, WordRead, Write

_STEMS = {"register": "r", "comb_mem": "m", "seq_mem": "m", "unit": "u", "instance": "c"}


class CellPool:
    """Hands out cells so that nothing races, and nothing is read before it is written."""

    def __init__(self, swarm: Swarm, is_main: bool) -> None:
        self.swarm, self.random, self._is_main = swarm, swarm.random, is_main
        self.cells: dict[str, Part] = {}
        self.around = Surroundings(self.cells, swarm.components)
        self.defined: set[PortRead] = set()
        """The ports that have a value on every path to here."""
        self.unread: set[str] = set()
        self._unreadable: set[str] = set()
        self._undrivable: set[str] = set()

    def add(self, kind: CellKind, width: int = 0, **fields: Any) -> Part:
        name = f"{_STEMS.get(kind, kind)}{len(self.cells)}"
        part = self.cells[name] = Part(name, kind, width, **fields)
        if kind in ("input", "net") or (kind == "register" and (part.reset or part.ref)):
            self.define(PortRead(width, name))
        return part

    def define(self, port: PortRead) -> None:
        self.defined.add(port)
        self.unread.add(port.cell)

    def width(self) -> int:
        return self.random.choice(self.swarm.widths)

    def drivable(self, *kinds: CellKind) -> list[Part]:
        return [
            p for p in self.cells.values() if p.kind in kinds and p.name not in self._undrivable
        ]

    def has_value(self, part: Part) -> bool:
        return bool(part.shape) or PortRead(part.width, part.name) in self.defined

    def may(self, reads: set[str], drives: set[str]) -> bool:
        return not (reads & self._unreadable or drives & self._undrivable)

    @contextmanager
    def barring(self, reads: Iterable[str] = (), drives: Iterable[str] = ()) -> Iterator[None]:
        """Inside, those cells are not read, and these are not driven."""
        before = self._unreadable, self._undrivable
        self._unreadable, self._undrivable = before[0] | set(reads), before[1] | set(drives)
        yield
        self._unreadable, self._undrivable = before

    @contextmanager
    def perhaps(self) -> Iterator[None]:
        """What is drawn inside may not run, so it gives no port a value."""
        defined, unread = set(self.defined), set(self.unread)
        yield
        self.defined = defined
        self.unread |= unread if self.random.random() < 0.5 else set()

    def ports(self) -> list[PortRead]:
        ordered = sorted(self.defined, key=lambda port: (port.cell, port.name))
        return [
            port
            for port in ordered
            if port.cell not in self._unreadable
            if self.cells[port.cell].kind != "net" or self.may(*self.around.footprint(port))
        ]

    def terms(self, latency: int = 0) -> Terms:
        """What draws the terms of one group."""
        return Terms(
            self.swarm, self.ports(), self.unread, self.drivable("comb_mem"), latency=latency
        )

    def lasting_terms(self, *kinds: CellKind) -> Terms:
        """What draws the terms of continuous assignments."""
        parts = ((port, self.cells[port.cell]) for port in self.ports())
        return Terms(
            self.swarm, [port for port, p in parts if p.kind in kinds and not p.ref], self.unread
        )

    def net(self, width: int, value: Term | None = None) -> PortRead:
        depth = self.random.randint(0 if width > 1 else 1, 1)
        value = value or self.lasting_terms("register", "input", "net").value(width, depth)
        return PortRead(width, self.add("net", width, value=value).name)

    def target(self, width: int = 0, *, sure: bool = True, bare: bool = False) -> Part | None:
        """A cell to write. Unless the write is `sure`, it is one that already has a value.

        A `bare` one can be named in an `invoke`. Only a sure write always finds a cell.
        """
        old = [
            part
            for part in self.drivable("register", "comb_mem", "seq_mem")
            if (sure or self.has_value(part)) and not (bare and part.fed)
            if not width or (part.width == width and not part.shape)
            if not (part.kind == "seq_mem" and self._is_read(part))
        ]
        if sure and (not old or self.random.random() < self.swarm.fresh):
            return self.register(width, bare=bare)
        weights = [3 if part.ref else 0.4 if part.name in self.unread else 1 for part in old]
        return self.random.choices(old, weights)[0] if old else None

    def register(self, width: int = 0, *, bare: bool = False) -> Part:
        reset = self.swarm.wants("reset-values" if self._is_main else "state", 0.35)
        fed = not bare and self.swarm.wants("fed-registers", 0.25)
        return self.add("register", width or self.width(), reset=reset, fed=fed)

    def write(self, terms: Terms, cell: Part, when: Term | None = None, depth: int = 1) -> Write:
        """Draws a write, which often adds to the old value so that both stay visible."""
        address, value = terms.address(cell), terms.value(cell.width, depth)
        if cell.kind in ("register", "comb_mem") and self.has_value(cell):
            old = (
                WordRead(cell.width, cell.name, address)
                if address
                else PortRead(cell.width, cell.name)
            )
            if self.random.random() < (0.7 if cell.name in self.unread or address else 0.25):
                value = Operation(cell.width, "std_add", (old, value))
        loose = when is not None and self.random.random() < 0.3
        return Write(cell.name, value, address, when, loose)

    def wrote(self, *writes: Write) -> None:
        for write in writes:
            if (cell := self.cells[write.cell]).kind == "register":
                self.define(PortRead(cell.width, cell.name))
                if self.random.random() < (0.25 if write.when else 0.04):
                    # Even a value that nobody wants must not land in another's register.
                    self.unread.discard(cell.name)

    def _is_read(self, memory: Part) -> bool:
        return PortRead(memory.width, memory.name, "read_data") in self.defined
