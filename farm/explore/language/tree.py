"""The tree of a generated Calyx program: what it computes, and in which of Calyx's idioms."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Literal, TypeVar

from msgspec import Struct, structs


class Syntax(Struct, frozen=True, tag=True, omit_defaults=True):
    """Any part of the tree."""


class Number(Syntax, frozen=True):
    """A literal or, with `cell`, a `std_const`."""

    width: int
    value: int
    cell: bool = False


class PortRead(Syntax, frozen=True):
    """The value of a cell's output, or of one of the component's inputs."""

    width: int
    cell: str
    name: str = "out"


class WordRead(Syntax, frozen=True):
    """A word of a combinational memory."""

    width: int
    cell: str
    address: tuple["Term", ...]


class Operation(Syntax, frozen=True):
    """A combinational primitive or component, or an operator of guards, on its operands."""

    width: int
    op: str
    operands: tuple["Term", ...]
    low: int = 0
    """The first bit of a `std_bit_slice`."""


class Either(Syntax, frozen=True):
    """Two assignments to one port, under opposite guards."""

    width: int
    condition: "Term"
    then: "Term"
    otherwise: "Term"


class Wired(Syntax, frozen=True):
    """Drives a `std_wire` with `value`, which `body` reads as `Tap`."""

    width: int
    value: "Term"
    body: "Term"
    continuous: bool = False
    """Whether the assignments of `body` stand outside the group."""


class Tap(Syntax, frozen=True):
    """The wire of the nearest `Wired`."""

    width: int


class During(Syntax, frozen=True):
    """A timing guard."""

    start: int
    end: int
    width: int = 1


Term = Number | PortRead | WordRead | Operation | Either | Wired | Tap | During


class Write(Syntax, frozen=True):
    """Stores a value in a register, a memory or an outlet."""

    cell: str
    value: Term
    address: tuple[Term, ...] = ()
    when: Term | None = None
    loose: bool = False
    """Whether `when` drives the enable, and the other assignments have no guard."""


class Start(Syntax, frozen=True):
    """Runs a multi-cycle primitive or an instance, or reads a sequential memory at an address."""

    cell: str
    arguments: tuple[Term, ...]
    at: int = 0
    """Its first cycle in a static group."""


class Enable(Syntax, frozen=True):
    """A dynamic group. Equal ones are one group, enabled in several places."""

    first: Write | Start
    also: tuple[Write, ...] = ()
    """In the same cycle as `first`."""
    then: tuple[Write, ...] = ()
    """Each is started by the `done` of the one before."""
    held: bool = True
    """Whether the first cell's `go` has no guard, so that it is still high at its `done`."""
    unused: tuple[Term, ...] = ()
    hinted: bool = False
    """Whether it states its latency, with `promotable`."""


class Timed(Syntax, frozen=True):
    """A static group. A write happens in every cycle in which its guard holds."""

    latency: int
    actions: tuple[Write | Start, ...] = ()


class Invoke(Syntax, frozen=True):
    """An `invoke`. Arguments that are more than a port are computed in its `with` group."""

    action: Write | Start
    bound: tuple[str, ...] = ()
    """The cells for the instance's `ref` cells and outlets, in their order."""
    static: bool = False


class Seq(Syntax, frozen=True):
    steps: tuple["Control", ...] = ()
    static: bool = False
    new_fsm: bool = False


class Par(Syntax, frozen=True):
    """Arms that share nothing that they write, but a static one may read another's registers."""

    arms: tuple["Control", ...]
    static: bool = False


class If(Syntax, frozen=True):
    """A branch. A condition that is more than a port is computed in a `with` group."""

    condition: Term
    then: "Control"
    otherwise: "Control"
    static: bool = False
    new_fsm: bool = False


class While(Syntax, frozen=True):
    condition: Term
    body: "Control"
    bound: int | None = None
    new_fsm: bool = False


class Repeat(Syntax, frozen=True):
    count: int
    body: "Control"
    static: bool = False


class Rendezvous(Syntax, frozen=True):
    """A `par` of two threads, which meet at a `@sync` barrier between one phase and the next."""

    phases: tuple[Par, ...]


class Stopwatch(Syntax, frozen=True):
    """Static control between two readings of a clock. `cell` gets their difference."""

    cell: str
    body: "Control"


Control = Enable | Timed | Invoke | Seq | Par | If | While | Repeat | Rendezvous | Stopwatch
CellKind = Literal[
    "register", "comb_mem", "seq_mem", "unit", "instance", "net", "input", "output", "outlet"
]


class Part(Syntax, frozen=True):
    """A cell or a port of a component.

    A unit is a multi-cycle primitive. A net is a wire that is assigned continuously, and so is an
    output. An outlet is a pair of outputs, which an `invoke` binds to a register's two inputs.
    """

    name: str
    kind: CellKind
    width: int = 0
    shape: tuple[int, ...] = ()
    prototype: str = ""
    """The primitive of a unit, or the component of an instance."""
    value: Term | None = None
    """Of a net or an output."""
    contents: tuple[int, ...] = ()
    """The first words of an external memory. No other cell has any."""
    ref: bool = False
    inline: bool = False
    reset: bool = False
    """Whether the program may count on this register's zero after reset."""
    fed: bool = False
    """Whether groups drive this register through two wires that are connected continuously."""
    pinned: bool = False
    """Whether a continuous assignment reads it, so that `cell-share` leaves it alone."""


class ComponentTree(Syntax, frozen=True, dict=True):
    name: str
    parts: tuple[Part, ...]
    control: Control = Seq()
    timing: Literal["dynamic", "static", "comb"] = "dynamic"
    thrifty: bool = False
    """Whether groups that never run together use the same combinational cells."""

    @cached_property
    def cells(self) -> dict[str, Part]:
        return {part.name: part for part in self.parts}

    @cached_property
    def nodes(self) -> list[Syntax]:
        return walk(self)

    def of_kind(self, kind: CellKind) -> list[Part]:
        return [part for part in self.parts if part.kind == kind]

    @property
    def bindable(self) -> list[Part]:
        """What an `invoke` must bind."""
        return [part for part in self.parts if part.ref or part.kind == "outlet"]


class ProgramTree(Syntax, frozen=True, dict=True):
    """A generated program, with its data."""

    components: tuple[ComponentTree, ...]
    """Each comes after those that it uses, so `main` is last."""

    @cached_property
    def named(self) -> dict[str, ComponentTree]:
        return {component.name: component for component in self.components}

    @property
    def main(self) -> ComponentTree:
        return self.components[-1]

    @property
    def memories(self) -> list[Part]:
        return [part for part in self.main.parts if part.contents]


_Node = TypeVar("_Node", bound=Syntax)


def children(node: Syntax) -> list[Syntax]:
    found: list[Syntax] = []
    for field in structs.astuple(node):
        if type(field) is tuple:
            if field and isinstance(field[0], Syntax):
                found += field
        elif isinstance(field, Syntax):
            found.append(field)
    return found


def walk(node: Syntax) -> list[Syntax]:
    """The node and all below it, outermost first."""
    found = [node]
    for each in found:
        found += children(each)
    return found


def find(node: Syntax, kind: type[_Node]) -> list[_Node]:
    return [each for each in walk(node) if isinstance(each, kind)]


def rewritten(node: _Node, change: Callable[[Any], Any]) -> _Node:
    """The tree with `change` applied to every node, innermost first."""

    def visit(field: Any) -> Any:
        if isinstance(field, Syntax):
            return change(type(field)(*map(visit, structs.astuple(field))))
        return tuple(map(visit, field)) if isinstance(field, tuple) else field

    result: _Node = visit(node)
    return result


def is_plain(term: Term) -> bool:
    """Whether it can be named with no assignment."""
    return isinstance(term, Number | PortRead)
