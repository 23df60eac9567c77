"""The ways to make a Calyx program smaller. Any may change its result, or break it."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from farm.calyx import Statement, read_source
from farm.diagnose.reduction.circuits import (
    ATTRIBUTE,
    NAME,
    PORT,
    Circuit,
    Component,
    bindings,
    with_reads,
)

# Calyx panics on a wider literal that is not zero.
_WIDEST_LITERAL = 64
_CONDITION = re.compile(r"\b(?:while|if|repeat)\s.*")
_IDENTIFIER = re.compile(rf"(?<![\w'.@%-]){NAME}")


@dataclass(frozen=True)
class Edit:
    """One change to a component, which can be made together with others of its kind."""

    part: Component
    statements: Mapping[Statement, str | None] = field(default_factory=dict)
    """Their new texts, or None for those that go."""
    reads: Mapping[str, str] = field(default_factory=dict)
    """What is read in the place of some ports."""

    @property
    def key(self) -> str:
        """What tells it from others, also after the rest of the program has changed."""
        texts = [(statement.text, text) for statement, text in self.statements.items()]
        return repr((self.part.name, texts, self.reads))


EditKind = Callable[[Component], Iterator[Edit]]


def edited(circuit: Circuit, edits: Sequence[Edit]) -> Circuit:
    """The circuit after some edits, less the groups and cells that nothing then names."""
    changes: dict[Statement, str | None] = {}
    for part in circuit.components:
        reads = {old: new for edit in edits if edit.part is part for old, new in edit.reads.items()}
        changes |= with_reads(part, reads) if reads else {}
    for edit in edits:
        changes |= edit.statements
    return circuit.changed(changes, prune=True)


def _drop_actions(part: Component) -> Iterator[Edit]:
    return (Edit(part, {s: None}) for s in part.control if s.children is None)


def _drop_blocks(part: Component) -> Iterator[Edit]:
    return (Edit(part, {s: None}) for s in part.control if s.children is not None)


def _drop_assignments(part: Component) -> Iterator[Edit]:
    return (Edit(part, {s: None}) for s, a in part.assignments.items() if "[" not in a.target)


def _drop_cells(part: Component) -> Iterator[Edit]:
    for name, (statement, _) in part.cells.items():
        if name not in part.outputs_read:
            yield Edit(part, dict.fromkeys([statement, *part.drivers.get(name, ())]))


def _run_once(part: Component) -> Iterator[Edit]:
    """Runs the body of a loop or of either branch once, with no condition."""
    for parent in part.statement.walk():
        children = parent.children or []
        for statement, after in zip(children, [*children[1:], None], strict=False):
            if statement.section == "control" and _CONDITION.search(statement.text):
                plain = ATTRIBUTE.sub("", _CONDITION.sub("seq", statement.text))
                if after and after.text == "else":
                    yield Edit(part, {statement: plain, after: None})
                    yield Edit(
                        part, {**dict.fromkeys(statement.walk()), statement: plain, after: plain}
                    )
                else:
                    yield Edit(part, {statement: plain})


def _count_loops(part: Component, times: int) -> Iterator[Edit]:
    """Gives a loop a fixed count, which frees the logic of its condition, or a lower one."""
    for statement in part.control:
        text = re.sub(r".*\bwhile .*", f"repeat {times}", statement.text)
        if (text := _capped(r"(?<=\brepeat )\d+", text, times)) != statement.text:
            yield Edit(part, {statement: text})


def _fix_outputs(part: Component, value: int) -> Iterator[Edit]:
    """Puts a literal in the place of all that is read from a cell."""
    for ports in part.outputs_read.values():
        widths = {port: part.width(port) for port in ports if not port.endswith(".done")}
        reads = {port: _literal(width, value) for port, width in widths.items() if width}
        if reads and (value >= 0 or 1 not in widths.values()):
            yield Edit(part, reads=reads)


def _fix_inputs(part: Component, value: int) -> Iterator[Edit]:
    """Drives a port with a literal, which for an address is 0."""
    for statement, assignment in part.assignments.items():
        if PORT.search(assignment.source) and (width := part.width(assignment.target)):
            source = _literal(width, 0 if ".addr" in assignment.target else value)
            yield Edit(part, {statement: str(assignment._replace(source=source))})


def _bypass_cells(part: Component, which: int) -> Iterator[Edit]:
    """Reads a cell's first or last input of the same width in the place of its output."""
    for cell, ports in part.outputs_read.items():
        inputs = [part.assignments[s] for s in part.drivers.get(cell, ()) if s in part.assignments]
        for port in (port for port in ports if not port.endswith(".done")):
            alike = [a.source for a in inputs if part.width(a.target) == part.width(port)]
            if sources := [source for source in alike if PORT.fullmatch(source) and source != port]:
                yield Edit(part, reads={port: sources[which]})


def _drop_guards(part: Component) -> Iterator[Edit]:
    for statement, assignment in part.assignments.items():
        if assignment.guard:
            yield Edit(part, {statement: str(assignment._replace(guard=""))})


def _drop_attributes(part: Component) -> Iterator[Edit]:
    for statement in part.statement.walk():
        plain = ATTRIBUTE.sub(lambda found: found[0] * ("external" in found[0]), statement.text)
        if plain != statement.text:
            yield Edit(part, {statement: plain})


def _lower_literals(part: Component) -> Iterator[Edit]:
    for statement in (*part.assignments, *part.invokes):
        if (text := _capped(r"(?<=\d'd)\d+", statement.text, 1)) != statement.text:
            yield Edit(part, {statement: text})


CUTS: tuple[EditKind, ...] = (
    _drop_actions,
    _run_once,
    partial(_count_loops, times=2),
    partial(_count_loops, times=16),
    partial(_fix_outputs, value=0),
    partial(_fix_outputs, value=1),
    partial(_fix_inputs, value=1),
    partial(_bypass_cells, which=-1),
    _drop_blocks,
)
"""The kinds that take most away, best first."""

TRIMS: tuple[EditKind, ...] = (
    partial(_bypass_cells, which=0),
    partial(_fix_outputs, value=-1),
    partial(_fix_inputs, value=0),
    _drop_cells,
    _drop_assignments,
    _drop_guards,
    _drop_attributes,
    _lower_literals,
)
"""The kinds that are worth their trials once the others have done what they can."""


def smaller_memories(circuit: Circuit, most: int) -> list[Edit]:
    """Caps the memories' dimensions. Those of one shape go together, as `ref` cells must match."""
    shapes: dict[str, dict[Statement, str | None]] = {}
    for part in circuit.components:
        for statement, cell in part.cells.values():
            end = 1 + (cell.memory[1] if cell.memory else 0)
            sizes = [_capped(r"\d+", size, most) for size in cell.arguments[1:end]]
            if (smaller := [cell.arguments[0], *sizes, *cell.arguments[end:]]) != cell.arguments:
                text = str(cell._replace(arguments=smaller))
                shapes.setdefault(str(cell.arguments), {})[statement] = text
    return [Edit(circuit.components[0], statements) for statements in shapes.values()]


def taps(circuit: Circuit) -> list[Edit]:
    """Stores a value that a result is computed from, in its place. The simplest come first."""
    found = []
    for part in circuit.components:
        for statement, store in part.assignments.items():
            memory, _, name = store.target.partition(".")
            if name != "write_data" or memory not in part.cells:
                continue
            declaration, cell = part.cells[memory]
            cone = part.cone([store.source.partition(".")[0]])
            for port in (p for c, ports in part.outputs_read.items() if c in cone for p in ports):
                if (
                    port == store.source
                    or port.endswith(".done")
                    or not (width := part.width(port))
                ):
                    continue
                changes = {statement: str(store._replace(source=port))}
                if width != part.width(store.target):
                    if not cell.is_marked("external"):
                        continue
                    resized = cell._replace(arguments=[str(width), *cell.arguments[1:]])
                    changes[declaration] = str(resized)
                found.append((len(part.cone([port.partition(".")[0]])), Edit(part, changes)))
    return [edit for _, edit in sorted(found, key=lambda pair: pair[0])]


def inlinings(circuit: Circuit) -> Iterator[Circuit]:
    """The circuit with one instance of a component replaced by that component's own statements."""
    callees = {part.name: part for part in circuit.components}
    for part in circuit.components:
        for instance, (_, cell) in part.cells.items():
            if cell.prototype in callees and not part.is_outside(instance):
                yield _inlined(circuit, part, instance, callees[cell.prototype])


def _inlined(circuit: Circuit, part: Component, instance: str, callee: Component) -> Circuit:
    calls = {s: invoke for s, invoke in part.invokes.items() if invoke[1] == instance}
    names: dict[str, str] = {}
    for invoke in calls.values():
        names |= bindings(invoke[2]) | bindings(invoke[3])
    for name in (*callee.cells, *callee.groups):
        taken = name in part.cells or name in part.groups
        names.setdefault(name, f"{instance}_{name}" if taken else name)
    # Each other port becomes a wire.
    signature = circuit.signatures[callee.name]
    ports = {p: w for p, w in (signature.inputs | signature.outputs).items() if p not in names}
    wires = "".join(f"{instance}_{port} = std_wire({width});" for port, width in ports.items())
    ends = {p: (".out", ".in") if p in signature.inputs else (".in", ".out") for p in ports}
    names |= {port: f"{instance}_{port}{inner}" for port, (inner, _) in ends.items()}
    outer = {f"{instance}.{port}": f"{instance}_{port}{end}" for port, (_, end) in ends.items()}

    def copied(statements: Sequence[Statement]) -> str:
        return "".join(
            renamed(s.text) + ("" if s.children is None else f"{{{copied(s.children)}}}")
            for s in statements
        )

    def renamed(text: str) -> str:
        # The left of a binding is a name of the invoked component's.
        bound = "invoke" in text.split()
        return _IDENTIFIER.sub(
            lambda m: m[0] if bound and re.match(" ?=", text[m.end() :]) else names.get(m[0], m[0]),
            text,
        )

    own = [s for name, (s, _) in callee.cells.items() if not callee.is_outside(name)]
    changes = with_reads(part, outer)
    changes[part.cells[instance][0]] = (wires + copied(own)) or None
    control = copied(callee.statement.within("control"))
    changes |= dict.fromkeys(calls, control or None)
    groups = copied(callee.statement.within("wires"))
    section = next(s for s in part.statement.children or () if s.text == "wires")
    if section.children:
        first = section.children[0]
        changes[first] = groups + (changes.get(first) or first.text)
    else:
        changes[section] = None
        last = (part.statement.children or [section])[-1]
        changes[last] = f"wires {{{groups}}} {last.text if last is not section else ''}"
    return Circuit(read_source(circuit.changed(changes).text).write(), circuit.library)


def _literal(width: int, value: int) -> str:
    return f"{width}'d{value % (1 << min(width, _WIDEST_LITERAL))}"


def _capped(pattern: str, text: str, most: int) -> str:
    return re.sub(pattern, lambda found: str(min(int(found[0]), most)), text)
