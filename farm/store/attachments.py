"""Records added to a run after its verdict, such as a diagnosis or an area: one of each kind."""

from typing import TypeVar

import msgspec
import sqlalchemy as sa

from farm.store.database import Now, upsert
from farm.store.schema import attachments
from farm.verdict import BISECTION, BLAME, REDUCTION, Bisection, Blame, Reduction

Record = TypeVar("Record")


def attach(connection: sa.Connection, run_id: str, kind: str, record: object) -> None:
    """Store a record with a run, in place of any earlier one of that kind."""
    values = {"created": Now(), "document": msgspec.json.encode(record).decode()}
    connection.execute(
        upsert(connection, attachments)
        .values(run=run_id, kind=kind, **values)
        .on_conflict_do_update(index_elements=["run", "kind"], set_=values)
    )


def attachment(
    connection: sa.Connection, run_id: str, kind: str, record_type: type[Record]
) -> Record | None:
    document = connection.scalar(
        sa.select(attachments.c.document).where(
            attachments.c.run == run_id, attachments.c.kind == kind
        )
    )
    return None if document is None else msgspec.json.decode(document, type=record_type)


def diagnosis_line(connection: sa.Connection, run_id: str) -> str:
    """All that is known about the cause of a run's failure, on one line."""
    records = (
        attachment(connection, run_id, BLAME, Blame),
        attachment(connection, run_id, REDUCTION, Reduction),
        attachment(connection, run_id, BISECTION, Bisection),
    )
    return "; ".join(record.summary for record in records if record)
