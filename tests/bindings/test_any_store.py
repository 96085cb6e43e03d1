"""The command on a database whose schema its user does not know: scan, and clean with no table."""

import json
import shlex
import signal
import subprocess
from pathlib import Path

import pytest

from support.hosts import Db, quoted
from support.terminal import Terminal


def test_scan_shows_each_table_and_changes_nothing(tidy, store):
    content = Path("store.db").read_bytes()
    printed = tidy("scan", "store.db", "--tables").stdout
    lines = [line.split() for line in printed.splitlines()]
    assert printed.startswith("store.db: 16.4 kB, 11 rows in 3 tables\n")
    assert ["memories", "facts", "3", "4.1", "kB", "███·········", "2"] in lines
    assert ["messages", "transcript", "4", "4.1", "kB", "███·········", "1"] in lines
    assert Path("store.db").read_bytes() == content
    copies = {table["table_name"]: table["copies"] for table in tidy("scan", "store.db", "--json")}
    assert copies == {"notes": 1, "memories": 2, "messages": 0}


def test_scan_of_an_empty_database(tidy):
    Path("empty.db").touch()
    assert tidy("scan", "empty.db").stdout.startswith("Nothing to tidy in 0 bytes.")
    assert tidy("clean", "empty.db", "--apply", "--json")["rows"] == 0


def test_scan_folds_small_tables_but_none_with_copies(tidy, store):
    for number in range(30):
        store.script(f"CREATE TABLE t{number} (x); INSERT INTO t{number} VALUES (zeroblob(9000))")
    printed = tidy("scan", "store.db", "--tables").stdout
    assert "… and 15 smaller tables" in printed
    assert any(line.startswith("memories ") for line in printed.splitlines())


def test_the_next_step_of_scan_runs(tidy, store, follow):
    assert "Would purge 3 rows of memories, notes." in follow(tidy("scan", "store.db").stdout)[-1]


@pytest.mark.parametrize("name", ["-notes", "my  notes", "it's $(touch x) notes", "é\x1b[2J\nnotes"])
def test_advice_runs_whatever_the_names(tidy, follow, name):
    db = Db("apsw", "-a b.db").script(f"CREATE TABLE {quoted(name)} (id INTEGER PRIMARY KEY, content TEXT)")
    db.insert(quoted(name), ["Prefers dark mode"] * 2)
    printed = tidy("scan", "./-a b.db").stdout
    assert "\x1b" not in printed
    (applied,) = follow(printed, "--apply")
    assert (db.ids(quoted(name)), "\x1b" in applied) == ([1], False)
    follow(applied)
    assert (db.ids(quoted(name)), Path("x").exists()) == ([1, 2], False)


def test_clean_takes_every_table_of_facts_as_one_batch(tidy, store, tmp_path):
    before = store.snapshot()
    preview = tidy("clean", "store.db").stdout
    assert ("Deploys go out" in preview, "Prefers dark mode" in preview, "continue" in preview) == (True, True, False)
    assert store.snapshot() == before

    report = tidy("clean", "store.db", "--apply", "--json")
    assert (store.ids("notes"), store.ids("memories"), store.ids("messages")) == ([1, 3, 4], [1], [1, 2, 3, 4])
    assert [path.name for path in tmp_path.glob("*.bak-*")] == [Path(report["backup"]).name]
    tidy(*shlex.split(report["undo"])[1:])
    assert store.snapshot() == before


def test_clean_looks_past_the_events_table(tidy, store):
    store.script("CREATE TABLE Events (id INTEGER PRIMARY KEY, summary, created_at)")
    store.insert("Events", [(number, "Disk full", "2026-03-02 09:00:00") for number in range(5)])
    assert tidy("clean", "store.db", "--json")["rows"] == 7
    assert tidy("clean", "store.db", "--text", "summary", "--json")["rows"] == 4
    assert tidy("clean", "store.db", "--all", "--soft", "--apply", "--json")["rows"] == 7
    assert len(store.ids("memories")) == 3


@pytest.mark.parametrize(
    ("flags", "ids"),
    [
        ("", [2]),
        ("--scope project", [2, 3]),
        ("--scope ''", [2, 3]),
        ("--text user_id --scope '' --keep last", [1, 2]),
        ("--text '*' --scope ''", [2]),
    ],
)
def test_text_and_scope(tidy, store, flags, ids):
    assert tidy("clean", "store.db", "--table", "notes", *shlex.split(flags), "--json")["ids"] == ids


def test_strict_holds_a_copy_with_another_label(tidy, store):
    store.script("ALTER TABLE memories ADD source; UPDATE memories SET source = iif(id = 3, 'import', 'chat')")
    assert tidy("clean", "store.db", "--table", "memories", "--json")["ids"] == [2]
    command = ["clean", "store.db", "--table", "memories", "--text", "content", "--json"]
    assert (tidy(*command)["ids"], tidy(*command, "--strict")["ids"]) == ([2, 3], [2])
    assert "1 row of memories: differs in source" in tidy("clean", "store.db").stdout


@pytest.mark.parametrize(
    ("flags", "status", "code"),
    [
        ("--all --table notes", 2, "usage"),
        ("--all --ids 1", 2, "usage"),
        ("--text content", 1, "not_found"),
        ("--ids 1", 1, "not_found"),
        ("--table notes --text contnet", 1, "not_found"),
        ("--table notes --ids 1 --strict", 2, "usage"),
        ("--plan 0", 1, "stale_plan"),
        ("""--options '{"mdoe":1}'""", 1, "invalid"),
        ("--load nowhere", 1, "cannot_load"),
    ],
)
def test_a_failure_has_a_code(tidy, store, flags, status, code):
    before = store.snapshot()
    assert tidy("clean", "store.db", "--apply", "--json", *shlex.split(flags), status=status)["code"] == code
    assert store.snapshot() == before


@pytest.mark.parametrize("flags", [[], ["--table", "memories"], ["--table", "memories", "--ids", "2-9"]])
def test_a_plan_pins_a_preview(tidy, store, flags):
    command = ["clean", "store.db", *flags, "--json"]
    stale = tidy(*command)["plan"]
    store.insert("memories", ["Prefers dark mode"])
    assert tidy(*command, "--apply", "--plan", stale, status=1)["code"] == "stale_plan"
    plan = tidy(*command)["plan"]
    store.rows("INSERT INTO messages (content) VALUES ('unrelated')")
    tidy(*command, "--apply", "--plan", plan)
    assert store.ids("memories") == [1]


def test_a_terminal_is_told_the_plan(tidy, store):
    with Terminal("sqlite-tidy", "clean", "store.db") as terminal:
        terminal.read("nothing else, add:")
        flags = terminal.read("\n").split()
    assert tidy("clean", "store.db", *flags, "--json")["rows"] == 3


def test_events_that_match_on_the_summary_alone(tidy, brain, tmp_path):
    ids = [brain.log("Disk almost full") for _ in range(3)]
    Db("apsw", tmp_path / "brain.db").rows("UPDATE events SET detail = 'attempt ' || id")
    assert "--text" not in tidy("clean", "brain.db", "--table", "events").stdout
    assert tidy("clean", "brain.db", "--text", "summary", "--json")["ids"] == ids[1:]


def test_wider_advice_keeps_the_limits_that_were_given(tidy, memory, follow):
    memory.texts("Disk full", "disk full.", "DISK FULL")
    printed = tidy("clean", "memory.db", "--table", "m", "--keep", "last", "--options", '{"where":"id < 3"}').stdout
    assert json.loads(follow(printed, "--json")[0])["ids"] == [1]


def test_with_nothing_to_do_no_write_lock_is_needed(tidy, store):
    tidy("clean", "store.db", "--apply")
    store.rows("BEGIN IMMEDIATE")
    assert tidy("clean", "store.db", "--apply", "--timeout", 0, "--json")["rows"] == 0
    assert tidy("undo", "store.db", "--timeout", 0, "--json", status=4)["code"] == "locked"


def test_ctrl_c_ends_the_wait_for_a_lock(store):
    store.rows("BEGIN IMMEDIATE")
    with Terminal("sqlite-tidy", "clean", "store.db", "--apply", "--timeout", "3600") as terminal:
        terminal.read("Finding duplicates… ")
        terminal.process.send_signal(signal.SIGINT)
        assert terminal.wait() == 130
    assert (store.ids("memories"), list(Path().glob("*.bak-*"))) == ([1, 2, 3], [])


def test_a_path_that_starts_with_two_slashes(tidy, store, tmp_path):
    """As a Windows share's does."""
    assert tidy("clean", f"/{tmp_path}/store.db", "--json")["rows"] == 3


def test_a_pipe_gets_progress_in_lines(store):
    store.rows("BEGIN IMMEDIATE")
    command = ["sqlite-tidy", "clean", "store.db", "--apply", "--timeout", "3"]
    first, *_, last = subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    assert first.startswith("Finding duplicates… ") and last.startswith("sqlite-tidy: store.db is locked")
