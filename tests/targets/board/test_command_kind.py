import sys

import pytest

from farm.targets import known_answer_design
from farm.targets.board.examination import known_answer_stimulus, wrong_answer
from farm.toolchain.install import toolchain_folder
from tests.support import ROOT
from tests.targets.board.bench import failure_of, processes_under, wait_until
from tests.targets.exerciser import DESIGN, Step, assert_exact, random_stimulus, simple

pytestmark = [pytest.mark.xdist_group("boards"), pytest.mark.timeout(300)]

EXAMPLE = [
    *("env", f"PATH={toolchain_folder() / 'bin'}", sys.executable),
    str(ROOT / "boards/agent/example_command.py"),
]


@pytest.fixture
def run(first, declare, tmp_path):
    def run(command, design=None, given=None, **changes):
        target = declare(first.declaration(kind="command", command=command, power=[], **changes))
        design, given = design or known_answer_design(), given or known_answer_stimulus()
        return target.run(design, target.build(design, tmp_path), given, tmp_path)

    return run


def test_the_example_script_runs_a_design(run):
    given = random_stimulus(1, 200, words=16)
    assert_exact(run(EXAMPLE, DESIGN, given), given)
    assert wrong_answer(run(EXAMPLE)) == ""
    assert run(EXAMPLE, DESIGN, simple((Step.SPIN, 0, 0), cycle_limit=50)).status == "hang"


def writing(result):
    return f"echo '{result}' > \"$0/result.json\""


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("echo no cable; exit 4", "sh ended with status 4 (no cable); check the board"),
        ("true", "the board's script wrote no result.json; correct the script"),
        (
            writing('{"status": "ok", "cycles": 1}'),
            "the board's script wrote a wrong result.json "
            "(Invalid enum value 'ok' - at `$.status`); correct the script",
        ),
        (
            writing('{"status": "done", "cycles": 1}'),
            "the board's script wrote 0 of the 16384 bytes of answer.out; correct the script",
        ),
        (
            writing('{"status": "done", "cycles": 1, "fault": "bad address"}'),
            "the board's script gave a fault with the status 'done'; correct the script",
        ),
        (
            writing('{"status": "done", "cycles": 99999}'),
            "the known-answer design hung; check the board",
        ),
        (
            writing('{"status": "hang", "cycles": 9}'),
            "the known-answer design hung; check the board",
        ),
    ],
)
def test_a_broken_script_is_no_failure_of_the_design(run, script, reason):
    assert failure_of(run, ["sh", "-c", script]) == (
        f"board first: it is quarantined: {reason}, then run `farm board check first`"
    )


def test_a_script_and_its_children_end_at_the_deadline(run, first):
    script = ["sh", "-c", "trap '' TERM; sleep 1000 & sleep 1000"]
    message = failure_of(lambda: run(script, timeouts={"job": 0.2, "stall": 0.5}))
    assert "the job passed its time limit of 0.2 s" in message or "was killed" in message
    wait_until(lambda: "sleep" not in [each.info["name"] for each in processes_under(first.folder)])
