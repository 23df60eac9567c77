"""Writes a generated program as Calyx source."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from farm.explore.language.primitives import (
    GUARD_COMPARISONS,
    GUARD_OPERATORS,
    RESIZERS,
    SIGNED_OPERATORS,
    UNITS,
    address_bits,
)
from farm.explore.language.rules import Surroundings, inputs_of
from farm.explore.language.tree import (
    ComponentTree,
    Control,
    During,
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
    Rendezvous,
    Repeat,
    Seq,
    Start,
    Stopwatch,
    Tap,
    Term,
    Timed,
    While,
    Wired,
    WordRead,
    Write,
    find,
)

_COLUMNS = 100
_ON = "1'd1"
_LIBRARIES = {
    "core": ("",),
    "binary_operators": (*SIGNED_OPERATORS, "_pipe("),
    "math": ("sqrt(",),
    "memories/comb": ("comb_mem",),
    "memories/seq": ("seq_mem",),
    "sync": ("@sync",),
}
"""Each is imported if the source holds one of these words."""
_OPERANDS = {1: ("in",), 2: ("left", "right"), 3: ("cond", "tru", "fal")}


def calyx_source(specimen: ProgramTree) -> str:
    lines = (line for each in specimen.components for line in _Printer(each, specimen).lines())
    text = "\n".join(lines)
    needed = (name for name, words in _LIBRARIES.items() if any(word in text for word in words))
    return "".join(f'import "primitives/{name}.futil";\n' for name in needed) + text + "\n"


def _block(head: str, lines: Sequence[str]) -> list[str]:
    """On one line if it is short and holds no other block."""
    line = " ".join([head, "{", *lines, "}"])
    if len(line) <= _COLUMNS - 4 and line.count("{") == 1:
        return [line]
    return [f"{head} {{", *(f"  {line}" for line in lines), "}"]


@dataclass
class _Assignments:
    """The body of a group, or the continuous assignments."""

    reuses: bool = False
    """Whether it may take combinational cells that other groups have used."""
    lines: list[str] = field(default_factory=list)
    taken: Counter[str] = field(default_factory=Counter)
    addressed: set[str] = field(default_factory=set)

    def add(self, port: str, source: str, *guards: str) -> None:
        guard = " & ".join(filter(None, guards))
        self.lines.append(f"{port} = {guard} ? {source};" if guard else f"{port} = {source};")

    def by_cell(self) -> list[str]:
        """One line for each cell's assignments."""
        runs = groupby(self.lines, key=lambda line: line.split()[0].partition(".")[0])
        return [" ".join(run) for _, run in runs]


class _Printer:
    """Writes one component. Each term gets the combinational cells that it needs."""

    def __init__(self, component: ComponentTree, specimen: ProgramTree) -> None:
        self._component, self._cells = component, component.cells
        self._around = Surroundings(component.cells, specimen.named)
        self._declarations: list[str] = []
        self._definitions: list[str] = []
        self._continuous = _Assignments()
        self._names: Counter[str] = Counter()
        self._groups: dict[object, str] = {}
        self._reusable: dict[tuple[str, int], str] = {}
        arms = [arm for par in find(component.control, Par) for arm in par.arms]
        self._concurrent = {g for arm in arms for g in (*find(arm, Enable), *find(arm, Timed))}

    def lines(self) -> list[str]:
        component = self._component
        for part in component.parts:
            self._declare(part)
        control = [] if component.timing == "comb" else self._control(component.control)
        inputs = [f"{part.name}: {part.width}" for part in component.of_kind("input")]
        outputs = [f"{part.name}: {part.width}" for part in component.of_kind("output")]
        outputs += [f"{p.name}: {p.width}, {p.name}_en: 1" for p in component.of_kind("outlet")]
        latency = self._around.latency(component.control)
        timing = {"dynamic": "", "comb": "comb ", "static": f"static<{latency}> "}[component.timing]
        head = f"{timing}component {component.name}({', '.join(inputs)}) -> ({', '.join(outputs)})"
        body = _block("cells", self._declarations)
        body += _block("wires", self._definitions + self._continuous.by_cell())
        return _block(head, body + (_block("control", control) if control else []))

    def _declare(self, part: Part) -> None:
        name, wires = part.name, self._continuous
        sizes = (part.width, *part.shape, *map(address_bits, part.shape))
        prototype = {
            "register": f"std_reg({part.width})",
            "net": f"std_wire({part.width})",
            "unit": f"{part.prototype}({part.width})",
            "instance": f"{part.prototype}()",
        }.get(part.kind, f"{part.kind}_d{len(part.shape)}{sizes}" if part.shape else "")
        marks = "@external " * bool(part.contents) + "@inline " * part.inline + "ref " * part.ref
        if prototype:
            self._declarations.append(f"{marks}{name} = {prototype};")
        if part.value:
            self._drive(f"{name}.in" if prototype else name, part.value, wires)
        if part.fed:
            for port, width in ("in", part.width), ("write_en", 1):
                self._declarations.append(f"{port}_{name} = std_wire({width});")
                wires.add(f"{name}.{port}", f"{port}_{name}.out")
        if part.pinned:
            # A cell that reads itself is not dead.
            pin, port = self._cell("std_reg(1)", wires), "done"
            if part.kind == "instance":
                port = self._around.components[part.prototype].of_kind("output")[0].name
            wires.add(f"{pin}.write_en", f"{pin}.done", f"{name}.{port} == {name}.{port}")

    def _name(self, stem: str) -> str:
        self._names[stem] += 1
        return f"{stem}_{self._names[stem]}"

    def _cell(self, prototype: str, body: _Assignments) -> str:
        body.taken[prototype] += 1
        key = prototype, body.taken[prototype]
        if body.reuses and key in self._reusable:
            return self._reusable[key]
        name = self._name(prototype.partition("(")[0].removeprefix("std_"))
        self._declarations.append(f"{name} = {prototype};")
        if body.reuses:
            self._reusable[key] = name
        return name

    def _drive(
        self, port: str, term: Term, body: _Assignments, *guards: str, tap: str = ""
    ) -> None:
        if isinstance(term, Either):
            guard = self._guard(term.condition, body, tap)
            self._drive(port, term.then, body, *guards, guard, tap=tap)
            self._drive(port, term.otherwise, body, *guards, _negated(guard), tap=tap)
        else:
            body.add(port, self._port(term, body, tap), *guards)

    def _connect(
        self, ports: Iterable[str], terms: Iterable[Term], body: _Assignments, tap: str
    ) -> None:
        sources = [self._port(term, body, tap) for term in terms]
        for port, source in zip(ports, sources, strict=True):
            body.add(port, source)

    def _port(self, term: Term, body: _Assignments, tap: str = "") -> str:
        """The port that carries the term's value while `body` is active."""
        match term:
            case Number(cell=False):
                return f"{term.width}'d{term.value}"
            case Number():
                return self._cell(f"std_const({term.width}, {term.value})", body) + ".out"
            case PortRead():
                is_input = self._cells[term.cell].kind == "input"
                return term.cell if is_input else f"{term.cell}.{term.name}"
            case Tap():
                return tap
            case WordRead():
                if term.cell not in body.addressed:
                    body.addressed.add(term.cell)
                    ports = (f"{term.cell}.addr{axis}" for axis in range(len(term.address)))
                    self._connect(ports, term.address, body, tap)
                return f"{term.cell}.read_data"
            case Operation() if term.op not in GUARD_OPERATORS:
                return self._operation(term, body, tap)
            case Wired():
                inner = self._continuous if term.continuous else body
                wire = self._cell(f"std_wire({term.value.width})", inner)
                self._drive(f"{wire}.in", term.value, body, tap=tap)
                return self._port(term.body, inner, f"{wire}.out")
            case Operation() | During():
                term = Either(1, term, Number(1, 1), Number(1, 0))
        wire = self._cell(f"std_wire({term.width})", body)
        self._drive(f"{wire}.in", term, body, tap=tap)
        return f"{wire}.out"

    def _operation(self, term: Operation, body: _Assignments, tap: str) -> str:
        widths = [operand.width for operand in term.operands]
        ports, out, sizes = _OPERANDS[len(widths)], "out", widths[-1:]
        if callee := self._around.components.get(term.op):
            ports = tuple(part.name for part in callee.of_kind("input"))
            out, sizes = callee.of_kind("output")[0].name, []
        elif term.op == "std_bit_slice":
            sizes = [*widths, term.low, term.low + term.width - 1, term.width]
        elif term.op in (*RESIZERS, "std_cat"):
            sizes = [*widths, term.width]
        cell = self._cell(f"{term.op}({', '.join(map(str, sizes))})", body)
        self._connect((f"{cell}.{port}" for port in ports), term.operands, body, tap)
        return f"{cell}.{out}"

    def _guard(self, term: Term, body: _Assignments, tap: str = "") -> str:
        match term:
            case During(start=start, end=end):
                return f"%{start}" if end == start + 1 else f"%[{start}:{end}]"
            case Operation(op="!"):
                return _negated(self._guard(term.operands[0], body, tap))
            case Operation(op=op) if op in GUARD_OPERATORS:
                write = self._port if op in GUARD_COMPARISONS else self._guard
                return "(" + f" {op} ".join(write(each, body, tap) for each in term.operands) + ")"
        return self._port(term, body, tap)

    def _interface(self, action: Write | Start) -> tuple[list[str], str]:
        """The ports that take an action's inputs, and its `go`."""
        cell = self._cells[action.cell]
        if cell.shape:
            ports = [f"addr{axis}" for axis in range(len(cell.shape))]
            ports += ["write_data"] * isinstance(action, Write)
            return ports, "content_en" if cell.kind == "seq_mem" else "write_en"
        if cell.kind == "instance":
            return [p.name for p in self._around.components[cell.prototype].of_kind("input")], "go"
        return (
            (list(UNITS[cell.prototype].inputs), "go") if cell.prototype else (["in"], "write_en")
        )

    def _input(self, name: str, port: str) -> str:
        if self._cells[name].kind == "outlet":
            return name if port == "in" else f"{name}_en"
        return f"{port}_{name}.in" if self._cells[name].fed else f"{name}.{port}"

    def _act(
        self,
        action: Write | Start,
        body: _Assignments,
        go: str = _ON,
        *,
        until: str = "",
        guard: str = "",
    ) -> None:
        """Drives a cell's inputs under `guard`, and its enable with `go`, under `until` too."""
        if isinstance(action, Write) and action.when:
            if action.loose and not find(action.when, During):
                go = self._port(action.when, body)
            elif action.loose:
                until = self._guard(action.when, body)
            else:
                guard = self._guard(action.when, body)
        ports, enable = self._interface(action)
        looked_into = action.cell in body.addressed
        for port, term in zip(ports, inputs_of(action), strict=True):
            if not (looked_into and port.startswith("addr")):
                self._drive(self._input(action.cell, port), term, body, guard)
        if isinstance(action, Write) and enable == "content_en":
            body.add(f"{action.cell}.write_en", _ON, guard)
        body.add(self._input(action.cell, enable), go, guard, until)

    def _group(self, group: Enable | Timed) -> str:
        if group in self._groups and (isinstance(group, Enable) or group.actions):
            return self._groups[group]
        name = self._groups[group] = self._name("g")
        body = _Assignments(self._component.thrifty and group not in self._concurrent)
        for lookup in find(group, WordRead):
            self._port(lookup, body)
        if isinstance(group, Timed):
            head = f"static<{group.latency}> group {name}"
            for action in group.actions:
                guard = ""
                if isinstance(action, Start):
                    end = action.at + (self._around.duration(action) or 0)
                    guard = self._guard(During(action.at, end), body)
                self._act(action, body, guard=guard)
        else:
            cycles = (self._around.duration(group.first) or 0) + len(group.then)
            head = f"group {name}" + f'<"promotable"={cycles}>' * group.hinted
            self._dynamic_group(name, group, body)
        self._definitions += _block(head, body.by_cell())
        return name

    def _dynamic_group(self, name: str, group: Enable, body: _Assignments) -> None:
        dones = [f"{action.cell}.done" for action in (group.first, *group.then)]
        until = "" if group.held else " & ".join(f"!{done}" for done in dones[:-1] or dones)
        self._act(group.first, body, until=until)
        for write in group.also:
            self._act(write, body)
        for write, go in zip(group.then, dones, strict=False):
            self._act(write, body, go)
        for term in group.unused:
            self._port(term, body)
        sure = [w.cell for w in group.also if not w.when and self._cells[w.cell].kind != "outlet"]
        if len(sure) == 1:
            body.add(f"{name}[done]", _ON, dones[0], f"{sure[0]}.done")
        else:
            body.add(f"{name}[done]", dones[-1])

    def _with(self, terms: Sequence[Term]) -> tuple[list[str], str]:
        """The terms' ports, and the `with` clause of the group that computes them."""
        body = _Assignments()
        ports = [self._port(term, body) for term in terms]
        if not body.lines:
            return ports, ""
        name = self._name("comb")
        self._definitions += _block(f"comb group {name}", body.by_cell())
        return ports, f" with {name}"

    def _invoke(self, invoke: Invoke) -> str:
        if invoke in self._groups:
            return self._groups[invoke]
        action, cell = invoke.action, self._cells[invoke.action.cell]
        sources, clause = self._with(inputs_of(action))
        inputs = [f"{p} = {s}" for p, s in zip(self._interface(action)[0], sources, strict=True)]
        if isinstance(action, Write) and cell.kind == "seq_mem":
            inputs.append(f"write_en = {_ON}")
        callee = self._around.components.get(cell.prototype)
        pairs = list(zip(callee.bindable if callee else (), invoke.bound, strict=True))
        refs = ", ".join(f"{part.name} = {name}" for part, name in pairs if part.ref)
        outputs = (f"{p.name} = {n}.in, {p.name}_en = {n}.write_en" for p, n in pairs if not p.ref)
        head = f"{'static ' * invoke.static}invoke {cell.name}{refs and f'[{refs}]'}"
        self._groups[invoke] = f"{head}({', '.join(inputs)})({', '.join(outputs)}){clause};"
        return self._groups[invoke]

    def _condition(self, term: Term) -> str:
        if isinstance(term, Number):
            # `papercut` takes only a cell that is driven, and `comb-prop` would remove a bare wire.
            wire = self._cell("std_wire(1)", self._continuous)
            self._drive(
                f"{wire}.in",
                Operation(1, "std_not", (Number(1, 1 - term.value),)),
                self._continuous,
            )
            return f"{wire}.out"
        (port,), clause = self._with([term])
        return port + clause

    def _control(self, control: Control) -> list[str]:
        marks = "@new_fsm " * getattr(control, "new_fsm", False)
        marks += "static " * getattr(control, "static", False)
        match control:
            case Enable() | Timed():
                return [f"{self._group(control)};"]
            case Invoke():
                return [self._invoke(control)]
            case Seq():
                return _block(f"{marks}seq", self._controls(control.steps))
            case Par():
                return _block(f"{marks}par", self._controls(control.arms))
            case If():
                head = f"{marks}if {self._condition(control.condition)}"
                lines = _block(head, self._control(control.then))
                if control.otherwise != Seq(static=control.static):
                    lines += _block("else", self._control(control.otherwise))
                return lines
            case While():
                marks += "" if control.bound is None else f"@bound({control.bound}) "
                head = f"{marks}while {self._condition(control.condition)}"
                return _block(head, self._control(control.body))
            case Repeat():
                return _block(f"{marks}repeat {control.count}", self._control(control.body))
            case Rendezvous():
                return self._rendezvous(control)
            case Stopwatch():
                return self._stopwatch(control)

    def _controls(self, controls: Iterable[Control]) -> list[str]:
        return [line for control in controls for line in self._control(control)]

    def _rendezvous(self, control: Rendezvous) -> list[str]:
        threads: tuple[list[str], ...] = [], []
        for at, phase in enumerate(control.phases):
            self._names["@sync"] += 1
            for thread, arm in zip(threads, phase.arms, strict=True):
                thread += [f"@sync({self._names['@sync']});"] * bool(at) + self._control(arm)
        return _block("par", [line for thread in threads for line in _block("seq", thread)])

    def _stopwatch(self, control: Stopwatch) -> list[str]:
        width = self._cells[control.cell].width
        clock = Part(f"clock{width}", "register", width)
        now = PortRead(width, clock.name)
        if clock.name not in self._cells:
            self._cells = {**self._cells, clock.name: clock}
            self._declare(clock)
            tick = Operation(width, "std_add", (now, Number(width, 1)))
            self._act(Write(clock.name, tick), self._continuous)
        elapsed = Operation(width, "std_sub", (now, PortRead(width, control.cell)))
        start, stop = (Timed(1, (Write(control.cell, value),)) for value in (now, elapsed))
        self._concurrent |= {start, stop}
        return self._control(Seq((start, control.body, stop), static=True))


def _negated(guard: str) -> str:
    return f"!({guard})" if guard.startswith(("!", "%")) else f"!{guard}"
