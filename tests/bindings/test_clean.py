"""The command's clean, doctor, history and undo."""

import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import sqlite_vec

from support.hosts import Db, without_progress
from support.terminal import Terminal

PREVIEW = """\
safe  copies  30 rows  events  copies-ebdb39
  79-108 into 78: "Disk almost full"

References:
table      column    action   rows
decisions  event_id  repoint     1

Would purge 30 rows of events. Nothing was changed; add --apply to do it.
"""


def test_preview_apply_and_undo(tidy, memory, tmp_path):
    before, content = memory.snapshot(), Path("memory.db").read_bytes()
    assert tidy("clean", "memory.db").stdout == PREVIEW
    assert (Path("memory.db").read_bytes(), len(list(tmp_path.iterdir()))) == (content, 1)

    *_, summary, backup, undo = tidy("clean", "memory.db", "--apply", "--reason", "tool loop").stdout.splitlines()
    assert summary == "Purged 30 rows of events, as batch 1."
    assert Db("sqlite3", backup.removeprefix("Backup: ")).snapshot() == before
    assert memory.ids("events") == [*range(72, 79)]
    assert tidy("clean", "memory.db", "--apply").stdout.startswith("Nothing can be removed safely.")
    assert " ".join(tidy("history", "memory.db").stdout.split()).endswith("purged copies clean events 30 tool loop")

    assert tidy(*shlex.split(undo)[3:]).stdout == "Undid batch 1: clean, 30 rows of events.\n"
    assert memory.snapshot() == before
    assert tidy("history", "memory.db", "--json")[0]["undone_at"]
    assert "Nothing was undone" in tidy("undo", "memory.db").stdout
    assert "no batch 9" in tidy("undo", "memory.db", 9, status=1).stderr


@pytest.mark.parametrize(
    ("flags", "ids"),
    [
        ("--keep last", range(78, 108)),
        ("--min-group 32", []),
        ("--include-event-types 'handoff, session_start'", [73, *range(79, 109)]),
        ("--ids 95,96,99-101,500", [95, 96, 99, 100, 101]),
        ("""--ids '{"where":"id < 74"}'""", [72, 73]),
        ("""--options '{"where":"id < 81", "backup":false}'""", [79, 80]),
        ("--table decisions --mode Normalized", []),
    ],
)
@pytest.mark.parametrize("soft", [[], ["--soft"]])
def test_flags(tidy, memory, flags, ids, soft):
    command = ["clean", "memory.db", *shlex.split(flags), *soft, "--json"]
    assert tidy(*command)["ids"] == tidy(*command, "--apply")["ids"] == list(ids)
    assert len(memory.ids("events")) == (37 if soft else 37 - len(ids))


def test_listed_rows_show_their_text_whatever_their_key(tidy, memory):
    assert "77  test\n\nSkipped:\n id  why\n500  missing" in tidy("clean", "memory.db", "--ids", "77,500").stdout
    memory.script("""CREATE TABLE "a""b" (x, y, body, PRIMARY KEY (x, y));
                     INSERT INTO "a""b" VALUES (1, x'ff', CAST(x'61ff' AS TEXT))""")
    report = tidy("clean", "memory.db", "--table", 'a"b', "--ids", '[[1,{"hex":"ff"}]]', "--json")
    assert report["listed"] == [{"id": [1, {"hex": "ff"}], "text": "a\ufffd"}]


def test_a_threshold_shows_what_is_held(tidy, memory):
    memory.texts(*(f"The nightly job {verb} write to the billing database" for verb in ("may", "May", "may not")))
    printed = tidy("clean", "memory.db", "--table", "m", "--threshold", 0.8).stdout
    assert "row 3, beside 1: negation: not: The nightly job may not" in printed
    assert "Would purge 1 row of m." in printed


def test_tables_stay_aligned_and_inert(tidy, memory):
    memory.script("CREATE TABLE m (id TEXT PRIMARY KEY, text)")
    memory.insert("m", [("测试", "a\x1b[2J\nb"), ("测试二", "a\x1b[2J\nb"), ("a", "x" * 99), ("b", "x" * 99)])
    assert tidy("clean", "memory.db", "--table", "m", "--text", "text").stdout.splitlines()[1:4] == [
        "rows  keep  copies  text",
        "   2  a     b       " + "x" * 71 + "…",
        "   2  测试  测试二  a?[2J b",
    ]


@pytest.mark.parametrize("command", ["clean", "clean --apply", "doctor", "history", "undo"])
def test_a_wrong_path_creates_and_changes_nothing(tidy, tmp_path, command):
    assert "no database at memroy.db" in tidy(*command.split(), "memroy.db", status=1).stderr
    Path("notes.txt").write_text("some notes\n" * 20)
    assert "not a SQLite database" in tidy(*command.split(), "notes.txt", "--json", status=1)["error"]
    assert [path.read_text() for path in tmp_path.iterdir()] == ["some notes\n" * 20]


def test_a_path_with_signs_that_uris_use(tidy, memory):
    memory.rows("VACUUM INTO 'a b?#%20é.db'")
    undo = tidy("clean", "a b?#%20é.db", "--apply", "--json")["undo"]
    assert tidy(*shlex.split(undo)[1:], "--json")["rows"] == 30


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ("--table event", 1, 'did you mean "events"'),
        ("--ids 9-1", 1, "reversed"),
        ("--threshold 2", 2, "at most 1"),
        ("--threshold nan", 2, "at most 1"),
        ("--min-group 0", 2, "at least 1"),
        ("--ids 80 --ids 81", 2, "given twice"),
        ("--load nowhere", 1, "cannot load nowhere"),
        ("--ids 80 --keep last", 2, "--ids names the rows"),
        ("--mode exact --threshold 0.5", 2, "--mode similar"),
        ("--options [1]", 2, "JSON object"),
        ("""--ids 80 --options '{"apply":true}'""", 2, "use --apply"),
    ],
)
def test_bad_flags(tidy, memory, flags, status, message):
    assert message in tidy("clean", "memory.db", "--apply", *shlex.split(flags), status=status).stderr
    assert len(memory.ids("events")) == 37


def test_bad_usage_is_json_too(tidy):
    assert "--keep" in tidy("clean", "memory.db", "--keep", "best", "--json", status=2)["error"]


def test_a_long_selection_is_counted_in_full(tidy, memory):
    memory.texts(*map(str, range(1500)))
    assert "… and 1,450 more" in tidy("clean", "memory.db", "--table", "m", "--ids", "1-1500").stdout


def test_output_that_cannot_be_written(memory):
    command = ["sqlite-tidy", "clean", "memory.db", "--apply", "--json"]
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert (done.returncode, without_progress(done.stderr), len(memory.ids("events"))) == (0, "", 7)
    if os.path.exists("/dev/full"):
        with open("/dev/full", "w") as full:
            done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
        assert (done.returncode, without_progress(done.stderr).count("\n"), "the work is done" in done.stderr) == (
            1,
            1,
            True,
        )


def test_a_locked_database(tidy, memory):
    memory.rows("BEGIN IMMEDIATE")
    assert tidy("clean", "memory.db").stdout == PREVIEW
    assert "raise --timeout" in tidy("clean", "memory.db", "--apply", "--timeout", 0.1, status=4).stderr


def test_doctor(tidy, memory):
    assert {finding["severity"] for finding in tidy("doctor", "memory.db", "--json")} == {"info"}
    memory.rows("DELETE FROM events WHERE id = 90")
    printed = tidy("doctor", "memory.db", status=3).stdout
    assert "1  error     dangling_reference   decisions      1" in printed
    memory.script("\n".join(line for line in printed.splitlines() if line.startswith("   ")))
    assert tidy("doctor", "memory.db").stdout == "Nothing to mend.\n"


def test_brainctl_with_vectors(tidy, brain, tmp_path):
    ids = [brain.log("Disk almost full") for _ in range(3)]
    db = Db("sqlite3", tmp_path / "brain.db")
    db.load(sqlite_vec.loadable_path())
    db.script("CREATE VIRTUAL TABLE IF NOT EXISTS vec_events USING vec0(embedding float[1])")
    db.script("INSERT INTO vec_events (rowid, embedding) SELECT id, '[1]' FROM events")
    assert tidy("clean", "brain.db", "--apply", "--json")["ids"] == ids[1:]
    assert db.column("SELECT rowid FROM vec_events") == ids[:1]


def test_long_work_shows_progress_and_stops_on_ctrl_c(memory):
    endless = (
        '{"where":"id IN (WITH RECURSIVE n (n) AS (SELECT 1 UNION ALL SELECT 1 FROM n) SELECT n FROM n WHERE n = 0)"}'
    )
    command = ["sqlite-tidy", "clean", "memory.db", "--apply", "--options", endless]
    with Terminal(*command) as terminal:
        terminal.read("Finding duplicates… ")
        terminal.process.send_signal(signal.SIGINT)
        terminal.read("\rsqlite-tidy: interrupted; nothing was changed")
        assert (terminal.wait(), len(memory.ids("events"))) == (130, 37)


# Sends itself Ctrl-C at the moment when the extension has written its batch, and SQLite has yet to return the report.
LATE_INTERRUPT = """
import signal
from sqlite_tidy.cli import database, main

opened = database.Database.__init__

def open_and_watch(db, *arguments, **options):
    opened(db, *arguments, **options)
    db.connection.set_commit_hook(lambda: bool(signal.raise_signal(signal.SIGINT)))

database.Database.__init__ = open_and_watch
raise SystemExit(main())
"""


@pytest.mark.parametrize(
    ("arguments", "told"),
    [(["undo", "memory.db"], "Undid batch 1"), (["clean", "memory.db", "--apply", "--soft"], "Retired 29 rows")],
)
def test_an_interrupt_as_the_work_commits_is_too_late_and_hides_nothing(memory, arguments, told):
    memory.call("tidy_purge", "events", 79, apply=True, backup=False)
    before = memory.rows("SELECT * FROM tidy_history")
    done = subprocess.run([sys.executable, "-c", LATE_INTERRUPT, *arguments], capture_output=True, text=True)
    assert (done.returncode, told in done.stdout) == (0, True), done.stderr
    assert memory.rows("SELECT * FROM tidy_history") != before
