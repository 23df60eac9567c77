"""The tutorial is run as it is written, and prints what it shows."""

import os
import re
import subprocess

import pytest

from tests.support import ROOT

TEXT = (ROOT / "docs/tutorial.md").read_text()


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", TEXT, re.MULTILINE | re.DOTALL)


@pytest.mark.full
def test_the_tutorial_leads_from_a_fault_to_its_pass_its_commit_and_a_test(workspace, tmp_path):
    script = "".join(blocks("bash")).replace("~/faulty-calyx", str(tmp_path / "calyx"))
    places = {"FARM_HOME": str(tmp_path / "home"), "FARM_STORE": str(workspace.artifacts.root)}
    done = subprocess.run(
        ["bash", "-ec", script], cwd=ROOT, env=os.environ | places, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    position = 0
    for piece in re.split(r"\.\.\.|\n", "".join(blocks("output"))):
        position = done.stdout.find(piece, position)
        assert position >= 0, (piece, done.stdout)
