"""tests/formats holds a dump of each stored format. Never edit one: every later release must open it."""

import pytest

from support.hosts import ERRORS, ROOT


@pytest.fixture
def stored(db):
    writer = db.another(load=False).script((ROOT / "tests/formats/1.sql").read_text())
    writer.raw.close()
    return db


def test_format_1_undoes_to_its_first_state(stored):
    operations = stored.column("SELECT operation FROM tidy_history")
    assert operations == ["retire", "dedupe", "retire", "restore", "purge", "merge"]
    assert stored.rows("SELECT id, tidy_state, tidy_reason FROM notes_audit") == [
        (1, None, None),
        (3, "noise", "a test"),
        (4, None, None),
    ]
    assert [stored.call("tidy_undo")["batch"] for _ in operations] == [6, 5, 4, 3, 2, 1]
    assert stored.rows("SELECT id, text, weight, data, is_deleted FROM notes_active") == [
        (1, "Likes tea", 0.5, b"\0\xff", 0),
        (2, "Likes tea", 2, None, 0),
        (3, "test", None, None, 0),
        (4, "Bob", None, None, 0),
        (5, "Robert", None, "é", 0),
    ]
    assert stored.rows("SELECT * FROM links") == [(2,), (5,), (99,)]
    assert stored.rows("SELECT * FROM tags UNION ALL SELECT * FROM total") == [(2,), (5,)]
    assert stored.rows("SELECT * FROM latest") == [("deleted", None)]
    assert (stored.search("notes_fts", "tea"), stored.search("notes_fts", "robert")) == ([1, 2], [])


def test_format_1_goes_on_with_triage(stored):
    lines = "2026-01-01T00:01:00Z a BLOCKED\n2026-01-01T00:02:00Z a fine\n2026-01-01T00:03:00Z a BLOCKED"
    report = stored.call("triage_feed", lines)
    assert (report["emitted"], report["alerts"]) == (2, 0)
    assert stored.rows("SELECT lines, alerts FROM triage_stats") == [(4, 1)]


def test_format_1_knows_where_it_was_in_a_log(stored, tmp_path):
    log = tmp_path / "events.log"
    log.write_text("2026-01-01T00:00:00Z a BLOCKED\n2026-01-01T00:01:00Z a fine\n")
    stored.rows("UPDATE triage_sources SET source = ?", str(log.resolve()))
    assert stored.call("triage_poll", str(log))["lines"] == 1


def test_a_newer_format_is_refused(stored):
    stored.script("UPDATE tidy_meta SET value = 3 WHERE name = 'format'")
    for call in [("tidy_undo",), ("tidy_setup", "notes"), ("tidy_dedupe", "notes"), ("triage_feed", "")]:
        stored.refuses("newer sqlite-tidy.*upgrade", *call)
    with pytest.raises(ERRORS, match="newer sqlite-tidy"):
        stored.groups("notes")


def test_a_damaged_journal_changes_nothing(stored):
    stored.script("UPDATE tidy_journal SET data = substr(data, 1, length(data) - 1)")
    stored.refuses("damaged", "tidy_undo")
