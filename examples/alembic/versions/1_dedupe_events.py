"""Set up events, and retire its duplicates."""

import json

from alembic import op
from sqlalchemy import text

revision = "1"
down_revision = None
# The reason is how the downgrade finds its own batch.
REASON = "migration 1"


def upgrade() -> None:
    op.execute("SELECT tidy_setup('events')")
    # Options are bound, since SQLAlchemy would take the `:true` of inline JSON for a parameter.
    options = json.dumps({"apply": True, "reason": REASON})
    op.execute(text("SELECT tidy_dedupe('events', :options)").bindparams(options=options))


def downgrade() -> None:
    query = text("SELECT max(batch) FROM tidy_history WHERE reason = :reason")
    batch = op.get_bind().scalar(query, {"reason": REASON})
    # The batch is NULL if there were no duplicates, and then nothing is undone.
    op.execute(text("SELECT tidy_undo(:batch)").bindparams(batch=batch))
    op.execute("SELECT tidy_teardown('events')")
