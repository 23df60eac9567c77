"""The manual's commands and examples are run as they are written."""

import json
import os
import re
import shlex
import subprocess
import sys

import click
import msgspec
import numpy as np
import pytest

from farm.calyx import fud
from farm.cli.main import COMMANDS
from farm.cli.main import farm as group
from farm.explore import Exploration, PassMatrix
from farm.gate import GateReport
from farm.store.job_reports import Report
from farm.store.trends import Series
from farm.verdict import AreaReport, Blame, Reduction
from tests.execute.helpers import editing_compiler
from tests.support import FARM, ROOT, farm

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# These are only parsed here. The first few need what a test machine lacks, and the others take
# minutes or never end, so other tests run them at a smaller size.
NOT_RUN = re.compile(
    r"farm bitstream|board:(?!emulated)|~/calyx|my/job"
    r"|vgg16|resnet18|nightly|farm (serve|worker|board emulate|area|explore|gate|passes(?! --run))"
)
INTERNAL = {"FARM_BOARD_FOLDER", "FARM_PROFILES"}
DOCUMENTS = (Report, Blame, Reduction, Exploration, PassMatrix, GateReport, Series, AreaReport)
RELAY = """def @main(%x: Tensor[(1, 1, 4, 4), float32], %w: Tensor[(2, 1, 3, 3), float32]) {
  nn.conv2d(%x, %w)
}
"""


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def commands(page):
    lines = "".join(blocks(page, "(?:sh|console)")).splitlines()
    lines = (line.removeprefix("$ ").removeprefix(".venv/bin/") for line in lines)
    return [shlex.split(line, comments=True) for line in lines if line.startswith("farm ")]


def runnable(page):
    written = "".join(blocks(page, "console"))
    return [
        words
        for words in commands(page)
        if not NOT_RUN.search(" ".join(words)) and shlex.join(words[1:]) not in written
    ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_commands_have_their_options(page):
    for link, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", page.read_text()):
        target = page.parent / link if link else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), (link, anchor)
    for words in commands(page):
        command, arguments = group, words[1:]
        while isinstance(command, click.Group):
            command = command.get_command(click.Context(command), arguments.pop(0))
            assert command, words
        # The parser refuses unknown options, and leaves files and values alone.
        command.make_parser(click.Context(command)).parse_args(arguments)


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


def test_one_page_lists_every_command_and_variable():
    page, names = (ROOT / "docs/commands.md").read_text(), []
    for name in COMMANDS:
        command = group.get_command(click.Context(group), name)
        names += [f"{name} {part}" for part in getattr(command, "commands", ())] or [name]
    assert [name for name in names if not re.search(rf"`farm {name}\b", page)] == []
    source = "".join(file.read_text() for file in (ROOT / "farm").rglob("*.py"))
    assert set(re.findall(r'"(FARM_\w+)"', source)) - set(re.findall(r"\w+", page)) == INTERNAL


def fields_of(kind):
    """The names in a record's JSON, at any depth."""
    schemas = msgspec.json.schema(kind)["$defs"]
    schemas.pop("Request", None)  # Its fields are the options of `farm submit`.
    return {name for schema in schemas.values() for name in schema.get("properties", ())}


@pytest.mark.parametrize("kind", DOCUMENTS, ids=lambda kind: kind.__name__)
def test_one_page_has_every_field_of_the_json(kind):
    named = re.findall(r"`(\w+)`", (ROOT / "docs/json.md").read_text())
    assert fields_of(kind) - set(named) == set()


@pytest.fixture
def lab(workspace, tmp_path):
    """A user's folder and home, in which only the builds are not new."""
    environment = {"FARM_STORE": str(workspace.artifacts.root)}

    def run(*arguments, status=0):
        done = farm(*arguments, home=tmp_path / "home", cwd=tmp_path, **environment)
        assert done.returncode == status, (arguments, done.stdout, done.stderr)
        return done.stdout

    return run


@pytest.mark.full
@pytest.mark.parametrize("page", list(filter(runnable, PAGES)), ids=lambda page: page.name)
def test_a_pages_commands_run(page, lab, compiler, tmp_path):
    runs = [json.loads(lab("submit", "lenet", "--json"))["run"] for _ in range(2)]
    if page.name == "diagnosis.md":
        calyx = editing_compiler(tmp_path, compiler, r"left > right", "left < right")
        lab("submit", "lenet", "--layer", "pool2", "--calyx", calyx, status=1)
    if page.name == "cocotb.md":
        (tmp_path / "test_mine.py").write_text(blocks(page, "python")[0])
    if page.name == "models.md":
        for name in ("model.relay", "conv2d.relay"):
            (tmp_path / name).write_text(RELAY)
        image = np.arange(16).reshape(1, 1, 4, 4)
        np.savez(tmp_path / "inputs.npz", x=image)
        data = {"x": fud.Contents(fud.NumberFormat(32, True, 16), image << 16)}
        (tmp_path / "conv2d.relay.data").write_text(fud.dump_data(data))
        lab("export", "model.relay", "model.onnx")
    ids = dict(zip(("3f2a", "9c41"), runs, strict=True))
    for words in runnable(page):
        lab(*(ids.get(word, word) for word in words[1:]))


def test_the_python_example_runs(workspace, tmp_path):
    (example,) = blocks(ROOT / "docs/integration.md", "python")
    example = example.replace("seed=1", 'seed=1, runtime="native"') + "print(scores.shape)"
    places = {"FARM_HOME": str(tmp_path), "FARM_STORE": str(workspace.artifacts.root)}
    printed = subprocess.check_output([sys.executable, "-c", example], env=os.environ | places)
    assert printed == b"(1, 10)\n"


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("farm bis", "plain,bisect"),
        ("farm submit mob", "plain,mobilenet-v2"),
        ("farm submit ./", "file,./"),
        ("farm submit mlp --sch", "plain,--schedule"),
    ],
)
def test_the_shell_completes(typed, offered):
    asked = {
        "_FARM_COMPLETE": "bash_complete",
        "COMP_WORDS": typed,
        "COMP_CWORD": str(typed.count(" ")),
    }
    assert subprocess.check_output([FARM], env=os.environ | asked, text=True).strip() == offered
