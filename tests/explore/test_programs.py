"""Generated Calyx programs: their answers, and what the hunt makes of a compiler's faults."""

import json
from contextlib import suppress
from pathlib import Path
from random import Random

import pytest
from msgspec import structs

from farm.calyx import discover_passes
from farm.execute import LocalExecutor, run_plan
from farm.explore import run_programs
from farm.explore.language.features import PROGRAM_FEATURES, features_of
from farm.explore.language.interpreter import interpret
from farm.explore.language.primitives import IllDefinedError
from farm.explore.language.simplification import simplifications, tidied
from farm.explore.language.tree import (
    ComponentTree,
    During,
    Enable,
    Number,
    Operation,
    Par,
    Part,
    PortRead,
    ProgramTree,
    Repeat,
    Seq,
    Start,
    Stopwatch,
    Timed,
    While,
    WordRead,
    Write,
)
from farm.explore.programs import batches
from farm.explore.programs.batches import program_case
from farm.explore.programs.faults import PROGRAM_FAULTS, avoiding
from farm.explore.programs.reduction import request_for
from farm.explore.programs.rig import ProgramCase, open_rig, write_case
from farm.plan import make_plan
from farm.toolchain import resolve_compiler
from farm.verdict import Verdict
from tests.diagnose.planted import faulty_unless_off, with_faulty_primitive, wrapper
from tests.support import farm

A, B = PortRead(8, "a"), PortRead(8, "b")
FAULTS = {fault.name: fault for fault in PROGRAM_FAULTS}


def program(*steps, static=False):
    parts = (
        Part("out", "comb_mem", 8, (3,), contents=(7, 8, 9)),
        Part("a", "register", 8),
        Part("b", "register", 8),
        Part("div", "unit", 8, prototype="std_div_pipe"),
    )
    return ProgramTree((ComponentTree("main", parts, Seq(steps, static)),))


def put(cell, value, **options):
    return Write(cell, Number(8, value) if isinstance(value, int) else value, **options)


def store(value, at=0):
    return Write("out", value, (Number(2, at),))


def plus(left, right):
    return Operation(8, "std_add", (left, Number(8, right)))


def test_the_writes_of_one_cycle_see_the_old_values():
    steps = Enable(put("a", 1), (put("b", 2),)), Enable(put("a", B), (put("b", A),))
    answer = interpret(program(*steps, Enable(store(A)), Enable(store(B, 2))))
    assert (answer.memories, answer.latency) == ({"out": (2, 8, 1)}, None)


def test_static_threads_run_in_lockstep_and_take_their_cycles():
    counts = Repeat(3, Timed(2, (put("a", plus(A, 1)),)), static=True)
    looks = Timed(5, (structs.replace(store(A), when=During(4, 5)),))
    timed = Stopwatch("b", Par((counts, looks), static=True))
    steps = Timed(1, (put("a", 10),)), timed, Timed(1, (store(B, 1),))
    answer = interpret(program(*steps, static=True))
    assert (answer.memories, answer.latency) == ({"out": (14, 7, 9)}, 10)


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        (Enable(store(B)), "nothing wrote"),
        (Enable(store(A, 3)), "outside its memory"),
        (Par((Enable(put("a", 2)), Enable(store(A)))), "race"),
        (Enable(store(WordRead(8, "out", (Number(2, 1),)))), "two addresses"),
        (Timed(2, (put("a", 1, when=During(0, 2)), put("a", 2, when=During(1, 2)))), "two writes"),
        (Enable(Start("div", (A, Number(8, 0)))), "division by zero"),
        (While(Operation(1, "std_eq", (A, A)), Enable(put("b", 1))), "too long"),
        (
            While(Operation(1, "std_lt", (A, Number(8, 3))), Enable(put("a", plus(A, 1))), 3),
            "bound",
        ),
        (Seq((Enable(put("b", 1)),), static=True), "dynamic control inside static"),
    ],
)
def test_a_program_without_one_right_answer_is_refused(step, reason):
    with pytest.raises(IllDefinedError, match=reason):
        interpret(program(Enable(put("a", 1)), step))


@pytest.fixture(scope="module")
def varied():
    """A few programs, clear of the known faults, that have every feature between them."""
    left = {case: features_of(case.specimen) for case in map(clear_case, range(150))}
    # An empty statement is itself the construct of a known fault.
    chosen, missing = [], set(PROGRAM_FEATURES) - {"empty-control"}
    while missing:
        chosen.append(best := max(left, key=lambda case: len(left[case] & missing)))
        assert left[best] & missing, f"no program has {missing}"
        missing -= left.pop(best)
    return chosen + [case for case, features in left.items() if "static-main" in features][:3]


def clear_case(number):
    return avoiding(PROGRAM_FAULTS, program_case(1, number))


@pytest.fixture(scope="module")
def unoptimized(compiler, native):
    """`-p no-opt` cannot compile a `repeat`, so every other optional pass is switched off."""
    optional = discover_passes(compiler, native).optional
    needed = "compile-repeat", "compile-sync-without-sync-reg"
    return tuple(f"-d {name}" for name in optional if name not in needed)


def test_a_seed_gives_the_same_programs_again():
    first, again, other = ([program_case(s, n).source for n in range(3)] for s in (5, 5, 6))
    assert first == again
    assert len({*first, *other}) == 6


def test_every_simplification_is_refused_or_can_be_printed(varied):
    random, printed = Random(0), 0
    for case in varied:
        for _, make in random.sample(list(simplifications(case.specimen)), 25):
            with suppress(IllDefinedError):
                if variant := make():
                    smaller = ProgramCase(tidied(variant))
                    printed += bool(smaller.answer and smaller.source)
    assert printed > 10 * len(varied)


def test_the_interpreter_agrees_with_unoptimized_calyx_in_icarus(
    varied, unoptimized, context, compiler
):
    cases = [avoiding(PROGRAM_FAULTS, ProgramCase(each.specimen, unoptimized)) for each in varied]
    with open_rig(context, "native", compiler) as (rig, _, _):
        outcomes = rig.observe(cases, compiler)
    assert [seen.message for seen in outcomes] == [""] * len(cases)
    timed = [(c.answer.latency, seen.cycles) for c, seen in zip(cases, outcomes, strict=True)]
    assert sum(latency == cycles for latency, cycles in timed) >= 3


@pytest.mark.full
def test_the_interpreter_agrees_with_unoptimized_calyx_in_verilator(
    varied, unoptimized, context, compiler, tmp_path
):
    for each in varied[:-2]:
        case = avoiding(PROGRAM_FAULTS, ProgramCase(each.specimen, unoptimized))
        write_case(case, compiler, context, tmp_path / "reduced")
        request = structs.replace(request_for(case, tmp_path, "native"), target="verilator")
        result = run_plan(make_plan(request, context.workspace, compiler), context).result
        assert result.verdict is Verdict.PASS, result.message


@pytest.fixture
def hunt(context, monkeypatch, tmp_path):
    def run(cases, calyx=None, base=None, runtime="native", **options):
        monkeypatch.setattr(batches, "program_case", lambda seed, number, *_: cases[number])
        compiler = resolve_compiler(calyx and str(calyx))
        options |= {"cases": len(cases), "folder": tmp_path / "found", "runtime": runtime}
        return run_programs(
            LocalExecutor(context), 0, None, compiler=compiler, base=base, **options
        )

    return run


def subtracting(value):
    difference = Operation(8, "std_sub", (A, Number(8, 3)))
    steps = (
        Enable(put("a", value)),
        Enable(put("b", 4)),
        Enable(store(B, 1)),
        Enable(store(difference)),
    )
    return ProgramCase(program(*steps))


ADDING = ProgramCase(program(Enable(put("a", 1)), Enable(store(plus(A, 2)))))


def test_a_known_fault_is_listed_with_its_test_and_passing_cases_are_not_stored(hunt, workspace):
    fault = FAULTS["promotion-stale-done"]
    before = set(workspace.artifacts.root.glob("objects/*/*"))
    found = hunt([ADDING, fault.example, subtracting(9), fault.example])
    (finding,) = found.findings
    assert (found.verdict, found.passed) == (Verdict.PASS, 2)
    assert (finding.known, finding.cases) == (fault.name, (1, 3))
    assert Path(finding.folder, "reduced.futil").read_text() == fault.example.source
    assert {"while", "ref-cells"} < set(found.uncovered_features)
    assert "inline" in found.uncovered_passes
    assert "group2invoke" not in found.uncovered_passes
    assert len(set(workspace.artifacts.root.glob("objects/*/*")) - before) <= 2


def test_a_loop_in_one_program_fails_no_other(context, compiler):
    cases = [ADDING, FAULTS["ref-done-loop"].example]
    with open_rig(context, "native", compiler) as (rig, _, _):
        assert [seen.passed for seen in rig.observe(cases, compiler)] == [True, False]
        assert [seen.passed for seen in rig.observe(cases[::-1], compiler)] == [False, True]


def test_a_batch_runs_in_containers_too(hunt, docker_runtime):
    found = hunt([ADDING, subtracting(9), FAULTS["inline-with"].example], runtime="docker")
    assert (found.passed, [finding.known for finding in found.findings]) == (2, ["inline-with"])


def test_a_fault_is_not_excused_for_a_compiler_that_is_not_known_to_have_it(compiler):
    fault, other = FAULTS["promotion-stale-done"], structs.replace(compiler, release="", digest="0")
    assert fault.is_known_in(compiler)
    assert not fault.is_known_in(other)
    assert not fault.is_known_in(structs.replace(other, commit="1" * 40))


def test_a_known_fault_does_not_hide_another_in_the_same_program(context, compiler, tmp_path):
    """The program has a known fault's construct, and switching off that fault's pass cures it."""
    edit = "s/assign out = left - right/assign out = left + right/"
    faulty = resolve_compiler(faulty_unless_off(compiler, tmp_path, "static-promotion", edit))
    stale = Enable(put("b", 1)), Enable(put("b", 2), then=(store(B, 2),))
    case = ProgramCase(program(*stale, subtracting(9).specimen.main.control))
    with open_rig(context, "native", faulty) as (rig, _, _):
        (failure,) = batches.explained({0: (case, *rig.observe([case], faulty))}, rig, faulty)
    assert failure.fault == ""
    assert failure.case == FAULTS["promotion-stale-done"].avoided(case) != case


def test_a_planted_fault_is_reduced_blamed_confirmed_and_grouped(
    hunt, compiler, workspace, tmp_path
):
    faulty = faulty_unless_off(compiler, tmp_path, "infer-data-path", "s/^std_sub #/std_add #/")
    found = hunt([subtracting(9), ADDING, subtracting(20)], faulty)
    (finding,) = found.findings
    assert (found.verdict, finding.known) == (Verdict.MISMATCH, None)
    assert (finding.passes, sorted(finding.cases)) == (("infer-data-path",), [0, 2])
    source = Path(finding.folder, "reduced.futil").read_text()
    assert (source.count("group"), source.count("std_sub"), source.count("std_reg")) == (1, 1, 0)
    assert "Verilator's verdict is mismatch" in Path(finding.folder, "report.md").read_text()
    sound = structs.replace(finding.request, calyx=None)
    assert farm(*sound.command().split()[1:], home=workspace.home).returncode == 0


@pytest.mark.full
def test_only_what_the_base_gets_right_is_a_regression(hunt, compiler, tmp_path):
    change = with_faulty_primitive(compiler, tmp_path / "change", "std_sub", " - ", " + ")
    shared = FAULTS["inline-with"].example
    found = hunt([ADDING, shared, subtracting(9)], change, base=compiler)
    assert (found.verdict, found.unchanged) == (Verdict.MISMATCH, 1)
    assert [finding.cases for finding in found.findings] == [(2,)]
    assert [finding.cases for finding in found.shared] == [(1,)]


def test_a_slower_compiler_passes_with_its_cycles(hunt, compiler, tmp_path):
    script = '[ "$3" = pass-help ] || set -- "$@" -d static-promotion\nexec "$calyx" "$@"'
    slower = wrapper(compiler, tmp_path, script)
    found = hunt([subtracting(9)], slower, base=compiler)
    (cycles,) = found.cycles
    assert found.verdict is Verdict.PASS
    assert cycles.change > cycles.base


def test_a_compiler_that_never_ends_fails_the_program(context, compiler, tmp_path, monkeypatch):
    monkeypatch.setattr("farm.explore.programs.rig._PATIENCE_SECONDS", (0.1, 0.1))
    stuck = resolve_compiler(wrapper(compiler, tmp_path, '[ "$1" = --version ] || sleep 600'))
    with open_rig(context, "native", stuck) as (rig, _, _):
        (seen,) = rig.observe([ADDING], stuck)
    assert (seen.symptom.verdict, "did not finish" in seen.message) == (Verdict.BUILD_ERROR, True)


def test_the_command_prints_an_exploration(workspace):
    arguments = "--programs", "--cases", 4, "--seed", 1, "--runtime", "native", "--json"
    done = farm("explore", *arguments, home=workspace.home)
    found = json.loads(done.stdout)
    assert (done.returncode, found["verdict"], found["cases"]) == (0, "pass", 4)
