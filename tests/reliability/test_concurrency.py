import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.hosts import ERRORS, LIBRARY, ROOT, STRESS, Db, run

WRITER = """
import sys
from agentmemory import Brain
brain = Brain(sys.argv[1], agent_id="ada")
print(flush=True)
for number in range(int(sys.argv[2])):
    brain.log(f"fact {number}")
    brain.log("Disk almost full")
"""


def test_no_write_of_a_running_brainctl_is_lost(host, tmp_path):
    count, path = 5000 if STRESS else 400, tmp_path / "brain.db"
    with subprocess.Popen([sys.executable, "-c", WRITER, path, str(count)], stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        db = Db(host, path).script("PRAGMA busy_timeout = 60000")
        batches = 0
        while writer.poll() is None:
            batches += db.call("tidy_dedupe", "events", purge=True, apply=True, backup=False)["rows"] > 0
    assert writer.returncode == 0
    db.call("tidy_dedupe", "events", purge=True, apply=True)
    assert db.column("SELECT summary FROM events WHERE summary GLOB 'fact *'") == [f"fact {n}" for n in range(count)]
    while db.call("tidy_undo")["batch"]:
        pass
    assert db.one("SELECT count(*) FROM events WHERE summary = 'Disk almost full'") == count
    db.check_index("events_fts")
    print(f"{batches} purges beside {2 * count} writes")


@pytest.mark.parametrize("begin", ["SELECT 1", "BEGIN"])
def test_busy_timeout_is_honoured(flood, begin):
    holder = flood.another(load=False).script("BEGIN IMMEDIATE")
    release = threading.Timer(0.2, holder.rows, ["COMMIT"])
    release.start()
    flood.script("PRAGMA busy_timeout = 60000").rows(begin)
    assert flood.call("event_retire", 77)["rows"] == 1
    release.join()
    flood.rows("COMMIT" if begin == "BEGIN" else begin)


def test_two_pollers_on_two_threads_read_each_line_once(db, tmp_path):
    log = tmp_path / "events.log"

    def write_and_poll(lane):
        own, emitted = db.another().script("PRAGMA busy_timeout = 60000; PRAGMA synchronous = OFF"), 0
        for number in range(60):
            with log.open("a") as file:
                file.write(f"2026-01-01T00:00:00Z {lane} IDLE {number}\n")
            emitted += own.call("triage_poll", str(log))["emitted"]
        return emitted

    with ThreadPoolExecutor(2) as pool:
        assert sum(pool.map(write_and_poll, "ab")) == 120
    assert db.one("SELECT count(DISTINCT lane_id || event) FROM triage_events") == 120


def test_a_writer_sees_the_schema_that_another_connection_changed(flood, tmp_path):
    flood.rows("ATTACH ? AS side", str(tmp_path / "side.db"))
    flood.call("event_retire", 76)
    flood.another(load=False).texts("a", "a")
    Db(flood.host, tmp_path / "side.db").texts("b")
    assert flood.call("tidy_dedupe", "m", apply=True)["rows"] == 1


def test_two_sqlites_in_one_process():
    old, new = Db("sqlite3").texts("a", "a"), Db("apsw").texts("b", "b", "b")
    assert [old.groups(), new.groups(), old.groups()] == [[(1, [2])], [(1, [2, 3])], [(1, [2])]]


@pytest.mark.parametrize("threads", [1, 2])
def test_a_search_that_would_take_minutes_stops_on_an_interrupt(db, threads):
    db.texts(*(f"{n * n:x} {n**3:x} {n**5:x}" for n in range(10**5, 10**5 + 40_000)))
    ended = threading.Event()

    def interrupt():
        # One that comes before the statement has started is lost.
        while not ended.wait(0.3):
            db.raw.interrupt()

    options = {"threshold": 0.97, "tokens": "char", "max_pairs": 10**9, "threads": threads, "min_length": 1000}
    with ThreadPoolExecutor(1) as pool, pytest.raises(ERRORS, match="(?i)interrupt"):
        pool.submit(interrupt)
        try:
            db.rows("SELECT count(*) FROM dup_pairs('m', ?)", options)
        finally:
            ended.set()
    assert db.one("SELECT count(*) FROM m") == 40_000


@pytest.mark.skipif(not shutil.which("valgrind"), reason="needs valgrind")
def test_closing_leaks_nothing(tmp_path):
    script = f""".read examples/data/flood.sql
.load {LIBRARY}
SELECT tidy_setup('events', '{{"fts":true}}'), triage_feed('2026-01-01T00:00:00Z a BLOCKED');
SELECT * FROM dup_groups, dup_pairs, tidy_doctor LIMIT 1;
SELECT tidy_dedupe('events', '{{"mode":"similar","purge":true,"apply":true}}'), tidy_undo();
.open :memory:
"""
    options = "--quiet --leak-check=full --errors-for-leak-kinds=definite,indirect --error-exitcode=9"
    printed = run("valgrind", *options.split(), "sqlite3", "-bail", tmp_path / "t.db", input=script, cwd=ROOT)
    assert '"operation":"dedupe"' in printed
