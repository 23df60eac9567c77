"""A TVM process that is started before its first question."""

import time
from contextlib import closing

import psutil

from farm.artifacts import Artifacts
from farm.reference import TvmProcess, tvm_started


def servers(artifacts):
    children = (child for child in psutil.Process().children() if child.status() != "zombie")
    return {child.pid for child in children if str(artifacts.root) in child.cmdline()}


def started(artifacts):
    for _ in range(600):
        if found := servers(artifacts):
            return found
        time.sleep(0.05)
    raise AssertionError("TVM did not start")


def test_the_first_to_ask_takes_the_process_over(tmp_path):
    with closing(TvmProcess(artifacts := Artifacts(tmp_path))) as tvm:
        with tvm_started(artifacts):
            early = started(artifacts)
            assert tvm.relax_passes()["FoldConstant"]
        assert servers(artifacts) == early
    assert not servers(artifacts)


def test_a_process_that_nobody_asks_is_ended(tmp_path):
    with tvm_started(artifacts := Artifacts(tmp_path)):
        started(artifacts)
    assert not servers(artifacts)
    assert not list((tmp_path / "scratch").iterdir())
