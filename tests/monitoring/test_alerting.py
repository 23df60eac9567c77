"""From a slower compiler setting to a message, through the real servers."""

import json
import time
from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest
import yaml

from farm.graph import GraphBuilder
from farm.models import Model, save_graph
from farm.scheduler import JobCell
from farm.store import attach, open_database
from farm.store.job_runs import add_job_run, finish_job_run
from farm.verdict import BISECTION, Bisection
from tests.monitoring import servers
from tests.monitoring.stored import quarantine, store_area, store_job, store_run
from tests.store.records import layer
from tests.support import farm
from tests.toolchain.helpers import wait_until

TOKEN = "a-token-for-the-tests"


@pytest.fixture(scope="module")
def stack(tmp_path_factory, workspace):
    folder = tmp_path_factory.mktemp("alerting")
    home, token_file = folder / "home", folder / "token"
    token_file.write_text(f"{TOKEN}\n")
    store = {"FARM_STORE": str(workspace.artifacts.root)}
    with ExitStack() as running:
        start = running.enter_context
        receiver, delivered = start(servers.webhook())
        manager = start(servers.alertmanager(folder, receiver))
        server = start(servers.farm_server(home, "--no-jobs", "--token-file", token_file, **store))
        yield SimpleNamespace(
            home=home,
            server=server,
            delivered=delivered,
            prometheus=start(servers.prometheus(folder, server, token_file, manager)),
            farm=lambda *arguments: farm(*arguments, home=home, cwd=folder, **store),
        )


def query(stack, expression):
    return servers.ask(stack.prometheus, "query", query=expression)["result"]


def cycle_alerts(stack, status):
    mine = {"alertname": "FarmCycleRegression", "model": "tiny.json"}.items()
    return [a for a in stack.delivered if mine <= a["labels"].items() and a["status"] == status]


def test_a_slower_compiler_setting_alerts_until_its_cycles_are_accepted(stack, tmp_path):
    builder = GraphBuilder()
    total = builder.emit("add", *(builder.input(name, (2, 4), "int32") for name in "ab"))
    save_graph(Model("tiny", builder.finish(total)), tmp_path / "tiny.json")
    submit = [
        "submit",
        tmp_path / "tiny.json",
        "--schedule=sequential",
        "--runtime=native",
        "--json",
    ]

    first = json.loads(stack.farm(*submit).stdout)
    assert first["verdict"] == "pass", first
    wait_until(lambda: query(stack, f'farm_check_cycles{{model="tiny.json"}} == {first["cycles"]}'))
    assert not query(stack, 'farm_check_slower_layers{model="tiny.json"} > 0')
    assert not cycle_alerts(stack, "firing")

    slower = json.loads(stack.farm(*submit, "--calyx-flags", "-d static-promotion").stdout)
    assert slower["verdict"] == "slower", slower
    wait_until(lambda: cycle_alerts(stack, "firing"))
    text = cycle_alerts(stack, "firing")[0]["annotations"]
    assert text["summary"].startswith("(submit): tiny.json --schedule sequential [")
    assert text["summary"].endswith("] on verilator takes more cycles than its baseline")
    assert "`farm baseline accept RUN`" in text["runbook"]
    assert not cycle_alerts(stack, "resolved")

    accepted = stack.farm("baseline", "accept", slower["run"])
    assert accepted.returncode == 0, accepted.stderr
    wait_until(lambda: cycle_alerts(stack, "resolved"))
    assert query(stack, f'farm_check_baseline_cycles{{model="tiny.json"}} == {slower["cycles"]}')

    assert stack.farm("report", slower["run"], "-o", tmp_path / "run.html").returncode == 0
    page = (tmp_path / "run.html").read_text()
    assert "These cycles have since been accepted." in page
    assert "-d static-promotion" in page


def test_a_mismatch_leads_to_its_run_and_its_commit_and_lasts_until_it_is_cured(stack):
    cell, summary = 'mlp "a&b" \\ {{é}}', "the first bad commit is 1a2b: Hurry"

    def heard(name, status="firing"):
        named = (alert for alert in stack.delivered if alert["labels"]["alertname"] == name)
        return [alert["annotations"] for alert in named if alert["status"] == status]

    with closing(open_database(stack.home)) as database:
        (wrong,) = store_job(database, {cell: "mismatch"}, "boards")
        wait_until(lambda: heard("FarmMismatch"))
        assert heard("FarmMismatch")[0]["description"] == "layer fc"

        found = {"summary": summary, "commit": "1a2b", "candidates": (), "revisions": ()}
        with database.write() as connection:
            record = Bisection(layer="fc", verdict=wrong.verdict, **found)
            attach(connection, wrong.run, BISECTION, record)
        store_job(database, {cell: "unsupported"}, "boards")
        wait_until(lambda: heard("FarmCheckBroken") and heard("FarmCommitBlamed"))
        assert heard("FarmCommitBlamed")[0]["description"] == f"layer fc; {summary}"
        link = heard("FarmMismatch")[0]["page"]
        status, page = servers.fetch(link, Authorization=f"Bearer {TOKEN}")
        assert (status, wrong.run in page, summary in page) == (200, True, True)
        assert query(stack, 'ALERTS{alertname="FarmMismatch"}')
        assert not heard("FarmMismatch", "resolved")

        store_job(database, {cell: "pass"}, "boards")
        wait_until(lambda: heard("FarmMismatch", "resolved"))


def test_larger_and_slower_hardware_alerts_until_it_is_accepted(stack):
    def heard(status):
        mine = (a for a in stack.delivered if a["labels"].get("farm_job") == "timing")
        return {a["annotations"]["summary"] for a in mine if a["status"] == status}

    with closing(open_database(stack.home)) as database:
        for luts, mhz in ((1000, 60), (1500, 40)):
            (cell,) = store_job(database, {"lenet": "pass"}, "timing")
            store_area(database, cell.run, luts, mhz)
    expected = {
        "timing: lenet on verilator takes more luts than was accepted",
        "timing: lenet on verilator reaches a lower clock than was accepted",
    }
    wait_until(lambda: heard("firing") == expected)
    assert not heard("resolved")
    accepted = stack.farm("baseline", "accept", "--job", "timing")
    assert "the kernel of fc: 60 -> 40 MHz" in accepted.stdout, accepted.stderr
    wait_until(lambda: heard("resolved") == expected)


def test_every_query_of_grafana_finds_data_in_prometheus(stack):
    with closing(open_database(stack.home)) as database:
        (passed,) = store_job(database, {"mlp": "pass"})
        with database.write() as connection:
            job_run = add_job_run(connection, "weekly", cells=1)
        cell = JobCell("weekly", job_run, "mlp")
        slower = store_run(database, layer("fc", 120), job=cell, error=0.001, tolerance=0.02)
        with database.write() as connection:
            finish_job_run(connection, job_run)
        store_area(database, passed.run, fmax_mhz=60)
        store_area(database, slower.run, luts=2000, fmax_mhz=60)
        quarantine(database, "z1")
    wait_until(lambda: query(stack, "rate(farm_board_faults_total[1h]) and on () ALERTS"))

    files = sorted((servers.MONITORING / "grafana/dashboards").glob("*.json"))
    assert len(files) == 2
    for dashboard in (json.loads(file.read_text()) for file in files):
        variables = dashboard["templating"].get("list", [])
        for variable in variables:
            metric, label = variable["query"].removeprefix("label_values(")[:-1].split(", ")
            assert servers.ask(stack.prometheus, f"label/{label}/values", **{"match[]": metric})
        for panel in dashboard["panels"]:
            (target,) = panel["targets"]
            expression = target["expr"]
            for variable in variables:
                expression = expression.replace(f"${variable['name']}", variable["allValue"])
            now = int(time.time()) + 1
            span = {"start": now - 60, "end": now, "step": 1}
            route, times = ("query_range", span) if target["range"] else ("query", {})
            found = servers.ask(stack.prometheus, route, query=expression, **times)["result"]
            assert found, panel["title"]

    rules = yaml.safe_load(
        (servers.MONITORING / "grafana/provisioning/alerting/farm.yml").read_text()
    )
    firing = {
        rule["title"]
        for rule in rules["groups"][0]["rules"]
        if query(stack, rule["data"][0]["model"]["expr"])
    }
    assert firing - {"FarmCommitBlamed"} == {
        "FarmCycleRegression",
        "FarmAreaRegression",
        "FarmBoardQuarantined",
    }
    loaded = servers.ask(stack.prometheus, "rules")["groups"][0]["rules"]
    assert {rule["health"] for rule in loaded} == {"ok"}


def test_promtool_accepts_what_the_server_exports_to_the_holder_of_the_token(stack):
    assert servers.fetch(f"http://{stack.server}/metrics")[0] == 401
    status, text = servers.fetch(f"http://{stack.server}/metrics", Authorization=f"Bearer {TOKEN}")
    assert status == 200
    servers.promtool("check", "metrics", text=text)
