"""The accepted area and Fmax of each kernel."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    key = ("series", "owner", "kernel", "resource", "tool")
    op.create_table(
        "accepted_figures",
        *(sa.Column(name, sa.Text(), primary_key=True) for name in key),
        sa.Column("value", sa.Double(), nullable=False),
        sa.Column("run", sa.Text(), sa.ForeignKey("runs.id"), nullable=False),
        sa.Column("accepted", sa.Double(), nullable=False),
    )
