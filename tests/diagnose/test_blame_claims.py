"""Blame is right, or says that it does not know. These run in Icarus, which needs no build."""

import json

import pytest

from farm.calyx import discover_passes
from farm.diagnose.blame import search
from farm.diagnose.blame.control import ControlProgram, required_passes
from farm.toolchain import Budget
from tests.diagnose.planted import (
    ADD_ONE,
    LOOPING,
    NEVER_TWENTY_ONE,
    THREE_READERS,
    failing_case,
    wrapper,
    write_snapshot,
)
from tests.support import farm

WITH_EXTERN = (
    ADD_ONE.replace(
        "component main", 'extern "one.sv" { comb primitive one() -> (out: 32); }\ncomponent main'
    )
    .replace("a = std_reg(32);", "a = std_reg(32); k = one();")
    .replace("32'd1;", "k.out;")
)
ONE = "module one(output logic [31:0] out);\n  assign out = 1;\nendmodule\n"


@pytest.fixture
def case(workspace, tmp_path):
    def case(source, out=8, **options):
        program = write_snapshot(tmp_path, source, out)
        return failing_case(workspace, program, **{"target": "icarus", **options})

    return case


@pytest.fixture
def blame(case, context):
    return lambda *given, **options: search.blame_case(case(*given, **options), context).record


def test_the_control_program_tells_needed_passes_from_optional_ones(
    case, context, compiler, native
):
    control = ControlProgram(case(ADD_ONE, 9), context)
    assert control.passes_without()
    assert control.passes_without("cell-share", "static-promotion", "simplify-static-guards")
    assert all(map(control.needs, ("go-insertion", "reset-insertion", "compile-repeat")))
    assert "compile-repeat" in required_passes(discover_passes(compiler, native))


def test_a_required_pass_whose_removal_hides_a_loop_is_not_named(blame):
    found = blame(LOOPING)
    assert (found.cause, found.passes, found.workaround) == ("unknown", (), None)
    assert found.summary.startswith("no optional pass cures it, and Verilator agrees: the loop")


def test_a_needed_pass_is_not_offered_although_the_compilers_lists_allow_it(
    blame, compiler, tmp_path
):
    script = """case " $* " in
  *" pass-help "*) "$calyx" "$@" | sed '/^- no-opt/s/ go-insertion,//' ;;
  *) exec "$calyx" "$@" ;;
esac"""
    found = blame(LOOPING, calyx=wrapper(compiler, tmp_path / "bin", script))
    assert (found.passes, found.workaround) == ((), None)


def test_a_panic_before_any_pass_is_the_compilers(blame):
    found = blame(
        ADD_ONE.replace("a = std_reg(32);", "a = std_reg(32); wide = std_reg(72);").replace(
            "load[done]", "wide.in = 72'd5; wide.write_en = 1'd1; load[done]"
        )
    )
    assert (found.cause, found.passes) == ("compiler", ())
    assert found.summary.startswith("the compiler is to blame: it crashes; thread")


def test_a_signal_is_the_compilers(blame, compiler, tmp_path):
    script = 'case "$*" in *"-b verilog"*) kill -SEGV $$ ;; esac; exec "$calyx" "$@"'
    found = blame(ADD_ONE, calyx=wrapper(compiler, tmp_path / "bin", script))
    assert found.cause == "compiler"


@pytest.mark.parametrize(
    ("verilog", "name", "cause"),
    [
        (ONE, "cross", "compiler"),
        (ONE.replace("= 1;", "= ;"), "add", "design"),
        (ONE.replace("module one", "module two"), "add", "design"),
    ],
    ids=["keyword", "broken extern", "missing module"],
)
def test_invalid_verilog_is_blamed_on_its_author(blame, tmp_path, verilog, name, cause):
    (tmp_path / "one.sv").write_text(verilog)
    source = WITH_EXTERN.replace("add =", f"{name} =").replace("add.", f"{name}.")
    found = blame(source)
    assert (found.verdict, found.cause) == ("build-error", cause)
    assert "agrees" not in found.summary


def test_a_program_that_calyx_cannot_read_is_not_called_wrong(blame):
    found = blame(ADD_ONE.replace("std_add", "std_adder"))
    assert found.summary.startswith("no pass is to blame: Calyx 0.7.1 cannot read the design; ")


def other_pass_list(compiler, folder, faulty):
    """A compiler without `infer-data-path`, whose Verilog is wrong if the pass `faulty` runs."""
    script = f"""case " $* " in
  *" pass-help "*) "$calyx" "$@" | sed '/^- infer-data-path/d; s/ infer-data-path,//' ;;
  *" infer-data-path "*) echo "Error: Unknown pass: infer-data-path" >&2; exit 1 ;;
  *" -d {faulty} "* | *" -d static-promotion "*) exec "$calyx" "$@" ;;
  *" -b none "* | *" -b calyx "*) exec "$calyx" "$@" ;;
  *" -p {faulty} "*) "$calyx" "$@" | sed "s/32'd1\\b/32'd3/" ;;
  *" -p "*) exec "$calyx" "$@" ;;
  *) "$calyx" "$@" | sed "s/32'd1\\b/32'd3/" ;;
esac"""
    return wrapper(compiler, folder / "bin", script)


@pytest.mark.parametrize("faulty", ["simplify-static-guards", "wire-inliner"])
def test_a_required_pass_of_another_list_is_named_but_not_offered(
    blame, compiler, tmp_path, faulty
):
    found = blame(ADD_ONE, calyx=other_pass_list(compiler, tmp_path, faulty))
    assert (found.passes, found.workaround) == ((faulty,), "-d static-promotion")
    assert not [trial for trial in found.trials if "Unknown pass" in trial.message]


def test_steps_that_could_not_run_are_shown(workspace, compiler, tmp_path):
    script = """case " $* " in
  *" -d "*) echo "Error: no pass can be disabled" >&2; exit 1 ;;
  *) exec "$calyx" "$@" ;;
esac"""
    calyx, program = (
        wrapper(compiler, tmp_path / "bin", script),
        write_snapshot(tmp_path, ADD_ONE, 9),
    )
    options = "--target=icarus", "--runtime=native", "--json", f"--calyx={calyx}"
    run = json.loads(farm("submit", program, *options, home=workspace.home).stdout)["run"]
    shown = farm("blame", run, home=workspace.home).stdout
    assert "could not run the rerun '-d " in shown
    assert "no pass can be disabled" in shown
    farm("report", run, "--html", tmp_path / "page.html", home=workspace.home)
    assert "no pass can be disabled" in (tmp_path / "page.html").read_text()


@pytest.mark.full
def test_a_hang_is_not_rerun_to_its_limit_at_every_step(blame):
    found = blame(
        NEVER_TWENTY_ONE.replace("32'd21", "32'd22"), target="verilator", cycle_limit=20_000_000
    )
    hangs = [trial.cycles for trial in found.trials if trial.verdict == "hang"]
    assert sum(cycles >= 20_000_000 for cycles in hangs) == 3 < len(hangs)
    assert any("reruns beyond" in step for step in found.skipped)


def test_a_cure_is_kept_but_not_claimed_as_the_cause_if_the_time_then_runs_out(case, context):
    state = search.BlameState(case(THREE_READERS, 21), context)
    with Budget(0) as budget:
        state.conclude("pass", "inline is to blame: with -d inline, it passes", passes=("inline",))
        state.attempt("-d comb-prop", state.case)
    found = state.result(budget).record
    assert (found.cause, found.passes, found.complete) == ("unknown", (), False)
    assert found.summary == (
        "the time ran out before a cause was found; so far: with -d inline, it passes"
    )
