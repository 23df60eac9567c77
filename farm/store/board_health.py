"""Each board's health, as all hosts, the metrics and the pages see it."""

from typing import Literal

import msgspec
import sqlalchemy as sa

from farm.store.database import Database, Now, upsert
from farm.store.schema import board_health

State = Literal["unknown", "healthy", "checking", "quarantined"]
Event = Literal["jobs", "faults", "power_cycles"]

_COLUMNS = board_health.c


class BoardHealth(msgspec.Struct, frozen=True, kw_only=True):
    """A board's state and its counters."""

    name: str
    kind: str
    state: State = "unknown"
    """`unknown` until a check has judged it. Such a board takes work, as a healthy one does."""
    reason: str = ""
    drained: bool = False
    drain_reason: str = ""
    checked_at: float | None = None
    jobs: int = 0
    faults: int = 0
    power_cycles: int = 0


def select_board_health(
    connection: sa.Connection, *conditions: sa.ColumnElement[bool]
) -> list[BoardHealth]:
    """The boards by name. One is `checking` only until the claim lapses, as after a crash."""
    state = sa.case((_COLUMNS.claim_expires_at > Now(), "checking"), else_=_COLUMNS.state)
    names = BoardHealth.__struct_fields__
    columns = [state if name == "state" else _COLUMNS[name] for name in names]
    rows = connection.execute(sa.select(*columns).where(*conditions).order_by(_COLUMNS.name))
    return [BoardHealth(**dict(zip(names, row, strict=True))) for row in rows]


class BoardHealthStore:
    """Board health in the database. It implements `farm.targets.board.health.HealthRecord`."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def register(self, board: str, kind: str) -> None:
        row = msgspec.structs.asdict(BoardHealth(name=board, kind=kind))
        with self._database.write() as connection:
            insert = upsert(connection, board_health).values(row)
            connection.execute(
                insert.on_conflict_do_update(index_elements=["name"], set_={"kind": kind})
            )

    def get(self, board: str) -> BoardHealth:
        with self._database.read() as connection:
            found = select_board_health(connection, _COLUMNS.name == board)
        return found[0] if found else BoardHealth(name=board, kind="")

    def claim(self, board: str, token: str, seconds: float, *, lift: bool) -> bool:
        free = sa.func.coalesce(_COLUMNS.claim_expires_at, 0) <= Now()
        allowed = sa.true() if lift else _COLUMNS.state != "quarantined"
        ours = (_COLUMNS.claim == token) | (free & allowed)
        return self._update(board, ours, claim=token, claim_expires_at=Now() + seconds)

    def conclude(self, board: str, token: str, verdict: tuple[State, str] | None) -> None:
        values: dict[str, object] = {"claim": None, "claim_expires_at": None}
        if verdict:
            values |= {"state": verdict[0], "reason": verdict[1], "checked_at": Now()}
        self._update(board, _COLUMNS.claim == token, **values)

    def count(self, board: str, event: Event) -> None:
        self._update(board, sa.true(), **{event: _COLUMNS[event] + 1})

    def set_drained(self, board: str, drained: bool, reason: str = "") -> None:
        self._update(board, sa.true(), drained=drained, drain_reason=reason)

    def forget(self, board: str) -> bool:
        with self._database.write() as connection:
            return (
                connection.execute(board_health.delete().where(_COLUMNS.name == board)).rowcount > 0
            )

    def _update(self, board: str, condition: sa.ColumnElement[bool], **values: object) -> bool:
        update = board_health.update().where(_COLUMNS.name == board, condition).values(values)
        with self._database.write() as connection:
            return connection.execute(update).rowcount > 0
