"""A Calyx program as cells and the ports that join them: what drives what, and what is unused."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from farm.calyx import Source, Statement, read_source

NAME = r"[A-Za-z_][\w'-]*"
PORT = re.compile(rf"(?<![\w'.-])({NAME})\.({NAME})")
ATTRIBUTE = re.compile(r"@\w+\s*(?:\([^()]*\)|\{[^{}]*\})?\s*")
INVOKE = re.compile(rf"\binvoke ({NAME}) ?(?:\[(.*?)\])? ?\((.*?)\) ?\((.*?)\)(?: with ({NAME}))?")
_ASSIGNMENT = re.compile(r"([^=]+?) ?= ?(?:(.*?) ?\? ?)?([^?]+?) ?;")
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_SIGNATURE = re.compile(
    rf"(comb\s+)?(?:primitive|component)\s+({NAME})\s*(?:<[^<>]*>)?\s*(?:\[([^\]]*)\])?"
    r"\s*\(([^()]*)\)\s*->\s*\(([^()]*)\)"
)
_BLOCK = re.compile(r"(static ?)?(?:< ?\d+ ?> ?)?(seq|par)")
_GIVEN = ("clk", "reset")


@dataclass(frozen=True)
class Signature:
    """The ports of a primitive or a component, each with its width or the parameter for it."""

    combinational: bool
    parameters: list[str]
    inputs: dict[str, str]
    outputs: dict[str, str]


class Assignment(NamedTuple):
    """`target = guard ? source;`"""

    target: str
    guard: str
    source: str

    def __str__(self) -> str:
        return f"{self.target} = {f'{self.guard} ? ' if self.guard else ''}{self.source};"


def read_signatures(texts: Iterable[str]) -> dict[str, Signature]:
    """Those of every primitive and component in some Calyx files, by name."""

    def ports(listed: str) -> dict[str, str]:
        pairs = re.findall(rf"({NAME})\s*:\s*(\w+)", listed)
        return {name: width for name, width in pairs if name not in _GIVEN}

    return {
        found[2]: Signature(
            bool(found[1]), re.findall(NAME, found[3] or ""), ports(found[4]), ports(found[5])
        )
        for text in texts
        for found in _SIGNATURE.finditer(ATTRIBUTE.sub("", _COMMENT.sub("", text)))
    }


def bindings(listed: str | None) -> dict[str, str]:
    """One of an invocation's lists, such as `a = b.out, c = 1'd0`."""
    return dict(re.findall(rf"({NAME}) ?= ?([^, ]+)", listed or ""))


class Component:
    """One component of a circuit, as it stood when this view was made."""

    def __init__(self, statement: Statement, signatures: Mapping[str, Signature]) -> None:
        self.statement, self.name, self._signatures = statement, statement.name, signatures
        self.cells = {c.name: (s, c) for s in statement.within("cells") if (c := s.cell)}
        self.groups = {s.name: s for s in statement.within("wires") if s.children is not None}
        self.control = [s for s in statement.walk() if s.section == "control"]
        self.invokes = {s: found for s in self.control if (found := INVOKE.search(s.text))}
        self.assignments = {
            s: Assignment(found[1], found[2] or "", found[3])
            for s in statement.walk()
            if s.section == "wires" and s.children is None
            if (found := _ASSIGNMENT.fullmatch(ATTRIBUTE.sub("", s.text)))
        }

    def signature(self, cell: str) -> Signature | None:
        return self._signatures.get(self.cells[cell][1].prototype) if cell in self.cells else None

    def width(self, port: str) -> int | None:
        cell, _, name = port.partition(".")
        if not (signature := self.signature(cell)):
            return None
        width = (signature.inputs | signature.outputs).get(name, "")
        arguments = dict(zip(signature.parameters, self.cells[cell][1].arguments, strict=False))
        width = arguments.get(width, width)
        return int(width) if width.isdecimal() else None

    def is_outside(self, cell: str) -> bool:
        """Whether the cell's contents come from, and go to, somewhere outside the component."""
        return any(map(self.cells[cell][1].is_marked, ("external", "ref")))

    @cached_property
    def drivers(self) -> dict[str, list[Statement]]:
        """The assignments and invocations that drive each cell, by its name."""
        found = defaultdict(list)
        for statement, assignment in self.assignments.items():
            found[assignment.target.partition(".")[0]].append(statement)
        for statement, invoke in self.invokes.items():
            others = (*bindings(invoke[2]).values(), *bindings(invoke[4]).values())
            for name in (invoke[1], *others):
                found[name.partition(".")[0]].append(statement)
        return dict(found)

    def reads(self, statement: Statement) -> list[str]:
        """The ports of cells that a statement reads."""
        text = statement.text
        if assignment := self.assignments.get(statement):
            text = f"{assignment.guard} {assignment.source}"
        elif invoke := self.invokes.get(statement):
            text = invoke[3]
        return [port[0] for port in PORT.finditer(text)]

    @cached_property
    def outputs_read(self) -> dict[str, list[str]]:
        """The ports that are read, by their cell's name."""
        found = defaultdict(list)
        for port in dict.fromkeys(
            p for s in (*self.assignments, *self.control) for p in self.reads(s)
        ):
            found[port.partition(".")[0]].append(port)
        return {cell: ports for cell, ports in found.items() if cell in self.cells}

    def cone(self, cells: Iterable[str]) -> set[str]:
        """The cells, with all that they are computed from."""
        found, waiting = set[str](), list(cells)
        while waiting:
            if (cell := waiting.pop()) not in found:
                found.add(cell)
                read = (port for s in self.drivers.get(cell, ()) for port in self.reads(s))
                waiting += (port.partition(".")[0] for port in read)
        return found

    def is_undriven(self, cell: str) -> bool:
        signature = self.signature(cell)
        needs_input = bool(signature and signature.inputs)
        return needs_input and cell not in self.drivers and not self.is_outside(cell)

    def undriven_reads(self) -> Iterator[str]:
        """The ports on which a value depends, and which nothing drives when it is read."""
        yield from filter(self.is_undriven, self.outputs_read)
        home = {s: group for group in self.groups.values() for s in group.walk()}
        lasting = {None, *(group for group in self.groups.values() if "comb" in group.words)}
        places = defaultdict(set)
        for statement, assignment in self.assignments.items():
            places[assignment.target].add(home.get(statement))
        for port in self.bound_ports():
            places[port].add(None)
        for statement in (*self.assignments, *self.control):
            here = home.get(statement)
            # What lasts may be read in any group, so any group may drive it.
            active = {*lasting, *(self.groups.values() if here in lasting else [here])}
            yield from (port for port in self._needs(statement) if places[port].isdisjoint(active))
        outputs = self._signatures[self.name].outputs if self.name in self._signatures else {}
        yield from (port for port in outputs if port != "done" and not places[port])

    def bound_ports(self) -> Iterator[str]:
        """The ports that invocations drive."""
        for invoke in self.invokes.values():
            yield from (f"{invoke[1]}.{name}" for name in bindings(invoke[3]))
            yield from bindings(invoke[4]).values()

    def _needs(self, statement: Statement) -> Iterator[str]:
        """The inputs of the logic that a statement reads, and the address of a memory it starts."""
        for cell in {port.partition(".")[0] for port in self.reads(statement)}:
            if (signature := self.signature(cell)) and signature.combinational:
                yield from (f"{cell}.{name}" for name in signature.inputs)
        if (assignment := self.assignments.get(statement)) and assignment.source != "1'd0":
            cell, _, port = assignment.target.partition(".")
            if port in ("write_en", "content_en") and (signature := self.signature(cell)):
                yield from (f"{cell}.{n}" for n in signature.inputs if n.startswith("addr"))


class Circuit:
    """The main file of a program. `library` has the signatures of all that it may import."""

    def __init__(self, text: str, library: Mapping[str, Signature]) -> None:
        self.text, self.library = text, library
        self.source: Source = read_source(text)
        heads = (s.text for s in self.source.definitions("component", "primitive", "extern"))
        self.signatures = {**library, **read_signatures(heads)}
        self.components = [
            Component(s, self.signatures) for s in self.source.definitions("component")
        ]

    def changed(self, statements: Mapping[Statement, str | None], prune: bool = False) -> "Circuit":
        """The circuit with other texts for some statements, and without those that have None."""
        dropped = [statement for statement, text in statements.items() if text is None]
        text = self.source.write(dropped, lambda s: statements.get(s) or s.text, prune)
        return Circuit(text, self.library)

    @cached_property
    def undriven_reads(self) -> set[str]:
        """The ports and cells that are read while nothing drives them."""
        found = {name for part in self.components for name in part.undriven_reads()}
        used = {
            part.name: {w for s in part.statement.walk() for w in s.words}
            for part in self.components
        }
        for part in self.components:
            driven = {assignment.target for assignment in part.assignments.values()}
            driven |= set(part.bound_ports())
            for name, (_, cell) in part.cells.items():
                if cell.prototype in used.keys() & self.signatures.keys():
                    ports = self.signatures[cell.prototype].inputs.keys() & used[cell.prototype]
                    found |= {f"{name}.{port}" for port in ports - {"go"}} - driven
        return found

    @property
    def size(self) -> tuple[int, ...]:
        """What every step of reduction must lower: lines, then ports, then numbers and letters."""
        numbers = sum(map(int, re.findall(r"(?<![\w])(?:d)?(\d{1,30})\b", self.text)))
        return self.text.count("\n"), len(PORT.findall(self.text)), numbers, len(self.text)

    def tidied(self, flatten: bool = True) -> "Circuit":
        """The circuit without dead logic, undriven reads and, if `flatten`, needless nesting."""
        circuit = Circuit(self.text, self.library)
        while True:
            changes: dict[Statement, str | None] = dict(circuit._unused_definitions())
            for part in circuit.components:
                changes |= _needless_wires(part, circuit) or _needless_control(part)
            if flatten:
                _flatten(circuit.source.root)
            if (tidier := circuit.changed(changes)).text == circuit.text:
                return tidier
            circuit = tidier

    def _unused_definitions(self) -> Iterator[tuple[Statement, None]]:
        used = {cell.prototype for part in self.components for _, cell in part.cells.values()}
        for statement in self.source.definitions("component", "primitive"):
            if statement.name not in (*used, "main") and not statement.is_toplevel:
                yield statement, None


def with_reads(part: Component, values: Mapping[str, str]) -> dict[Statement, str | None]:
    """The changes that put other ports or literals in the place of some ports."""

    def value(found: re.Match[str]) -> str:
        port, seen = found[0], set()
        while port in values and port not in seen:
            seen.add(port)
            port = values[port]
        return port

    texts = {s: PORT.sub(value, s.text) for s in (*part.assignments, *part.control)}
    # Calyx takes no literal as a condition.
    return {
        s: text
        for s, text in texts.items()
        if text != s.text and (s.children is None or PORT.search(text))
    }


def _needless_wires(part: Component, circuit: Circuit) -> dict[Statement, str | None]:
    named = {word for s in part.control for word in s.words}
    named |= {w for a in part.assignments.values() for w in re.findall(rf"({NAME})\[go", a.target)}
    if idle := [group for name, group in part.groups.items() if name not in named]:
        return dict.fromkeys(idle)
    zeros = {
        port: f"{width}'d0"
        for cell, ports in part.outputs_read.items()
        for port in ports
        if part.is_undriven(cell) and (width := part.width(port))
    }
    changes = with_reads(part, zeros)
    for statement, assignment in part.assignments.items():
        if assignment.guard in ("1'd0", "!1'd1"):
            changes[statement] = None
        elif assignment.guard in ("1'd1", "!1'd0"):
            changes[statement] = str(assignment._replace(guard=""))

    stored = {a.target for a in part.assignments.values() if a.source != "1'd0"}
    written = {
        cell
        for cell, (_, declared) in part.cells.items()
        if part.is_outside(cell) and cell in part.drivers
        if not declared.memory or f"{cell}.write_en" in stored
    }
    live = part.cone({*named, *written, *(part.drivers.keys() - part.cells.keys())})
    if not any(part.cells[cell][1].is_marked("external") for cell in live & part.cells.keys()):
        # A test needs a memory.
        live |= part.cone([n for n, (_, c) in part.cells.items() if c.is_marked("external")][:1])
    for cell in part.cells.keys() - live:
        changes |= dict.fromkeys([part.cells[cell][0], *part.drivers.get(cell, ())])

    for statement, invoke in part.invokes.items():
        prototype = part.cells[invoke[1]][1].prototype if invoke[1] in part.cells else ""
        for callee in (c for c in circuit.components if c.name == prototype and invoke[2]):
            kept = [f"{a} = {b}" for a, b in bindings(invoke[2]).items() if a in callee.cells]
            listed = f"[{', '.join(kept)}]" * bool(kept)
            if len(kept) < len(bindings(invoke[2])):
                changes[statement] = statement.text.replace(f"[{invoke[2]}]", listed)
    return changes


def _needless_control(part: Component) -> dict[Statement, str | None]:
    """Empty blocks, and `with` clauses of empty groups."""
    changes: dict[Statement, str | None] = {}
    empty = {name for name, group in part.groups.items() if not group.children}
    for statement, after in zip(part.control, [*part.control[1:], None], strict=False):
        has_else = "if" in statement.words and after is not None and after.text == "else"
        if statement.children == [] and not has_else:
            changes[statement] = None
        elif (found := re.search(rf" with ({NAME})", statement.text)) and found[1] in empty:
            changes[statement] = statement.text.replace(found[0], "")
    return changes


def _flatten(parent: Statement) -> None:
    """Takes away each `seq` or `par` that holds one statement, or stands in its like."""
    flat = []
    for child in parent.children or ():
        _flatten(child)
        block = child.section == "control" and _BLOCK.fullmatch(child.text)
        if block and child.children is not None:
            # The latency is inferred, and a stated one would be wrong after the next cut.
            child.text = f"{'static ' * bool(block[1])}{block[2]}"
            if child.text == parent.text or sum(s.text != "else" for s in child.children) == 1:
                flat += child.children
                continue
        flat.append(child)
    if parent.children is not None:
        parent.children = flat
