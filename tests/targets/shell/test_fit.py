import numpy as np
import pytest
from msgspec import structs

from farm.artifacts import Artifacts
from farm.calyx import compile_program
from farm.design import Memory, Stimulus
from farm.errors import InfrastructureError, UnsupportedError
from farm.execute import compile_design, kernels_of, open_context
from farm.fpga import KINDS, check_fit, design_identity, interpret, lay_out, registers
from farm.fpga.wrapper import BLOCK_RAM_BYTES, plan_caches
from farm.plan import Request, make_plan
from farm.targets import board_capacity
from tests.targets import lookup
from tests.targets.exerciser import DESIGN, simple

Z2 = KINDS["pynq-z2"]


def plan_for(kind, workspace, model, **options):
    request = Request(model=model, runtime="native", **options)
    return make_plan(request, workspace, capacity=board_capacity(kind))


def designs(plan, workspace):
    with open_context(workspace) as context:
        return [compile_design(build, context) for build, _ in kernels_of(plan)]


@pytest.mark.parametrize("name", ["pynq-z2", "kv260"])
def test_vgg16_fits_a_board_with_at_most_four_bitstreams(workspace, name):
    kind = KINDS[name]
    plan = plan_for(kind, workspace, "vgg16")
    kernels = dict(zip(plan.programs, designs(plan, workspace), strict=True))
    assert len(kernels) <= 3, "the known-answer design is the fourth"
    for kernel in kernels.values():
        check_fit(kernel, kind)
    for tile in plan.tiles.values():
        design = kernels[tile.program]
        images = {
            memory.name: np.zeros((binding.words, memory.chunks), np.uint32)
            for memory, binding in zip(design.memories, tile.bindings, strict=True)
        }
        assert lay_out(design, Stimulus(images, 1, 1), kind.arena_bytes).size <= kind.arena_bytes


def test_too_many_lanes_are_refused_before_synthesis(workspace):
    with pytest.raises(UnsupportedError) as refusal:  # noqa: PT012 (either step may refuse)
        plan = plan_for(Z2, workspace, "lenet", layer="fc1", lanes=64)
        check_fit(designs(plan, workspace)[0], Z2)
    assert str(refusal.value) == (
        "the design needs about 256 DSP slices, and a pynq-z2 has 220; "
        "use fewer --lanes, a narrower --format, or no --whole"
    )


def test_a_large_memory_inside_the_design_is_refused(native, compiler, tmp_path):
    design = lookup.design(native, compiler, tmp_path, ports=True, start="peek; keep;")
    check_fit(design, Z2)
    larger = structs.replace(design, verilog=design.verilog.replace(".SIZE(2)", ".SIZE(8388608)"))
    with pytest.raises(UnsupportedError, match="about 768 block RAMs, and a pynq-z2 has 140"):
        check_fit(larger, Z2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"ports": False}, "cannot run a design that holds its own memories"),
        ({"memories": ()}, "has 0 external memories, and the shell serves from 1 to 256"),
        ({"memories": (Memory("bytes", 8, "free", (4,), "comb"),)}, "read without a clock"),
        ({"memories": (Memory("wide", 20_000, "input"),)}, "a word of wide takes 32768 bits"),
        ({"memories": (Memory("other", 8, "input"),)}, "has no signal other_addr0"),
    ],
)
def test_memories_that_the_shell_cannot_serve_are_refused(change, message):
    with pytest.raises(UnsupportedError, match=message):
        check_fit(structs.replace(DESIGN, **change), Z2)


@pytest.mark.parametrize("count", [1, 5, 256])
def test_caches_stay_within_their_share_of_block_ram(count):
    memories = [Memory(f"m{n}", 32 << n % 7, "input") for n in range(count)]
    used = sum(cache.block_rams for cache in plan_caches(memories, Z2)) * BLOCK_RAM_BYTES
    assert Z2.cache_bytes / 2 < used <= Z2.cache_bytes


def test_two_compiles_of_one_program_share_a_bitstream(workspace, native, tmp_path):
    plan = plan_for(Z2, workspace, "lenet", layer="pool1")
    (program,) = plan.programs.values()
    private = Artifacts(tmp_path)
    private.put_file(workspace.artifacts.path(program.source))
    designs = [compile_program(program, plan.compiler, [], native, private, False) for _ in "ab"]
    assert design_identity(designs[0], Z2) == design_identity(designs[1], Z2)


def test_memories_larger_than_the_arena_are_refused():
    with pytest.raises(UnsupportedError, match=r"take 1\.5 MiB, and the board has 1\.0 MiB; run"):
        lay_out(DESIGN, simple(words=4096), 1 << 20)


@pytest.mark.parametrize(
    ("status", "message"),
    [(0xFFFFFFFF, "registers make no sense"), (1, "the board returned 0 of the 32 bytes of bytes")],
)
def test_a_garbled_answer_is_the_fault_of_the_board(status, message):
    report = dict.fromkeys(registers.REPORT, 0) | {registers.STATUS: status}
    with pytest.raises(InfrastructureError, match=message):
        interpret(DESIGN, lay_out(DESIGN, simple(), 1 << 20), report, {}, 0)
