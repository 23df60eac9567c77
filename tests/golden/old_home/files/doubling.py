import cocotb
from farm_bench import Bench


@cocotb.test()
async def doubles(dut):
    bench = await Bench.start(dut)
    await bench.write("x", [0, 4])
    await bench.run()
    assert await bench.read("y") == [8]
