"""The top module around a design: it serves or watches the memories, and starts the design.

The clock is its only input. Verilator evaluates again whatever depends on an input at every edge,
so with memories behind inputs the whole datapath would be computed three times a cycle.
"""

from farm.design import Design, Memory

TOP = "farm_top"


def write_wrapper(design: Design) -> str:
    connections = [".clk(clk)", ".reset(!running)", ".go(running)", ".done(done)"]
    lines = []
    for index, memory in enumerate(design.memories):
        if design.ports:
            lines += _serve(index, memory)
            connections += [f".{memory.name}_{port}(m{index}_{port})" for port in _PORTS]
        else:
            lines += _watch(index, memory)
    body = "\n  ".join(lines)
    return f"""module {TOP}(input logic clk, output logic running, output logic done);
  // Four edges of reset, as in Calyx's own testbench.
  logic [3:0] waking = 0;
  always_ff @(posedge clk) waking <= {{waking[2:0], 1'b1}};
  assign running = waking[3];
  {body}
  main dut({", ".join(connections)});
endmodule
"""


_PORTS = ("addr0", "content_en", "write_en", "write_data", "read_data", "done")


def _serve(index: int, memory: Memory) -> list[str]:
    m = f"m{index}"
    whole, rest = divmod(memory.width, 32)
    chunks = [(f"for (n = 0; n < {whole}; n++) ", "n", "[32 * n +: 32]")] * bool(whole)
    chunks += [("", str(whole), f"[{32 * whole} +: {rest}]")] * bool(rest)
    stores = [
        f'{loop}$c("farm::store(", word, ", ", {n}, ", ", 32\'({m}_write_data{bits}), ");");'
        for loop, n, bits in chunks
    ]
    loads = [
        f'{loop}{m}_read_data{bits} <= $c32("farm::load(", word, ", ", {n}, ")");'
        for loop, n, bits in chunks
    ]

    def locate(access: str) -> str:
        return f'word = $c64("reinterpret_cast<QData>(farm::{access}({index}, ", {m}_addr0, "))");'

    return [
        f"logic [31:0] {m}_addr0;",
        f"logic {m}_content_en, {m}_write_en, {m}_done;",
        f"logic [{memory.width - 1}:0] {m}_write_data, {m}_read_data;",
        "always_ff @(posedge clk) begin",
        "  automatic longint word;",
        "  automatic int unsigned n;",
        f"  {m}_done <= running && {m}_content_en;",
        f"  if (!running) {m}_read_data <= 0;",
        f"  else if ({m}_content_en && {m}_write_en) begin",
        f"    {locate('write')}",
        *(f"    {line}" for line in stores if memory.role != "input"),
        f"  end else if ({m}_content_en) begin",
        f"    {locate('read')}",
        *(f"    {line}" for line in loads),
        "  end",
        "end",
    ]


def _watch(index: int, memory: Memory) -> list[str]:
    """Calyx's memories check their own reads. This adds the checks on writes."""
    cell = f"dut.{memory.name}"
    writes = f"{cell}.write_en" + (f" && {cell}.content_en" if memory.kind == "seq" else "")
    address = "64'd0"
    for dimension, extent in enumerate(memory.shape):
        address = f"({address} * 64'd{extent} + 64'({cell}.addr{dimension}))"
    # An inner coordinate can be out of range while the flat address is not.
    outside = " || ".join(
        f"64'({cell}.addr{dimension}) >= 64'd{extent}"
        for dimension, extent in enumerate(memory.shape)
    )
    return [
        f"always_ff @(posedge clk) if (running && {writes}) begin",
        f'  $c("farm::write({index}, ", {address}, ");");',
        f'  if ({outside}) $error("wrote outside a dimension of {memory.name}");',
        "end",
    ]
