from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from farm.store import BoardHealthStore, open_database
from farm.targets import PYNQ_RELEASES, BoardTarget, EmulatedBoard
from tests.targets.board.bench import GIVEN, BenchBoard
from tests.targets.exerciser import DESIGN


@pytest.fixture(autouse=True)
def _no_keys_of_the_user(monkeypatch):
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)


@pytest.fixture(scope="package")
def machines(tmp_path_factory):
    parent = tmp_path_factory.mktemp("a 100% lab")
    both = [EmulatedBoard(parent, release) for release in PYNQ_RELEASES]
    yield both
    for machine in both:
        machine.stop()


@pytest.fixture(scope="package")
def bundle(workspace, native, tmp_path_factory):
    target = BoardTarget("emulated", workspace.home, native)
    return target.build(DESIGN, tmp_path_factory.mktemp("bundle"))


@pytest.fixture
def home(tmp_path, workspace):
    """Has health of its own, and shares the built known-answer design."""
    shared = workspace.home / "boards/known-answer"
    shared.mkdir(parents=True, exist_ok=True)
    (tmp_path / "home/boards").mkdir(parents=True)
    (tmp_path / "home/boards/known-answer").symlink_to(shared)
    return tmp_path / "home"


@pytest.fixture
def health(home):
    with closing(open_database(home)) as database:
        yield BoardHealthStore(database)


def _bench_board(name, machine, home):
    board = BenchBoard(name, machine, home)
    yield board
    board.cable.close()
    board.inject("")
    if not (free := board.is_free()):
        board.reboot()
    assert free, "a lock or a lease was left"


@pytest.fixture
def first(machines, home):
    yield from _bench_board("first", machines[0], home)


@pytest.fixture
def second(machines, home):
    yield from _bench_board("second", machines[1], home)


@pytest.fixture
def declare(home, native, health):
    """Writes boards.toml, and returns the target of all that it declares."""

    def declare(*declarations):
        (home / "boards.toml").write_text("\n".join(declarations))
        return BoardTarget("bench", home, native, health)

    return declare


@pytest.fixture
def run(bundle, tmp_path):
    return lambda target, given=GIVEN: target.run(DESIGN, bundle, given, tmp_path)


@pytest.fixture
def background(first):
    with ThreadPoolExecutor() as pool:
        yield pool.submit
        first.inject("")
