"""The examples for the real Alembic and the real Knex."""

import shutil

import pytest

from support.hosts import ROOT, run

KNEX = "node node_modules/knex/bin/cli.js"
TOOLS = {
    "alembic": ("alembic upgrade head", "alembic downgrade base"),
    "knex": (f"{KNEX} migrate:latest", f"{KNEX} migrate:rollback --all"),
}
TRIGGERS = ["tidy_events_deleted", "tidy_events_updated"]
FAILURES = {
    "alembic": ("versions/1_dedupe_events.py", "options=options))", "options=options))\n    raise Exception('boom')"),
    "knex": ("migrations/1_dedupe_events.js", "reason })]);", "reason })]); throw new Error('boom');"),
}


@pytest.fixture(params=TOOLS)
def tool(request, tmp_path):
    if request.param == "knex":
        request.getfixturevalue("node_project")
    shutil.copytree(ROOT / "examples" / request.param, tmp_path, dirs_exist_ok=True)
    return request.param


def ours(db):
    return db.column("SELECT name FROM sqlite_master WHERE type IN ('view', 'trigger') ORDER BY name")


def test_up_through_a_rebuild_and_down(tool, memory):
    up, down = TOOLS[tool]
    before = memory.snapshot("events", "decisions")
    for batch in (1, 2):
        run(*up.split())
        assert memory.column("SELECT id FROM orient_events LIMIT 3") == [78, 77, 76]
        assert memory.one("""SELECT "notnull" FROM pragma_table_info('events') WHERE name = 'agent_id'""") == 0
        assert ours(memory) == ["events_active", "events_audit", "orient_events", *TRIGGERS]
        assert memory.findings() == []
        run(*down.split())
        assert memory.rows("SELECT max(batch), count(undone_at) FROM tidy_history") == [(batch, batch)]
        assert (ours(memory), memory.snapshot("events", "decisions")) == ([], before)
        assert memory.one("SELECT n FROM dup_groups") == 31


def test_down_leaves_other_batches_when_up_had_nothing_to_do(tool, memory):
    memory.call("tidy_dedupe", "events", apply=True)
    for command in TOOLS[tool]:
        run(*command.split())
    assert memory.rows("SELECT batch, undone_at FROM tidy_history") == [(1, None)]


def test_a_migration_that_fails_keeps_nothing(tool, memory, tmp_path):
    name, old, new = FAILURES[tool]
    (tmp_path / name).write_text((tmp_path / name).read_text().replace(old, new))
    with pytest.raises(AssertionError, match="boom"):
        run(*TOOLS[tool][0].split())
    assert memory.column("SELECT name FROM sqlite_master WHERE sql LIKE '%sqlite-tidy%'") == []
