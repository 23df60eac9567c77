"""What a program must keep to whatever its data: static timing, and no race or conflict."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations

from farm.explore.language.primitives import UNITS, IllDefinedError
from farm.explore.language.tree import (
    ComponentTree,
    Control,
    During,
    Enable,
    If,
    Invoke,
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
    Term,
    Timed,
    While,
    Wired,
    WordRead,
    Write,
    find,
    is_plain,
    walk,
)


@dataclass(frozen=True)
class Surroundings:
    """The cells of one component, and the components that they may be instances of."""

    cells: Mapping[str, Part]
    components: Mapping[str, ComponentTree]

    def of(self, component: ComponentTree) -> "Surroundings":
        return Surroundings(component.cells, self.components)

    def footprint(self, node: Syntax) -> tuple[set[str], set[str]]:
        """The cells that it reads, also through nets, and those whose inputs it drives."""
        reads, drives = set[str](), set[str]()
        for each in walk(node):
            if isinstance(each, PortRead):
                reads.add(each.cell)
                if value := self.cells[each.cell].value:
                    reads |= self.footprint(value)[0]
            elif isinstance(each, WordRead | Write | Start | Stopwatch):
                drives.add(each.cell)
            elif isinstance(each, Invoke):
                drives.update(each.bound)
        return reads, drives

    def exchanged(self, threads: Iterable[Control]) -> set[str]:
        """The cells that one thread drives and another reads."""
        pairs = permutations(map(self.footprint, threads), 2)
        return {name for (_, drives), (reads, _) in pairs for name in drives & reads}

    def duration(self, action: Write | Start) -> int | None:
        """The cycles that a cell promises to take."""
        cell = self.cells[action.cell]
        if cell.kind == "instance":
            callee = self.components[cell.prototype]
            return self.of(callee).latency(callee.control) if callee.timing == "static" else None
        return UNITS[cell.prototype].latency if cell.kind == "unit" else 1

    def latency(self, control: Control) -> int | None:
        """The cycles of static control, and None for dynamic control."""
        match control:
            case Timed():
                return control.latency
            case Invoke(static=True):
                cycles = self.duration(control.action)
                _require(cycles, "a static invoke of a dynamic cell")
                return cycles
            case Seq(static=True):
                return sum(self._latencies(control.steps))
            case Par(static=True):
                return max(self._latencies(control.arms), default=0)
            case If(static=True):
                return max(self._latencies([control.then, control.otherwise]))
            case Repeat(static=True):
                return control.count * self._latencies([control.body])[0]
            case Stopwatch():
                return self._latencies([control.body])[0] + 2
        return None

    def _latencies(self, controls: Iterable[Control]) -> list[int]:
        found = [self.latency(control) for control in controls]
        _require(None not in found, "dynamic control inside static control")
        return [cycles or 0 for cycles in found]


def check_rules(specimen: ProgramTree) -> None:
    """Raises IllDefinedError at the first rule that the program breaks."""
    for component in specimen.components:
        around = Surroundings(component.cells, specimen.named)
        nodes = walk(component.control)
        if component.timing == "static":
            _require(around.latency(component.control), "a static component with no latency")
            actions = [node.action for node in nodes if isinstance(node, Invoke)]
            _require(all(is_plain(t) for a in actions for t in inputs_of(a)), "`with` in static")
        elif component.timing == "dynamic":
            leaves = (node for node in nodes if isinstance(node, Enable | Timed | Invoke))
            _require(any(leaves), "a component with no control")
        for part in component.parts:
            if part.value:
                _check_continuous(part.value)
                reads = (component.cells[name] for name in around.footprint(part.value)[0])
                _require(not any(cell.ref for cell in reads), "a net on a `ref` cell")
            if part.inline:
                calls = {n for n in nodes if isinstance(n, Invoke) and n.action.cell == part.name}
                _require(len(calls) <= 1, "an inlined instance with several sets of arguments")
        for node in nodes:
            _check_node(node, around)


def inputs_of(action: Write | Start) -> tuple[Term, ...]:
    """What an action gives its cell, apart from the enables."""
    return action.arguments if isinstance(action, Start) else (*action.address, action.value)


def _check_node(node: Syntax, around: Surroundings) -> None:
    match node:
        case Enable():
            _check_group(node, around)
        case Timed():
            _check_static_group(node, around)
        case Invoke(action=action):
            cell = around.cells[action.cell]
            _check_ports(node, [action], around)
            names = [action.cell, *node.bound, *{each.cell for each in find(node, WordRead)}]
            _require(len(set(names)) == len(names), "an invoke that uses one cell twice")
            _require(not any(around.cells[name].fed for name in names), "a fed cell in an invoke")
            _require(isinstance(action, Start) or not action.when, "an invoke with a guard")
            _require(cell.kind != "outlet" and not find(node, During), "no such invoke")
            if cell.kind == "instance":
                _require(node.static == bool(around.duration(action)), "the wrong kind of invoke")
        case Par():
            _require_apart(node.arms, around, lockstep=node.static)
        case Rendezvous():
            pairs = (isinstance(p, Par) and len(p.arms) == 2 and not p.static for p in node.phases)
            _require(all(pairs), "not two threads")
        case If() | While():
            # A `with` group is active for as long as the body is.
            bodies = [node.then, node.otherwise] if isinstance(node, If) else [node.body]
            _check_ports(node.condition, [], around)
            held = around.footprint(node.condition)[1]
            _require(not (held and held & around.footprint(Seq(tuple(bodies)))[1]), "a conflict")
            _require(not find(node.condition, During), "a timing guard in a condition")
            _require(not (isinstance(node, If) and node.static) or is_plain(node.condition), "with")
        case Stopwatch():
            reads, drives = around.footprint(node.body)
            _require(node.cell not in reads | drives, "a stopwatch's register in use")
        case Wired(continuous=True):
            _check_continuous(node.body)
    if isinstance(node, Control):
        around.latency(node)


def _check_group(group: Enable, around: Surroundings) -> None:
    first, cell = group.first, around.cells[group.first.cell]
    actions = [first, *group.also, *group.then]
    _check_ports(group, actions, around)
    _require(len({action.cell for action in actions}) == len(actions), "a conflict")
    _require(not find(group, During), "a timing guard in a dynamic group")
    for action in (first, *group.then):
        guarded = isinstance(action, Write) and action.when
        _require(not guarded and around.cells[action.cell].kind != "outlet", "no `done` to await")
    _require(not group.also or (isinstance(first, Write) and not group.then), "repeated writes")
    if cell.kind == "instance":
        callee = around.components[cell.prototype]
        _require(callee.timing == "dynamic" and not callee.bindable and not cell.inline, "no `go`")
    if group.held and group.then:
        _require(len(group.then) == 1 and around.duration(first), "a cell that starts again")
    _require(
        not group.hinted or (group.held and around.duration(first)), "a hint that may be false"
    )


def _check_static_group(group: Timed, around: Surroundings) -> None:
    _check_ports(group, group.actions, around)
    _require(group.latency > 0, "a static group with no cycle")
    _require(all(d.start < d.end <= group.latency for d in find(group, During)), "a bad interval")
    for action in group.actions:
        cell, cycles = around.cells[action.cell], around.duration(action)
        alone = sum(other.cell == action.cell for other in group.actions) == 1
        if isinstance(action, Start):
            _require(alone and cycles and action.at + cycles <= group.latency, "too short a group")
            _require(cell.kind != "instance", "an instance in a static group")
        else:
            _require(alone or (action.when and not action.loose), "a conflict")


def _check_ports(node: Syntax, actions: Sequence[Write | Start], around: Surroundings) -> None:
    """A memory that a group looks into has one address throughout."""
    addresses = defaultdict(set)
    for lookup in find(node, WordRead):
        addresses[lookup.cell].add(lookup.address)
    for action in actions:
        if action.cell in addresses and isinstance(action, Write):
            addresses[action.cell].add(action.address)
    _require(all(len(each) == 1 for each in addresses.values()), "a memory with two addresses")


def _check_continuous(term: Term) -> None:
    _require(not any(isinstance(each, WordRead | During) for each in walk(term)), "not continuous")


def _require_apart(arms: Iterable[Control], around: Surroundings, lockstep: bool) -> None:
    for (_, drives), (reads, also) in permutations(map(around.footprint, arms), 2):
        seen = {name for name in reads if not (lockstep and around.cells[name].kind == "register")}
        _require(not drives & (seen | also), "a race")


def _require(holds: object, otherwise: str) -> None:
    if not holds:
        raise IllDefinedError(otherwise)
