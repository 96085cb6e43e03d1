"""Running all of the doctor's fixes, round after round, loses nothing."""

import pytest

from support.hosts import ERRORS, warned

VECTOR = "'[1,0]'"


def test_a_rows_own_foreign_id_is_no_reference(db):
    db.script("CREATE TABLE tool_uses (id INTEGER PRIMARY KEY, tool_use_id TEXT)").insert("tool_uses", ["toolu_01"])
    assert db.rows("SELECT * FROM tidy_doctor") == []


def test_vectors_keyed_by_a_unique_column_are_not_orphans(db):
    db.with_vectors().script(
        f"""CREATE TABLE docs (n INTEGER PRIMARY KEY, id TEXT UNIQUE); INSERT INTO docs VALUES (1, 'a'), (2, 'b');
        CREATE VIRTUAL TABLE docs_vec USING vec0(id TEXT PRIMARY KEY, embedding float[2]);
        INSERT INTO docs_vec SELECT id, {VECTOR} FROM docs"""
    )
    assert db.follow_doctor() == []
    assert db.one("SELECT count(*) FROM docs_vec") == 2
    assert db.rows("SELECT from_table, to_column FROM tidy_references('docs')") == [("docs_vec", "id")]


def test_vectors_belong_to_the_table_that_they_fit(db):
    db.with_vectors().script(
        """CREATE TABLE documents (id INTEGER PRIMARY KEY, title);
        CREATE TABLE document_chunks (id INTEGER PRIMARY KEY, document_id REFERENCES documents, content);
        CREATE VIRTUAL TABLE document_chunks_vec USING vec0(embedding float[2])"""
    )
    db.insert("documents", [f"title {n}" for n in range(50)])
    db.insert("document_chunks", [(None, n // 8 + 1, f"chunk {n}") for n in range(400)])
    db.script(f"INSERT INTO document_chunks_vec (rowid, embedding) SELECT id, {VECTOR} FROM document_chunks")
    assert db.follow_doctor() == []
    assert db.one("SELECT count(*) FROM document_chunks_vec") == 400
    assert db.column("SELECT from_table FROM tidy_references('documents')") == ["document_chunks"]
    assert db.column("SELECT from_table FROM tidy_references('document_chunks')") == ["document_chunks_vec"]


def test_advice_for_a_cascaded_table_names_that_table(db):
    db.script(
        """CREATE TABLE docs (id INTEGER PRIMARY KEY, title); INSERT INTO docs VALUES (1, 'a'), (2, 'b');
        CREATE TABLE parts (id INTEGER PRIMARY KEY, doc REFERENCES docs ON DELETE CASCADE);
        INSERT INTO parts VALUES (1, 2), (2, 1); CREATE TABLE marks (part_id); INSERT INTO marks VALUES (1), (2)"""
    )
    db.refuses(r"tidy_setup\('parts'", "tidy_purge", "docs", 2)
    db.script("CREATE TABLE pins (part NOT NULL REFERENCES parts); INSERT INTO pins VALUES (1)")
    with pytest.raises(ERRORS, match=r"tidy_setup\('parts'"):
        db.call("tidy_purge", "docs", 2)


def test_a_repair_deletes_nothing_through_a_reference_that_no_row_bears_out(db):
    db.texts("a").script("CREATE TABLE c (m NOT NULL); INSERT INTO c VALUES ('x'), ('y')")
    db.call("tidy_setup", "m", references=[{"table": "c", "column": "m", "orphan": "delete"}])
    assert db.follow_doctor() == []
    assert '"expect"' in warned(db.apply("tidy_repair"))
    assert db.one("SELECT count(*) FROM c") == 2
    assert db.apply("tidy_repair", expect=2)["rows"] == 2


def test_a_copy_that_cannot_be_purged_without_loss_is_not_retired_either(db):
    db.script("""
        CREATE TABLE notes (id INTEGER PRIMARY KEY, body);
        INSERT INTO notes VALUES (1, 'Rent'), (2, 'Rent'), (3, 'Rent');
        CREATE TABLE reminders (note_id INTEGER PRIMARY KEY REFERENCES notes, due);
        INSERT INTO reminders VALUES (1, '2027-01-01'), (2, '2027-02-01'), (3, '2027-01-01');
    """)
    assert db.column("SELECT rows FROM tidy_doctor WHERE check_name = 'duplicates'") == [1]
    db.follow_doctor()
    assert db.call("tidy_purge", "notes", {"retired": True})["ids"] == [1]
    assert db.column("SELECT rows FROM tidy_doctor WHERE check_name = 'duplicates'") == []
