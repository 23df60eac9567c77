import json
import shlex
import signal
from pathlib import Path

import psutil
import pytest
from msgspec import structs

from farm.execute import LocalExecutor
from farm.explore import campaign as campaign_module
from farm.explore import trials as trials_module
from farm.explore.networks import RandomNetwork
from farm.explore.recipes import Recipe, Step
from farm.plan import Request, make_plan
from farm.reference import Reference
from farm.verdict import Verdict
from tests.diagnose.planted import with_faulty_primitive, wrapper
from tests.support import farm

REQUEST = Request(model="random", runtime="native")


def case(*ops, sizes=0, settings=(), **options):
    recipe = Recipe("int32", tuple(Step(op, 1) for op in ops), sizes)
    return RandomNetwork(recipe, structs.replace(REQUEST, **options), settings)


@pytest.fixture
def hunt(context, monkeypatch, tmp_path):
    def run(cases, seconds=None):
        for module in (campaign_module, trials_module):
            monkeypatch.setattr(module, "case_family", lambda *_: cases)
        options = {"base": cases[0].request, "cases": len(cases), "folder": tmp_path / "found"}
        return campaign_module.run_exploration(LocalExecutor(context), 0, seconds, **options)

    return run


def test_exact_cases_pass_and_count_as_coverage(hunt, tmp_path):
    found = hunt([case("negative"), structs.replace(case("negative"), data="edges")])
    assert (found.verdict, found.cases, found.passed, found.builds) == (Verdict.PASS, 2, 2, 1)
    assert found.compared > 0
    assert "negative" not in found.uncovered_ops
    assert "nn.conv2d" in found.uncovered_ops
    assert not (tmp_path / "found").exists()


def test_nothing_checked_is_not_a_pass(hunt):
    found = hunt([case("negative")], seconds=0)
    assert (found.verdict, found.cases) == (Verdict.INCOMPLETE, 0)


@pytest.mark.full
def test_a_planted_fault_is_grouped_reduced_and_repeatable(hunt, compiler, workspace, tmp_path):
    path = str(with_faulty_primitive(compiler, tmp_path / "bad", "std_ssub", " - ", " + "))
    cases = [
        case("nn.relu", "negative", "nn.relu", fuse=False, calyx=path, settings=("-d group2seq",)),
        case("negative", "nn.relu", sizes=1, calyx=path, fuse=False, whole=True),
    ]
    found = hunt(cases)
    (finding,) = found.findings
    assert found.verdict is Verdict.MISMATCH
    assert (finding.signature, finding.cases) == ("mismatch: negative (pipelined)", (0, 1))
    assert (finding.settings, finding.known, finding.reduced) == ((), None, True)
    assert Path(finding.folder, "reduced.futil").exists()
    again = farm(*shlex.split(finding.command)[1:], "--json", home=workspace.home)
    (layer,) = json.loads(again.stdout)["layers"]
    assert (layer["verdict"], layer["ops"], layer["compared"]) == ("mismatch", ["negative"], 1)


@pytest.mark.full
def test_a_new_failure_is_not_filed_under_a_known_one(hunt, compiler, tmp_path, monkeypatch):
    early = "-x tdcc:early-transitions"
    script = f"""case " $* " in
      *" {early} "*) "$calyx" "$@" | sed 's/signed(left - right)/signed(left + right)/' ;;
      *) exec "$calyx" "$@" ;;
    esac"""
    path = wrapper(compiler, tmp_path / "bad", script)
    monkeypatch.setattr(campaign_module.Campaign, "_reduce", lambda *_: None)
    # Only the release is excused, and the wrapper stands for one with a second fault.
    monkeypatch.setattr(type(compiler), "name", compiler.name)
    options = {"schedule": "sequential", "settings": (early,), "calyx": path}
    cases = [case(op, **options) for op in ("nn.relu", "negative")]
    found = hunt(cases)
    assert [(finding.cases, finding.known) for finding in found.findings] == [
        ((0,), "early-transitions-static-twice"),
        ((1,), None),
    ]
    assert found.verdict is Verdict.MISMATCH


def test_a_crash_of_the_farm_is_a_find_and_is_cut_down_to_its_op(hunt, monkeypatch):
    def plan(request, workspace, compiler, model):
        if any(node.op == "abs" for node in model.graph.nodes):
            raise KeyError("planted")
        return make_plan(request, workspace, compiler, model)

    monkeypatch.setattr(trials_module, "make_plan", plan)
    (finding,) = hunt([case("negative", "abs")]).findings
    assert finding.message == "the farm crashed: KeyError('planted')"
    saved = json.loads(Path(finding.folder, "case.json").read_text())
    assert [node["op"] for node in saved["nodes"]] == ["abs"]
    assert "Traceback" in Path(finding.folder, "case.log").read_text()


def test_a_tvm_process_that_crashes_is_replaced(context, workspace, compiler):
    def reference(seed):
        request = structs.replace(REQUEST, seed=seed)
        plan = make_plan(request, workspace, compiler, case("negative").model())
        return context.tvm.compute(plan.reference)

    assert isinstance(reference(101), Reference)
    children = psutil.Process().children()
    (child,) = [
        c for c in children if c.status() != "zombie" and "reference.server" in str(c.cmdline())
    ]
    child.send_signal(signal.SIGFPE)
    failure = reference(102)
    assert (failure.verdict, failure.message) == (Verdict.REFERENCE_ERROR, "TVM died on signal 8")
    assert isinstance(reference(103), Reference)


def test_the_command_reports_its_seed_and_counts(workspace):
    done = farm(
        "explore", "--cases=1", "--seed=4", "--runtime=native", "--json", home=workspace.home
    )
    found = json.loads(done.stdout)
    assert (done.returncode, found["verdict"], found["seed"], found["passed"]) == (0, "pass", 4, 1)


def test_a_bad_time_is_refused(workspace):
    done = farm("explore", "--time", "soon", home=workspace.home)
    assert done.returncode == 2
    assert done.stderr == "farm: --time is 'soon'; give a time such as 90s, 30m or 2h\n"
