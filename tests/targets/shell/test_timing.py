"""Fmax, from nextpnr's report and through the real tools."""

import json

import pytest

from farm.design import Design, Memory
from farm.errors import BuildError, UnsupportedError
from farm.fpga import nextpnr

FREE, GATED = "posedge $glbnet$clk$TRELLIS_IO_IN", "posedge shell.core_clk"
TOO_MANY_PRODUCTS = """
module main(input logic clk, reset, go, output logic done,
  output logic [0:0] x_addr0, output logic x_content_en, x_write_en,
  output logic [287:0] x_write_data, input logic [287:0] x_read_data, input logic x_done);
  assign {x_addr0, x_content_en, x_write_en, done} = {go, 2'b11, x_done};
  for (genvar i = 0; i < 32; i++)
    assign x_write_data[9*i+:9] = x_read_data[9*i+:9] * x_read_data[9*((i+1)%32)+:9] + go;
endmodule
"""


def path(launch, capture, *wires):
    segments = [{"type": "clk-to-q", "delay": 0.5, "to": {"cell": "start"}}]
    for net, delay in wires:
        end = {"cell": "shell.memory0.row_TRELLIS_FF_Q_3"}
        segments.append({"type": "routing", "delay": delay, "net": net, "to": end})
    return {"from": launch, "to": capture, "path": segments}


def longest(*paths):
    return nextpnr.longest_path(json.dumps({"critical_paths": paths}).encode())


def test_a_path_between_the_two_clocks_sets_fmax_and_one_from_a_pin_does_not():
    found = longest(
        path(FREE, FREE, ("a", 9.5)),
        path(GATED, FREE, ("shell.core.sum_out[3]", 12), ("shell.core.sum_out_LUT4_A_Z[0]", 7.5)),
        path(GATED, GATED, ("b", 14.5)),
        path("<async>", FREE, ("serial", 99)),
    )
    assert (found.fmax_mhz, found.routing_ns, found.between_clocks) == (50, 19.5, True)
    assert found.through == ("core.sum_out", "memory0.row")


def test_a_design_with_no_timed_path_has_no_fmax():
    with pytest.raises(BuildError, match="nextpnr timed no path"):
        longest(path("<async>", FREE, ("serial", 1)))


@pytest.mark.full
def test_a_design_that_the_device_cannot_hold_is_refused(tmp_path):
    design = Design(TOO_MANY_PRODUCTS, (Memory("x", 288, "free"),), ports=True)
    nextpnr.synthesize(nextpnr.timing_sources(design, None), tmp_path)
    with pytest.raises(UnsupportedError, match=r"needs 32 multipliers, and the ECP5-25k .* has 28"):
        nextpnr.place_and_route(tmp_path)
