"""Let an event have no agent. SQLite has to rebuild the table for that."""

from alembic import op

revision = "2"
down_revision = "1"


def rebuild(*, nullable: bool) -> None:
    # Views that name a table block its rebuild, and its triggers would be lost. Retirements and history stay.
    op.execute("SELECT tidy_teardown('events')")
    with op.batch_alter_table("events", recreate="always", table_kwargs={"sqlite_autoincrement": True}) as events:
        events.alter_column("agent_id", nullable=nullable)
    op.execute("SELECT tidy_setup('events')")


def upgrade() -> None:
    rebuild(nullable=True)


def downgrade() -> None:
    rebuild(nullable=False)
