import logging
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import psutil
import psycopg
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from farm.errors import InfrastructureError, InputError
from farm.store import (
    Database,
    Now,
    attach,
    attachment,
    find_run,
    get_run,
    load_result,
    open_database,
    schema,
)
from farm.store.migrations import upgrade
from tests.postgres import shared_server
from tests.store.records import finished_run, layer, queued_run
from tests.support import farm


def test_the_migrations_make_the_tables_that_a_new_database_gets(database):
    with database.write() as connection:
        schema.metadata.drop_all(connection)
        connection.exec_driver_sql("DROP TABLE alembic_version")
        upgrade(connection)
        context = MigrationContext.configure(connection)
        assert compare_metadata(context, schema.metadata) == []
        assert context.get_current_revision() == schema.REVISION


def test_a_newer_database_is_refused(database):
    with database.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(InfrastructureError, match="written by a newer calyx-farm; upgrade"):
        Database(database.engine.url)


def test_many_can_create_one_database_at_once(tmp_path):
    with ThreadPoolExecutor(6) as pool:
        databases = list(pool.map(open_database, [tmp_path] * 6))
    for database in databases:
        with database.write() as connection:
            run = get_run(connection, queued_run(connection))
    assert run.number == 6


def test_a_result_comes_back_as_it_was_stored(database):
    with database.write() as connection:
        stored = finished_run(connection, layer("a\0'; --", 2**40), model="mö\0del")
        assert load_result(connection, stored.run) == stored
        run = get_run(connection, stored.run)
        assert (run.state, run.verdict, run.cycles) == ("finished", "pass", 2**40)
        assert abs(connection.scalar(sa.select(Now())) - time.time()) < 60


def test_a_run_is_found_by_id_prefix_or_as_the_last(database):
    with database.write() as connection:
        with pytest.raises(InputError, match="there are no runs yet"):
            find_run(connection, "last")
        for name in ("abc1", "abd2", "0123"):
            queued_run(connection, id=name)
        found = [find_run(connection, name).id for name in ("abc1", "ABD", "last")]
        assert found == ["abc1", "abd2", "0123"]
        with pytest.raises(InputError, match="several runs start with 'ab'; give more of the id"):
            find_run(connection, "ab")
        for name in ("", "%", "a_c", "f"):
            with pytest.raises(InputError, match="there is no run"):
                find_run(connection, name)


def test_a_second_attachment_of_a_kind_replaces_the_first(database):
    with database.write() as connection:
        run = queued_run(connection)
        assert attachment(connection, run, "blame", list[str]) is None
        attach(connection, run, "blame", ["inline"])
        attach(connection, run, "blame", ["cell-share"])
        assert attachment(connection, run, "blame", list[str]) == ["cell-share"]


def test_a_damaged_file_is_named_and_left_alone(tmp_path):
    (tmp_path / "farm.sqlite").write_text("not a database" * 100)
    with pytest.raises(InfrastructureError, match=r"farm\.sqlite: file is not a database; "):
        open_database(tmp_path)
    assert (tmp_path / "farm.sqlite").read_text() == "not a database" * 100


def test_errors_about_the_server_keep_its_password_out(tmp_path, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for address, error in [
            (
                f"postgresql://farm:secret@127.0.0.1:{closed.getsockname()[1]}/f",
                InfrastructureError,
            ),
            ("mysql://farm:secret@127.0.0.1/farm", InputError),
            ("secret", InputError),
        ]:
            monkeypatch.setenv("FARM_DATABASE", address)
            with pytest.raises(error, match="FARM_DATABASE") as raised:
                open_database(tmp_path)
            assert "secret" not in str(raised.value)


def test_missing_rights_get_one_line_whose_remedy_works(tmp_path):
    owner = shared_server().new_database()
    user = f"guest_{owner.rpartition('_')[2]}"
    guest = {"FARM_DATABASE": owner.replace("farm@", f"{user}@")}
    submit = "submit", "mlp", "--layer", "fc3", "--runtime", "native"

    def remedy(*arguments):
        done = farm(*arguments, home=tmp_path, **guest)
        (line,) = done.stderr.splitlines()
        assert (done.returncode, "permission denied" in line) == (3, True)
        return line.partition("run in it: ")[2].split("; ")

    with psycopg.connect(owner, autocommit=True) as admin:
        # As PostgreSQL 15 and later leave it.
        admin.execute(f"REVOKE CREATE ON SCHEMA public FROM PUBLIC; CREATE ROLE {user} LOGIN")
        admin.execute(remedy("runs")[0])
        assert farm("runs", home=tmp_path, **guest).returncode == 0
        admin.execute(remedy(*submit)[1])
    assert farm(*submit, home=tmp_path, **guest).returncode == 0


@pytest.mark.parametrize(("inner", "warned"), [("nfs4", True), ("cifs", True), ("ext4", False)])
def test_sqlite_on_a_network_disk_gets_one_warning(tmp_path, monkeypatch, inner, warned):
    kinds = {"/": "nfs" if inner == "ext4" else "ext4", str(tmp_path): inner}
    disks = [SimpleNamespace(mountpoint=place, fstype=kind) for place, kind in kinds.items()]
    monkeypatch.setattr(psutil, "disk_partitions", lambda **_: disks)
    warnings = []
    logger = logging.getLogger("farm.store.database")
    monkeypatch.setattr(logger, "warning", lambda text, *parts: warnings.append(text % parts))
    for _ in range(2):
        open_database(tmp_path / "home").close()
    assert [f"is on a network disk ({inner})" in text for text in warnings] == [True] * warned
