"""The examples for the real Alembic, Knex and Django."""

import re
import shutil
import sys

import pytest

from support.hosts import ROOT, Db, example, run
from support.migrated import check_survived, set_up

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


def test_a_set_up_survives(tool, memory):
    batch = set_up(memory)
    run(*TOOLS[tool][0].split())
    check_survived(memory, batch)


@pytest.mark.parametrize("tool", ["alembic"], indirect=True)
def test_autogenerate_proposes_nothing_and_writes_nothing(tool, memory, tmp_path):
    run("alembic", "upgrade", "1")
    run("alembic", "stamp", "head")
    model = "from sqlalchemy import MetaData\nmodel = MetaData()\nmodel.reflect(create_engine('sqlite:///model.db'))\n"
    Db("sqlite3", "model.db").script(example("flood.sql"))
    env = (tmp_path / "env.py").read_text().replace("with engine.", model + "with engine.")
    (tmp_path / "env.py").write_text(env.replace("transactional_ddl", "target_metadata=model, transactional_ddl"))
    set_up(memory)
    memory.call("triage_feed", "")
    version = memory.one("PRAGMA schema_version")
    assert "No new upgrade operations" in run("alembic", "check")
    assert memory.one("PRAGMA schema_version") == version


@pytest.fixture
def django(tmp_path):
    shutil.copytree(ROOT / "examples/django", tmp_path, dirs_exist_ok=True)
    return lambda *words: run(sys.executable, "-m", "django", *words, "--settings", "settings")


def test_django(django):
    django("migrate", "agent", "0001")
    db = Db("sqlite3", "memory.db")
    batch = set_up(db)
    django("migrate")
    check_survived(db, batch)
    assert "No changes" in django("makemigrations", "--check")
    assert re.findall(r"db_table = '(\w+)'", django("inspectdb")) == ["django_migrations", "events"]
    assert "RENAME COLUMN" in django("sqlmigrate", "agent", "0002")
    django("migrate", "agent", "zero")
    assert ours(db) == []


@pytest.mark.parametrize("is_atomic", [True, False])
def test_django_from_nothing_to_a_migration_that_fails(django, tmp_path, is_atomic):
    (tmp_path / "agent/migrations/0003_fail.py").write_text(f"""from django.db import migrations, models
class Migration(migrations.Migration):
    atomic, dependencies = {is_atomic}, [("agent", "0002_rebuild_events")]
    operations = [migrations.AddField("event", "n", models.IntegerField(default=1)), migrations.RunSQL("SELECT boom")]
""")
    with pytest.raises(AssertionError, match="boom"):
        django("migrate")
    db = Db("sqlite3", "memory.db")
    assert ("tidy_events_guard" in ours(db), db.findings(), db.rows("SELECT body FROM events_active")) == (True, [], [])
