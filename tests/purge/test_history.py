"""History answers "where did my memory go?"."""

import json

import pytest

from support.hosts import ERRORS, PROGRAMS, ROOT, run

LISTED = "SELECT table_name, id, text, action, keep_id FROM tidy_batch_rows(?)"


def test_history_says_what_each_batch_did(db):
    db.texts("a", "a", "b", "c", "d", "e").script(
        "CREATE TABLE log (id); CREATE TRIGGER t AFTER DELETE ON m BEGIN INSERT INTO log VALUES (old.id); END"
    )
    db.apply("tidy_dedupe", "m")
    db.call("tidy_restore", "m", 2)
    backup = db.apply("tidy_merge", "m", [[4, 3]], also_purge=5)["backup"]
    assert db.column("SELECT backup FROM tidy_history") == [None, None, backup]
    assert db.column("SELECT action FROM tidy_history") == ["retired", "restored", "merged, purged"]
    assert json.loads(db.column("SELECT side_effects FROM tidy_history")[2]) == [
        {"table": "log", "action": "insert", "rows": 2}
    ]
    assert db.rows(LISTED, 1) == [("m", 2, "a", "retired", 1)]
    assert db.rows(LISTED, 3) == [("m", 4, "c", "merged", 3), ("m", 5, "d", "purged", None)]


def test_a_purges_rows_are_listed_until_it_is_undone_or_forgotten(flood):
    for end in (lambda batch: flood.call("tidy_undo", batch), lambda batch: flood.apply("tidy_forget", batch)):
        report = flood.apply("tidy_dedupe", "events", purge=True)
        rows = flood.rows(LISTED, report["batch"])
        assert [row[1] for row in rows] == report["ids"]
        assert {row[2:] for row in rows} == {(flood.one("SELECT summary FROM events WHERE id = 78"), "purged", 78)}
        end(report["batch"])
        assert flood.rows(LISTED, report["batch"]) == flood.rows("SELECT * FROM tidy_journal") == []
    with pytest.raises(ERRORS, match="no batch 9"):
        flood.rows(LISTED, 9)


def test_a_memory_is_found_by_its_text_in_any_batch(db):
    db.texts("Lives in Lisbon", "Likes tea", "Left  LISBON in May", "lisbon again", "kept")
    db.apply("tidy_purge", "m", "1-3")
    db.apply("tidy_retire", "m", "4-5")

    def found(**options):
        return db.rows("SELECT batch, id FROM tidy_batch_rows(NULL, ?)", options)

    assert found(contains="lisbon") == [(2, 4), (1, 1), (1, 3)]
    assert found(contains="left lisbon") == [(1, 3)]
    assert found(contains="lisbon", offset=1, limit=1) == [(1, 1)]
    assert len(found()) == 5


def test_rows_that_went_with_another_are_listed(db):
    db.script("""CREATE TABLE chats (a, b, title, PRIMARY KEY (a, b)); INSERT INTO chats VALUES (1, 'x', 'Trip');
        CREATE TABLE lines (id INTEGER PRIMARY KEY, a, b, content,
          FOREIGN KEY (a, b) REFERENCES chats ON DELETE CASCADE);
        INSERT INTO lines VALUES (7, 1, 'x', 'Book the train')""")
    db.apply("tidy_purge", "chats", [[1, "x"]])
    expected = [("chats", '[1,"x"]', "Trip", "purged", None), ("lines", 7, "Book the train", "cascaded", None)]
    assert db.rows(LISTED, 1) == expected
    assert db.script("DROP TABLE chats").rows(LISTED, 1) == expected


def test_a_retired_row_is_not_shown_with_the_text_of_the_next_to_have_its_key(db):
    db.texts("a", "b").apply("tidy_retire", "m", 2)
    assert db.script("DELETE FROM m WHERE id = 2").texts("new").rows(LISTED, 1) == [("m", 2, None, "retired", None)]


def test_a_secret_is_masked(db):
    token = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
    db.texts(f"the token is {token}").apply("tidy_purge", "m", 1)
    text = db.rows(LISTED, 1)[0][2]
    assert text.startswith("the token is ")
    assert token[4:] not in text


def test_an_older_formats_purges_are_listed_without_a_write(db):
    db.another(load=False).script((ROOT / "tests/formats/1.sql").read_text())
    reader = db.another(readonly=True)
    assert reader.column("SELECT DISTINCT action FROM tidy_history") == [None]
    assert ("notes", 5, "Robert", "purged", None) in reader.rows(LISTED, 6)


def test_the_command_lists_a_batchs_rows(flood):
    def history(*flags):
        return run(PROGRAMS / "sqlite-tidy", "history", flood.path, *flags)

    flood.apply("tidy_dedupe", "events", purge=True)
    assert [row["id"] for row in json.loads(history("--batch", 1, "--json"))] == [*range(79, 109)]
    *_, row, more = history("--contains", "DISK", "--limit", 1).splitlines()
    assert row.split()[:7] == ["1", "events", "79", "purged", "78", "Disk", "almost"]
    assert "more" in more
    assert history("--contains", "no such words").startswith("No rows")
