from datetime import UTC, datetime
from pathlib import Path

import msgspec
import pytest

from farm.errors import InputError
from farm.jobs import Job, find_job, load_jobs, read_job
from farm.plan import Request, make_plan
from tests.jobs.helpers import command, document, write_job

MATRIX = '[[matrix]]\nmodel = "mlp"\n'
BRANCH = '[compilers.main]\nrepository = "calyx"\nbuild = "make"\n'
SHIPPED = ["calyx-main", "nightly", "overnight-boards", "smoke", "timing", "weekly"]


def test_each_table_is_a_product_and_a_repeated_cell_runs_once(tmp_path):
    text = """
        [[matrix]]
        model = ["mlp", "lenet"]
        schedule = ["pipelined", "sequential"]
        [[matrix]]
        model = "mlp"
        whole = [false, true]
    """
    assert [cell.label for cell in read_job(write_job(tmp_path, text)).cells] == [
        "mlp",
        "mlp --schedule sequential",
        "lenet",
        "lenet --schedule sequential",
        "mlp --whole",
    ]


def test_a_folder_or_a_pattern_gives_a_cell_for_each_model(tmp_path):
    names = ["a.mlir", "a.npz", "config.json", ".a.mlir", "deep/b.ONNX", "deep/c[1].mlir"]
    for name in [*(f"cases/{name}" for name in names), "suite/t.futil", "suite/t.relay"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()

    def models(model):
        job = read_job(write_job(tmp_path, f'[matrix]\nmodel = "{model}"'))
        return [str(Path(cell.request.model).relative_to(tmp_path)) for cell in job.cells]

    assert models("cases") == ["cases/a.mlir", "cases/deep/b.ONNX", "cases/deep/c[1].mlir"]
    assert models("**/*.mlir") == ["cases/a.mlir", "cases/deep/c[1].mlir"]
    assert models(f"{tmp_path}/cases/*.mlir") == ["cases/a.mlir"]
    assert models("cases/deep/c[1].mlir") == ["cases/deep/c[1].mlir"]
    assert models("suite") == ["suite"]
    with pytest.raises(InputError, match=r"2.*no file matches 'cases/\*.relay'"):
        models("cases/*.relay")


def test_paths_start_beside_the_file_and_labels_keep_them_as_written(tmp_path):
    text = """
        [matrix]
        model = "nets/a.onnx"
        weights = "hf:owner/name"
        input = "a.npz"
        calyx = "../calyx"
        target = "cocotb"
        cocotb_tests = ["test_a.py", "test_b.py"]
    """
    (cell,) = read_job(write_job(tmp_path, text)).cells
    assert cell.request == Request(
        model=f"{tmp_path}/nets/a.onnx",
        weights="hf:owner/name",
        input=f"{tmp_path}/a.npz",
        calyx=f"{tmp_path}/../calyx",
        target="cocotb",
        cocotb_tests=(f"{tmp_path}/test_a.py", f"{tmp_path}/test_b.py"),
    )
    assert str(tmp_path) not in cell.label


def test_seeds_rotate_with_the_date_in_the_jobs_zone(tmp_path):
    text = f'timezone = "asia/tokyo"\n{MATRIX}seed = [7, "daily", "daily+2"]'
    job = read_job(write_job(tmp_path, text))
    evening = datetime(2030, 1, 31, 20, tzinfo=UTC).timestamp()
    assert {cell.label: job.request(cell, evening).seed for cell in job.cells} == {
        "mlp --seed 7": 7,
        "mlp --seed daily": 20300201,
        "mlp --seed daily+2": 220300201,
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"\npriorty = 1\n{MATRIX}", "2: unknown key 'priorty'; did you mean 'priority'?"),
        (
            f"{MATRIX}{MATRIX}formats = 'q8.8'",
            "5: unknown key 'formats' in the matrix; did you mean 'format'?",
        ),
        (
            f"{MATRIX}compilers = '0.7.1'",
            "3: unknown key 'compilers' in the matrix; did you mean 'calyx'?",
        ),
        (
            f"{MATRIX}cron = '0 2 * * *'",
            "3: cron is a key of the job, not of its matrix; move it above the first table",
        ),
        (
            f"{MATRIX}schedule = ['pipelined', 'sequental']",
            "3: schedule cannot be 'sequental'; did you mean 'sequential'?",
        ),
        ("[matrix]\nmodel = ['mlp', 'lennet']", "2: unknown model 'lennet'; did you mean 'lenet'?"),
        ("[matrix]\nmodel = 'lenet.'", "2: unknown model 'lenet.'; did you mean 'lenet'?"),
        (f"{MATRIX}target = 'cocotbb'", "3: unknown target 'cocotbb'; did you mean 'cocotb'?"),
        (f"{MATRIX}whole = 'yes'", "3: whole cannot be 'yes'; give true or false"),
        (f"{MATRIX}format = 16.16", "3: format cannot be 16.16; give text in quotes"),
        (
            f"{MATRIX}seed = []",
            "3: seed is empty, which leaves no cells; give a value, or remove it",
        ),
        (
            f"{MATRIX}seed = 'date'",
            '3: seed cannot be \'date\'; give a number, "daily" or "daily+1"',
        ),
        ("[matrix]\nseed = 1", '1: the matrix has no model; add one, as in model = "lenet"'),
        ("priority = 1", " the job has nothing to run; add a [[matrix]] table with a model"),
        (
            f"{MATRIX}seed = {list(range(999))}\nlanes = {list(range(1, 200))}",
            "1: the job has more than 2,000 cells; split it into several",
        ),
        (
            f"cron = '0 25 * * *'\n{MATRIX}",
            "1: cannot read the cron schedule '0 25 * * *': bad hour; "
            'give minute, hour, day, month and weekday, such as "30 2 * * mon-fri"',
        ),
        (
            f"timezone = 'Berlin'\n{MATRIX}",
            "1: unknown time zone 'Berlin'; did you mean 'Europe/Berlin'?",
        ),
        (
            f"window = '22-6'\n{MATRIX}",
            "1: window is '22-6'; give two times of day, such as \"22:00-06:00\"",
        ),
        (
            f"window = '22:00-06:00'\ncron = '0 12,23 * * *'\n{MATRIX}",
            "2: cron starts the job outside its window, 22:00-06:00; change one of them",
        ),
        (
            f"{MATRIX}[explore]\ntime_limit = 'long'",
            "4: time_limit is 'long'; give a time such as 90s, 30m or 2h",
        ),
        (f"{MATRIX}calyx = 'mian'\n{BRANCH}", "3: unknown compiler 'mian'; did you mean 'main'?"),
        (
            f"{MATRIX}{BRANCH}",
            '3: no cell uses the compiler main; add calyx = "main" to the matrix',
        ),
        (
            BRANCH.replace('"calyx"', '"https://me:secret@example.invalid/calyx"'),
            "2: the address has a login, which would be stored; use git's credential helper",
        ),
        (
            f"{MATRIX}[diagnose]\nblame = false",
            "4: a reduction starts from blame; keep blame, or set reduce = false too",
        ),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_gets_its_line_and_a_remedy(tmp_path, text, message):
    path = tmp_path / "job.toml"
    path.write_text(text)
    with pytest.raises(InputError) as raised:
        read_job(path)
    assert str(raised.value) == f"{path}:{message}"


def test_a_file_from_windows_reads_the_same(tmp_path, home):
    clean = find_job("nightly", home.home)
    text = Path(clean.file).read_text()
    (tmp_path / "nightly.TOML").write_text(text, "utf-8-sig", newline="\r\n")
    saved = find_job("nightly", home.home, tmp_path)
    assert saved == msgspec.structs.replace(clean, file=str(tmp_path / "nightly.TOML"))


@pytest.mark.parametrize("name", SHIPPED)
def test_a_job_survives_being_stored(name, home):
    job = find_job(name, home.home)
    assert msgspec.json.decode(msgspec.json.encode(job), type=Job) == job


@pytest.mark.parametrize("name", ["smoke", "nightly"])
def test_smoke_and_nightly_cover_both_schedules_and_whole(name, home):
    requests = [cell.request for cell in find_job(name, home.home).cells]
    assert {request.schedule for request in requests} == {"pipelined", "sequential"}
    assert any(request.whole for request in requests)


def test_weekly_hunts_for_bugs(home):
    assert find_job("weekly", home.home).steps == ("diagnose", "passes", "explore")


@pytest.mark.parametrize(
    "name", [n if n == "smoke" else pytest.param(n, marks=pytest.mark.full) for n in SHIPPED]
)
def test_every_cell_of_a_shipped_job_can_be_planned(name, home, compiler):
    home.home.mkdir()
    (home.home / "boards.toml").write_text(
        '[boards.one]\nhost = "127.0.0.1"\nkind = "pynq-z2"\ntags = ["overnight"]\n'
    )
    job = find_job(name, home.home)
    for cell in (cell for cell in job.cells if not cell.request.model.startswith("checkout:")):
        assert make_plan(job.request(cell, 0), home, compiler).tiles, cell.label


def test_the_shipped_board_job_waits_for_boards(home):
    assert list(load_jobs(home.home).jobs) == [n for n in SHIPPED if n != "overnight-boards"]
    home.home.mkdir()
    (home.home / "boards.toml").touch()
    assert list(load_jobs(home.home).jobs) == SHIPPED


def test_calyx_main_is_not_scheduled_unasked_and_needs_no_build_command(home):
    job = find_job("calyx-main", home.home)
    assert (job.next_time(0), job.compilers["main"].build) == (None, "")
    assert {cell.branch for cell in job.cells} == {"main"}


def test_a_checkouts_file_needs_a_branch(tmp_path):
    job = write_job(tmp_path, '[[matrix]]\nmodel = "checkout:runt.toml"')
    with pytest.raises(InputError, match=r"job\.toml:2: checkout: needs a branch; set calyx"):
        find_job(str(job), tmp_path)


def test_a_labs_folder_replaces_the_shipped_schedules(home):
    home.home.mkdir()
    write_job(home.home / "jobs", f"cron = '@daily'\n{MATRIX}", "mine")
    write_job(home.home / "jobs", "oops", "broken")
    write_job(home.home / "jobs", "oops", ".#mine")
    catalog = load_jobs(home.home)
    assert (list(catalog.jobs), list(catalog.broken)) == (["mine"], ["broken"])
    listed = {entry["job"]: entry for entry in document("run")}
    assert [name for name, entry in listed.items() if entry.get("next")] == ["mine"]
    assert "correct the TOML syntax" in listed["broken"]["error"]
    assert command("run", "smoke", "--dry-run").stdout.endswith("smoke: 3 cells\n")


def test_an_unknown_job_or_folder_is_named(home, tmp_path):
    with pytest.raises(InputError, match=r"^there is no job 'nigthly'; did you mean 'nightly'\?$"):
        find_job("nigthly", home.home)
    with pytest.raises(InputError, match=r"cannot read the folder of jobs .*; check --jobs or"):
        load_jobs(home.home, tmp_path / "nowhere")


@pytest.mark.parametrize(
    ("lines", "key"),
    [
        ('design = ""', "design"),
        ('input = ["a.npz", " "]', "input"),
        ('layer = ""', "layer"),
        ('format = ""', "format"),
        ('cocotb_tests = [""]', "cocotb_tests"),
        ('[explore]\ncalyx = ""', "calyx"),
        ('[compilers.main]\nrepository = "."\nbuild = " "', "build"),
    ],
)
def test_a_blank_value_is_refused_at_its_line(tmp_path, lines, key):
    text = f'[[matrix]]\nmodel = "mlp"\ncalyx_flags = ["", "-d cell-share"]\n{lines}'
    with pytest.raises(InputError, match=rf"job.toml:{len(text.splitlines())}: {key} is empty"):
        read_job(write_job(tmp_path, text))
