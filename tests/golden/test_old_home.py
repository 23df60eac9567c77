"""A home that the release left in the middle of its work opens whole, and the work goes on."""

import json
import re
import time
from contextlib import contextmanager
from urllib.request import ProxyHandler, build_opener

import pytest

from farm import api
from tests.golden.lab import RUNS
from tests.golden.released import released, within

pytestmark = pytest.mark.xdist_group("old home")

EXPECTED = released("old_home")
FINISHED = ["passed", "snapshot", "mismatched", "hung", "cancelled", "job cell done"]
UNFINISHED = ["killed", "queued design", "queued cocotb", "job cell running"]
DENSE = ("dense.json", "--lanes", "2", "--runtime", "native")


def findings(run):
    """What a run found, without what depends on the machine or the moment."""
    result = api.show(run)
    fields = ("verdict", "cycles", "compared", "mismatches", "stressed", "baseline_key")
    return {
        "verdict": result.verdict,
        "layers": {
            layer.name: {field: getattr(layer, field) for field in (*fields, "baseline_cycles")}
            for layer in result.layers
        },
        "outputs": outputs(run),
    }


def outputs(run):
    return {name: [str(a.dtype), a.tolist()] for name, a in api.outputs(run).items()}


@contextmanager
def server(lab):
    """Yields a function that gets a route's media type and text."""
    (jobs := lab.home / "no jobs").mkdir()
    with lab.start("serve", "--port", "0", "--jobs", str(jobs)) as process:
        try:
            found = filter(None, (re.search(r"http://127\.0\.0\.1:\d+", x) for x in process.stderr))
            address, opener = next(found)[0], build_opener(ProxyHandler({}))

            def get(route):
                with opener.open(address + route, timeout=60) as response:
                    return response.headers.get_content_type(), response.read().decode()

            yield get
        finally:
            process.terminate()
            process.communicate()


@pytest.mark.parametrize("name", FINISHED)
def test_a_finished_run_is_shown_as_it_was_stored(lab, name):
    (row,) = lab.stored("SELECT document FROM results WHERE run = ?", RUNS[name])
    stored = json.loads(row["document"])
    assert within(stored, lab.document("show", RUNS[name])) == stored
    assert stored["verdict"] in lab.read("show", RUNS[name])


def test_every_run_is_listed_and_no_unfinished_one_passes(lab):
    stored = [run["id"] for run in lab.stored("SELECT id FROM runs ORDER BY number DESC")]
    assert [run["run"] for run in lab.document("runs")] == stored
    live = [RUNS[name] for name in UNFINISHED]
    assert {run["run"] for run in lab.document("status")["runs"]} == set(live)
    assert {api.show(run).verdict for run in live} == {"incomplete"}


@pytest.mark.parametrize("name", ["passed", "job cell done"])
def test_a_finished_run_gives_its_outputs(lab, name):
    assert outputs(RUNS[name]) == EXPECTED["outputs"][name]


def test_a_run_keeps_what_was_attached_to_it(lab):
    page = lab.read("report", RUNS["mismatched"], "-o", "-")
    for text in ("comb-prop is to blame", "Reduced case", "the first bad commit is"):
        assert text in page
    (series,) = lab.document("history", "adder.futil")["series"]
    assert within(EXPECTED["area"], series["points"][0]["area"]) == EXPECTED["area"]


def test_a_worker_finishes_what_was_queued_or_killed(lab):
    lab.run("worker", "--until-idle", FARM_WORKER_TIMEOUT="4s")
    for name in UNFINISHED:
        assert findings(RUNS[name]) == EXPECTED["findings"][name], name


def test_watching_a_run_whose_worker_is_gone_finishes_it(lab):
    assert lab.result("watch", RUNS["killed"])["verdict"] == "pass"
    assert findings(RUNS["killed"]) == EXPECTED["findings"]["killed"]


def test_a_cancelled_run_is_retried(lab):
    assert lab.result("retry", RUNS["cancelled"])["run"] == RUNS["cancelled"]
    assert findings(RUNS["cancelled"]) == EXPECTED["findings"]["cancelled"]


def test_a_wrong_snapshot_is_blamed_on_its_pass(lab):
    blame = lab.result("blame", RUNS["mismatched"])
    assert (blame["cause"], blame["passes"]) == ("pass", ["comb-prop"])
    assert blame["workaround"] == "-d comb-prop"


def test_a_hung_layer_is_blamed_on_its_limit(lab):
    blame = lab.result("blame", RUNS["hung"])
    assert (blame["layer"], blame["verdict"], blame["cause"]) == ("h", "hang", "limit")


def test_a_run_of_the_new_kernel_says_that_the_old_baseline_did_not_judge_it(lab):
    (baseline,) = lab.stored("SELECT * FROM baselines WHERE run = ?", RUNS["passed"])
    result = lab.result("submit", *DENSE)
    (layer,), notice = result["layers"], result["notices"][-1]
    assert layer["baseline_cycles"] is None
    assert notice.startswith("the cycles were not judged")
    assert notice.endswith(f"h {baseline['cycles']} -> {layer['cycles']}")
    assert lab.stored("SELECT * FROM baselines WHERE run = ?", RUNS["passed"]) == [baseline]
    histories = lab.document("history", "dense.json")["series"]
    assert any(
        {RUNS["passed"], result["run"]} <= {p["run"] for p in s["points"]} for s in histories
    )

    again = lab.result("submit", *DENSE)
    assert again["layers"][0]["baseline_cycles"] == layer["cycles"]
    assert again["notices"] == result["notices"][:-1]


def test_a_new_run_is_judged_by_the_old_baseline(lab):
    name, arguments = "snapshot", ("adder.futil", "--runtime", "native")
    (baseline,) = lab.stored("SELECT * FROM baselines WHERE run = ?", RUNS[name])
    result = lab.result("submit", *arguments)
    (layer,) = result["layers"]
    assert layer["baseline_key"] == baseline["key"]
    assert layer["baseline_cycles"] == baseline["cycles"]
    assert [row["run"] for row in lab.document("baseline", "list", arguments[0])] == [RUNS[name]]
    histories = lab.document("history", arguments[0])["series"]
    assert any({RUNS[name], result["run"]} <= {p["run"] for p in s["points"]} for s in histories)


def test_a_known_failure_is_still_known(lab):
    (run,) = lab.stored("SELECT signature FROM runs WHERE id = ?", RUNS["mismatched"])
    lab.result("submit", "readers.futil", "--runtime", "native", exit_code=1)
    (group,) = lab.document("history", "readers.futil")["failures"]
    assert len(group["runs"]) == 2
    assert group["signature"] == run["signature"]


def test_a_server_resumes_the_job(lab):
    with server(lab):
        deadline = time.monotonic() + 600
        while (report := lab.document("history", "--job", "checks"))["state"] != "finished":
            assert time.monotonic() < deadline, report
            time.sleep(0.5)
    (job_run,) = lab.stored("SELECT id FROM job_runs")
    assert (report["job_run"], report["verdict"]) == (job_run["id"], "pass")
    assert [(step["name"], step["verdict"]) for step in report["steps"]] == [("diagnose", "pass")]
    runs = [cell["result"]["run"] for cell in report["cells"]]
    assert runs[:2] == [RUNS["job cell done"], RUNS["job cell running"]]
    assert [findings(run) for run in runs] == EXPECTED["job cells"]


def test_every_route_answers(lab):
    run = RUNS["mismatched"]
    (row,) = lab.stored("SELECT series FROM runs WHERE id = ?", RUNS["passed"])
    (attached,) = lab.stored("SELECT document FROM attachments WHERE kind = 'reduction'")
    reduced = json.loads(attached["document"])["files"]["reduced.futil"]
    routes = {
        "/": ("text/html", "checks"),
        "/jobs/checks": ("text/html", "--seed 3"),
        "/runs": ("text/html", run),
        "/runs?model=readers.futil&verdict=mismatch&before=1000": ("text/html", run),
        "/runs?job=checks": ("text/html", RUNS["job cell done"]),
        f"/runs/{run}": ("text/html", "comb-prop"),
        f"/runs/{run}.json": ("application/json", "mismatch"),
        f"/runs/{run}/files/{reduced}": ("text/plain", "component main"),
        "/history": ("text/html", "dense.json"),
        f"/history/{row['series']}?layer=h": ("text/html", RUNS["passed"]),
        "/metrics": ("text/plain", "farm_runs{"),
        "/healthz": ("text/plain", "ok"),
    }
    with server(lab) as get:
        for route, (media_type, text) in routes.items():
            answer = get(route)
            assert answer[0] == media_type, route
            assert text in answer[1], route
        assert json.loads(get(f"/runs/{run}.json")[1]) == lab.document("show", run)
