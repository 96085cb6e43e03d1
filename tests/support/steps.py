"""Counts the steps of SQLite's virtual machine, which show a scan without a clock."""


def steps(db, sql, *values):
    counted = []
    db.raw.set_progress_handler(lambda: bool(counted.append(1)), 1)
    db.rows(sql, *values)
    db.raw.set_progress_handler(None, 1)
    return len(counted)
