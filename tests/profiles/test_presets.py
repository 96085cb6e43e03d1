"""The presets follow what their applications really do."""

import json
import os
import sys

import pytest

from support.hosts import Db, example, run


@pytest.fixture
def remembered(host, brain, tmp_path):
    for _ in range(2):
        brain.remember("The staging database is rebuilt every night")
    db = Db(host, tmp_path / "brain.db")
    assert db.ids("memories") == [1, 2]
    return db


def test_brainctl_keeps_the_memory_that_was_not_retracted(remembered):
    command = "import sys; from agentmemory.cli import main; sys.exit(main())"
    arguments = ["-a", "ada", "memory", "retract", "1", "--reason", "wrong"]
    run(sys.executable, "-c", command, *arguments, env=os.environ | {"BRAIN_DB": remembered.path})
    assert remembered.one("SELECT retracted_at FROM memories WHERE id = 1")
    remembered.apply("tidy_dedupe", "memories", purge=True)
    assert remembered.column("SELECT id FROM memories WHERE retracted_at IS NULL") == [2]


@pytest.mark.parametrize("flaw", ["indexed = 0", "expires_at = '2099-01-01T00:00:00'"])
def test_brainctl_keeps_the_indexed_and_the_permanent_copy(remembered, flaw):
    remembered.script(f"UPDATE memories SET {flaw} WHERE id = 1")
    assert remembered.apply("tidy_dedupe", "memories", purge=True)["ids"] == [1]


def test_brainctl_follows_undeclared_references(remembered):
    remembered.script("INSERT INTO memory_tags (memory_id, capture_deadline) VALUES (2, '2099-01-01T00:00:00')")
    assert remembered.rows("SELECT * FROM tidy_references('memories') WHERE basis = 'likely'") == []
    remembered.apply("tidy_dedupe", "memories", purge=True)
    assert remembered.column("SELECT memory_id FROM memory_tags") == [1]


def test_neo_merges_an_identity_wherever_it_is_named(db):
    db.script(example("graph.sql") + "UPDATE Edges SET user_id = '@opus' WHERE id = 'reply'")
    data = {"properties": {"from": "@opus", "userId": "@opus", "subject": "@opus"}}
    db.rows("UPDATE Nodes SET user_id = '@opus', data = ? WHERE id = 'MESSAGE:1'", data)
    before, new = db.snapshot("Nodes", "Edges"), "@neo-opus-4-7"
    db.apply("tidy_merge", "Nodes", {"@opus": new})
    ((owner, data),) = db.rows("SELECT user_id, data FROM Nodes WHERE id = 'MESSAGE:1'")
    assert (owner, json.loads(data)["properties"]) == (new, {"from": new, "userId": new, "subject": "@opus"})
    assert db.one("SELECT user_id FROM Edges WHERE id = 'reply'") == new
    db.call("tidy_undo")
    assert db.snapshot("Nodes", "Edges") == before


def test_cerebro_purges_a_content_items_embedding(db):
    db.script(
        example("fragments.sql")
        + """CREATE TABLE content_item (id INTEGER PRIMARY KEY, title); INSERT INTO content_item VALUES (1, 'a');
        CREATE TABLE embeddings (target_type, target_id); INSERT INTO embeddings VALUES ('content', 1), ('entity', 1)"""
    )
    db.apply("tidy_purge", "content_item", 1)
    assert db.column("SELECT target_type FROM embeddings") == ["entity"]


def test_openclaw_gets_no_trigger(db):
    db.script(
        """CREATE TABLE memory_index_chunks (id TEXT PRIMARY KEY, path, source, start_line, end_line, hash, text);
        CREATE TABLE memory_index_sources (path, source, hash)"""
    )
    assert db.call("tidy_setup", "memory_index_chunks")["triggers"] == []
    db.refuses("schema check", "tidy_setup", "memory_index_chunks", fts=True)
