def test_a_run_takes_the_rows_that_its_own_earlier_batches_changed(db):
    db.script("CREATE TABLE m (id INTEGER PRIMARY KEY, text, parent REFERENCES m ON DELETE SET NULL)")
    db.insert("m", [(n, f"row {n}", n - 1 or None) for n in range(1, 13)])
    db.call("tidy_policy", "old", {"table": "m", "do": "purge", "select": {"where": "id <= 6"}})
    assert db.call("tidy_run", apply=True, backup=False, batch_rows=2)["rows"] == 6
    assert db.ids("m") == [7, 8, 9, 10, 11, 12]
