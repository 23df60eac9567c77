"""The faults that generated programs found. Each test holds while the pinned Calyx has its fault.

Run this file to rewrite `programs/` from the recorded examples and docs/upstream-faults.md.
"""

import re
import tempfile
from pathlib import Path

import pytest

from farm.artifacts import Workspace
from farm.execute import open_context
from farm.explore.programs.batches import explained
from farm.explore.programs.faults import MAIN, PROGRAM_FAULTS, RELEASE
from farm.explore.programs.findings import report_on
from farm.explore.programs.rig import open_rig, write_case
from farm.toolchain import resolve_compiler
from tests.support import ROOT

HERE = Path(__file__).parent / "programs"
RECORDED = list({fault.name: fault for fault in PROGRAM_FAULTS}.values())
PINNED = [fault for fault in RECORDED if RELEASE in fault.compilers]


def write_tests(folder, compiler, context):
    page = (ROOT / "docs/upstream-faults.md").read_text()
    for fault in RECORDED:
        row = re.search(rf"^\| `{fault.name}` \| (.*?) \|", page, re.MULTILINE)
        assert row, f"{fault.name} is not in docs/upstream-faults.md"
        compilers = " and ".join(fault.compilers).replace(MAIN, f"main at {MAIN[:9]}")
        title = f"`{fault.culprit}`: {fault.name}"
        report = report_on(title, compilers, fault.example, [row[1]], fault.name)
        (folder / f"{fault.name}.md").write_text(report)
        write_case(fault.example, compiler, context, folder / fault.name)


def test_each_example_fails_and_is_recognized_as_its_own_fault(context, compiler):
    with open_rig(context, "native", compiler) as (rig, _, _):
        # Some faults depend on the order of a hash map, and show only in some compiles.
        failed, waiting = {}, dict(enumerate(fault.example for fault in PINNED))
        for _ in range(30):
            for number, seen in zip(
                [*waiting], rig.observe([*waiting.values()], compiler), strict=True
            ):
                if not seen.passed:
                    failed[number] = waiting.pop(number), seen
        assert [PINNED[number].name for number in waiting] == []
        names = {PINNED[f.number].name: f.fault for f in explained(failed, rig, compiler)}
    assert names == {fault.name: fault.name for fault in PINNED}


@pytest.mark.parametrize("fault", RECORDED, ids=lambda fault: fault.name)
def test_an_example_is_small_and_one_detour_is_enough(fault):
    assert fault.example.source.count("\n") <= 40
    avoided = fault.avoided(fault.example)
    assert avoided != fault.example
    assert fault.avoided(avoided) == avoided


def test_the_tests_for_calyx_are_the_recorded_examples(context, compiler, tmp_path):
    write_tests(tmp_path, compiler, context)
    written, kept = ({p.name: p.read_text() for p in at.iterdir()} for at in (tmp_path, HERE))
    assert written == kept


if __name__ == "__main__":
    HERE.mkdir(exist_ok=True)
    for old in HERE.iterdir():
        old.unlink()
    with tempfile.TemporaryDirectory() as home, open_context(Workspace(Path(home))) as opened:
        write_tests(HERE, resolve_compiler(), opened)
