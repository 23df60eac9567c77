"""The smaller trees that a generated program can become, for a reducer to try."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from msgspec import structs

from farm.explore.language.primitives import RESIZERS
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
    Syntax,
    Tap,
    Term,
    Timed,
    While,
    WordRead,
    Write,
    children,
    find,
    rewritten,
    walk,
)

Place = tuple[int, ...]
"""The way from the root to a node: the numbers of fields, and of items within them."""
Edit = tuple[object, Callable[[], ProgramTree | None]]

_LISTS = "steps", "arms", "phases", "actions", "also", "then", "unused"
_NARROW = 8
_LARGE = 10
"""Edits that cut more nodes than this are tried before whole cells are taken out."""


def simplifications(specimen: ProgramTree) -> Iterator[Edit]:
    """Variants with one thing less, those that cut most first. They may be ill defined.

    Each is a key, which stays the same when other parts of the tree change, and what makes it.
    """
    edits = [
        (len(walk(new)) - len(walk(old)), place, old, new)
        for component in range(len(specimen.components))
        for place, old in _places(specimen.components[component], (0, component))
        for new in _simpler(old, specimen.components[component])
    ]
    edits.sort(key=lambda edit: edit[0])
    for large in True, False:
        for gain, place, old, new in edits:
            if large == (isinstance(old, Control) and gain < -_LARGE):
                yield (old, new), partial(_edited, specimen, place, new)
        if large:
            yield from _across_places(specimen)


def tidied(specimen: ProgramTree) -> ProgramTree:
    """The program without the cells and the components that it does not use."""
    kept: list[ComponentTree] = []
    wanted = {"main"}
    for component in reversed(specimen.components):
        if component.name in wanted:
            ports = [*component.of_kind("input"), *component.of_kind("output"), *component.bindable]
            used = {part.name for part in ports}
            waiting: list[Syntax] = [component.control, *ports]
            for node in (each for root in waiting for each in walk(root)):
                names = _cells_named(node)
                waiting += (
                    component.cells[name] for name in sorted(names & component.cells.keys() - used)
                )
                used |= names
                wanted |= {getattr(node, "op", ""), getattr(node, "prototype", "")}
            parts = tuple(part for part in component.parts if part.name in used)
            kept.insert(0, structs.replace(component, parts=parts))
    return ProgramTree(tuple(kept))


def _cells_named(node: Syntax) -> set[str]:
    if isinstance(node, PortRead | WordRead | Write | Start | Stopwatch):
        return {node.cell}
    return set(node.bound) if isinstance(node, Invoke) else set()


def _places(node: Syntax, place: Place) -> Iterator[tuple[Place, Syntax]]:
    yield place, node
    for number, field in enumerate(structs.astuple(node)):
        if isinstance(field, Syntax):
            yield from _places(field, (*place, number))
        elif isinstance(field, tuple):
            for at, item in enumerate(field):
                if isinstance(item, Syntax):
                    yield from _places(item, (*place, number, at))


def _edited(specimen: ProgramTree, place: Place, new: Syntax) -> ProgramTree:
    variant: ProgramTree = _replaced(specimen, place, new)
    return variant


def _replaced(node: Any, place: Place, new: Syntax) -> Any:
    if not place:
        return new
    items = list(node if isinstance(node, tuple) else structs.astuple(node))
    items[place[0]] = _replaced(items[place[0]], place[1:], new)
    return tuple(items) if isinstance(node, tuple) else type(node)(*items)


def _simpler(node: Syntax, component: ComponentTree) -> Iterator[Syntax]:
    """What may stand in the node's place."""
    for name, value in structs.asdict(node).items():
        if name in _LISTS and isinstance(value, tuple):
            half = len(value) // 2
            shorter = [value[:at] + value[at + 1 :] for at in range(len(value))]
            for rest in shorter + [value[:half], value[half:]] * (half > 1):
                yield structs.replace(node, **{name: rest})
        elif value is True and name not in ("held", "reset", "ref", "pinned"):
            yield structs.replace(node, **{name: False})
    if isinstance(node, Term):
        yield from _simpler_terms(node, component)
    elif isinstance(node, Control):
        yield from _simpler_control(node, component)
    elif isinstance(node, Write) and node.when:
        yield structs.replace(node, when=None, loose=False)
    elif isinstance(node, Start) and node.at:
        yield structs.replace(node, at=0)
    elif isinstance(node, ComponentTree) and node.timing == "static":
        yield structs.replace(node, timing="dynamic")


def _simpler_terms(term: Term, component: ComponentTree) -> Iterator[Term]:
    if isinstance(term, Number):
        return
    below = [each for each in walk(term)[1:] if isinstance(each, Term) and each.width == term.width]
    if isinstance(term, PortRead) and (value := component.cells[term.cell].value):
        below = [value]
    yield from (each for each in dict.fromkeys(below) if not isinstance(each, Tap))
    yield from (Number(term.width, value) for value in dict.fromkeys([1, 0, 5 % (1 << term.width)]))


def _simpler_control(control: Control, component: ComponentTree) -> Iterator[Control]:
    yield from (child for child in children(control) if isinstance(child, Control))
    match control:
        case Seq(steps=steps):
            for at, step in enumerate(steps):
                if isinstance(step, Seq) and (step.static == control.static or not control.static):
                    yield structs.replace(control, steps=steps[:at] + step.steps + steps[at + 1 :])
        case Par():
            yield Seq(control.arms, control.static)
        case Rendezvous():
            yield Seq(control.phases)
        case If():
            yield structs.replace(control, otherwise=Seq((), control.static))
        case While():
            yield Repeat(2, control.body)
            yield structs.replace(control, bound=None)
        case Repeat(count=count) if count > 2:
            yield structs.replace(control, count=2)
        case Timed(latency=latency, actions=actions):
            if latency > 1:
                yield structs.replace(control, latency=latency - 1)
                yield rewritten(structs.replace(control, latency=2), _within_two_cycles)
            yield from (Enable(action) for action in actions)
        case Enable():
            yield structs.replace(control, held=True)
            yield from (Enable(write) for write in (*control.also, *control.then))
            if control.then:
                yield Seq(tuple(map(Enable, (control.first, *control.then))))
        case Invoke():
            yield Timed(1, (control.action,)) if control.static else Enable(control.action)
            for name in control.bound:
                cell = component.cells[name]
                if cell.kind == "register":
                    yield Enable(Write(name, Number(cell.width, 1)))


def _within_two_cycles(node: Syntax) -> Syntax:
    return During(min(node.start, 1), min(node.start, 1) + 1) if isinstance(node, During) else node


def _across_places(specimen: ProgramTree) -> Iterator[Edit]:
    """Edits that must be made in several places at once."""
    for component in reversed(specimen.components):
        for part in reversed(component.parts):
            for edit in _without_cell, _without_port, _with_one_word:
                yield (edit, component.name, part), partial(edit, specimen, component, part)
    for width in sorted({part.width for part in find(specimen, Part)} - {0, _NARROW}):
        yield width, partial(_with_width, specimen, width)


def _without_cell(specimen: ProgramTree, component: ComponentTree, cell: Part) -> ProgramTree:
    """The program with nothing that drives a cell, and a constant wherever it was read."""

    def others(actions: tuple[Any, ...]) -> tuple[Any, ...]:
        return tuple(action for action in actions if action.cell != cell.name)

    def freed(node: Syntax) -> Syntax:
        match node:
            case PortRead() | WordRead() if node.cell == cell.name:
                return Number(node.width, 1)
            case Enable() if node.first.cell == cell.name:
                return Seq(tuple(map(Enable, (*node.also, *node.then))))
            case Enable():
                return structs.replace(node, also=others(node.also), then=others(node.then))
            case Timed():
                return structs.replace(node, actions=others(node.actions))
            case Invoke() if cell.name in (node.action.cell, *node.bound):
                return Seq((), node.static)
            case Seq():
                return structs.replace(node, steps=tuple(filter(_does_something, node.steps)))
            case Par():
                return structs.replace(node, arms=tuple(filter(_does_something, node.arms)))
        return node

    return ProgramTree(
        tuple(rewritten(c, freed) if c is component else c for c in specimen.components)
    )


def _does_something(control: Control) -> bool:
    return not isinstance(control, Seq) or bool(control.steps)


def _without_port(specimen: ProgramTree, callee: ComponentTree, port: Part) -> ProgramTree | None:
    """The program without an input, a `ref` cell or an outlet that the callee does not use."""
    rest = structs.replace(callee, parts=tuple(part for part in callee.parts if part is not port))
    used = {name for node in walk(rest) for name in _cells_named(node)}
    inputs = callee.of_kind("input")
    if port.name in used or callee.timing == "comb" or port not in (*inputs, *callee.bindable):
        return None

    def in_caller(caller: ComponentTree) -> ComponentTree:
        instances = {part.name for part in caller.parts if part.prototype == callee.name}

        def unbound(node: Syntax) -> Syntax:
            if isinstance(node, Start) and node.cell in instances:
                pairs = zip(node.arguments, inputs, strict=True)
                return structs.replace(node, arguments=tuple(a for a, p in pairs if p is not port))
            if isinstance(node, Invoke) and node.action.cell in instances:
                names = zip(node.bound, callee.bindable, strict=True)
                return structs.replace(node, bound=tuple(n for n, p in names if p is not port))
            return node

        return rest if caller is callee else rewritten(caller, unbound)

    return ProgramTree(tuple(map(in_caller, specimen.components)))


def _with_one_word(
    specimen: ProgramTree, component: ComponentTree, memory: Part
) -> ProgramTree | None:
    if not memory.contents or memory.shape == (1,):
        return None
    if any(memory.name in call.bound for call in find(component, Invoke)):
        return None

    def shrunk(node: Syntax) -> Syntax:
        if isinstance(node, Write | WordRead) and node.cell == memory.name:
            return structs.replace(node, address=(Number(1, 0),))
        if isinstance(node, Start) and node.cell == memory.name:
            return structs.replace(node, arguments=(Number(1, 0),))
        if node == memory:
            return structs.replace(memory, shape=(1,), contents=memory.contents[:1])
        return node

    return ProgramTree((*specimen.components[:-1], rewritten(component, shrunk)))


def _with_width(specimen: ProgramTree, width: int) -> ProgramTree | None:
    """The program with a usual width in the place of another, which spares it some resizing."""
    # Addresses, conditions and the parts of a concatenation have widths of their own.
    fixed = any(each.op in ("std_cat", "std_bit_slice") for each in find(specimen, Operation))
    if width < 4 or fixed:
        return None

    def resized(node: Any) -> Any:
        if getattr(node, "width", 0) == width:
            node = structs.replace(node, width=_NARROW)
            if isinstance(node, Number):
                return structs.replace(node, value=node.value % (1 << _NARROW))
            if isinstance(node, Part):
                return structs.replace(
                    node, contents=tuple(w % (1 << _NARROW) for w in node.contents)
                )
        if isinstance(node, Operation) and node.op in RESIZERS:
            (operand,) = node.operands
            op = "std_slice" if operand.width > node.width else "std_pad"
            return operand if operand.width == node.width else structs.replace(node, op=op)
        return node

    return rewritten(specimen, resized)
