"""The one reader of Verilog: a design's modules and ports, and the edits that the farm makes."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import lru_cache
from math import prod

from farm.design import Design, Memory
from farm.errors import UnsupportedError

# All up to the word `endmodule`, which is found five times sooner this way than by `.*?`.
_BODY = r"[^e]*(?:e(?!(?<!\we)ndmodule\b)[^e]*)*(?<!\w)"
_MODULE = re.compile(rf"^\s*module\s+(\w+)({_BODY})endmodule\b", re.MULTILINE)
_COMMENT = r"//[^\n]*|/\*.*?(?:\*/|\Z)"
_INPUT = re.compile(r"^\s*input\b[^,;/\n]*?(\w+)\s*[,;]?\s*(?://.*)?$", re.MULTILINE)
_DIRECTED = re.compile(r"\b(in|out)put\s+(?:logic|wire|reg)\s+(?:\[ *(\d+):0\]\s*)?(\w+)")
_STRING = r'"(?P<name>(?:[^"\\\n]|\\.)*)"'
_GAP = re.compile(rf"{_STRING}|\\\S*\s|(?P<gap>(?:\s+|{_COMMENT})+)", re.DOTALL)
_DIRECTIVE = re.compile(r"/[/*]\s*(?:synthesis|synopsys|pragma|xilinx|exemplar)\b", re.IGNORECASE)
_OPENING = r"\$(?:readmem[hb]|fopen)\s*\(\s*"
_FILE_NAME = re.compile(
    rf"{_COMMENT}|(?P<before>`include\s*|{_OPENING}|\{{\s*)?{_STRING}(?P<after>\s*\}})?", re.DOTALL
)
# Everything that reads from outside, but for the farm's own files and Calyx's for the memories.
_OUTSIDE = (
    r'\$(?:readmem[hb]|fopen)\b(?!\s*\(\s*(?:"farm-\w+\.dat"|\{DATA, "/\w+\.dat"\}))'
    r'|`include|\$system\b|"DPI|\$c(?:\d*|pure)\s*\(|`systemc_|\$f(?:getc|gets|scanf|read)\s*\(\s*\d'
)
_OUTSIDE_IN_CODE = re.compile(rf"{_COMMENT}|(?P<read>{_OUTSIDE})|{_STRING}", re.DOTALL)

# These read what Calyx writes, in its layout. A line is found far sooner by `\n` than by `^`.
_GENERATED = "// COMPONENT START"
_PORT = re.compile(r"\b(?:in|out)put\s+(?:(?:logic|wire|reg)\s+)*(?:\[(\d+):0\]\s*)?(\w+)")
_OUTPUT = re.compile(r"\n\s*output logic (?:\[\d+:0\] )?(\w+)")
_WIRE = re.compile(r"\n\s*logic\s+(?:\[(\d+):0\]\s*)?(\w+);")
_WIRES = re.compile(r"\n((?:logic (?:\[\d+:0\] )?\w+;\n)+)")
_INSTANCE = re.compile(r"\n(\w+) (?:# \(\n((?: .*\n)*)\) )?\w+ \(\n((?: .*\n)*)\);")
_PARAMETER = re.compile(r"\.(\w+)\((?:\d+'d)?(\d+)\)")
_CONNECTION = re.compile(r"\.(\w+)\((\w+)\)")
_CONNECTIONS = re.compile(r"\n((?: +\.\w+\(\w+\),\n)+ +\.\w+\(\w+\))$", re.MULTILINE)
_ASSIGNED = re.compile(r"\nassign (\w+)")
_LOADED_ARRAY = re.compile(r'\$readmemh\(\{DATA, "/(\w+)\.dat"\}, ([\w.]+)\);')
_PRIMITIVE_CHECK = re.compile(r"`ifdef VERILATOR(\s+)always_comb\b")
_DRIVER_CHECK = re.compile(
    r"always_(?<!\walways_)(?:comb|ff @\(posedge clk\))(?= begin\s+if\s*\(~\$onehot0)"
)
_MANY_DRIVERS = re.compile(r"\(~\$onehot0\((\{.*?\})\)\)")
_REPORT = re.compile(r"\$(?:error\(|fatal\(\d, )(.*?)\);", re.DOTALL)

# In Verilog by other hands, only plain nets that are declared before any inner scope are known.
_INNER_SCOPE = re.compile(
    r"`if|\b(?:begin|generate|if|for|case|function|task|typedef|struct|union|class)\b"
)
_DECLARATION = re.compile(
    r"\b(?:logic|wire|reg)\b\s*(?:signed\s*)?(?:\[[^\]]*\]\s*)*(\w+(?:\s*,\s*\w+)*)\s*[;=]"
)

_ADDRESS_BITS = 32
_CONVERGENCE_LIMIT = 10_000
"""Rounds of changes in one time step, as in the Verilator target."""
# Icarus takes minutes to compile one event of a few thousand nets.
_NETS_PER_WATCHER = 32
# All the designs of a suite have the same primitives.
_PRIMITIVES_KEPT = 256


def module_bodies(verilog: str) -> dict[str, str]:
    """What stands between each module's name and its `endmodule`, by name."""
    return dict(_MODULE.findall(verilog))


def ports_of(body: str) -> tuple[dict[str, int], dict[str, int]]:
    """The widths of a module's inputs and of its outputs, where they are plain numbers."""
    ports: dict[str, dict[str, int]] = {"in": {}, "out": {}}
    for direction, top, name in _DIRECTED.findall(body.partition(");")[0]):
        ports[direction][name] = int(top or 0) + 1
    return ports["in"], ports["out"]


def instances(body: str) -> Iterator[tuple[str, dict[str, int]]]:
    """The module and the parameters of each cell of a component."""
    for module, parameters, _ in _INSTANCE.findall(body):
        yield module, {name: int(value) for name, value in _PARAMETER.findall(parameters)}


def loaded_arrays(verilog: str) -> dict[str, str]:
    """The path of the array that holds each `@external` memory, within its component."""
    return dict(_LOADED_ARRAY.findall(verilog))


@dataclass(frozen=True)
class MemoryPorts:
    """A memory's signals. A wrapper names them `prefix` + port, so that no user's name clashes."""

    memory: Memory
    prefix: str
    index_bits: tuple[int, ...]

    def signals(self) -> dict[str, int]:
        widths = {f"addr{axis}": bits for axis, bits in enumerate(self.index_bits)}
        if self.memory.kind == "seq":
            widths["content_en"] = 1
        width = self.memory.width
        return widths | {"write_en": 1, "write_data": width, "read_data": width, "done": 1}

    def declarations(self) -> list[str]:
        return [f"wire [{bits - 1}:0] {self.prefix}{s};" for s, bits in self.signals().items()]

    def connections(self) -> list[str]:
        return [f".{self.memory.name}_{s}({self.prefix}{s})" for s in self.signals()]

    def address(self) -> str:
        """A Verilog expression for the word's place in row-major order."""
        shape = self.memory.shape
        terms = [
            f"{self.prefix}addr{axis} * 32'd{prod(shape[axis + 1 :])}"
            for axis in range(len(self.index_bits))
        ]
        return " + ".join(terms).removesuffix(" * 32'd1")

    def index_overflow(self) -> str:
        """A Verilog expression for a bad index that `address` would hide."""
        limits = self.memory.shape if len(self.index_bits) > 1 else (1 << _ADDRESS_BITS,)
        checks = [
            f"{self.prefix}addr{axis} >= {bits}'d{limit}"
            for axis, (bits, limit) in enumerate(zip(self.index_bits, limits, strict=True))
            if limit < 1 << bits
        ]
        return " || ".join(checks) or "1'b0"


def memory_ports(design: Design) -> list[MemoryPorts]:
    """The signals of each of the design's memories, in order."""
    if not (main := module_bodies(design.verilog).get("main")):
        raise UnsupportedError("the design has no module `main`; name its top component `main`")
    header, _, body = main.partition(");")
    signals = _PORT.findall(header) if design.ports else _WIRE.findall(body)
    widths = {name: int(top or 0) + 1 for top, name in signals}
    found = []
    for number, memory in enumerate(design.memories):
        indices = [f"{memory.name}_addr{axis}" for axis in range(len(memory.shape) or 1)]
        if missing := [index for index in indices if index not in widths]:
            raise UnsupportedError(
                f"the design's Verilog has no signal {missing[0]}; "
                f"make {memory.name} an @external memory of `main`"
            )
        found.append(MemoryPorts(memory, f"memory{number}_", tuple(widths[i] for i in indices)))
    return found


def with_files_resolved(
    verilog: str, header: Callable[[str], str | None], data_file: Callable[[str], str | None]
) -> str:
    """Pastes in each include, and renames each other file that a string names.

    `header` gives a file's text and `data_file` its new name, or None if there is no such file. A
    name may reach its use through a macro or a parameter, so any string like a path is tried.
    """

    def resolve(found: re.Match[str]) -> str:
        before, name, after = (found[part] or "" for part in ("before", "name", "after"))
        if not name or before.startswith("{") or (after and not before):
            return found[0]
        line = verilog[verilog.rfind("\n", 0, found.start()) + 1 : found.start()]
        if before.startswith("`include") and "`define" not in line:
            return found[0] if (text := header(name)) is None else f"{text}\n{after}"
        renamed = data_file(name) if before or "." in name or "/" in name else None
        return f'{before}"{renamed or name}"{after}'

    return _FILE_NAME.sub(resolve, verilog)


def reads_unknown(verilog: str) -> bool:
    """Whether a build or a run may depend on more than the Verilog and its design's `data`."""
    return bool(re.search(_OUTSIDE, verilog)) and any(
        found["read"] for found in _OUTSIDE_IN_CODE.finditer(verilog)
    )


def in_fixed_order(verilog: str) -> str:
    """Sorts wires and connections, which for `ref` cells Calyx lists in a new order each time."""
    verilog = _WIRES.sub(lambda run: "\n" + "".join(sorted(run[1].splitlines(True))), verilog)
    return _CONNECTIONS.sub(lambda run: "\n" + ",\n".join(sorted(run[1].split(",\n"))), verilog)


def tie_off_undriven(verilog: str) -> str:
    """Drives with 0 each output and cell input that a component leaves undriven."""
    bodies = module_bodies(verilog)

    def complete(module: re.Match[str]) -> str:
        body = module[2]
        if _GENERATED not in body:
            return module[0]
        nets = _OUTPUT.findall(body)
        for primitive, _, connections in _INSTANCE.findall(body):
            ports = _input_names(bodies.get(primitive, ""))
            nets += (net for port, net in _CONNECTION.findall(connections) if port in ports)
        driven = set(_ASSIGNED.findall(body))
        ties = "".join(f"assign {net} = '0;\n" for net in nets if net not in driven)
        return f"\nmodule {module[1]}{body}{ties}endmodule"

    return _MODULE.sub(complete, verilog)


@lru_cache(maxsize=_PRIMITIVES_KEPT)
def _input_names(body: str) -> frozenset[str]:
    return frozenset(_INPUT.findall(body))


def with_clocked_assertions(verilog: str, bench: str) -> str:
    """Checks Calyx's assertions at the edges of the bench's clock, and reports them to the bench.

    They are combinational, so in Icarus a glitch would trip them. No line moves.
    """
    clocked = f"always @(posedge {bench}.clk)"
    verilog = _PRIMITIVE_CHECK.sub(rf"`ifndef SYNTHESIS\1{clocked}", verilog)
    verilog = _DRIVER_CHECK.sub(clocked, verilog)
    # Icarus 13 miscounts the bits of a concatenation in `$onehot0`.
    verilog = _MANY_DRIVERS.sub(r"((\1 & (\1 - 1)) != 0)", verilog)
    report = rf'$fdisplay({bench}.faults, "failed an assertion: ", \1); {bench}.fail;'
    return _REPORT.sub(f"begin if ({bench}.checking) begin {report} end end", verilog)


def with_loop_watchers(verilog: str, bench: str) -> str:
    """Calls the bench's task `unsettled` when a module's nets keep changing in one time step.

    Icarus has no limit of its own, and would spin there for ever. No line moves.
    """

    def watched(module: re.Match[str]) -> str:
        if _GENERATED in (body := module[2]):
            nets = tuple(name for _, name in _WIRE.findall(body))
        else:
            nets = _plain_nets(body)
        watchers = (
            f"time farm_step{at}; always begin farm_step{at} = $time; "
            f"repeat ({_CONVERGENCE_LIMIT}) @({', '.join(nets[at : at + _NETS_PER_WATCHER])}); "
            f"if ($time == farm_step{at}) {bench}.unsettled; end "
            for at in range(0, len(nets), _NETS_PER_WATCHER)
        )
        return f"{module[0].removesuffix('endmodule')}{''.join(watchers)}endmodule"

    return _MODULE.sub(watched, verilog)


@lru_cache(maxsize=_PRIMITIVES_KEPT)
def _plain_nets(body: str) -> tuple[str, ...]:
    code = re.sub(_COMMENT, "", body, flags=re.DOTALL).partition(";")[2]
    declared = _DECLARATION.findall(_INNER_SCOPE.split(code)[0])
    return tuple(re.findall(r"\w+", " ".join(declared)))


def generated_modules(verilog: str) -> str:
    """Only the modules that Calyx wrote for components, without primitives and externs."""
    parts = re.split(r"^(?=module )", verilog, flags=re.MULTILINE)
    return "".join(part for part in parts if _GENERATED in part)


def changed_primitives(verilog: str, trusted: str) -> list[str]:
    """The primitives that the design uses, directly or not, and that `trusted` has otherwise."""
    ours, theirs = module_bodies(verilog), module_bodies(trusted)
    used = (name for name in _used_modules(ours) if _GENERATED not in ours[name])
    return sorted(name for name in used if theirs.get(name, ours[name]) != ours[name])


def without_unused_modules(verilog: str) -> str:
    """The Verilog without the primitives that no component uses, which only cost time to read."""
    used = _used_modules(module_bodies(verilog)) | {"main"}
    return _MODULE.sub(lambda found: found[0] if found[1] in used else "", verilog)


def _used_modules(bodies: dict[str, str]) -> set[str]:
    """The components, and the modules that they name, directly or not."""
    used = {name for name, text in bodies.items() if _GENERATED in text}
    waiting = list(used)
    while waiting:
        code = re.sub(_COMMENT, "", bodies[waiting.pop()], flags=re.DOTALL)
        named = bodies.keys() & set(re.findall(r"\w+", code))
        waiting += named - used
        used |= named
    return used


def with_primitives(verilog: str, trusted: str, names: Collection[str]) -> str:
    """The Verilog, with the named modules taken from `trusted`."""
    theirs = {name: body for name, body in module_bodies(trusted).items() if name in names}
    return _MODULE.sub(
        lambda found: found[0].replace(found[2], theirs.get(found[1], found[2])), verilog
    )


def without_comments(verilog: str) -> str:
    """The text less its layout and its comments, apart from those that speak to a tool."""

    def gap(found: re.Match[str]) -> str:
        if found["gap"] is None or _DIRECTIVE.search(found["gap"]):
            return found[0]
        # A macro's definition ends with its line.
        return "\n" if "\n" in found["gap"] else " "

    return _GAP.sub(gap, verilog).strip()
