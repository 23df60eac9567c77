import msgspec
import pytest

from farm.errors import InputError
from farm.store import save_area
from farm.verdict import Area, AreaReport, KernelArea, Verdict
from tests.jobs.helpers import command, document, on_both_databases
from tests.store.records import finished_run, layer, queued_run


@pytest.fixture
def add(database):
    def add(*cycles, **columns):
        layers = [
            item if not isinstance(item, int) else layer(name, item)
            for name, item in zip("ab", cycles, strict=False)
        ]
        with database.write() as connection:
            return finished_run(connection, *layers, **columns).run

    return add


def measure(database, run, luts):
    size = Area(luts=luts, flip_flops=2, dsps=3, block_rams=0.5)
    kernels = tuple(KernelArea(layers=(name,), cycles=1, area=size) for name in "ab")
    with database.write() as connection:
        save_area(connection, AreaReport(run=run, tool="yosys", kernels=kernels))


def words(*arguments):
    return [line.split() for line in command(*arguments).stdout.splitlines()]


@on_both_databases
def test_history_shows_drift_compiler_changes_and_area(add, database):
    add(100, 50, compiler="one")
    add(101, 50, compiler="two")
    add(layer("a", 7, Verdict.HANG, ops=("add",)), 50, compiler="two")
    last = add(102, 50, compiler="two")
    add(9, series="other", command="farm submit mlp --seed 3 --whole --calyx-flags '-d x'")
    measure(database, last, 1000)
    found = document("history", "mlp")
    assert [series["label"] for series in found["series"]] == ["mlp", "mlp --whole"]
    keys = ("verdict", "cycles", "baseline_cycles", "compiler_changed")
    assert [tuple(point[key] for key in keys) for point in found["series"][0]["points"]] == [
        ("pass", 150, None, False),
        ("slower", 151, 150, True),
        ("hang", None, None, False),
        ("slower", 152, 150, False),
    ]
    assert [(group["signature"], group["fixed"]) for group in found["failures"]] == [
        ("slower: mlp/a", False),
        ("hang: add", True),
    ]
    row = next(line for line in words("history", "mlp") if line[:1] == [last])
    assert row[3:] == ["slower", "152", "+0.7%", "+1.3%", "2,000", "4", "6", "1", "0", "0.7.1"]

    (series,) = document("history", "mlp", "--layer", "b", "--limit", 3)["series"]
    assert [(p["cycles"], p["compiler_changed"]) for p in series["points"]] == [
        *((50, True), (50, False), (50, False))
    ]
    assert series["points"][-1]["area"]["luts"] == 1000


def test_a_model_file_is_found_by_its_path(add, tmp_path, monkeypatch):
    (file := tmp_path / "100% n\u00e9t.onnx").touch()
    add(5, model="net", request=msgspec.json.encode({"model": str(file)}).decode())
    monkeypatch.chdir(tmp_path)
    assert document("history", file.name)["series"][0]["model"] == "net"


def test_history_names_what_it_lacks(add):
    assert command("history").stdout == "no runs yet; try `farm submit lenet`\n"
    add(1)
    for arguments, message in {
        ("mpl",): "there are no finished runs of 'mpl'; did you mean 'mlp'?",
        ("mlp", "--layer", "z"): "no run of mlp has a layer 'z'; see `farm inspect mlp`",
        ("--job", "z"): "there is no run of a job 'z'; `farm history` lists them",
    }.items():
        with pytest.raises(InputError) as raised:
            command("history", *arguments)
        assert str(raised.value) == message


def test_compare_shows_settings_layers_and_area(add, database):
    first = add(1_000_000, 50, compiler="one")
    request = msgspec.json.encode({"model": "mlp", "calyx_flags": "-d x"}).decode()
    wrong = layer("c", 9, Verdict.MISMATCH, mismatches=4)
    second = add(1_000_001, wrong, compiler="two", request=request)
    measure(database, first, 10)
    measure(database, second, 15)
    found = document("compare", first, second)
    assert found == document("compare", "last")
    assert found["settings"] == {
        "calyx_flags": {"before": "", "after": "-d x"},
        "compiler": {"before": "one", "after": "two"},
    }
    assert [x["same_design"] for x in found["layers"]] == [True, None, None]
    assert words("compare", first, second)[5:10] == [
        ["a", "1,000,000", "1,000,001", "+1", "pass", "->", "slower"],
        ["b", "50", "pass", "->", "absent"],
        ["c", "absent", "->", "mismatch", "mismatches", "0", "->", "4"],
        ["all", "cycles", "1,000,050", "pass", "->", "mismatch"],
        ["LUTs", "20", "30", "+50.0%"],
    ]
    with pytest.raises(InputError, match="is the first of its kind; name two runs"):
        command("compare", first)


@on_both_databases
def test_accepting_moves_the_baseline_that_later_runs_are_held_to(add):
    first, slower = add(100, 50), add(110, 60)

    def listed():
        found = document("baseline", "list", "mlp")
        return [(b["layer"], b["cycles"], b["last_cycles"], b["run"]) for b in found]

    assert listed() == [("a", 100, 110, first), ("b", 50, 60, first)]
    assert document("baseline", "accept", "last", "--layer", "a")["accepted"] == [
        {"run": slower, "model": "mlp", "layer": "a", "before": 100, "after": 110}
    ]
    assert listed() == [("a", 110, 110, slower), ("b", 50, 60, first)]
    assert words("baseline", "accept", slower)[1:] == [
        ["mlp", "b", "50", "60", "+20.0%"],
        ["moved", "1", "of", "2", "baselines"],
    ]
    assert document("show", add(110, 60))["verdict"] == "pass"
    assert document("baseline", "list", "lenet") == []


def test_only_exact_layers_are_accepted(add):
    add(100, 50)
    run = add(layer("a", 1, Verdict.MISMATCH), 40)
    assert document("baseline", "accept", run)["left_out"] == [
        {"run": run, "layer": "a", "verdict": "mismatch"}
    ]
    assert [b["cycles"] for b in document("baseline", "list")] == [100, 40]


def test_a_refused_acceptance_changes_nothing(add, database):
    add(100)
    slow, slower = add(110), add(120)
    wrong = add(layer("a", 1, Verdict.HANG))
    with database.write() as connection:
        live = queued_run(connection)
    for arguments, message in {
        (): "there is nothing to accept; name a run",
        (slow, slower): "disagree on a: 110 and 120 cycles; accept only one of them",
        (slow, wrong): "ended as hang with no cycles that could be a baseline",
        (slow, live): "is not over; follow it with",
        (slow, "--layer", "z"): "no layer 'z' ran exactly; use one of a",
    }.items():
        with pytest.raises(InputError, match=message):
            command("baseline", "accept", *arguments)
    assert [b["cycles"] for b in document("baseline", "list")] == [100]
