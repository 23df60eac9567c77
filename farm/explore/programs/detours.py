"""Rewrites of a generated program that each keep it clear of one known fault of Calyx.

Each changes only the construct that provokes its fault, and leaves other programs as they are. It
need not keep the answer, which the interpreter gives anew.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial, wraps
from typing import Any

from msgspec.structs import replace

from farm.explore.language.liveness import live_ranges
from farm.explore.language.primitives import GUARD_OPERATORS, address_bits
from farm.explore.language.rules import Surroundings, inputs_of
from farm.explore.language.tree import (
    ComponentTree,
    Control,
    Either,
    Enable,
    If,
    Invoke,
    Number,
    Operation,
    Par,
    Part,
    PortRead,
    ProgramTree,
    Repeat,
    Seq,
    Start,
    Stopwatch,
    Syntax,
    Tap,
    Term,
    Timed,
    While,
    Wired,
    WordRead,
    Write,
    children,
    find,
    is_plain,
    rewritten,
    walk,
)

Detour = Callable[[ProgramTree], ProgramTree]
_COMPUTED = Operation | Either | Wired


def _at_each(kind: Any) -> Callable[[Callable[[Any, Surroundings], Syntax | None]], Detour]:
    """Makes a detour of a function that rewrites one node of a kind, or returns None to keep it."""

    def decorate(change: Callable[[Any, Surroundings], Syntax | None]) -> Detour:
        def apply(around: Surroundings, node: Syntax) -> Syntax:
            return (change(node, around) if isinstance(node, kind) else None) or node

        @wraps(change)
        def detour(specimen: ProgramTree) -> ProgramTree:
            components = dict(specimen.named)
            for name, component in specimen.named.items():
                around = Surroundings(component.cells, components)
                if any(change(node, around) for node in component.nodes if isinstance(node, kind)):
                    components[name] = rewritten(component, partial(apply, around))
            same = all(components[name] is specimen.named[name] for name in components)
            return specimen if same else ProgramTree(tuple(components.values()))

        return detour

    return decorate


@_at_each(Invoke)
def no_static_with(invoke: Invoke, around: Surroundings) -> Syntax | None:
    """A static invoke takes constants for the arguments that it would compute."""
    action = invoke.action
    if not invoke.static or all(map(is_plain, inputs_of(action))):
        return None
    if around.cells[action.cell].kind != "instance":
        return Timed(around.duration(action) or 1, (action,))
    plain = tuple(each if is_plain(each) else Number(each.width, 1) for each in inputs_of(action))
    return replace(invoke, action=replace(action, arguments=plain))


@_at_each(Number)
def no_largest_constant(number: Number, around: Surroundings) -> Syntax | None:
    return replace(number, value=number.value - 1) if number.value == (1 << 64) - 1 else None


@_at_each(ComponentTree)
def driven_refs(component: ComponentTree, around: Surroundings) -> Syntax | None:
    """A `ref` cell that nothing writes gets a write that never happens."""
    written = {node.cell for node in component.nodes if isinstance(node, Write)}
    written |= {name for node in component.nodes if isinstance(node, Invoke) for name in node.bound}
    writes = tuple(
        Write(
            part.name,
            Number(part.width, 0),
            tuple(Number(address_bits(size), 0) for size in part.shape),
            Number(1, 0),
        )
        for part in component.parts
        if part.ref and part.name not in written
    )
    steps = Timed(1, writes), component.control
    return replace(component, control=Seq(steps, component.timing == "static")) if writes else None


@_at_each(Seq | Par | If | Repeat | While | Stopwatch)
def no_empty_statement(node: Any, around: Surroundings) -> Syntax | None:
    """What is empty, or collapses to nothing, becomes the branch of an `if` that takes a cycle."""

    def filled(control: Control) -> Control:
        if not _is_empty(control):
            return control
        return If(Number(1, 0), Timed(1), control, around.latency(control) is not None)

    match node:
        case Seq() if any(map(_is_empty, node.steps)):
            return replace(node, steps=tuple(map(filled, node.steps)))
        case Par() if any(map(_is_empty, node.arms)):
            return replace(node, arms=tuple(map(filled, node.arms)))
        case If(static=False) if _is_empty(node.otherwise) and around.latency(node.otherwise) == 0:
            return replace(node, otherwise=filled(node.otherwise))
        case Repeat() | While() | Stopwatch() if _is_empty(node.body):
            return replace(node, body=filled(node.body))
    return None


def _is_empty(control: Control) -> bool:
    match control:
        case Seq(steps=inner) | Par(arms=inner):
            return all(map(_is_empty, inner))
        case Repeat():
            return not control.count or _is_empty(control.body)
    return False


@_at_each(If)
def no_empty_then(branch: If, around: Surroundings) -> Syntax | None:
    return replace(branch, then=Timed(1)) if _is_empty(branch.then) else None


@_at_each(Repeat)
def no_with_in_skipped_loop(loop: Repeat, around: Surroundings) -> Syntax | None:
    """A loop that never runs, and that holds a `with` or what may become one, runs once."""
    if loop.count:
        return None
    terms = [node.condition for node in walk(loop) if isinstance(node, If | While)]
    actions = [call.action for call in find(loop, Invoke)] + [g.first for g in find(loop, Enable)]
    actions += (write for group in find(loop, Enable) for write in group.then)
    terms += (term for action in actions for term in inputs_of(action))
    terms += (term for group in find(loop, Enable) for term in group.unused)
    return None if all(map(is_plain, terms)) else replace(loop, count=1)


@_at_each(ComponentTree)
def no_comb_mem_d4(component: ComponentTree, around: Surroundings) -> Syntax | None:
    """A combinational memory of four dimensions loses its last."""
    names = {p.name for p in component.of_kind("comb_mem") if len(p.shape) == 4}

    def flattened(node: Syntax) -> Syntax:
        if isinstance(node, Write | WordRead) and node.cell in names:
            return replace(node, address=node.address[:3])
        if isinstance(node, Part) and node.name in names:
            return replace(node, shape=node.shape[:3], contents=node.contents[:: node.shape[3]])
        return node

    return rewritten(component, flattened) if names else None


@_at_each(Wired)
def no_odd_readers(wired: Wired, around: Surroundings) -> Syntax | None:
    """A wire with three continuous readers, or five, is read inside its group."""
    readers = len(find(wired.body, Tap))
    return replace(wired, continuous=False) if wired.continuous and readers > 2 else None


@_at_each(While)
def no_zero_bound(loop: While, around: Surroundings) -> Syntax | None:
    return replace(loop, bound=None) if loop.bound == 0 else None


def _not_inlined(provokes: Callable[[Invoke, Surroundings], object]) -> Detour:
    """A detour that takes `@inline` off each instance with such an invoke."""

    def change(component: ComponentTree, around: Surroundings) -> Syntax | None:
        calls = (node for node in component.nodes if isinstance(node, Invoke))
        inlined = (call for call in calls if around.cells[call.action.cell].inline)
        return _marked(
            component, {c.action.cell for c in inlined if provokes(c, around)}, inline=False
        )

    return _at_each(ComponentTree)(change)


def _marked(component: ComponentTree, names: set[str], **marks: bool) -> ComponentTree | None:
    parts = tuple(
        replace(part, **marks) if part.name in names else part for part in component.parts
    )
    return replace(component, parts=parts) if parts != component.parts else None


no_inlined_with = _not_inlined(lambda call, _: not all(map(is_plain, inputs_of(call.action))))


@_at_each(ComponentTree)
def no_inlined_static(component: ComponentTree, around: Surroundings) -> Syntax | None:
    """An instance that a static invoke runs, or reads, is not inlined."""
    calls = (node for node in component.nodes if isinstance(node, Invoke) and node.static)
    names = {name for call in calls for part in around.footprint(call) for name in part}
    return _marked(component, names, inline=False)


@_at_each(Part | Wired)
def no_wire_to_wire(node: Part | Wired, around: Surroundings) -> Syntax | None:
    """A wire that would be copied to another continuously goes through an inverter."""

    def is_wire(term: Term) -> bool:
        if isinstance(term, Operation):
            return term.op in GUARD_OPERATORS
        if isinstance(term, Wired):
            return isinstance(term.body, Either) or is_wire(term.body)
        return isinstance(term, Tap) or (
            isinstance(term, PortRead) and around.cells[term.cell].kind == "net"
        )

    def buffered(each: Any) -> Any:
        if isinstance(each, Either) and each.condition == Number(1, 1):
            # `canonicalize` would drop this guard, and so leave a plain copy.
            return replace(each, condition=Number(1, 0))
        is_target = isinstance(each, Wired) or (isinstance(each, Part) and each.kind == "net")
        if is_target and is_wire(each.value):
            return replace(each, value=Operation(each.value.width, "std_not", (each.value,)))
        return each

    if isinstance(node, Part):
        changed: Syntax = rewritten(node, buffered) if node.value else node
    else:
        changed = replace(node, body=rewritten(node.body, buffered)) if node.continuous else node
    return changed if changed != node else None


@_at_each(Enable)
def no_read_of_second_cell(group: Enable, around: Surroundings) -> Syntax | None:
    """A group whose first cell reads the memory that its second writes becomes two groups."""
    read = {word.cell for word in find(group.first, WordRead)}
    return _unchained(group) if len(group.then) == 1 and group.then[0].cell in read else None


def _unchained(group: Enable) -> Seq:
    return Seq(tuple(map(Enable, (group.first, *group.then))))


def _pinned(exposed: Callable[[ComponentTree, Surroundings], Iterable[str]]) -> Detour:
    """A detour that keeps `cell-share` from some cells, and from no others."""

    def change(component: ComponentTree, around: Surroundings) -> Syntax | None:
        cells = (around.cells[name] for name in exposed(component, around))
        names = {
            cell.name for cell in cells if not (cell.ref or cell.shape or cell.kind == "outlet")
        }
        return _marked(component, names, pinned=True) if names else None

    return _at_each(ComponentTree)(change)


def _bound(component: ComponentTree, around: Surroundings, by_ref: bool) -> Iterator[str]:
    for call in component.nodes:
        if isinstance(call, Invoke) and call.bound:
            callee = around.components[around.cells[call.action.cell].prototype]
            pairs = zip(callee.bindable, call.bound, strict=True)
            yield from (name for part, name in pairs if part.ref == by_ref)


pinned_refs = _pinned(partial(_bound, by_ref=True))
pinned_outputs = _pinned(partial(_bound, by_ref=False))


@_pinned
def pinned_loose_writes(component: ComponentTree, around: Surroundings) -> Iterator[str]:
    return (node.cell for node in component.nodes if isinstance(node, Write) and node.loose)


@_at_each(ComponentTree)
def no_stale_done(component: ComponentTree, around: Surroundings) -> Syntax | None:
    """No group acts on a `done` that an earlier write may have left high."""
    drivers = Counter(node.cell for node in component.nodes if isinstance(node, Write | Start))
    drivers.update(
        name for node in component.nodes if isinstance(node, Invoke) for name in node.bound
    )

    def is_exposed(node: Syntax) -> bool:
        if not isinstance(node, Enable) or not node.then:
            return False
        awaited = (around.cells[action.cell] for action in (node.first, *node.then[:-1]))
        return any(cell.ref or drivers[cell.name] > 1 for cell in awaited)

    def change(node: Any) -> Any:
        return _unchained(node) if is_exposed(node) else node

    return rewritten(component, change) if any(map(is_exposed, component.nodes)) else None


@_pinned
def pinned_stateful_instances(component: ComponentTree, around: Surroundings) -> Iterator[str]:
    """Instances whose outputs show a register that an earlier invoke may have set."""
    for part in component.of_kind("instance"):
        callee = around.components[part.prototype]
        shown = around.of(callee).footprint(callee.of_kind("output")[0])[0]
        if not part.inline and any(callee.cells[name].reset for name in shown):
            yield part.name


@_at_each(Wired | ComponentTree)
def no_mixed_drivers(node: Wired | ComponentTree, around: Surroundings) -> Syntax | None:
    """No combinational cell takes one such cell's value in a group, and another's continuously."""

    def is_computed(term: Syntax) -> bool:
        is_net = isinstance(term, PortRead) and around.cells[term.cell].kind == "net"
        return is_net or isinstance(term, _COMPUTED) or (isinstance(term, Number) and term.cell)

    def is_deep(term: Syntax) -> bool:
        inner = (each for top in walk(term) if isinstance(top, _COMPUTED) for each in children(top))
        return any(map(is_computed, inner))

    def unrolled(each: Syntax) -> Syntax:
        # In a static component, only the body of a loop stays in a group.
        if isinstance(each, Repeat) and each.count > 1 and is_deep(each):
            return Seq((each.body,) * each.count, static=True)
        return each

    if isinstance(node, Wired):
        exposed = node.continuous and (isinstance(node.value, Tap) or is_computed(node.value))
        return replace(node, continuous=False) if exposed and is_deep(node.body) else None
    if node.timing == "static" and any(unrolled(each) is not each for each in node.nodes):
        return rewritten(node, unrolled)
    return None


@_pinned
def pinned_state(component: ComponentTree, around: Surroundings) -> Iterator[str]:
    """Registers whose values outlive an invoke."""
    return (part.name for part in component.parts if part.reset and component.name != "main")


@_not_inlined
def no_inlined_output_binding(call: Invoke, around: Surroundings) -> bool:
    return bool(around.components[around.cells[call.action.cell].prototype].of_kind("outlet"))


@_not_inlined
def no_inlined_refs(call: Invoke, around: Surroundings) -> bool:
    callee = around.components[around.cells[call.action.cell].prototype]
    return any(isinstance(node, Invoke) and node.bound for node in callee.nodes)


@_pinned
def pinned_dead_guarded_writes(component: ComponentTree, around: Surroundings) -> Iterator[str]:
    """Registers with a guarded write whose value no later statement reads."""
    for control, before, after in live_ranges(component.control, around):
        if isinstance(control, Enable | Timed):
            writes = find(control, Write)
            guarded = (w.cell for w in writes if w.when or isinstance(w.value, Either))
            yield from (name for name in guarded if name not in before | after)


@_pinned
def pinned_loop_results(component: ComponentTree, around: Surroundings) -> Iterator[str]:
    """Cells that are read after a loop, and whose old value the loop's body does not need."""
    ranges = live_ranges(component.control, around)
    needed = {id(control): before for control, before, _ in ranges}
    for control, _, after in ranges:
        if isinstance(control, While | Repeat) and id(control.body) in needed:
            yield from after - needed[id(control.body)]


@_at_each(ComponentTree)
def no_lone_ref_group(component: ComponentTree, around: Surroundings) -> Syntax | None:
    """A component whose one group waits for a `ref` cell gets a second group."""
    leaves = [node for node in component.nodes if isinstance(node, Enable | Timed | Invoke)]
    if len(leaves) > 1 or not leaves or around.latency(leaves[0]):
        return None
    waits = any(around.cells[name].ref for name in around.footprint(leaves[0])[1])
    return replace(component, control=Seq((Timed(1), component.control))) if waits else None


def _straight(node: Syntax) -> Syntax:
    """A `repeat` runs once, and a `while` loses its bound, so neither becomes a static loop."""
    if isinstance(node, Repeat) and node.count > 1:
        return replace(node, count=1)
    return replace(node, bound=None) if isinstance(node, While) and node.bound else node


def no_static_loop_in_if(specimen: ProgramTree) -> ProgramTree:
    """Nor in a component that an `if` invokes, and into which `inline` may put the loop."""
    callees = set[str]()
    for component in reversed(specimen.components):
        scopes = (
            [component]
            if component.name in callees
            else [n for n in component.nodes if isinstance(n, If)]
        )
        starts = (start for scope in scopes for start in find(scope, Start))
        callees |= {component.cells[start.cell].prototype for start in starts}
    parts = tuple(rewritten(c, _straight) if c.name in callees else c for c in specimen.components)
    return _no_loop_in_branch(specimen if parts == specimen.components else ProgramTree(parts))


@_at_each(Part)
def no_fed_register(part: Part, around: Surroundings) -> Syntax | None:
    return replace(part, fed=False) if part.fed else None


@_at_each(If)
def _no_loop_in_branch(branch: If, around: Surroundings) -> Syntax | None:
    nodes = walk(branch)
    if any(isinstance(node, While) and node.bound is None for node in nodes):
        return None
    return rewritten(branch, _straight) if any(_straight(n) is not n for n in nodes) else None


@_at_each(ComponentTree)
def no_body_in_two_loops(component: ComponentTree, around: Surroundings) -> Syntax | None:
    loops = (node for node in component.nodes if isinstance(node, Repeat) and node.count > 1)
    uses = Counter(_without_wrappers(loop.body) for loop in loops)

    def change(node: Syntax) -> Syntax:
        twice = isinstance(node, Repeat) and uses[_without_wrappers(node.body)] > 1
        return _straight(node) if twice else node

    return rewritten(component, change) if max(uses.values(), default=0) > 1 else None


def _without_wrappers(control: Control) -> Control:
    """What `collapse-control` leaves of blocks that hold one statement."""
    match control:
        case Seq(steps=(only,)) | Par(arms=(only,)) | Repeat(count=1, body=only):
            return _without_wrappers(only)
    return control


@_at_each(ComponentTree)
def no_guarded_wire_in_chain(component: ComponentTree, around: Surroundings) -> Syntax | None:
    """A net with guarded drivers that another net or an output reads goes through an inverter."""
    read = {port.cell for part in component.parts for port in find(part, PortRead)}
    parts = tuple(
        replace(part, value=Operation(part.width, "std_not", (part.value,)))
        if part.name in read and part.kind == "net" and isinstance(part.value, Either)
        else part
        for part in component.parts
    )
    return replace(component, parts=parts) if parts != component.parts else None


@_at_each(Repeat)
def no_static_skipped_loop(loop: Repeat, around: Surroundings) -> Syntax | None:
    return replace(loop, count=1) if loop.static and not loop.count else None


@_at_each(Enable)
def no_sum_after_multiplier(group: Enable, around: Surroundings) -> Syntax | None:
    """A write that follows a multiplier in its group, and that reads its own cell, moves out."""
    if not group.then or "mult" not in around.cells[group.first.cell].prototype:
        return None
    write = group.then[0]
    reads = around.footprint(write)[0] | {word.cell for word in find(write, WordRead)}
    return _unchained(group) if write.cell in reads or len(group.then) > 1 else None
