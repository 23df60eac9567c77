import base64
import re
from contextlib import closing
from html.parser import HTMLParser

import pytest

from farm.plan import Request, make_plan
from farm.report import job_page, run_page
from farm.report.web import charts, pages
from farm.scheduler import JobCell, run_columns
from farm.scheduler.coordinator import Coordinator
from farm.store import StepResult, attach, get_run
from farm.store.job_runs import JobProgress, add_job_run, finish_job_run
from farm.verdict import Difference, DifferenceMap, Verdict, diagnoses
from tests.monitoring.stored import on_both_databases, quarantine, store_area, store_job, store_run
from tests.store.records import layer, queued_run

MARKUP = """<marquee onstart="x">'&?#%{{7*7}}`<marquee>`"""


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self._words = [], []
        self.feed(re.sub(r"(?s)<style>.*?</style>", "", html))
        self.text = " ".join(" ".join(self._words).split())
        self.links = [a[name] for _, a in self.tags for name in ("href", "src") if name in a]

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self._words.append(data)

    def styled(self, name):
        return [a for _, a in self.tags if name in a.get("class", "").split()]


def visit(client, address):
    with client.get(address) as response:
        assert response.status_code == 200, address
        return Page(response.text)


def history_of(database, result):
    with database.read() as connection:
        return f"/history/{get_run(connection, result.run).series}"


@pytest.fixture
def failure(database, lab):
    """A diagnosed mismatch in a job, with markup in every text."""
    wrong = layer(
        MARKUP,
        100,
        Verdict.MISMATCH,
        mismatches=3,
        compared=8,
        error=0.5,
        message=MARKUP,
        reproduce=f"farm submit --layer {MARKUP}",
        log=lab.artifacts.put_bytes(b"first line\n" + b"\xff" * 20_000 + f"log {MARKUP}".encode()),
        difference=Difference(
            tensor=MARKUP, index=(0, 1), expected=1.5, actual=0, expected_raw=98304, actual_raw=0
        ),
        difference_map=DifferenceMap(
            tensor=MARKUP, rows="row", columns="element", counts=((0, 2), (1, 0))
        ),
    )
    with database.write() as connection:
        job_run = add_job_run(connection, MARKUP, cells=1)
    result = store_run(
        database,
        layer("fine", 50),
        wrong,
        request=Request(model=MARKUP, layer=MARKUP, calyx_flags=MARKUP),
        job=JobCell(MARKUP, job_run, f"{MARKUP} --{MARKUP}"),
        message=MARKUP,
        notices=(MARKUP,),
        versions={MARKUP: MARKUP},
    )
    program = lab.artifacts.put_bytes(MARKUP.encode())
    case = {"layer": MARKUP, "verdict": Verdict.MISMATCH, "summary": MARKUP}
    effect = diagnoses.PassEffect(name="comb-prop", position=9, before=program, diff=f"-{MARKUP}")
    size = diagnoses.Size(elements=4, lines=20)
    tried = diagnoses.Revision(commit="abc123", subject=MARKUP, outcome="bad")
    records = {
        "blame": diagnoses.Blame(**case, cause="pass", passes=("comb-prop",), effects=(effect,)),
        "reduction": diagnoses.Reduction(
            **case, before=size, after=size, files={"a.futil": program}
        ),
        "bisection": diagnoses.Bisection(
            **case, commit="abc123", candidates=(), revisions=(tried,)
        ),
    }
    step = StepResult(name=MARKUP, verdict=Verdict.HANG, message=MARKUP, details=(MARKUP,))
    with database.write() as connection:
        finish_job_run(connection, job_run, JobProgress(steps=(step,)))
        for kind, record in records.items():
            attach(connection, result.run, kind, record)
    return result


@on_both_databases
def test_every_link_leads_to_a_page_on_which_text_stays_text(client, database, failure):
    quarantine(database, MARKUP, MARKUP)
    for cycles, flags in ((100, ""), (120, MARKUP)):
        request = Request(model="mlp", calyx_flags=flags)
        run = store_run(database, layer(MARKUP, cycles), request=request, columns={"compiler": "c"})
    store_area(database, run.run)
    waiting, seen = ["/"], set()
    while waiting:
        with client.get(address := waiting.pop()) as response:
            assert response.status_code == 200, address
            assert "default-src 'none'" in response.headers["Content-Security-Policy"]
            if response.mimetype != "text/html":
                assert response.mimetype in ("text/plain", "application/json")
                continue
            page = Page(response.text)
        assert not [tag for tag, a in page.tags if tag in ("marquee", "script") or "onstart" in a]
        new = set(page.links) - seen - {"data:,"}
        assert all(link.startswith("/") for link in new)
        seen |= new
        waiting += new
    assert {link.split("/")[1] for link in seen} >= {"jobs", "runs", "history", "metrics"}


def test_a_failure_shows_where_it_differs_its_log_its_command_and_its_diagnosis(client, failure):
    page = visit(client, f"/runs/{failure.run[:6]}")
    for words in (f"farm submit --layer {MARKUP}", f"log {MARKUP}", "Reference 1.5 98304"):
        assert words in page.text
    for words in ("What comb-prop changed", "Reduced case", "abc123"):
        assert words in page.text
    shades = [(a["d"], float(a["opacity"])) for _, a in page.tags if "opacity" in a]
    assert shades == [("M0 1h1v1h-1z", 0.625), ("M1 0h1v1h-1z", 1)]
    assert [bar["style"] for bar in page.styled("bar")] == ["width: 50.0%", "width: 100.0%"]
    assert "first line" not in page.text
    whole = f"/runs/{failure.run}/files/{failure.layers[1].log}"
    assert whole in page.links
    assert client.get(whole, buffered=True).data.startswith(b"first line")


def test_only_a_runs_own_files_are_served_and_a_lost_one_breaks_no_page(client, lab, failure):
    other = lab.artifacts.put_bytes(b"weights")
    assert client.get(f"/runs/{failure.run}/files/{other}").status_code == 404
    lab.artifacts.path(failure.layers[1].log).unlink()
    assert client.get(f"/runs/{failure.run}/files/{failure.layers[1].log}").status_code == 404
    assert "(the log has left the store)" in visit(client, "/runs/last").text


def test_a_report_needs_no_other_file(database, lab, failure):
    with database.read() as connection:
        run = get_run(connection, failure.run)
    reduced = "data:application/octet-stream;base64," + base64.b64encode(MARKUP.encode()).decode()
    assert Page(run_page(database, lab, run, served=False)).links == ["data:,", reduced]
    assert Page(job_page(database, run.job, run.job_run, served=False)).links == ["data:,"]


def test_the_front_page_is_green_only_if_something_was_checked_and_all_is_well(client, database):
    def banner():
        page = visit(client, "/")
        return page.styled("banner")[0]["class"].split()[1], page.text

    assert banner()[0] == "idle"
    store_job(database, {"mlp": "pass", "lenet": "pass"})
    assert "All 2 checks pass" in banner()[1]
    store_job(database, {"mlp": "pass", "lenet": "infrastructure"})
    assert banner()[0] == "warn"
    assert "The job nightly left 1 cell unchecked." in banner()[1]
    store_job(database, {"mlp": "pass", "lenet": "mismatch"})
    assert banner()[0] == "bad"
    assert "1 of 2 checks failing" in banner()[1]


def test_the_matrix_has_models_down_and_what_varies_across(client, database):
    cells = {"mlp --seed daily": "pass", "mlp --whole --seed daily": "hang"}
    store_job(database, cells | {"lenet --seed daily": "pass"})
    page = visit(client, "/jobs/nightly")
    assert "defaults whole mlp ✓ pass 100 cycles ✕ hang lenet ✓ pass" in page.text
    assert "Every cell has --seed daily" in page.text
    assert "✕ hang new" in page.text


def test_an_emulated_board_is_marked_wherever_its_run_appears(client, database):
    with database.write() as connection:
        cell = JobCell("boards", add_job_run(connection, "boards", cells=1), "mlp")
    request = Request(model="mlp", target="board:bench-1")
    run = store_run(database, layer("fc", 100), request=request, job=cell, target="board:emulated")
    for address in (
        "/",
        "/jobs/boards",
        "/runs",
        "/runs/last",
        "/history",
        history_of(database, run),
    ):
        assert visit(client, address).styled("emulated"), address


@on_both_databases
def test_history_marks_compiler_changes_and_shows_area_beside_cycles(client, database):
    for compiler, cycles in (("old", 100), ("old", 100), ("new", 150)):
        run = store_run(
            database, layer("a", cycles), layer("b", 50), columns={"compiler": compiler}
        )
    store_area(database, run.run)
    store_run(database, layer("a", 7, Verdict.HANG), layer("b", 50), columns={"compiler": "new"})
    page = visit(client, history_of(database, run))
    assert "new changed 200 +33.3% 1,234 567 8 1.5" in page.text
    assert len(page.styled("missing")) == 1
    first, second, third = [a for tag, a in page.tags if tag == "circle"][:3]
    assert float(first["cy"]) == float(second["cy"]) > float(third["cy"])
    change = float(page.styled("compiler")[0]["d"][1:].split()[0])
    assert float(second["cx"]) < change < float(third["cx"])
    assert "new changed 150 +50.0%" in visit(client, history_of(database, run) + "?layer=a").text


def test_fmax_has_its_history_and_a_run_shows_its_path_and_its_loss(client, database):
    for mhz in (62.5, 40):
        (run,) = store_job(database, {"mlp": "pass"})
        store_area(database, run.run, fmax_mhz=mhz)
    history = visit(client, history_of(database, run)).text
    assert "Fmax of the slowest kernel" in history
    assert "1,234 567 8 1.5 62.5" in history
    page = visit(client, f"/runs/{run.run}").text
    assert "Worse than accepted: the kernel of fc: 62.5 -> 40 MHz" in page
    assert "40 25.0 ns, 1.0 in wires sum → <b>" in page


def test_a_run_that_waits_for_a_worker_says_so_and_refreshes(client, database, lab):
    plan = make_plan(Request(model="mlp", runtime="native"), lab)
    coordinator = Coordinator(lab, database)
    with closing(coordinator.queues):
        coordinator.start(plan, run_columns(plan.request, None) | {"queue": "none"}, {})
    page = visit(client, "/runs/last")
    assert "mlp … queued" in page.text
    assert "No worker takes this run" in page.text
    assert not page.styled("good")
    assert ("meta", {"http-equiv": "refresh", "content": "5"}) in page.tags
    assert "Some runs have no worker" in visit(client, "/").text


def test_runs_are_filtered_and_paged(client, database):
    with database.write() as connection:
        oldest, *_ = [queued_run(connection) for _ in range(101)]
    failed = store_run(database, layer("a", 1, Verdict.HANG))
    assert failed.run in visit(client, "/runs?verdict=failed").text
    page = visit(client, "/runs?verdict=unfinished&model=mlp")
    assert failed.run not in page.text
    assert oldest not in page.text
    assert oldest in visit(client, page.links[-1]).text


@on_both_databases
def test_a_wrong_address_is_explained(client):
    assert "there is no run 'abc'" in Page(client.get("/runs/abc").text).text
    for address in ("/runs/last", "/runs/%00", "/jobs/x", "/jobs/x?run=y", "/history/x", "/other"):
        assert client.get(address).status_code == 404, address
    for before in ("x", "-1", "9" * 30):
        assert client.get(f"/runs?before={before}").status_code == 400
    assert client.get("/runs?model=%00&verdict=x").status_code == 200
    assert client.post("/runs").status_code == 405


@pytest.mark.parametrize("errors", [[0.0, 1e-30, 0.02], [1e9], [1.0], [None, 3e-5]])
def test_any_error_has_a_place_on_the_scale(errors):
    scale = charts.ErrorScale.covering(errors)
    places = [scale.percent(error) for error in errors if error is not None]
    assert places == sorted(places)
    assert all(0 <= place <= 100 for place in places)
    assert 2 <= len(scale.ticks) <= 5


def test_the_smallest_change_is_not_rounded_away():
    assert pages.change(10**9 + 1, 10**9) == "+1"
    assert pages.change(50, 100) == "-50.0%"
    assert pages.change(100, 100) == pages.change(100, None) == ""
