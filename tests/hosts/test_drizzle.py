"""The example for the real drizzle-kit."""

import shutil
from pathlib import Path

import pytest

from support.hosts import ROOT, Db, packed, run
from support.migrated import check_survived, set_up


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drizzle")
    (folder / "package.json").write_text('{"allowScripts": {"esbuild": true}}')
    run("npm", "install", "drizzle-kit@0.31.11", "drizzle-orm@0.45.4", packed("sqlite-tidy-*.tgz"), cwd=folder)
    (folder / "node_modules/better-sqlite3").symlink_to(ROOT / "tests/node_modules/better-sqlite3")
    yield folder / "node_modules"
    shutil.rmtree(folder)


@pytest.fixture
def kit(packages, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "examples/drizzle", tmp_path, dirs_exist_ok=True))
    Path("node_modules").symlink_to(packages)
    return lambda *words: run("node", "kit.mjs", *words, input="")


def edit_schema(old, new):
    Path("schema.mjs").write_text(Path("schema.mjs").read_text().replace(old, new))


def test_push_migrate_and_pull(kit):
    kit("push")
    db = Db("sqlite3", "memory.db")
    batch = set_up(db)
    db.call("triage_feed", "")
    assert "No changes detected" in kit("push")

    # push asks about a rename in a terminal, so that is a migration.
    kit("generate", "--custom", "--name", "rename")
    Path("drizzle/0000_rename.sql").write_text("ALTER TABLE events RENAME COLUMN summary TO body;")
    kit("migrate")
    edit_schema('text("summary")', 'text("body")')
    edit_schema("});", "  cost: integer().default(0),\n});")
    kit("push")
    edit_schema('text("agent_id").notNull()', 'text("agent_id")')
    kit("push")
    check_survived(db, batch)

    shutil.rmtree("drizzle")
    kit("pull")
    pulled = Path("drizzle/schema.ts").read_text()
    assert ('"events"' in pulled, "tidy_" in pulled, "_fts" in pulled) == (True, False, False)
    run("npx", "drizzle-kit", "pull")


def test_resume_restores_what_a_bare_push_dropped(kit):
    kit("push")
    db = Db("sqlite3", "memory.db")
    set_up(db)
    db.call("triage_feed", "")
    before = db.schema()
    run("npx", "drizzle-kit", "push", input="")
    assert db.schema() != before
    db.call("tidy_resume")
    assert db.schema() == before
