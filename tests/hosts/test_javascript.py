"""Bun and libSQL each bring their own SQLite."""

import json
import shutil

import pytest

from support.hosts import packed, run

HOSTS = {
    "bun": ("bun@1.5.0", 'import { Database } from "bun:sqlite";'),
    "libsql": ("libsql@0.5.29", 'import Database from "libsql";'),
}
PROGRAM = """
import { load } from "sqlite-tidy";

const db = new Database(process.argv[2]);
load(db);
try {
  console.log(JSON.stringify(db.prepare(process.argv[3]).all()));
} catch (error) {
  console.log(JSON.stringify({ error: error.message }));
}
"""


@pytest.fixture(scope="module", params=HOSTS)
def query(request, tmp_path_factory):
    """Runs one statement in the host, with the packed npm package."""
    folder = tmp_path_factory.mktemp(request.param)
    package, first_line = HOSTS[request.param]
    # Bun's install script puts its program in place.
    (folder / "package.json").write_text('{"allowScripts": {"bun": true}}')
    (folder / "query.mjs").write_text(first_line + PROGRAM)
    run("npm", "install", package, packed("sqlite-tidy-*.tgz"), cwd=folder)
    runtime = folder / "node_modules/.bin/bun" if request.param == "bun" else "node"
    yield lambda db, sql: json.loads(run(runtime, "query.mjs", db.path, sql, cwd=folder))
    shutil.rmtree(folder)


def test_find_clean_and_undo(query, memory):
    before = memory.snapshot()
    (group,) = query(memory, "SELECT n, text FROM dup_groups('events')")
    assert (group["n"], group["text"][:16]) == (31, "Disk almost full")
    (row,) = query(memory, """SELECT tidy_dedupe('events', '{"purge":true,"apply":true}') AS report""")
    assert json.loads(row["report"])["rows"] == 30
    assert (memory.groups("events"), memory.findings()) == ([], [])
    query(memory, "SELECT tidy_undo()")
    assert memory.snapshot() == before


def test_an_error_reaches_the_program(query, memory):
    assert 'did you mean "events"' in query(memory, "SELECT tidy_dedupe('evnts')")["error"]
