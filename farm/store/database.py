"""The connection to the results database: SQLite in FARM_HOME, or the one in FARM_DATABASE."""

import functools
import logging
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import psutil
import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles

from farm.errors import InfrastructureError, InputError
from farm.store import schema

if TYPE_CHECKING:
    from sqlalchemy.dialects import postgresql, sqlite

Connection: TypeAlias = sa.Connection
"""What every query function takes. `Database.read` and `Database.write` give one."""

_MIGRATION_LOCK = 0x6661726D
_MISTAKES = (sa.exc.IntegrityError, sa.exc.ProgrammingError, sa.exc.DataError)
# PostgreSQL's insufficient_privilege, and invalid_schema_name for a user who may use no schema.
_MISSING_RIGHT = ("42501", "3F000")
_NETWORK_DISKS = ("nfs", "cifs", "smb", "lustre", "ceph", "fuse.sshfs", "fuse.glusterfs")
_REVISIONS = sa.Table(
    "alembic_version", sa.MetaData(), sa.Column("version_num", sa.String(32), primary_key=True)
)


class DatabaseError(InfrastructureError):
    """The database is out of reach, full or damaged."""


class Now(sa.FunctionElement[float]):
    """The database's clock in seconds, the only one on which all hosts agree."""

    type = sa.Double()
    inherit_cache = True


@compiles(Now, "sqlite")
def _sqlite_now(element: Now, compiler: object, **options: object) -> str:
    return "((julianday('now') - 2440587.5) * 86400.0)"


@compiles(Now, "postgresql")
def _postgresql_now(element: Now, compiler: object, **options: object) -> str:
    return "CAST(EXTRACT(EPOCH FROM clock_timestamp()) AS DOUBLE PRECISION)"


class Database:
    """The results database, whose tables are created or upgraded on opening. Thread-safe."""

    def __init__(self, url: sa.URL) -> None:
        self.embedded = url.get_backend_name() == "sqlite"
        self.name = str(url.database) if self.embedded else url.set(query={}).render_as_string()
        self.engine = _sqlite_engine(url) if self.embedded else _postgresql_engine(url)
        with self.read() as connection:
            current = _revision(connection) == schema.REVISION
        if not current:
            self._migrate()

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        with self.explained(), self.engine.connect() as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """One transaction. On SQLite it shuts out all other writers, so keep it short."""
        with self.explained(), self.engine.begin() as connection:
            if self.embedded:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turns a fault of the database, but not a mistake in a query, into a `DatabaseError`."""
        try:
            yield
        except (sa.exc.DBAPIError, sa.exc.TimeoutError) as error:
            cause = getattr(error, "orig", error)
            reason = str(cause).strip().partition("\n")[0]
            if getattr(cause, "sqlstate", None) in _MISSING_RIGHT:
                remedy = self._grant(reason)
            elif isinstance(error, _MISTAKES):
                raise
            elif self.embedded:
                remedy = "check that its disk has room and can be written, or set FARM_HOME"
            else:
                remedy = "check the server and FARM_DATABASE"
            raise DatabaseError(
                f"cannot use the database {self.name}: {reason}; {remedy}"
            ) from error

    def close(self) -> None:
        self.engine.dispose()

    def _grant(self, reason: str) -> str:
        """The remedy for a missing right. The tables go in `public`, and DBOS makes a schema."""
        url, quote = self.engine.url, self.engine.dialect.identifier_preparer.quote
        user = quote(url.username) if url.username else "THE_USER"
        if "owner" in reason or "for table" in reason:
            return f"connect as the role that owns the tables, or have it granted to {user}"
        return (
            f"as its owner, run in it: GRANT USAGE, CREATE ON SCHEMA public TO {user}; "
            f"GRANT CREATE ON DATABASE {quote(url.database) if url.database else user} TO {user}"
        )

    def _migrate(self) -> None:
        with self.write() as connection:
            if not self.embedded:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            found = _revision(connection)
            if found is None:
                # Importing Alembic would add a third of a second to every first command.
                schema.metadata.create_all(connection)
                _REVISIONS.create(connection)
                connection.execute(_REVISIONS.insert().values(version_num=schema.REVISION))
            elif found > schema.REVISION:
                raise InfrastructureError(
                    f"the database {self.name} was written by a newer calyx-farm; upgrade this one"
                )
            elif found != schema.REVISION:
                from farm.store.migrations import upgrade

                upgrade(connection)


def open_database(home: Path) -> Database:
    """The database in FARM_DATABASE, or else the SQLite file in `home`."""
    if text := os.environ.get("FARM_DATABASE"):
        return Database(postgresql_url(text))
    try:
        home.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InfrastructureError(
            f"cannot create {home}: {error.strerror}; set FARM_HOME to a folder that you can write"
        ) from error
    _warn_of_network_disk(home.resolve())
    return Database(sa.URL.create("sqlite", database=str(home / "farm.sqlite")))


def postgresql_url(text: str) -> sa.URL:
    try:
        url = sa.make_url(text)
        if url.get_backend_name() in ("postgres", "postgresql"):
            return url.set(drivername="postgresql+psycopg")
    except (sa.exc.ArgumentError, ValueError):
        pass
    # The value is left out, since it may hold a password.
    raise InputError(
        "FARM_DATABASE is not a PostgreSQL address; "
        "give postgresql://USER:PASSWORD@HOST/NAME, or unset it to use SQLite"
    )


def upsert(connection: sa.Connection, table: sa.Table) -> "sqlite.Insert | postgresql.Insert":
    """An insert that has `on_conflict_do_update` and `on_conflict_do_nothing`."""
    if connection.dialect.name == "sqlite":
        from sqlalchemy.dialects import sqlite

        return sqlite.insert(table)
    from sqlalchemy.dialects import postgresql

    return postgresql.insert(table)


@functools.cache
def _warn_of_network_disk(home: Path) -> None:
    """SQLite's write-ahead log is indexed in shared memory, which two hosts cannot share."""
    kinds = {Path(disk.mountpoint): disk.fstype for disk in psutil.disk_partitions(all=True)}
    kind = next((kinds[folder] for folder in (home, *home.parents) if folder in kinds), "")
    if kind.startswith(_NETWORK_DISKS):
        logging.getLogger(__name__).warning(
            "%s is on a network disk (%s), where SQLite can be damaged if two hosts use it; "
            "set FARM_HOME to a local folder, or FARM_DATABASE to a PostgreSQL server",
            home,
            kind,
        )


def _revision(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table(_REVISIONS.name):
        return None
    revision: str | None = connection.scalar(sa.select(_REVISIONS.c.version_num))
    return revision


def _sqlite_engine(url: sa.URL) -> sa.Engine:
    engine = sa.create_engine(url, max_overflow=-1, connect_args={"timeout": 60})

    @sa.event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, record: object) -> None:
        connection.isolation_level = "IMMEDIATE"
        _use_write_ahead_log(connection)
        connection.execute("PRAGMA synchronous=NORMAL")
        connection.execute("PRAGMA foreign_keys=ON")

    return engine


def _use_write_ahead_log(connection: sqlite3.Connection) -> None:
    """When two processes switch a new file at once, SQLite refuses one without waiting."""
    while True:
        try:
            connection.execute("PRAGMA journal_mode=WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            connection.execute("BEGIN IMMEDIATE")
            connection.rollback()


def _postgresql_engine(url: sa.URL) -> sa.Engine:
    # Without these, a host that loses power leaves its peers waiting, or locked out, for hours.
    settings: dict[str, Any] = {
        "connect_timeout": 10,
        "keepalives_idle": 10,
        "keepalives_interval": 5,
        "tcp_user_timeout": 30_000,
        "options": "-c idle_in_transaction_session_timeout=60s",
    }
    return sa.create_engine(
        url,
        pool_size=4,
        max_overflow=4,
        pool_pre_ping=True,
        connect_args={name: value for name, value in settings.items() if name not in url.query},
    )
