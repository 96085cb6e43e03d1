"""A size is kept, and a disk that is nearly full can be freed."""

import json
import shlex
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from support.hosts import ERRORS, PROGRAMS, Db, run

SERIES = "WITH RECURSIVE s (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s LIMIT {}) "
LOG = "CREATE TABLE log (id INTEGER PRIMARY KEY, job, created_at, content);"
# The times run against the keys.
FILL = SERIES + "INSERT INTO log SELECT n, 'job ' || (n % 7), 1700000000 - n, {} FROM s;"
WORDS = " || ' ' || ".join(["'w' || abs(random() % 3000)"] * 20)
SEARCH = """CREATE VIRTUAL TABLE log_fts USING fts5(content, content='log', content_rowid='id');
    CREATE TRIGGER i AFTER INSERT ON log BEGIN INSERT INTO log_fts (rowid, content) VALUES (new.id, new.content); END;
    CREATE TRIGGER d AFTER DELETE ON log BEGIN
      INSERT INTO log_fts (log_fts, rowid, content) VALUES ('delete', old.id, old.content); END;"""
UNEVEN = LOG + FILL.format(2000, "hex(randomblob(iif(n % 10 = 0, 6000, 100)))")
STORES = {
    "uneven rows": UNEVEN,
    "half a page each": LOG + FILL.format(2000, "hex(randomblob(iif(n < 500, 1030, 300)))"),
    "indexes": LOG
    + "CREATE INDEX a ON log (content); CREATE INDEX b ON log (job);"
    + FILL.format(20000, "hex(randomblob(30))"),
    "a search index": LOG + SEARCH + FILL.format(12000, WORDS),
    "gaps": LOG + FILL.format(30000, "hex(randomblob(100))") + "DELETE FROM log WHERE id % 2 = 0",
    "children": LOG
    + FILL.format(600, "'x'")
    + "CREATE TABLE files (log_id REFERENCES log ON DELETE CASCADE, data, PRIMARY KEY (log_id));"
    + "INSERT INTO files SELECT id, randomblob(id * 20) FROM log",
}


def compacted_size(db):
    db.call("tidy_compact", apply=True, older_than=0)
    db.script("VACUUM")
    return Path(db.path).stat().st_size


@pytest.mark.parametrize("store", STORES)
def test_the_oldest_rows_go_and_no_more_than_must(db, store):
    times = db.script(STORES[store]).column("SELECT created_at FROM log ORDER BY 1 DESC")
    db.apply("tidy_prune", "log", {"max_bytes": "1.5 MB"}, backup=False)
    assert db.call("tidy_prune", "log", {}, max_bytes=1_500_000)["rows"] == 0
    kept = db.column("SELECT created_at FROM log ORDER BY 1 DESC")
    assert kept == times[: len(kept)]
    assert 1_300_000 < compacted_size(db) <= 1_500_000


def test_vectors_count_with_their_rows(db):
    db.with_vectors().script(LOG + FILL.format(3000, "'x'"))
    db.script("CREATE VIRTUAL TABLE log_vec USING vec0(v float[256], chunk_size=64)")
    db.script("INSERT INTO log_vec (rowid, v) SELECT id, zeroblob(1024) FROM log")
    db.apply("tidy_prune", "log", {"max_bytes": "1.5 MB"}, references=[{"table": "log_vec", "column": "rowid"}])
    assert 1_200_000 < compacted_size(db) <= 1_500_000


def test_whole_conversations_go_by_their_last_activity(db):
    db.script(f"""CREATE TABLE chats (id INTEGER PRIMARY KEY); {SERIES.format(30)} INSERT INTO chats SELECT n FROM s;
        CREATE TABLE messages (id INTEGER PRIMARY KEY, chat_id NOT NULL REFERENCES chats ON DELETE CASCADE,
          role, content, created_at);
        {SERIES.format(300)} INSERT INTO messages
          SELECT n, (n + 9) / 10, 'user', hex(randomblob(5000)), 1700000000 + n FROM s;
        INSERT INTO messages VALUES (NULL, 1, 'user', 'back again', 1700009000)""")
    report = db.apply("tidy_prune", "messages", {"max_bytes": "1.5MB"})
    assert (report["table"], report["ids"]) == ("chats", [*range(2, 2 + report["rows"])])
    assert 1_300_000 < compacted_size(db) <= 1_500_000


def test_other_conditions_and_protection_limit_what_may_go(db):
    db.script(UNEVEN).apply("tidy_prune", "log", {"max_bytes": "2MB", "where": "job <> 'job 1'"}, protect="id = 2000")
    assert db.rows("SELECT count(*) FILTER (WHERE job = 'job 1'), max(id) FROM log") == [(286, 2000)]
    assert compacted_size(db) <= 2_000_000


def test_it_refuses_and_says_what_fills_the_file(db):
    db.script(UNEVEN + "CREATE TABLE pictures AS SELECT zeroblob(4000000) AS data")
    db.refuses(
        r"cannot bring the file under 2.0 MB.*pictures \(4.0 MB\), log", "tidy_prune", "log", {"max_bytes": "2MB"}
    )
    for size in ("soon", 0, None):
        db.refuses("max_bytes", "tidy_prune", "log", {"max_bytes": size})


def test_a_survivor_is_as_young_as_its_newest_copy(db):
    db.script(UNEVEN + "INSERT INTO log SELECT 2001, job, 1800000000, content FROM log WHERE id = 2000")
    db.apply("tidy_merge", "log", [[2001, 2000]])
    taken = db.call("tidy_prune", "log", None, max_bytes="2.5MB")["ids"]
    assert taken[-1] == 1999


@pytest.mark.parametrize("undo", [True, False])
def test_later_rows_go_in_the_place_of_those_that_are_held(db, undo):
    db.script(UNEVEN + "CREATE TABLE bookmarks (id INTEGER PRIMARY KEY, log_id, title)")
    db.script("INSERT INTO bookmarks SELECT NULL, id, 'Look at this' FROM log WHERE id > 1700 AND id % 10 = 0")
    db.apply("tidy_prune", "log", {"max_bytes": "2MB"}, undo=undo)
    assert db.one("SELECT count(*) FROM bookmarks JOIN log ON log.id = log_id") == 30
    assert 1_800_000 < compacted_size(db) <= 2_000_000


def test_a_policy_keeps_the_size_and_leaves_no_more_on_the_disk(tmp_path):
    db = Db("sqlite3", tmp_path / "log.db", load=False).script(UNEVEN)

    def tidy(command, *flags):
        return run(PROGRAMS / "sqlite-tidy", command, db.path, *flags, "--apply")

    tidy("policy", "a", "--do", "prune", "--table", "log", "--max-size", "1MB")
    advice = tidy("run").split("to give up all undo and backups: ")[1].splitlines()[0]
    run(PROGRAMS / "sqlite-tidy", *shlex.split(advice)[1:])
    for _ in range(3):
        db.script(SERIES.format(20) + "INSERT INTO log SELECT NULL, 'new', unixepoch(), hex(randomblob(3000)) FROM s")
        tidy("run")
        assert 900_000 < sum(file.stat().st_size for file in tmp_path.iterdir()) <= 1_000_000


def test_with_no_undo_nothing_is_kept(db, tmp_path):
    preview = db.script(UNEVEN).call("tidy_prune", "log", {"keep_last": 5}, undo=False)
    report = db.call("tidy_prune", "log", {"keep_last": 5}, undo=False, apply=True, plan=preview["plan"])
    assert (report["rows"], report["batch"], db.ids("log")) == (1995, None, [1, 2, 3, 4, 5])
    assert (db.rows("SELECT * FROM tidy_journal"), len(list(tmp_path.iterdir()))) == ([], 1)
    db.refuses("forgotten", "tidy_undo")


def test_steps_take_a_chain_and_leave_a_row_that_is_renewed_meanwhile(db):
    db.script(f"""CREATE TABLE log (id INTEGER PRIMARY KEY, previous REFERENCES log, created_at, content);
        CREATE INDEX by_previous ON log (previous);
        {SERIES.format(5100)} INSERT INTO log SELECT n, iif(n > 2, n - 1, NULL), 1600000000 + n, 'line' FROM s""")
    renewed = []

    def renew():
        other = db.another(load=False)
        with suppress(*ERRORS):
            if not renewed and other.one("SELECT count(*) FROM log") == 100:
                renewed.append(other.rows("UPDATE log SET created_at = unixepoch() WHERE id = 1"))
        other.raw.close()
        return False

    db.rows("PRAGMA journal_mode = WAL")
    db.raw.set_progress_handler(renew, 200)
    report = db.call("tidy_prune", "log", {"older_than": "1 day"}, undo=False, apply=True)
    db.raw.set_progress_handler(None, 1)
    assert (report["rows"], report["batches"], report["ids"][:2], db.ids("log")) == (5099, [1, 2], [2, 3], [1])


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_the_previews_command_frees_a_disk_with_a_tenth_of_the_file_to_spare(tmp_path, journal):
    disk = tmp_path / "disk"
    disk.mkdir()
    db = Db("sqlite3", tmp_path / "log.db", load=False).script(LOG + FILL.format(200, "hex(randomblob(50000))"))
    db.script(f"PRAGMA journal_mode = {journal}").raw.close()
    on_a_small_disk = ["unshare", "-rm", "sh", "-ec"]
    mount = f"mount -t tmpfs -o size={Path(db.path).stat().st_size * 11 // 10} none {shlex.quote(str(disk))}"
    if subprocess.run(shlex.join([*on_a_small_disk, mount]), shell=True, capture_output=True).returncode:
        pytest.skip("no small disk can be mounted here")
    script = f"""{mount}; cd disk; cp ../log.db .; export SQLITE_TMPDIR=$PWD PATH={shlex.quote(str(PROGRAMS))}:$PATH
        prune="sqlite-tidy prune log.db --table log --keep-last 4"
        $prune > ../preview; ! $prune --apply 2> ../refusal
        eval "$(tail -n 1 ../preview) --json"; cp log.db ../after.db"""
    report = json.loads(run(*on_a_small_disk, script, cwd=tmp_path))
    assert "of disk room" in (tmp_path / "preview").read_text()
    assert "--no-undo --apply" in (tmp_path / "refusal").read_text()
    assert (report["rows"], report["vacuumed"]) == (196, True)
    assert Db("sqlite3", tmp_path / "after.db").ids("log") == [1, 2, 3, 4]
    assert (tmp_path / "after.db").stat().st_size < 700_000
