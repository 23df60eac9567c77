"""Uses every documented name of the bench, on a design that adds a tensor to itself."""

import cocotb
from farm_bench import Bench, DesignError


@cocotb.test()
async def every_documented_name_works(dut):
    bench = await Bench.start(dut)
    for name in ("core", "clk", "go", "done", "cycles"):
        getattr(dut, name)
    operand = bench.memories["operand0"]
    assert (operand["role"], operand["width"], operand["words"]) == ("input", 32, 1)
    assert bench.memories["result0"]["role"] == "output"
    first = await bench.read("operand0")

    await bench.write(name="operand0", words=[-3])
    cycles = await bench.run()
    assert cycles == int(dut.cycles.value) > 0
    assert await bench.read(name="result0") == [(1 << 32) - 6]

    await bench.restore(name="operand0")
    assert await bench.read("operand0") == first
    try:
        await bench.run(cycle_limit=1)
    except DesignError:
        await bench.reset()
    else:
        raise AssertionError("one cycle was enough")
    assert await bench.run(cycle_limit=None) == cycles
