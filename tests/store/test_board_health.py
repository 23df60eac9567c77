from concurrent.futures import ThreadPoolExecutor

import pytest

from farm.store import BoardHealthStore
from farm.store.board_health import select_board_health


@pytest.fixture
def store(database):
    store = BoardHealthStore(database)
    store.register("z2", "pynq-z2")
    return store


def test_one_host_at_a_time_checks_a_board(store):
    with ThreadPoolExecutor() as pool:
        won = list(pool.map(lambda token: store.claim("z2", token, 60, lift=False), "abcdef"))
    assert won.count(True) == 1
    winner, loser = ("abcdef"[won.index(outcome)] for outcome in (True, False))
    store.conclude("z2", loser, ("healthy", ""))
    assert store.get("z2").state == "checking"
    store.conclude("z2", winner, ("quarantined", "bad\0 \udcff"))
    health = store.get("z2")
    assert (health.state, health.reason) == ("quarantined", "bad\ufffd ?")


def test_a_crashed_check_neither_blocks_a_board_nor_lifts_a_quarantine(store):
    store.claim("z2", "a", 60, lift=False)
    store.conclude("z2", "a", ("quarantined", "bad"))
    assert not store.claim("z2", "b", 60, lift=False)
    assert store.claim("z2", "b", -1, lift=True)
    assert store.get("z2").state == "quarantined"
    assert store.claim("z2", "c", 60, lift=True)


def test_registering_again_keeps_the_record(store, database):
    store.count("z2", "faults")
    store.set_drained("z2", True, "fan")
    store.register("z2", "kv260")
    with database.read() as connection:
        (health,) = select_board_health(connection)
    assert (health.kind, health.faults, health.jobs) == ("kv260", 1, 0)
    assert (health.drained, health.drain_reason, health.checked_at) == (True, "fan", None)
    assert store.forget("z2")
    assert not store.forget("z2")
