"""A row that the application keeps out of its search index is no fault, and nothing of ours puts it in."""

import pytest

ADD = "INSERT INTO f (rowid, text) SELECT new.id, new.text"
REMOVE = "INSERT INTO f (f, rowid, text) SELECT 'delete', old.id, old.text"
ON_INSERT = f"CREATE TRIGGER added AFTER INSERT ON m BEGIN {ADD}; END;"
WAYS = {
    "by hand": "",
    "a removal": f"""{ON_INSERT} CREATE TRIGGER hid AFTER UPDATE OF private ON m
        WHEN old.private = 0 AND new.private = 1 BEGIN {REMOVE}; END""",
    "no addition": f"""{ON_INSERT} CREATE TRIGGER changed AFTER UPDATE ON m
        BEGIN {REMOVE} WHERE NOT old.private; {ADD} WHERE NOT new.private; END""",
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("hidden", [2, 3])
def test_a_row_that_was_left_out_stays_out(db, way, hidden):
    db.script(f"""CREATE TABLE m (id INTEGER PRIMARY KEY, text, private);
        CREATE VIRTUAL TABLE f USING fts5(text, content=m, content_rowid=id); {WAYS[way]}""")
    db.insert("m", [(key, f"note {key}", 0) for key in (1, 2, 3)])
    db.rows("UPDATE m SET private = 1 WHERE id = ?", hidden)
    if way == "by hand":
        db.rows("INSERT INTO f (rowid, text) SELECT id, text FROM m WHERE NOT private")
    assert "stale_index" not in [check for check, *_ in db.findings()]
    db.call("tidy_repair", apply=True)
    db.call("tidy_erase", "no such text", apply=True)
    assert db.search("f", "note") == [1, 5 - hidden]
