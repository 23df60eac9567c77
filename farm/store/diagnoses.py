"""The diagnoses that are attached to a run."""

import sqlalchemy as sa

from farm.store.attachments import attachment
from farm.verdict import BISECTION, BLAME, REDUCTION, Bisection, Blame, Reduction


def diagnosis_line(connection: sa.Connection, run_id: str) -> str:
    """All that is known about the cause of a run's failure, on one line."""
    records = (
        attachment(connection, run_id, BLAME, Blame),
        attachment(connection, run_id, REDUCTION, Reduction),
        attachment(connection, run_id, BISECTION, Bisection),
    )
    return "; ".join(record.summary for record in records if record)
