"""The kind of each run, the release that its compiler is, and whose baseline a layer has."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    for table, name, default in (
        ("runs", "kind", "check"),
        ("runs", "compiler_release", ""),
        ("layers", "baseline_owner", ""),
    ):
        op.add_column(table, sa.Column(name, sa.Text(), nullable=False, server_default=default))
    # A stored run is known to have used a release only if it asked for one, and not for a path.
    connection = op.get_bind()
    rows = connection.execute(sa.text("SELECT id, request, compiler_version FROM runs")).all()
    released = [
        {"id": run}
        for run, request, version in rows
        if json.loads(request).get("calyx") in (None, version, f"v{version}")
    ]
    if released:
        update = sa.text("UPDATE runs SET compiler_release = compiler_version WHERE id = :id")
        connection.execute(update, released)
