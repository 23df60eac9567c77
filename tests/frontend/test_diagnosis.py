"""Blame, reduction, bisection and exploration, where a front end writes the Calyx."""

import json
import shlex
import sys
from itertools import count
from pathlib import Path

import pytest

from farm.diagnose import blame_case
from farm.diagnose.reduction.files import copy_artifacts
from farm.diagnose.reduction.reducer import reduce_case
from farm.errors import InputError
from farm.execute import LocalExecutor
from farm.explore import run_exploration
from farm.explore.networks import case_family
from farm.jobs import read_job
from farm.models import save_graph
from tests.diagnose.planted import failing_case, with_faulty_primitive
from tests.frontend.helpers import EXAMPLE, editing, one_op, request, script
from tests.jobs.helpers import GitRepository, write_job
from tests.support import farm

UNSIGNED = "std_sgt", "std_gt"


def case_of(workspace, model, command, **options):
    return failing_case(workspace, "m", model, front_end=command, target="icarus", **options)


@pytest.mark.full
def test_blame_tells_a_fault_of_the_front_end_from_one_of_calyx(
    workspace, context, compiler, tmp_path
):
    model = one_op("nn.relu", (6,))
    theirs = blame_case(case_of(workspace, model, editing(tmp_path, *UNSIGNED)), context).record
    assert theirs.cause == "front-end"
    assert theirs.summary.startswith("the front end `python -S gen.py` is to blame: no optional")

    calyx = with_faulty_primitive(compiler, tmp_path, "std_sgt", "left > right", "left < right")
    ours = blame_case(case_of(workspace, model, "example", calyx=str(calyx)), context).record
    assert (ours.cause, ours.primitives) == ("primitive", ("std_sgt",))
    assert ours.summary.endswith("so Calyx is at fault, and not the front end `example`")


@pytest.mark.full
def test_a_wrong_layer_shrinks_as_far_as_the_front_end_still_gets_it_wrong(
    workspace, context, tmp_path
):
    command = editing(tmp_path, "std_sadd", "std_ssub", "job['memories'][0]['shape'][-1] > 2")
    reduced = reduce_case(case_of(workspace, one_op("add", (4, 6), (6,)), command), context, 600)
    record = reduced.record
    assert (record.confirmed, record.before.elements, record.after.elements) == (True, 54, 7)
    assert record.command.startswith("farm submit reduced.json ")
    assert {"reduced.futil", "reduced.json", "layer/job.json"} <= record.files.keys()
    report = workspace.artifacts.text(record.files["report.md"])
    assert report.startswith("# The front end `python -S gen.py`: mismatch")


def test_a_crash_is_blamed_and_reduced_with_no_calyx_at_all(workspace, context, tmp_path):
    body = "assert job['memories'][0]['shape'][0] < 2, 'no batches'\nexample['main'](folder)"
    case = case_of(workspace, one_op("nn.relu", (4, 3)), script(tmp_path, body))
    blame = blame_case(case, context).record
    assert (blame.cause, blame.trials) == ("front-end", ())
    assert blame.summary.endswith("exited with status 1: AssertionError: no batches")

    record = reduce_case(case, context, 600).record
    assert (record.confirmed, record.summary) == (True, "reduced to 1 op (nn.relu), 4 elements")
    copy_artifacts(record.files, workspace.artifacts, tmp_path / "out")
    job = json.loads((tmp_path / "out/layer/job.json").read_text())
    assert job["memories"][0]["shape"] == [2, 1]
    assert "no batches" in (tmp_path / "out/front-end.log").read_text()


@pytest.mark.full
def test_a_job_follows_and_bisects_a_front_ends_branch(workspace, tmp_path):
    source, sound = GitRepository(tmp_path / "my generator"), EXAMPLE.read_text()
    source.commit({"source.py": sound, ".gitignore": "built.py\n"})
    save_graph(one_op("nn.relu", (6,)), tmp_path / "relu.json")
    run = f"{shlex.quote(sys.executable)} -m built"
    job = write_job(
        tmp_path,
        f"""
        [[matrix]]
        model = "relu.json"
        front_end = "mine"
        target = "icarus"
        runtime = "native"

        [front_ends.mine]
        repository = "my generator"
        build = "cp source.py built.py"
        command = "{run}"
        """,
    )

    def document(*arguments, status):
        store = str(workspace.artifacts.root)
        done = farm(*arguments, "--json", home=tmp_path / "home", FARM_STORE=store)
        assert done.returncode == status, done.stdout + done.stderr
        return json.loads(done.stdout)

    first = document("run", job, status=0)
    assert first["steps"][0]["name"] == "front end mine"
    good = source.commit({"notes": "1"})
    culprit = source.commit({"source.py": sound.replace(*UNSIGNED)}, "Compare without a sign")
    source.commit({"notes": "2"})
    (cell,) = document("run", job, status=1)["cells"]
    assert cell["result"]["command"] == first["cells"][0]["result"]["command"]
    assert cell["bisection"]["commit"] == culprit
    failed = cell["result"]["run"]
    assert document("bisect", failed, status=0)["commit"] == culprit
    by_hand = ["--repo", source.path, "--good", good, "--front-end", f"{sys.executable} source.py"]
    assert document("bisect", failed, *by_hand, status=0)["commit"] == culprit


def test_a_jobs_command_names_files_beside_the_job(tmp_path):
    (tmp_path / "gen.py").touch()
    text = '[[matrix]]\nmodel = "mlp"\nfront_end = ["circt", "python3 gen.py fast"]\nfill_in = true'
    cells = read_job(write_job(tmp_path, text)).cells
    assert [cell.request.front_end for cell in cells] == [
        "circt",
        f"python3 {tmp_path}/gen.py fast",
    ]
    assert cells[1].label == "mlp --front-end 'python3 gen.py fast' --fill-in"
    with pytest.raises(InputError, match=r"job.toml:3.*fix the quotes"):
        read_job(write_job(tmp_path, text.replace("fast", "'fast")))
    with pytest.raises(InputError, match="no cell uses the front end spare"):
        read_job(write_job(tmp_path, text + '\n[front_ends.spare]\nrepository="."\ncommand="x"'))


@pytest.mark.full
def test_random_layers_find_a_fault_and_pass_over_what_is_declined(context, tmp_path):
    command = editing(tmp_path, "std_sadd", "std_ssub")
    base = request(command)

    def suits(seed):
        nodes = next(case_family(seed, 0, base, ())).model().graph.nodes
        return sorted(node.op for node in nodes) == ["abs", "add"]

    seed = next(filter(suits, count()))
    found = run_exploration(LocalExecutor(context), seed, None, base=base, cases=1, folder=tmp_path)
    (finding,) = found.findings
    assert (found.verdict, finding.reduced, finding.signature) == (
        "mismatch",
        True,
        "mismatch: add",
    )
    assert Path(finding.folder, "layer/job.json").exists()

    sound = run_exploration(LocalExecutor(context), seed, None, base=request(), cases=1)
    assert (sound.verdict, "abs" in sound.uncovered_ops, "add" in sound.uncovered_ops) == (
        "pass",
        True,
        False,
    )
    none = request(script(tmp_path, "sys.exit(2)"))
    declined = run_exploration(LocalExecutor(context), seed, None, base=none, cases=1)
    assert (declined.verdict, declined.declined) == ("incomplete", 1)
