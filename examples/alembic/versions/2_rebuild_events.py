"""Add a column, rename one, and let an event have no agent. SQLite has to rebuild the table for the last."""

from alembic import op
from sqlalchemy import Column, Float

revision = "2"
down_revision = "1"


def rebuild(*, nullable: bool) -> None:
    with op.batch_alter_table("events", recreate="always", table_kwargs={"sqlite_autoincrement": True}) as events:
        events.alter_column("agent_id", nullable=nullable)


def upgrade() -> None:
    op.add_column("events", Column("cost", Float, server_default="0.5"))
    op.alter_column("events", "summary", new_column_name="body")
    rebuild(nullable=True)


def downgrade() -> None:
    rebuild(nullable=False)
    op.alter_column("events", "body", new_column_name="summary")
    op.drop_column("events", "cost")
