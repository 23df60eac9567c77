import json

import numpy as np
import pytest

from farm.calyx import FlagChange, Flags, discover_passes
from farm.diagnose import blame_case
from farm.execute import open_context
from farm.graph import GraphBuilder
from farm.models import Model, save_graph
from farm.toolchain import resolve_compiler, runaways_refused
from tests.diagnose.planted import (
    ADD_ONE,
    NEVER_TWENTY_ONE,
    SHARED_TOO_EARLY,
    THREE_READERS,
    doubling,
    failing_case,
    faulty_unless_off,
    with_faulty_primitive,
    wrapper,
    write_snapshot,
)
from tests.support import ROOT, farm


def blame(workspace, model, **options):
    with open_context(workspace) as context:
        return blame_case(failing_case(workspace, model, **options), context).record


def test_the_command_names_comb_prop_and_shows_what_it_did(workspace, tmp_path):
    program = write_snapshot(tmp_path, THREE_READERS, 21)
    submitted = farm("submit", program, "--runtime", "native", "--json", home=workspace.home)
    run = json.loads(submitted.stdout)["run"]

    blamed = farm("blame", run, "--json", "--out", tmp_path / "ir", home=workspace.home)
    assert blamed.returncode == 0, blamed.stderr
    found = json.loads(blamed.stdout)
    assert (found["cause"], found["passes"]) == ("pass", ["comb-prop"])
    assert found["workaround"] == "-d comb-prop"
    assert "-      run.in = 1'd1;" in found["effects"][0]["diff"]
    assert "run.in" in (tmp_path / "ir/12-comb-prop.before.futil").read_text()
    assert "run.in" not in (tmp_path / "ir/12-comb-prop.after.futil").read_text()

    again = farm("blame", run, "--out", tmp_path / "ir", home=workspace.home)
    assert again.returncode == 2
    assert f"--out {tmp_path / 'ir'} is not empty; choose another folder" in again.stderr


@pytest.mark.full
def test_comb_prop_is_named_for_a_convolution_from_outside(workspace, tmp_path):
    program = ROOT.parent / "shared/examples/conv-two-lanes.futil"
    if not program.exists():
        pytest.skip("the outside example conv-two-lanes.futil is not beside this checkout")
    # With every pixel 1 and every weight 1.0, an output counts the taps inside the 14x14 image.
    taps = np.array([2, *[3] * 12, 2])
    sums = np.tile(512 * np.outer(taps, taps).reshape(-1), 2)
    contents = {
        "a": (32, [1] * 100_352),
        "w": (64, [1 << 48 | 1 << 16] * 9216),
        "o": (64, [0] * 392),
    }
    data = {
        name: {
            "data": words,
            "format": {"numeric_type": "bitnum", "is_signed": False, "width": bits},
        }
        for name, (bits, words) in contents.items()
    }
    (tmp_path / "conv.data").write_text(json.dumps(data))
    (tmp_path / "conv.expect").write_text(json.dumps({"o": (sums << 32 | sums).tolist()}))
    files = {"input": str(tmp_path / "conv.data"), "expect": str(tmp_path / "conv.expect")}
    assert blame(workspace, program, **files).passes == ("comb-prop",)


def test_a_wrong_design_is_told_so(workspace, tmp_path):
    found = blame(workspace, write_snapshot(tmp_path, ADD_ONE, 9))
    assert (found.cause, found.passes) == ("design", ())
    assert found.summary == (
        "no optional pass cures it, and Icarus agrees: the design itself is wrong, or what is "
        "expected of it, unless the fault is in a pass that Calyx cannot do without"
    )


@pytest.mark.full
def test_a_design_that_reads_an_unset_memory_makes_the_simulators_disagree(workspace, tmp_path):
    source = ADD_ONE.replace("a = std_reg", "unset = comb_mem_d1(32, 1, 1); a = std_reg")
    source = source.replace("a.in = given.read_data", "unset.addr0 = 1'd0; a.in = unset.read_data")
    found = blame(workspace, write_snapshot(tmp_path, source, 8))
    assert (found.cause, found.passes) == ("simulators", ())


def test_a_design_that_a_check_refuses_blames_no_pass(workspace, tmp_path):
    source = ADD_ONE.replace("load[done] = a.done;", "")
    found = blame(workspace, write_snapshot(tmp_path, source, 8))
    assert (found.verdict, found.cause, found.passes) == ("build-error", "design", ())
    assert found.summary == "no pass is to blame: well-formed refuses the design"


def test_cycles_lost_to_a_flag_name_the_pass_that_was_off(workspace, tmp_path):
    program = write_snapshot(tmp_path, ADD_ONE, 8, cycles=2)
    found = blame(workspace, program, calyx_flags="-d cell-share -d static-promotion")
    assert (found.verdict, found.cause, found.passes) == ("slower", "flags", ("static-promotion",))
    assert found.workaround == "-d cell-share"


@pytest.mark.full
def test_a_pass_that_stopped_working_is_found_by_mixing_compilers(workspace, compiler, tmp_path):
    idle = wrapper(compiler, tmp_path / "idle", 'exec "$calyx" -d static-promotion "$@"')
    found = blame(workspace, write_snapshot(tmp_path, ADD_ONE, 8, cycles=2), calyx=idle)
    assert (found.verdict, found.cause) == ("slower", "compiler")
    assert found.passes == ("static-promotion",)


def test_a_faulty_primitive_is_named(workspace, compiler, tmp_path):
    faulty = with_faulty_primitive(
        compiler, tmp_path / "faulty", "std_sub", "left - right", "left - right + 1"
    )
    source = ADD_ONE.replace("std_add", "std_sub")
    found = blame(workspace, write_snapshot(tmp_path, source, 6), calyx=str(faulty))
    assert (found.cause, found.primitives, found.passes) == ("primitive", ("std_sub",), ())


def test_a_base_takes_the_pinned_releases_place_on_a_worker(workspace, compiler, tmp_path):
    # The expected value needs the base's odd adder, so the pinned release fails the test too.
    base, change = (
        with_faulty_primitive(compiler, tmp_path / name, "std_sub", "left - right", wrong)
        for name, wrong in (("base", "left - right + 10"), ("change", "left - right + 20"))
    )
    program = write_snapshot(tmp_path, ADD_ONE.replace("std_add", "std_sub"), 16)
    options = "--runtime", "native", "--target", "icarus", "--calyx", change, "--json"
    run = json.loads(farm("submit", program, *options, home=workspace.home).stdout)["run"]
    blamed = farm("blame", run, "--base", base, "--queue", "--json", home=workspace.home)
    found = json.loads(blamed.stdout)
    assert (found["cause"], found["primitives"]) == ("primitive", ["std_sub"])
    assert f"from the base ({resolve_compiler(str(base)).name})" in found["summary"]


def test_a_pass_that_loses_a_memory_is_blamed(workspace, compiler, tmp_path):
    faulty = faulty_unless_off(compiler, tmp_path / "c", "group2invoke", "s/given_addr0/gone/g")
    found = blame(workspace, write_snapshot(tmp_path, ADD_ONE, 8), calyx=faulty, target="icarus")
    assert (found.verdict, found.passes) == ("build-error", ("group2invoke",))


@pytest.mark.full
def test_a_pass_that_never_ends_is_named_against_a_base(context, workspace, compiler, tmp_path):
    script = """case " $* " in
  *" -p tdcc "*) exec sleep 600 ;;
  *" -p "* | *" pass-help "* | *" --version "*) exec "$calyx" "$@" ;;
  *) exec sleep 600 ;;
esac"""
    stuck = wrapper(compiler, tmp_path / "stuck", script)
    with runaways_refused(1):
        case = failing_case(
            workspace, write_snapshot(tmp_path, ADD_ONE, 8), calyx=stuck, target="icarus"
        )
    assert blame_case(case, context, base=compiler).record.passes == ("tdcc",)


@pytest.mark.full
def test_a_fault_that_needs_two_passes_off_names_both(workspace, compiler, tmp_path):
    script = """case "$*" in
  *"-d inline"*"-d cell-share"*) exec "$calyx" "$@" ;;
  *) "$calyx" "$@" | sed "s/32'd1\\b/32'd3/" ;;
esac"""
    faulty = wrapper(compiler, tmp_path / "faulty", script)
    found = blame(workspace, write_snapshot(tmp_path, ADD_ONE, 8), calyx=faulty)
    assert (found.cause, found.passes) == ("pass", ("inline", "cell-share"))


@pytest.mark.full
def test_a_hang_is_blamed(workspace, tmp_path):
    found = blame(workspace, write_snapshot(tmp_path, NEVER_TWENTY_ONE, 21), cycle_limit=50_000)
    assert (found.verdict, found.passes) == ("hang", ("comb-prop",))


def test_a_limit_that_is_too_low_is_not_blamed_on_the_farm(workspace):
    found = blame(workspace, "doubling", in_memory=doubling(), lanes=1, cycle_limit=3)
    assert (found.verdict, found.cause, found.passes) == ("hang", "limit", ())
    assert found.summary.startswith("no pass is to blame: --cycle-limit 3 is too low, and y passes")


@pytest.mark.parametrize("runtime", ["native", pytest.param("docker", marks=pytest.mark.full)])
def test_cell_share_is_named_for_a_design_of_a_model(workspace, tmp_path, runtime, request):
    if runtime == "docker":
        request.getfixturevalue("docker_runtime")
    (design := tmp_path / "design.futil").write_text(SHARED_TOO_EARLY)
    found = blame(workspace, "doubling", in_memory=doubling(), design=str(design), runtime=runtime)
    assert (found.layer, found.cause, found.passes) == ("y", "pass", ("cell-share",))
    assert "NODE_ID" not in found.effects[0].diff


@pytest.mark.full
def test_an_option_is_blamed_before_the_passes_that_prepare_for_it(workspace, compiler, tmp_path):
    builder, early = GraphBuilder(), "-x tdcc:early-transitions"
    operands = builder.input("x", (2, 3), "int32"), builder.parameter("w", (2, 3), "int32")
    model = Model("dense", builder.finish(builder.emit("linear", *operands)))
    options = {"in_memory": model, "schedule": "sequential", "whole": True}
    found = blame(workspace, "dense", calyx_flags=early, **options)
    assert (found.cause, found.passes, found.workaround) == ("flags", ("tdcc",), "")

    # This compiler cannot list its passes, and its program imports a component from the library.
    hasty = wrapper(compiler, tmp_path, f'exec "$calyx" "$@" {early}')
    found = blame(workspace, "dense", calyx=hasty, **options)
    assert (found.passes, found.divergence) == (("tdcc",), "tdcc")
    assert found.workaround == "-d static-promotion"
    assert "`pass-help`" in found.skipped[0]


@pytest.mark.full
def test_a_layer_that_is_slower_than_its_baseline_is_blamed(workspace, tmp_path):
    def run(*arguments):
        store = str(workspace.artifacts.root)
        return json.loads(farm(*arguments, "--json", home=tmp_path, FARM_STORE=store).stdout)

    save_graph(doubling(3), model := tmp_path / "doubling.json")
    submit = "submit", model, "--runtime=native", "--schedule=sequential"
    assert run(*submit)["verdict"] == "pass"
    assert run(*submit, "--calyx-flags=-d cell-share -d static-promotion")["verdict"] == "slower"
    found = run("blame", "last")
    assert (found["layer"], found["cause"], found["passes"]) == ("y", "flags", ["static-promotion"])


@pytest.mark.full
def test_a_pass_that_the_run_added_is_named_before_a_later_one(workspace, compiler, tmp_path):
    script = """case " $* " in
  *" -d par-to-seq "* | *" -d static-promotion "*) exec "$calyx" "$@" ;;
  *) "$calyx" "$@" | sed "s/32'd1\\b/32'd3/" ;;
esac"""
    program = write_snapshot(tmp_path, ADD_ONE.replace("load; store;", "par { load; } store;"), 8)
    faulty, flags = wrapper(compiler, tmp_path / "bin", script), "-p validate -p par-to-seq -p all"
    found = blame(workspace, program, calyx=faulty, calyx_flags=flags)
    assert (found.passes, found.alternatives) == (("par-to-seq",), ("static-promotion",))


def test_with_no_time_nothing_is_claimed(context, workspace, tmp_path):
    case = failing_case(workspace, write_snapshot(tmp_path, ADD_ONE, 9))
    found = blame_case(case, context, seconds=0).record
    assert (found.cause, found.passes, found.complete) == ("unknown", (), False)


def test_flags_are_read_as_calyx_reads_them(compiler, native):
    catalog = discover_passes(compiler, native)
    words = ["-p", "validate", "--pass", "post-opt", "-d", "validate", "-x", "tdcc:dump-fsm"]
    flags = Flags(words, catalog)
    assert flags.pipeline == list(catalog.aliases["post-opt"])
    dropped = [change for change in flags.withdrawals() if change.name != "papercut"]
    assert flags.changed([*dropped, FlagChange("inline")]) == (
        "-p validate --pass post-opt -d papercut -d inline"
    )
