"""A copy's count is added to its survivor's once, however often it is restored."""

import pytest

SUM = {"combine": {"uses": "sum"}}


@pytest.fixture
def notes(db):
    db.script("""CREATE TABLE notes (id INTEGER PRIMARY KEY, content, uses, created_at);
        INSERT INTO notes VALUES (1, 'Likes tea', 7, '2026-01-01'), (2, 'Likes tea', 2, '2026-01-02')""")
    db.apply("tidy_dedupe", "notes", **SUM)
    db.call("tidy_restore", "notes", 2)
    assert uses(db) == [9, 2]
    return db


def uses(db):
    return db.column("SELECT uses FROM notes ORDER BY id")


@pytest.mark.parametrize("keep", ["first", "last"])
@pytest.mark.parametrize("is_forgotten", [False, True])
def test_a_restored_copy_adds_only_what_it_has_gained(notes, keep, is_forgotten):
    if is_forgotten:
        notes.call("tidy_compact", older_than=0, apply=True)
    notes.call("tidy_restore", "notes", notes.apply("tidy_dedupe", "notes", keep=keep, **SUM)["ids"])
    assert max(uses(notes)) == 9
    notes.script("UPDATE notes SET uses = uses + 3 WHERE id = 2").apply("tidy_dedupe", "notes", purge=True, **SUM)
    assert uses(notes) == [12]


def test_a_row_that_takes_the_copys_key_counts_in_full(notes):
    notes.apply("tidy_dedupe", "notes", purge=True, **SUM)
    notes.call("tidy_undo")
    notes.apply("tidy_dedupe", "notes", purge=True, **SUM)
    notes.script("INSERT INTO notes VALUES (NULL, 'Likes tea', 2, '2026-01-03')")
    notes.apply("tidy_dedupe", "notes", purge=True, **SUM)
    assert uses(notes) == [11]
    notes.call("tidy_compact", older_than=0, apply=True)
    assert notes.rows("SELECT * FROM tidy_sums") == []


@pytest.mark.parametrize("reset", ["undo", "update"])
def test_a_sum_that_was_taken_back_is_made_again(notes, reset):
    notes.script("SELECT tidy_undo(); SELECT tidy_undo()" if reset == "undo" else "UPDATE notes SET uses = 1")
    total = sum(uses(notes))
    notes.apply("tidy_dedupe", "notes", purge=True, **SUM)
    assert uses(notes) == [total]
