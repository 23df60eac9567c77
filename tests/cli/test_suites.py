"""A suite hides nothing: every test that fails or does not run is in every report."""

import json
from xml.etree import ElementTree

import pytest

from farm.errors import InputError
from farm.plan import make_plan
from tests.execute.helpers import request
from tests.jobs.helpers import command, document, write_adder, write_job

HALVES = [f"half{number}" for number in range(10)]
NOT_RUN = {*HALVES, "orphan", "gone"}
REASONS = ["expected 7, got 42", "expected 8, got 42", "expects nothing", "not the 0 expected"]


@pytest.fixture
def suite(tmp_path):
    suite, elsewhere = tmp_path / "suite", tmp_path / "elsewhere"
    for folder in (suite, elsewhere):
        folder.mkdir()
    for name in ("good", "refused", "slow", "orphan", *HALVES):
        write_adder(suite, name)
    write_adder(suite, "wrong", expected=7)
    write_adder(elsewhere, "far", expected=8)
    (suite / "refused.expect").write_text("{}")
    (suite / "slow.expect").write_text(json.dumps({"cycles": 0, "memories": {"y": [42]}}))
    for name in ("orphan.futil", *(f"{half}.expect" for half in HALVES)):
        (suite / name).unlink()
    for ending in ("futil", "futil.data", "expect"):
        (suite / f"._good.{ending}").write_bytes(b"\0\5\26\7")
    links = {"linked": elsewhere, "linked-too": elsewhere, "loop": ".", "up": "..", "gone": "none"}
    for name, target in links.items():
        (suite / name).symlink_to(target)
    return suite


def reports(name):
    formats = ("--junit", "--markdown", "--html")
    return {option: command("report", name, option, "-").stdout for option in formats}


def assert_all_is_told(texts):
    for kind, text in texts.items():
        assert [part for part in (*REASONS, *NOT_RUN) if part not in text] == [], kind
        assert "._good" not in text
    root = ElementTree.fromstring(texts["--junit"])
    skipped = [case.get("name") for case in root.iterfind(".//testcase[skipped]")]
    assert {name.rpartition(": ")[2] for name in skipped} == NOT_RUN
    assert root.find("testsuite").get("skipped") == str(len(NOT_RUN))


def test_a_run_tells_all(suite):
    result = document("submit", suite, "--runtime", "native", exit_code=1)
    assert {test["name"]: test["verdict"] for test in result["layers"]} == {
        "good": "pass",
        "linked/far": "mismatch",
        "refused": "unsupported",
        "slow": "slower",
        "wrong": "mismatch",
    }
    assert (result["verdict"], set(result["not_run"])) == ("mismatch", NOT_RUN)
    assert_all_is_told(reports(result["run"]) | {"text": command("show", result["run"]).stdout})


def test_a_job_tells_all_and_a_refused_cell_hides_nothing(suite):
    matrix = '[[matrix]]\nmodel = ["missing.futil", "suite"]\nruntime = "native"\n'
    done = command("run", write_job(suite.parent, matrix, "whole-suite"))
    assert done.exit_code == 1
    assert_all_is_told(reports("whole-suite") | {"text": done.stdout})
    assert any(
        all(part in line for part in ("check_verdict", "whole-suite", '"mismatch"} 1'))
        for line in command("metrics", "--no-jobs").stdout.splitlines()
    )


def test_a_test_keeps_its_own_name_beside_a_link_to_it(tmp_path, workspace):
    (tmp_path / "real").mkdir()
    write_adder(tmp_path / "real")
    (tmp_path / "alias").symlink_to("real")
    assert [test.name for test in make_plan(request(tmp_path), workspace).layers] == ["real/adder"]


def test_asking_for_half_a_test_is_refused(suite, workspace):
    with pytest.raises(InputError, match=r"holds no test 'orphan' \(not run: 'orphan'\)"):
        make_plan(request(suite, layer="orphan"), workspace)
