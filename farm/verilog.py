"""How a design's memories appear in its Verilog, for the wrappers that are generated around it."""

import re
from dataclasses import dataclass
from functools import lru_cache
from math import prod

from farm.design import Design, Memory
from farm.errors import UnsupportedError

_MAIN = re.compile(r"^\s*module\s+main\s*\((.*?)\);", re.MULTILINE | re.DOTALL)
_PORT = re.compile(r"\b(?:in|out)put\s+(?:(?:logic|wire|reg)\s+)*(?:\[(\d+):0\]\s*)?(\w+)")
_ADDRESS_BITS = 32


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
    """In the order of `design.memories`."""
    header = _MAIN.search(design.verilog)
    if not header:
        raise UnsupportedError("the design has no module `main`; name its top component `main`")
    if design.ports:
        widths = {name: int(top or 0) + 1 for top, name in _PORT.findall(header[1])}
    else:
        body = design.verilog[header.end() :].partition("endmodule")[0]
        wires = re.findall(r"^\s*logic\s+(?:\[(\d+):0\]\s*)?(\w+);", body, re.MULTILINE)
        widths = {name: int(top or 0) + 1 for top, name in wires}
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


_MODULE = re.compile(r"^\s*module\s+(\w+)(.*?)^\s*endmodule", re.MULTILINE | re.DOTALL)
_INPUT = re.compile(r"^\s*input\b[^,;/\n]*?(\w+)\s*[,;]?\s*(?://.*)?$", re.MULTILINE)
_OUTPUT = re.compile(r"^\s*output logic (?:\[\d+:0\] )?(\w+)", re.MULTILINE)
_INSTANCE = re.compile(r"^(\w+) (?:# \(\n(?: .*\n)*\) )?\w+ \(\n((?: .*\n)*)\);", re.MULTILINE)
_CONNECTION = re.compile(r"\.(\w+)\((\w+)\)")
_ASSIGNED = re.compile(r"^assign (\w+)", re.MULTILINE)


# Every tile asks, to check that its simulator was built from this very text.
@lru_cache(maxsize=16)
def tie_off_undriven(verilog: str) -> str:
    inputs = {module[1]: set(_INPUT.findall(module[2])) for module in _MODULE.finditer(verilog)}

    def complete(module: re.Match[str]) -> str:
        body = module[2]
        if "// COMPONENT START" not in body:
            return module[0]
        nets = _OUTPUT.findall(body)
        for primitive, connections in _INSTANCE.findall(body):
            ports = inputs.get(primitive, set())
            nets += (net for port, net in _CONNECTION.findall(connections) if port in ports)
        driven = set(_ASSIGNED.findall(body))
        ties = "".join(f"assign {net} = '0;\n" for net in nets if net not in driven)
        return f"\nmodule {module[1]}{body}{ties}endmodule"

    return _MODULE.sub(complete, verilog)
