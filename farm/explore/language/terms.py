"""Draws the values and the guards of a generated program."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from random import Random
from typing import TypeVar

from farm.explore.language.primitives import (
    COMPARISONS,
    GUARD_COMPARISONS,
    SIGNED_COMPARISONS,
    address_bits,
)
from farm.explore.language.tree import (
    ComponentTree,
    During,
    Either,
    Number,
    Operation,
    Part,
    PortRead,
    Tap,
    Term,
    Wired,
    WordRead,
    find,
)

_Drawn = TypeVar("_Drawn")


@dataclass
class Swarm:
    """What all components of one program share: its dice, its features and its widths."""

    random: Random
    features: Collection[str]
    widths: Sequence[int]
    fresh: float
    """The share of writes that go to a new register. With few, statements depend on each other."""
    components: dict[str, ComponentTree] = field(default_factory=dict)

    def wants(self, feature: str, chance: float) -> bool:
        return feature in self.features and self.random.random() < chance

    def one_of(self, *options: tuple[object, float, Callable[[], _Drawn]]) -> _Drawn:
        """Calls one option, by weight. Each begins with its feature, or with whether it may be."""
        allowed = [o for o in options if (o[0] in self.features if isinstance(o[0], str) else o[0])]
        return self.random.choices(allowed, [option[1] for option in allowed])[0][2]()

    def number(self, width: int) -> int:
        top = (1 << width) - 1
        special = 0, 1, top, top >> 1, (top >> 1) + 1, 3 & top
        return (
            self.random.choice(special)
            if self.random.random() < 0.2
            else self.random.randint(0, top)
        )


@dataclass
class Terms:
    """Draws terms for one group, from the ports and the memories that it may read."""

    swarm: Swarm
    ports: Sequence[Term]
    unread: set[str] = field(default_factory=set)
    """Cells whose values nothing has used yet. They are preferred, and then struck off."""
    memories: Sequence[Part] = ()
    addresses: dict[str, tuple[Term, ...]] = field(default_factory=dict)
    latency: int = 0
    """Of the group, if it is static."""

    def value(self, width: int, depth: int = 1) -> Term:
        swarm, below = self.swarm, depth - 1
        if depth <= 0:
            return self.leaf(width)

        def binary(*ops: str) -> Term:
            return Operation(
                width, swarm.random.choice(ops), (self.value(width, below), self.leaf(width))
            )

        def choice() -> tuple[Term, Term, Term]:
            return self.guard(), self.value(width, below), self.leaf(width)

        return swarm.one_of(
            (True, 2, lambda: self.leaf(width)),
            (True, 6, lambda: binary("std_add", "std_add", "std_sub", "std_xor")),
            (width == 1, 12, self.comparison),
            ("logic", 1, lambda: binary("std_and", "std_or")),
            ("logic", 0.5, lambda: Operation(width, "std_not", (self.value(width, below),))),
            ("logic", 0.5, lambda: Operation(width, "std_mux", choice())),
            ("signed", 1, lambda: binary("std_sadd", "std_ssub")),
            ("bits", 1.5, lambda: self._bits(width)),
            ("guards", 2.5, lambda: Either(width, *choice())),
            ("wires", 1.5, lambda: self._wired(width, continuous=False)),
            ("continuous-readers", 1.5, lambda: self._wired(width, continuous=True)),
            ("comb-components", 1.5, lambda: self._call(width)),
        )

    def leaf(self, width: int) -> Term:
        random = self.swarm.random
        if self.memories and random.random() < (0.2 if self.ports else 0.9):
            memory = random.choice(self.memories)
            return self.resized(WordRead(memory.width, memory.name, self.address(memory)), width)
        if not self.ports or random.random() < 0.15:
            return self.number(width)
        return self.resized(self._pick(self.ports, width), width)

    def plain(self, width: int) -> Term:
        """A term that needs no assignment."""
        fitting = [port for port in self.ports if port.width == width]
        return self._pick(fitting, width) if fitting else self.number(width)

    def number(self, width: int) -> Number:
        return Number(width, self.swarm.number(width), self.swarm.wants("constant-cells", 0.4))

    def resized(self, term: Term, width: int) -> Term:
        if term.width == width:
            return term
        wider = "std_signext" if self.swarm.wants("signed", 0.5) else "std_pad"
        return Operation(width, "std_slice" if term.width > width else wider, (term,))

    def address(self, memory: Part) -> tuple[Term, ...]:
        """An address that is inside the memory whatever the data, and the same in all the group."""

        def index(size: int) -> Term:
            bits = address_bits(size)
            if size == 1 or not self.ports or not self.swarm.wants("computed-addresses", 0.6):
                return Number(bits, self.swarm.random.randrange(size))
            low = self.resized(self._pick(self.ports, bits), size.bit_length() - 1)
            return low if low.width == bits else Operation(bits, "std_pad", (low,))

        if memory.name not in self.addresses:
            self.addresses[memory.name] = tuple(map(index, memory.shape))
        return self.addresses[memory.name]

    def comparison(self) -> Term:
        ops = SIGNED_COMPARISONS if self.swarm.wants("signed", 0.4) else COMPARISONS
        return Operation(1, self.swarm.random.choice(ops), self._compared())

    def guard(self, depth: int = 2) -> Term:
        random = self.swarm.random

        def joined(op: str, count: int) -> Term:
            return Operation(1, op, tuple(self.guard(depth - 1) for _ in range(count)))

        return self.swarm.one_of(
            (True, 2, lambda: self.leaf(1)),
            (True, 3, lambda: Operation(1, random.choice([*GUARD_COMPARISONS]), self._compared())),
            (self.latency > 1 and "timing-guards", 5, self.interval),
            (depth, 1, lambda: joined("!", 1)),
            (depth, 1.2, lambda: joined("&", 2)),
            (depth, 1.2, lambda: joined("|", 2)),
        )

    def interval(self) -> During:
        return During(*sorted(self.swarm.random.sample(range(self.latency + 1), 2)))

    def _compared(self) -> tuple[Term, Term]:
        """Two operands, which are often equal, since only then `<` differs from `<=`."""
        random = self.swarm.random
        width = random.choice([*self.swarm.widths, 2])
        left = self.leaf(width)
        return left, left if random.random() < 0.1 else self.leaf(width)

    def _pick(self, ports: Sequence[Term], width: int) -> Term:
        def weight(port: Term) -> float:
            fresh = not isinstance(port, PortRead) or port.cell in self.unread
            return (6 if fresh else 1) * (4 if port.width == width else 1)

        (port,) = self.swarm.random.choices(ports, list(map(weight, ports)))
        if isinstance(port, PortRead) and port.width <= width:
            self.unread.discard(port.cell)
        return port

    def _bits(self, width: int) -> Term:
        random, cut = self.swarm.random, self.swarm.random.randrange(width)
        if cut and random.random() < 0.4:
            return Operation(width, "std_cat", (self.leaf(cut), self.leaf(width - cut)))
        if width < 60 and random.random() < 0.3:
            return Operation(width, "std_bit_slice", (self.leaf(width + 3),), random.randrange(4))
        op = random.choice(["std_lsh", "std_rsh", "std_slsh", "std_srsh"])
        return Operation(width, op, (self.leaf(width), Number(width, cut)))

    def _wired(self, width: int, continuous: bool) -> Term:
        others = [port for port in self.ports if isinstance(port, PortRead) and not continuous]
        inner = replace(self, ports=[Tap(width), *others[:2]], memories=(), latency=0)
        body = inner.value(width, self.swarm.random.randint(0, 2))
        if not find(body, Tap):
            body = Operation(width, "std_add", (body, Tap(width)))
        return Wired(width, self.value(width, 0), body, continuous)

    def _call(self, width: int) -> Term:
        name = f"fn{width}"
        if name not in self.swarm.components:
            features = set(self.swarm.features) - {"comb-components"}
            inner = Terms(
                replace(self.swarm, features=features), [PortRead(width, x) for x in "ab"]
            )
            output = Part("o", "output", width, value=inner.value(width, 2))
            parts = Part("a", "input", width), Part("b", "input", width), output
            self.swarm.components[name] = ComponentTree(name, parts, timing="comb")
        return Operation(width, name, (self.leaf(width), self.leaf(width)))
