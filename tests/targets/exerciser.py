"""A design that does to its memories whatever a script says, so one build serves many tests.

It never waits for a memory, and folds all that it reads into what it writes. An answer that is
late, stale or misplaced therefore changes the outputs.
"""

import random
from enum import IntFlag, auto

import numpy as np

from farm.design import Design, Memory, Stimulus, poison


class Step(IntFlag):
    HALT = auto()
    READ_NARROW = auto()
    READ_WIDE = auto()
    READ_BYTES = auto()
    WRITE_BYTES = auto()
    READ_BLOCKS = auto()
    WRITE_BLOCKS = auto()
    WRITE_RESULT = auto()
    WRITE_NARROW = auto()
    SPIN = auto()
    UNKNOWN_DATA = auto()
    UNKNOWN_ADDRESS = auto()
    KEEP_SUM = auto()
    HOLD_DONE = auto()


MEMORIES = (
    Memory("script", 64, "input"),
    Memory("narrow", 12, "input"),
    Memory("wide", 1056, "input"),
    Memory("bytes", 8, "free"),
    Memory("blocks", 608, "free"),
    Memory("result", 32, "output"),
)
_DATA = MEMORIES[1:5]
_MASK = (1 << 32) - 1


def _ports(memory):
    name, top = memory.name, memory.width - 1
    return (
        f"  output logic [31:0] {name}_addr0, output logic {name}_content_en,\n"
        f"  output logic {name}_write_en, output logic [{top}:0] {name}_write_data,\n"
        f"  input logic [{top}:0] {name}_read_data, input logic {name}_done,\n"
    )


def _is(*steps):
    return f"(active && |(script_read_data & {sum(steps)}))"


def _access(memory):
    name = memory.name
    read, write = Step[f"READ_{name.upper()}"], Step.__members__.get(f"WRITE_{name.upper()}", 0)
    chunks = " ^ ".join(f"32'({name}_read_data >> {32 * n})" for n in range(memory.chunks))
    return f"""
  logic {name}_was_read;
  always_ff @(posedge clk) {name}_was_read <= {_is(read)};
  wire [31:0] {name}_term = {name}_done && {name}_was_read ? {chunks} : 0;
  assign {name}_addr0 = {_is(Step.UNKNOWN_ADDRESS)} ? 'x : script_read_data[39:16];
  assign {name}_content_en = {_is(read, write)};
  assign {name}_write_en = {_is(write)};
  assign {name}_write_data = {{{memory.chunks}{{sum}}}};"""


DESIGN = Design(
    f"""module main(
{"".join(map(_ports, MEMORIES))}
  input logic clk, input logic reset, input logic go, output logic done
);
  logic [31:0] next, sum;
  logic held;
  wire active = script_done;
  assign done = {_is(Step.HALT)} || held;
  assign script_addr0 = {_is(Step.SPIN)} ? next - 1 : next;
  assign script_content_en = go && !done;
  assign script_write_en = 0;
  assign script_write_data = 0;
  {"".join(map(_access, _DATA))}
  assign result_addr0 = script_read_data[63:40];
  assign result_content_en = {_is(Step.WRITE_RESULT)};
  assign result_write_en = result_content_en;
  assign result_write_data = {_is(Step.UNKNOWN_DATA)} ? 'x : sum;
  always_ff @(posedge clk) begin
    if (reset || done) next <= 0;
    else if (go) next <= script_addr0 + 1;
    if (reset || done && !{_is(Step.KEEP_SUM)}) sum <= 1;
    else if (active) sum <= sum * 5 + {" + ".join(f"{m.name}_term" for m in _DATA)};
    held <= !reset && (held || {_is(Step.HOLD_DONE)});
  end
endmodule
""",
    MEMORIES,
    ports=True,
)


def stimulus(steps, words=8, results=1, cycle_limit=100_000, waves=None):
    """Each step is (flags, address in the data memories, address in the result)."""
    script = [int(flags) | address << 16 | result << 40 for flags, address, result in steps]
    images = {memory.name: poison(memory, words) for memory in _DATA}
    images["script"] = np.array(script, np.uint64).view(np.uint32).reshape(-1, 2)
    images["result"] = poison(MEMORIES[-1], results)
    return Stimulus(images, cycle_limit, seconds=60, waves=waves)


def simple(*steps, halt=Step.HALT, **options):
    """The steps, and then what a correct design does: fill its output and halt."""
    return stimulus([*steps, (Step.WRITE_RESULT, 0, 0), (halt, 0, 0)], **options)


BROKEN_RULES = {
    "bounds": (simple((Step.READ_WIDE, 8, 0)), "used address 8 of wide, which has 8 words"),
    "bad write": (simple((Step.WRITE_BLOCKS, 9, 0)), "used address 9 of blocks, which has 8 words"),
    "input": (simple((Step.WRITE_NARROW, 3, 0)), "wrote to address 3 of the input narrow"),
    "gap": (simple(results=3), "left 2 of the 3 words of result unwritten, the first at address 1"),
    "x address": (
        simple((Step.READ_BYTES | Step.UNKNOWN_ADDRESS, 0, 0)),
        "used an unknown (X) address of bytes",
    ),
    "x output": (
        simple((Step.WRITE_RESULT | Step.UNKNOWN_DATA, 0, 1), results=2),
        "left unknown (X) bits in 1 of the 2 words of result, the first at address 1",
    ),
    "done": (simple(halt=Step.HALT | Step.HOLD_DONE), "kept done high after go fell"),
    "late write": (
        simple(halt=Step.HALT | Step.WRITE_BYTES),
        "wrote to bytes after done, while go was low",
    ),
}
"""Scripts that the four-state bench stops, each with its fault."""


def random_stimulus(seed, count, words, results=37):
    """Addresses repeat, creep and leap, which gives hits, misses and reads after writes."""
    chance, address, steps = random.Random(seed), 0, []
    for number in range(count):
        flags = sum(
            chance.choice(choices)
            for choices in (
                (0, Step.READ_NARROW),
                (0, Step.READ_WIDE),
                (0, Step.READ_BYTES, Step.WRITE_BYTES),
                (0, Step.READ_BLOCKS, Step.WRITE_BLOCKS),
            )
        )
        address += chance.choice((0, 0, 1, -1, words // 2, -words // 2, chance.randrange(words)))
        if number >= count - results or chance.random() < 0.2:
            flags |= Step.WRITE_RESULT
        steps.append((flags, address % words, number % results))
    return stimulus([*steps, (Step.HALT, 0, 0)], words, results)


def expected(given):
    """The last contents of the written memories, and the cycles."""
    images = {name: image.copy() for name, image in given.images.items()}
    total, pending = 1, 0
    for word in images["script"].view(np.uint64).ravel().tolist():
        flags, address, term = Step(word & 0xFFFF), word >> 16 & 0xFFFFFF, 0
        for memory in _DATA:
            if flags & Step[f"READ_{memory.name.upper()}"]:
                term += int(np.bitwise_xor.reduce(images[memory.name][address]))
        if flags & Step.WRITE_BYTES:
            images["bytes"][address] = total & 0xFF
        if flags & Step.WRITE_BLOCKS:
            images["blocks"][address] = total
        if flags & Step.WRITE_RESULT:
            images["result"][word >> 40] = total
        total, pending = (total * 5 + pending) & _MASK, term
    return {name: images[name] for name in ("bytes", "blocks", "result")}, len(images["script"])


def assert_exact(execution, given):
    images, cycles = expected(given)
    assert (execution.status, execution.fault, execution.cycles) == ("done", "", cycles)
    assert execution.images.keys() == images.keys()
    for name, image in images.items():
        np.testing.assert_array_equal(execution.images[name], image, err_msg=name)
