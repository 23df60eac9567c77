import time

import pytest
from msgspec import structs

from farm.errors import InfrastructureError
from farm.fpga import KINDS, design_identity, obtain_bundle, read_manifest, registers
from tests.targets.exerciser import DESIGN, Step, assert_exact, random_stimulus, simple, stimulus
from tests.targets.shell.emulated import BASE, FLIPPED_BIT, SILENCE, SLAVE_ERROR, Emulated

pytestmark = pytest.mark.xdist_group("shell-emulator")

# With no block RAM to spare, the caches are small enough for a short test to thrash them.
KIND = structs.replace(KINDS["emulated"], cache_bytes=0)


@pytest.fixture(scope="module")
def bundle(native, tmp_path_factory):
    return obtain_bundle(DESIGN, KIND, tmp_path_factory.mktemp("an emulator"), native)


@pytest.fixture
def board(bundle, tmp_path):
    with Emulated(DESIGN, bundle, tmp_path) as board:
        yield board


def test_the_shell_says_what_it_holds(board, bundle):
    identity = design_identity(DESIGN, KIND)
    manifest = read_manifest(bundle)
    assert (manifest.identity, manifest.emulated) == (identity, True)
    words = tuple(board.call("read", registers.IDENTITY + 4 * n) for n in range(4))
    assert words == registers.identity_words(identity)
    assert board.call("read", registers.MAGIC) == registers.MAGIC_VALUE
    assert board.call("read", registers.VERSION) == registers.VERSION_VALUE
    assert board.call("read", registers.MEMORIES) == len(DESIGN.memories)
    assert board.call("read", registers.CONTROL) == registers.IDLE


def test_memory_latency_changes_only_the_elapsed_cycles(bundle, tmp_path):
    given, elapsed = random_stimulus(1, 5000, words=4096), set()
    for seed in range(3):
        with Emulated(DESIGN, bundle, tmp_path / str(seed), seed) as board:
            assert_exact(board.run(given), given)
            assert 0 < board.report[registers.STALLS] < board.report[registers.ELAPSED]
            elapsed.add(board.report[registers.ELAPSED])
    assert len(elapsed) == 3


def test_a_run_sees_nothing_of_the_one_before(board):
    for seed, words in enumerate((3, 64, 64, 1001)):
        given = random_stimulus(seed, 1000, words)
        assert_exact(board.run(given), given)


@pytest.mark.parametrize(
    ("given", "fault"),
    [
        (simple((Step.READ_WIDE, 8, 0)), "used address 8 of wide, which has 8 words"),
        (simple((Step.WRITE_BLOCKS, 32, 0)), "used address 32 of blocks, which has 8 words"),
        (simple((Step.WRITE_RESULT, 0, 512)), "used address 512 of result, which has 1 words"),
        (simple((Step.WRITE_NARROW, 3, 0)), "wrote to address 3 of the input narrow"),
        (simple(results=3), "left 2 of the 3 words of result unwritten, the first at address 1"),
    ],
)
def test_misuse_of_a_memory_is_a_fault_and_harms_nothing(board, given, fault):
    execution = board.run(given)
    assert (execution.status, execution.fault) == ("fault", fault)
    assert not board.ddr[board.arena.size :].any()
    assert_exact(board.run(simple()), simple())


def test_the_cycle_limit_is_exact(board):
    assert board.run(simple(cycle_limit=2)).status == "done"
    execution = board.run(simple(cycle_limit=1))
    assert (execution.status, execution.cycles) == ("hang", 1)


def test_a_running_shell_takes_no_settings_and_can_be_stopped(board):
    board.start(stimulus([(Step.SPIN, 0, 0)], cycle_limit=1 << 32))
    board.call("write", registers.ARENA_BASE, 0)
    assert board.call("read", registers.ARENA_BASE) == BASE % 2**32
    assert not board.idle()
    board.call("write", registers.ABORT, 1)
    with pytest.raises(InfrastructureError, match="the run was stopped at its deadline"):
        board.finish()
    assert_exact(board.run(simple()), simple())


@pytest.mark.parametrize("after", [1, 2], ids=["a read", "the last write"])
def test_an_axi_error_is_the_fault_of_the_board(board, after):
    board.call("inject", SLAVE_ERROR, after)
    with pytest.raises(InfrastructureError, match="answered the shell with an AXI error"):
        board.run(simple())
    board.call("inject", 0, 0)
    assert_exact(board.run(simple()), simple())


@pytest.mark.parametrize(
    "setting",
    [(registers.MEMORY_TABLE + 8 * 5, 6 * 4096), (registers.ARENA_BASE, BASE % 2**32 + 64)],
    ids=["a memory after the arena", "an arena off the page"],
)
def test_no_setting_lets_the_shell_out_of_its_arena(board, setting):
    with pytest.raises(InfrastructureError, match="refused a transfer outside its buffer"):
        board.run(simple(), [setting])
    assert board.arena.size == 6 * 4096
    assert not board.ddr[board.arena.size :].any()


def test_the_shell_is_not_idle_while_a_write_is_unanswered(board):
    board.call("inject", SILENCE, 2)
    board.start(simple())
    time.sleep(0.1)
    assert not board.idle()
    board.call("inject", 0, 0)
    assert_exact(board.finish(), simple())


def test_bad_ddr_changes_what_the_design_sees(board):
    given = simple((Step.READ_NARROW, 0, 0), (0, 0, 0))
    good = board.run(given).images["result"]
    board.call("inject", FLIPPED_BIT, 2)
    assert board.run(given).images["result"] != good


def test_a_shell_that_never_ran_has_no_result(board, bundle, tmp_path):
    board.run(simple())
    with Emulated(DESIGN, bundle, tmp_path / "reloaded") as reloaded:
        reloaded.arena, reloaded.ddr = board.arena, board.ddr
        with pytest.raises(InfrastructureError, match="reset or reloaded during the run"):
            reloaded.finish()
