"""Each `--json` document and the metrics still have the keys that the release gave them."""

import json
import shutil
import sqlite3
import subprocess
from collections import defaultdict
from contextlib import closing

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.golden import internals
from tests.golden.lab import RUNS
from tests.golden.released import INPUTS, released

pytestmark = pytest.mark.xdist_group("old home")

EXPECTED = released("documents")
NATIVE = ("--runtime", "native")
DENSE = ("dense.json", "--lanes", "2", *NATIVE)
WRONG = RUNS["mismatched"]
QUICK = {
    "runs": ("runs",),
    "show": ("show", WRONG),
    "status": ("status",),
    "run, listing jobs": ("run",),
    "run --dry-run": ("run", "checks.toml", "--dry-run"),
    "history": ("history",),
    "history MODEL": ("history", "dense.json", "--layer", "h"),
    "history MODEL, with an area": ("history", "adder.futil"),
    "history --job": ("history", "--job", "checks"),
    "compare": ("compare", RUNS["passed"], RUNS["hung"]),
    "baseline list": ("baseline", "list"),
    "baseline accept": ("baseline", "accept", RUNS["passed"]),
    "inspect": ("inspect", "dense.json"),
    "board list": ("board", "list", "--offline"),
    "gc": ("gc", "--dry-run"),
    "doctor": ("doctor",),
}
# Each has its exit code first.
WORKING = {
    "submit": (0, "submit", *DENSE),
    "submit, refused": (2, "submit", "missing.onnx"),
    "watch": (1, "watch", WRONG),
    "run": (1, "run", "wrong.toml"),
    "blame": (0, "blame", WRONG),
    "bisect": (0, "bisect", WRONG, "--repo", "compiler", "--good", "HEAD~1", "--build", "true"),
    "passes --run": (0, "passes", "--run", WRONG),
    "area": (0, "area", "adder.futil", *NATIVE),
    "bitstream": (0, "bitstream", *DENSE, "--kind", "pynq-z2", "--projects", "projects"),
    "reduce": (0, "reduce", WRONG, "--time", "60s", "-o", "reduced"),
}
WRONG_JOB = '[[matrix]]\nmodel = "readers.futil"\nruntime = "native"\n[diagnose]\nreduce = false\n'
# The keys of these objects are data, such as the names of passes.
MAPPINGS = ("versions", "counts", "passes", "settings", "files")
JSON_TYPES = {bool: "boolean", str: "string", int: "number", float: "number"}


def key_paths(value, path=""):
    """Each place in a document, with its JSON type unless it holds null."""
    yield path
    if isinstance(value, dict):
        yield f"{path}: object"
        for key, item in value.items():
            is_data = path.rpartition(".")[2] in MAPPINGS
            yield from key_paths(item, f"{path}.{'*' if is_data else key}")
    elif isinstance(value, list):
        yield f"{path}: array"
        for item in value:
            yield from key_paths(item, f"{path}[]")
    elif value is not None:
        yield f"{path}: {JSON_TYPES[type(value)]}"


def write_compiler_history(folder):
    """A repository whose second commit stops switching off the pass that `WRONG` fails by."""
    (script := folder / "bin/calyx").parent.mkdir(parents=True)
    calyx = internals.calyx_release("0.7.1") / "bin/calyx"
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for flags in ("-d comb-prop", ""):
        script.write_text(f'#!/bin/sh\nexec "{calyx}" "$@" {flags}\n')
        script.chmod(0o755)
        for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Change"]):
            subprocess.run([*git, *step], cwd=folder, capture_output=True, check=True)


def document(lab, name):
    shutil.copy(INPUTS / "every_board_key.toml", lab.home / "boards.toml")
    if name == "status":
        # It lists only living workers.
        with closing(sqlite3.connect(lab.home / "farm.sqlite")) as connection:
            connection.executescript("UPDATE workers SET expires = expires + 3600")
    if name in QUICK:
        return lab.document(*QUICK[name])
    (lab.files / "wrong.toml").write_text(WRONG_JOB)
    write_compiler_history(lab.files / "compiler")
    exit_code, *arguments = WORKING[name]
    if name == "submit":
        # The old baseline is of the release's kernel, so a first run sets one.
        lab.result(*arguments)
    return lab.result(*arguments, exit_code=exit_code)


def metrics(lab):
    """The type and the labels of each metric, in a lab that has a sample of every one."""
    shutil.copy(INPUTS / "every_board_key.toml", lab.home / "boards.toml")
    lab.read("board", "drain", "z2")
    (jobs := lab.home / "jobs").mkdir()
    (jobs / "daily.toml").write_text(
        'cron = "@daily"\n[[matrix]]\nmodel = "../../files/adder.futil"\nruntime = "native"\n'
    )
    (jobs / "checks.toml").write_text('time_limit = "1m"\n[[matrix]]\nmodel = "mlp"\n')
    lab.run("run", "daily")
    found = defaultdict(set)
    for family in text_string_to_metric_families(lab.read("metrics")):
        for sample in family.samples:
            found[f"{sample.name} {family.type}"].update(sample.labels)
    return found


def job_cells(lab):
    described = lab.document("run", str(INPUTS / "every_key.toml"), "--dry-run")
    return {"steps": described["steps"], "cells": [cell["cell"] for cell in described["cells"]]}


@pytest.mark.parametrize("name", QUICK | WORKING)
def test_a_document_keeps_its_keys_and_their_types(lab, name):
    new = document(lab, name)
    assert set(EXPECTED["keys"][name]) - set(key_paths(new)) == set(), json.dumps(new, indent=1)


def test_metrics_keep_their_names_types_and_labels(lab):
    old, new = EXPECTED["metrics"], metrics(lab)
    assert {name: sorted(new[name] & set(old[name])) for name in old if name in new} == old


def test_a_job_file_gives_the_cells_that_it_gave(lab):
    """A cell's history and its metrics are found by its label."""
    assert job_cells(lab) == EXPECTED["job file"]
