"""A small Calyx program with control flow: result[i] = grid[1][columns[i]]."""

import re

import numpy as np

from farm.design import Design, Memory, Stimulus, poison, to_image
from farm.toolchain import run_calyx

_SOURCE = """
import "primitives/core.futil";
import "primitives/memories/seq.futil";
import "primitives/memories/comb.futil";
component main() -> () {
  cells {
    @external columns = seq_mem_d1(2, 4, 3);
    @external grid = seq_mem_d2(40, 3, 3, 2, 2);
    @external result = KIND_mem_d2(40, 1, 4, 1, 3);
    inner = seq_mem_d1(3, 2, 2);
    i = std_reg(3);
    more = std_lt(3);
    next = std_add(3);
  }
  wires {
    group clear { i.in = 3'd0; i.write_en = 1'd1; clear[done] = i.done; }
    comb group test { more.left = i.out; more.right = 3'd4; }
    group choose { columns.addr0 = i.out; columns.content_en = 1'd1; choose[done] = columns.done; }
    group fetch {
      grid.addr0 = 2'd1; grid.addr1 = columns.read_data; grid.content_en = 1'd1;
      fetch[done] = grid.done;
    }
    group store {
      result.addr0 = 1'd0; result.addr1 = i.out; result.write_data = grid.read_data;
      ENABLE result.write_en = 1'd1;
      store[done] = result.done;
    }
    group step {
      next.left = i.out; next.right = 3'd1; i.in = next.out; i.write_en = 1'd1;
      step[done] = i.done;
    }
    group peek { inner.addr0 = 2'd2; inner.content_en = 1'd1; peek[done] = inner.done; }
    group keep { i.in = inner.read_data; i.write_en = 1'd1; keep[done] = i.done; }
  }
  control { seq { START while more.out with test { seq { choose; fetch; store; step; } } } }
}
"""
GRID = np.arange(9).reshape(3, 3) + (1 << 39)


def design(runtime, compiler, folder, *, ports, kind="seq", start="clear;"):
    enable = "result.content_en = 1'd1;" if kind == "seq" else ""
    source = _SOURCE.replace("KIND", kind).replace("ENABLE", enable).replace("START", start)
    for group in ("clear", "peek", "keep"):
        if group not in start:
            source = re.sub(f"group {group} .*", "", source)
    (folder / "lookup.futil").write_text(source)
    flags = ["-p", "external", "--synthesis", "--disable-verify"] if ports else []
    verilog = run_calyx(runtime, compiler, ["lookup.futil", "-b", "verilog", *flags], folder)
    memories = (
        Memory("columns", 2, "input", (4,)),
        Memory("grid", 40, "input", (3, 3)),
        Memory("result", 40, "output", (1, 4), kind),
    )
    return Design(verilog, memories, ports)


def stimulus(columns, waves=None):
    images = {
        "columns": to_image(np.array(columns), 2),
        "grid": to_image(GRID, 40),
        "result": poison(Memory("result", 40, "output"), 4),
    }
    return Stimulus(images, cycle_limit=1000, seconds=1, waves=waves)


def assert_looked_up(execution, columns):
    assert (execution.status, execution.fault) == ("done", "")
    np.testing.assert_array_equal(execution.images["result"], to_image(GRID[1, columns], 40))
