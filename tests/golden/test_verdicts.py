"""The same results of tasks earn the same verdict.

A run's wording is pinned too: signatures hold it, so other words would make known failures new.
"""

import json

import pytest

from tests.golden import internals
from tests.golden.released import released

ROWS = released("verdicts")


def plan_and_results(lab, row):
    """A row takes the plan of one of the old home's runs, and may change its tile and layer."""
    plan, results = lab.stored_plan(row["plan"]), dict(row["results"])
    plan["tiles"]["tile-0"] |= row.get("tile", {})
    plan["layers"][0] |= row.get("layer", {})
    if "reference" in row:
        stored = lab.put(json.dumps(row["reference"]).encode())
        results["reference"] = {
            "type": "referenced",
            "reference": stored,
            "seconds": 1.0,
            "reused": False,
        }
    return plan, results


def run_verdict(lab, row):
    result, signature = internals.judge_run(*plan_and_results(lab, row))
    return {
        "verdict": result["verdict"],
        "message": result["message"],
        "signature": signature,
        "layers": {layer["name"]: layer["verdict"] for layer in result["layers"]},
    }


def rerun_verdict(lab, row):
    plan, results = plan_and_results(lab, row)
    verdict, values, cycles = internals.judge_rerun(plan, "tile-0", results["tile-0"])
    return {"verdict": verdict, "about values": values, "about cycles": cycles}


@pytest.mark.parametrize("name", ROWS)
def test_a_run_is_judged_as_it_was(lab, name):
    assert run_verdict(lab, ROWS[name]) == ROWS[name]["run"]


@pytest.mark.parametrize("name", [name for name, row in ROWS.items() if "rerun" in row])
def test_a_rerun_in_diagnosis_is_judged_as_it_was(lab, name):
    assert rerun_verdict(lab, ROWS[name]) == ROWS[name]["rerun"]
