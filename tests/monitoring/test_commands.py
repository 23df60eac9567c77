import json
import socket
import sqlite3
import time
from contextlib import closing
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from farm.cli.main import farm
from farm.errors import InfrastructureError, InputError
from farm.plan import Request
from farm.report import create_app, listen, read_token
from farm.scheduler import JobCell
from farm.store.job_runs import add_job_run
from tests.monitoring.servers import farm_server, fetch, promtool
from tests.monitoring.stored import store_job, store_run
from tests.store.records import layer
from tests.toolchain.helpers import wait_until

TOKEN = "0123456789abcdef"


@pytest.fixture
def command(lab, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runner = CliRunner(env={"FARM_HOME": str(lab.home)}, catch_exceptions=False)
    return lambda *arguments: runner.invoke(farm, arguments).stdout


def test_the_token_guards_all_but_the_health_check(database, lab):
    client = create_app(database, lab, token=TOKEN).test_client()
    for address in ("/", "/metrics", "/runs/last.json", "/no-such-page"):
        assert client.get(address).status_code == 401
    assert client.get("/", auth=("anyone", "wröng")).status_code == 401
    assert client.get("/", headers={"Authorization": f"Bearer {TOKEN[:-1]}"}).status_code == 401
    assert client.get("/", headers={"Authorization": f"Bearer {TOKEN}"}).status_code == 200
    assert client.get("/", auth=("anyone", TOKEN), headers={"Host": "farm.test"}).status_code == 200
    assert client.get("/healthz").text == "ok\n"


def test_without_a_token_only_local_names_are_served(client):
    for host in ("localhost:8321", "127.0.0.1", "[::1]:8321"):
        assert client.get("/", headers={"Host": host}).status_code == 200
    for host in ("farm.test", "localhost.farm.test"):
        assert client.get("/", headers={"Host": host}).status_code == 403


def test_an_open_address_is_refused_without_a_token(monkeypatch):
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("it listened"))
    with pytest.raises(InputError) as refusal:
        listen("0.0.0.0", 0, guarded=False)
    assert str(refusal.value) == (
        "0.0.0.0 can be reached from other machines, so it needs a token; "
        "set FARM_TOKEN or give --token-file"
    )


def test_a_port_that_is_taken_is_explained():
    with closing(listen("127.0.0.1", 0, guarded=False)) as first:
        port = first.getsockname()[1]
        with pytest.raises(InfrastructureError) as refusal:
            listen("127.0.0.1", port, guarded=False)
    assert str(refusal.value) == (
        f"cannot listen on 127.0.0.1 port {port}: Address already in use; "
        "choose another --port or --host"
    )


def test_a_token_file_may_come_from_windows_but_not_be_weak(tmp_path):
    file = tmp_path / "token"
    with pytest.raises(InputError, match=r"cannot read the token file .*: No such file"):
        read_token(file)
    file.write_bytes(f"\ufeff{TOKEN}\r\n".encode())
    assert read_token(file) == TOKEN
    for weak in ("", "short", f"{TOKEN} {TOKEN}", TOKEN * 1000):
        file.write_text(weak)
        with pytest.raises(InputError, match="does not hold a token of 16 to 512"):
            read_token(file)


def test_a_lost_database_fails_the_scrape(client, lab):
    with closing(sqlite3.connect(lab.home / "farm.sqlite")) as connection:
        connection.execute("DROP TABLE runs")
    assert client.get("/metrics").status_code == 503
    assert client.get("/healthz").status_code == 503


def test_the_text_file_is_replaced_whole(command, database, tmp_path):
    store_job(database, {"mlp": "pass"})
    (folder := tmp_path / "textfiles").mkdir()
    (folder / "farm.prom").write_text("old")
    with (folder / "farm.prom").open() as reader:
        assert command("metrics", "-o", "textfiles/farm.prom") == ""
        assert reader.read() == "old"
    assert [file.name for file in folder.iterdir()] == ["farm.prom"]
    text = (folder / "farm.prom").read_text()
    assert 'farm_job_due_timestamp_seconds{farm_job="nightly"}' in text
    promtool("check", "metrics", text=text)
    assert 'farm_runs{verdict="pass"} 1.0' in command("metrics", "--no-jobs")
    with pytest.raises(InputError) as refusal:
        command("metrics", "-o", "textfiles")
    assert str(refusal.value) == "cannot write textfiles: Is a directory; choose another place"


def test_a_report_is_of_a_run_or_of_a_jobs_last_run(command, database, tmp_path):
    _, failed = store_job(database, {"mlp": "pass", "lenet": "mismatch"})
    command("report", "last")
    assert "lenet: mismatch" in (tmp_path / f"farm-{failed.run}.html").read_text()
    summary = command("report", "nightly", "--junit", "a.xml", "--markdown", "-", "-o", "job.html")
    assert "mismatch" in summary
    assert ElementTree.parse(tmp_path / "a.xml").findall(".//failure")
    assert "2 cells" in (tmp_path / "job.html").read_text()
    with pytest.raises(InputError, match="there is no run 'weekly'"):
        command("report", "weekly")


def test_a_report_does_not_guess_between_a_run_and_a_job_run(command, database):
    store_job(database, {"mlp": "pass"}, id="abc1")
    store_run(database, layer("fc", 100), columns={"id": "abc2"})
    with pytest.raises(InputError, match="a run and a job run start with 'abc'; give more"):
        command("report", "abc")


def test_the_commands_mark_an_emulated_board_whatever_its_name(command, database):
    with database.write() as connection:
        cell = JobCell("boards", add_job_run(connection, "boards", cells=1), "mlp")
    request = Request(model="mlp", target="board:bench-1")
    store_run(database, layer("fc", 100), request=request, job=cell, target="board:emulated")
    assert json.loads(command("runs", "--json"))[0]["target"] == "board:emulated"
    for words in ("runs", "history mlp", "history --job boards", "report boards --markdown -"):
        assert "pass (emulated)" in command(*words.split()), words


def test_the_server_makes_up_a_cron_time_that_it_missed(database, lab, tmp_path):
    (jobs := tmp_path / "jobs").mkdir()
    (jobs / "often.toml").write_text('cron = "* * * * *"\n[[matrix]]\nmodel = ["gone.onnx"]\n')
    earlier = time.time() - 3600
    store_job(database, {"mlp": "pass"}, "often", created=earlier, scheduled=earlier)
    with farm_server(lab.home, "--jobs", jobs) as server:
        assert "often" in fetch(f"http://{server}/")[1]
        refused = 'farm_job_cells{farm_job="often",verdict="unsupported"} 1.0'
        wait_until(lambda: refused in fetch(f"http://{server}/metrics")[1])
