"""The pools that each worker offers."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("workers", sa.Column("pools", sa.Text(), nullable=False, server_default=""))
