"""The areas that `farm area` has measured, each kept with the run whose hardware it is."""

from collections.abc import Iterable

import msgspec
import sqlalchemy as sa

from farm.store.attachments import attach
from farm.store.schema import attachments
from farm.verdict import AreaReport

_KIND = "area"


def save_area(connection: sa.Connection, report: AreaReport) -> None:
    """Figures with a shell are kept apart, so that a history compares like with like."""
    attach(connection, report.run, f"{_KIND} {report.shell}" if report.shell else _KIND, report)


def load_areas(connection: sa.Connection, runs: Iterable[str]) -> dict[str, AreaReport]:
    """The kernels' own areas by run, for those of `runs` that have been measured."""
    rows = connection.execute(
        sa.select(attachments.c.run, attachments.c.document).where(
            attachments.c.kind == _KIND, attachments.c.run.in_(list(runs))
        )
    )
    return {run: msgspec.json.decode(document, type=AreaReport) for run, document in rows}
