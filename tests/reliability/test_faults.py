"""Whatever stops a call, the database holds all of its batch or none."""

import os
import random
import shutil
import signal
import time
from collections import Counter

import pytest

from support.hosts import ERRORS, STRESS, Db

SCHEMA = """
CREATE TABLE m (id INTEGER PRIMARY KEY, text, is_deleted DEFAULT 0);
CREATE TABLE child (owner INTEGER REFERENCES m ON DELETE CASCADE, note);
CREATE TABLE tag (owner);
CREATE VIRTUAL TABLE f USING fts5(text, content=m, content_rowid=id);
CREATE TRIGGER added AFTER INSERT ON m BEGIN INSERT INTO f (rowid, text) VALUES (new.id, new.text); END;
CREATE TRIGGER removed AFTER DELETE ON m BEGIN DELETE FROM tag WHERE owner = old.id; END;
"""
# Long enough to spill the cache, in few words, since with a cache of ten pages each word is slow to look up.
FILLER = "word word word " + "-" * 185
OPERATIONS = ["dedupe", "purge", "merge", "undo", "triage", "prune", "relabel", "erase", "compact", "run"]


class Scene:
    """A database before one operation, and its state before and after."""

    def __init__(self, host, folder, operation, rows, journal="delete"):
        self.host, self.original, self.path = host, folder / "original.db", folder / "work.db"

        db = Db(host, self.original).script(f"PRAGMA journal_mode = {journal};" + SCHEMA)
        db.insert("m", [(n, f"line {n % (rows // 2)} {FILLER}", 0) for n in range(1, rows + 1)])
        db.script("INSERT INTO child SELECT id, text FROM m; INSERT INTO tag SELECT id FROM m WHERE id % 9 = 0")
        log = folder / "events.log"
        log.write_text("".join(f"{1767225600 + n} lane{n % 7} BLOCKED {n // 9}\n" for n in range(rows * 3)))
        purge = ("tidy_purge", "m", {"where": "id % 2"}, {"apply": True, "backup": False})
        self.call = {
            "dedupe": ("tidy_dedupe", "m", {"apply": True, "mode": "similar"}),
            "purge": purge,
            "merge": ("tidy_merge", "m", [[n, n + 1] for n in range(1, rows, 2)], {"apply": True, "backup": False}),
            "prune": ("tidy_prune", "m", {"keep_last": 3}, {"apply": True, "backup": False}),
            "relabel": (
                "tidy_relabel",
                "text",
                {f"line {n} {FILLER}": "word" for n in range(4)},
                {"apply": True},
            ),
            "erase": ("tidy_erase", "word word word ", {"apply": True, "replace": "a longer text " * 3}),
            "compact": ("tidy_compact", {"apply": True, "older_than": "0 days"}),
            "run": ("tidy_run", {"apply": True, "backup": False}),
            "undo": ("tidy_undo",),
            "triage": ("triage_poll", str(log)),
        }[operation]
        if operation == "run":
            db.call("tidy_policy", "odd", {"table": "m", "do": "purge", "select": {"where": "id % 2"}})
        if operation == "compact":
            db.call("tidy_purge", "m", 2, apply=True, backup=False)
            db.rows("VACUUM")
        if operation == "undo":
            db.call(*purge)
            db.rows("VACUUM")
        self.before = self.state(db)
        db.raw.close()
        db = self.open()
        start = time.perf_counter()
        db.call(*self.call)
        self.seconds, self.after = time.perf_counter() - start, self.state(db)
        db.raw.close()
        assert self.before != self.after

    def open(self):
        shutil.copy(self.original, self.path)
        return Db(self.host, self.path).script("PRAGMA foreign_keys = ON; PRAGMA cache_size = 10")

    def state(self, db):
        assert db.one("PRAGMA integrity_check") == "ok"
        ours = db.column("SELECT name FROM sqlite_master WHERE type = 'table' AND name LIKE 'tidy%'")
        counts = {table: db.one(f"SELECT count(*) FROM {table}") for table in ours}
        return db.snapshot(), db.schema(), counts, db.search("f", "word")

    def outcome(self, db):
        """Says which state the database is in, and shows that the call still works where it did not happen."""
        assert not db.raw.in_transaction
        state = self.state(db)
        if state == self.before:
            db.call(*self.call)
        assert self.state(db) == self.after
        db.check_index("f")
        db.raw.close()
        return "none" if state == self.before else "all"


def commit_if_open(db):
    """A fault may have rolled the caller's transaction back."""
    if db.raw.in_transaction:
        db.rows("COMMIT")


@pytest.mark.parametrize("operation", OPERATIONS)
@pytest.mark.parametrize("journal", ["wal", "delete"])
def test_a_killed_process(host, tmp_path, operation, journal):
    scene, rng, outcomes = Scene(host, tmp_path, operation, 600, journal), random.Random(1), Counter()
    for _ in range(50 if STRESS else 3):
        ready, signal_ready = os.pipe()
        if (child := os.fork()) == 0:
            try:
                db = scene.open()
                os.write(signal_ready, b".")
                db.call(*scene.call)
                time.sleep(60)
            finally:
                os._exit(1)
        os.close(signal_ready)
        os.read(ready, 1)
        os.close(ready)
        time.sleep(rng.uniform(0, 1.2) * scene.seconds)
        os.kill(child, signal.SIGKILL)
        assert os.WIFSIGNALED(os.waitpid(child, 0)[1])
        outcomes[scene.outcome(Db(host, scene.path))] += 1
    print("kills:", dict(outcomes))


# Compacting needs no room, as it frees pages before it merges an index.
@pytest.mark.parametrize("operation", [operation for operation in OPERATIONS if operation != "compact"])
@pytest.mark.parametrize("begin", ["SELECT 1", "BEGIN"])
def test_a_full_disk(host, tmp_path, operation, begin):
    scene, failures = Scene(host, tmp_path, operation, 200), 0
    for room in range(0, 500, 1 if STRESS else 5):
        db = scene.open()
        db.rows(f"PRAGMA max_page_count = {db.one('PRAGMA page_count') + room}")
        try:
            db.rows(begin)
            db.call(*scene.call)
            break
        except ERRORS as error:
            assert "free some space" in str(error)
        finally:
            if begin == "BEGIN":
                commit_if_open(db)
        db.rows("PRAGMA max_page_count = 1000000")
        assert db.one("PRAGMA foreign_keys") == 1
        assert scene.outcome(db) == "none"
        failures += 1
    assert scene.outcome(db) == "all"
    assert failures > 0
    print("full disks:", failures)


def run_until(db, call, stop_at, how):
    """Runs a call, and stops it at the given step. Returns how many steps it took."""
    steps = 0

    def step():
        nonlocal steps
        steps += 1
        if steps == stop_at and how == "interrupt":
            db.raw.interrupt()
        return steps == stop_at and how == "progress handler"

    db.raw.set_progress_handler(step, 1)
    try:
        db.call(*call)
    except ERRORS as error:
        assert "interrupted" in str(error).lower()
    db.raw.set_progress_handler(None, 1)
    return steps


@pytest.mark.parametrize("operation", OPERATIONS)
@pytest.mark.parametrize("how", ["interrupt", "progress handler"])
@pytest.mark.parametrize("is_in_transaction", [False, True])
def test_an_interrupt(host, tmp_path, operation, how, is_in_transaction):
    scene, outcomes = Scene(host, tmp_path, operation, 10), Counter()
    db = scene.open()
    total = run_until(db, scene.call, 0, how)
    db.raw.close()
    # The first steps take the lock and the last are the commit, so each of those is tried.
    edge = 100 if STRESS else 12
    between = random.Random(1).sample(range(edge + 1, total - edge + 1), 400 if STRESS else 8)
    for stop_at in [*range(1, edge + 1), *between, *range(total - edge + 1, total + 1)]:
        db = scene.open()
        db.rows("PRAGMA synchronous = OFF")
        db.rows("BEGIN" if is_in_transaction else "SELECT 1")
        run_until(db, scene.call, stop_at, how)
        if is_in_transaction:
            commit_if_open(db)
        assert db.one("PRAGMA foreign_keys") == 1
        outcomes[scene.outcome(db)] += 1
    assert outcomes["none"] > 0
    print("interrupts:", dict(outcomes))


@pytest.mark.parametrize("how", ["interrupt", "progress handler"])
def test_an_interrupt_while_an_index_writes_in_the_callers_transaction(host, tmp_path, how):
    """The first steps write out the index entry of the caller's own row, and the last those of the batch."""
    scene = Scene(host, tmp_path, "purge", 10)

    def attempt(stop_at):
        db = scene.open().script("PRAGMA synchronous = OFF")
        db.rows("BEGIN")
        db.rows("INSERT INTO m (id, text) VALUES (100, 'word')")
        steps = run_until(db, scene.call, stop_at, how)
        commit_if_open(db)
        assert db.search("f", "word") == db.column("SELECT id FROM m"), stop_at
        db.check_index("f")
        db.raw.close()
        return steps

    total = attempt(0)
    for stop_at in [*range(1, 150), *range(total - 150, total)]:
        attempt(stop_at)


@pytest.mark.parametrize("begin", ["SELECT 1", "BEGIN"])
def test_a_batch_that_outruns_an_interrupt_keeps_its_backup(host, tmp_path, begin):
    scene = Scene(host, tmp_path, "purge", 10)

    def attempt(stop_at):
        db, backup = scene.open(), tmp_path / f"backup-{stop_at}"
        db.rows(begin)
        steps = run_until(
            db, ("tidy_purge", "m", 1, {"apply": True, "backup": str(backup)}), stop_at, "progress handler"
        )
        is_applied = db.one("SELECT min(id) FROM m") == 2
        assert backup.exists() or not is_applied
        db.raw.close()
        return steps, is_applied

    total, _ = attempt(0)
    applied = [attempt(stop_at)[1] for stop_at in range(total - 12, total)]
    assert any(applied) and not all(applied)
