"""The commands that keep a store small: prune, compact, erase, policy and run. And relabel."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from support.hosts import PROGRAMS, ROOT, Db, run

SECRET = "sk-made-up-0123456789"
DEDUPE = ["--do", "dedupe", "--table", "memories", "--options", '{"purge":true}', "--max-fraction", 1]


@pytest.fixture
def log(store):
    """Ten rows of 100 kB in two jobs, one for each of the last ten days. The first is the oldest."""
    store.script("CREATE TABLE log (id INTEGER PRIMARY KEY, job TEXT, text TEXT, created_at TEXT)")
    sql = "INSERT INTO log (job, text, created_at) VALUES (?, hex(randomblob(50000)), datetime('now', ?, '+1 hour'))"
    for day in range(10, 0, -1):
        store.rows(sql, "ab"[day % 2], f"-{day} days")
    return store


def backups():
    return sorted(Path().glob("*.bak-*"))


@pytest.mark.parametrize(
    ("flags", "kept"),
    [
        ("--keep-last 3", [8, 9, 10]),
        ("--keep-last 1 --per job", [9, 10]),
        ("--keep-last 2 --order-by=-id", [1, 2]),
        ("--older-than '2 days'", [9, 10]),
        ("--older-than '2 days' --keep-last 4", [7, 8, 9, 10]),
        ("""--older-than '2 days' --where "job = 'a'" """, [2, 4, 6, 8, 9, 10]),
    ],
)
def test_prune(tidy, log, flags, kept):
    command, before = ["prune", "store.db", "--table", "log", *shlex.split(flags)], log.snapshot()
    assert f"Would purge {10 - len(kept)} rows of log." in tidy(*command).stdout
    undo = tidy(*command, "--apply", "--json")["undo"]
    assert log.ids("log") == kept
    tidy(*shlex.split(undo)[1:])
    assert log.snapshot() == before


@pytest.mark.parametrize(
    "flags", ["", "--where 1", "--keep-last 0", "--older-than 30", "--per job --older-than '1 day'"]
)
def test_prune_needs_to_be_told_what_is_old(tidy, log, flags):
    tidy("prune", "store.db", "--table", "log", "--apply", *shlex.split(flags), status=2)
    assert len(log.ids("log")) == 10


def test_prune_takes_whole_conversations(tidy, store):
    store.script("""
        CREATE TABLE sessions (id TEXT PRIMARY KEY);
        CREATE TABLE chat_messages (id INTEGER PRIMARY KEY, session_id REFERENCES sessions ON DELETE CASCADE,
                                    role, content, created_at);
        INSERT INTO sessions VALUES ('ended'), ('resumed');
        INSERT INTO chat_messages VALUES (1, 'ended', 'user', 'hi', '2020-01-01'),
            (2, 'resumed', 'user', 'hi', '2020-01-01'), (3, 'resumed', 'user', 'again', datetime('now'))""")
    printed = tidy("prune", "store.db", "--table", "chat_messages", "--older-than", "30 days", "--apply").stdout
    assert "Only whole conversations go" in printed and "Rows: ended\n" in printed
    assert store.ids("chat_messages") == [2, 3]


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_compact_forgets_only_when_asked(tidy, log, journal):
    log.rows(f"PRAGMA journal_mode = {journal}")
    for keep in (5, 1):
        tidy("prune", "store.db", "--table", "log", "--keep-last", keep, "--apply")
    printed = tidy("compact", "store.db", "--apply").stdout
    assert "What undoes 2 batches stays" in printed
    assert (len(backups()), [batch["forgotten_at"] for batch in tidy("history", "store.db", "--json")]) == (
        2,
        [None] * 2,
    )

    command = ["compact", "store.db", "--older-than", "0 days", "--keep-backups", 1]
    assert "Would forget batches 1-2" in tidy(*command).stdout
    assert (len(backups()), Path("store.db").stat().st_size > 900_000) == (2, True)
    report = tidy(*command, "--apply", "--json")
    assert (report["vacuumed"], len(backups()), log.ids("log")) == (True, 1, [10])
    assert report["bytes_after"] == Path("store.db").stat().st_size < report["bytes_before"] / 4


def test_the_advice_of_scan_and_compact_runs(tidy, log, follow):
    tidy("prune", "store.db", "--table", "log", "--keep-last", 5, "--apply")
    log.rows("DELETE FROM log WHERE id < 10")
    before = Path("store.db").read_bytes(), backups()
    assert len(follow(tidy("scan", "store.db", "--tables").stdout)) >= 3
    assert "Would forget batch 1" in follow(tidy("compact", "store.db").stdout)[0]
    assert (Path("store.db").read_bytes(), backups()) == before


def test_compact_does_not_renumber_the_rows_under_an_index(tidy, store):
    store.script("""CREATE TABLE docs (body); INSERT INTO docs VALUES ('alpha'), ('beta'), ('gamma');
        DELETE FROM docs WHERE body = 'alpha';
        CREATE VIRTUAL TABLE docs_fts USING fts5(body, content=docs); INSERT INTO docs_fts (docs_fts) VALUES ('rebuild')
    """)
    assert "cannot be vacuumed" in tidy("compact", "store.db", "--apply").stdout
    assert store.column("SELECT body FROM docs_fts('beta')") == ["beta"]


def test_compact_checks_for_room(log):
    log.rows("DELETE FROM log WHERE id > 5")
    script = """import shutil, sys, types, sqlite_tidy.cli
shutil.disk_usage = lambda path: types.SimpleNamespace(free=1000)
sys.exit(sqlite_tidy.cli.main(['compact', 'store.db', '--apply', '--json']))"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    report = json.loads(done.stdout)
    assert (done.returncode, report["code"], report["vacuumed"]) == (1, "disk_full", False)
    assert "1.0 kB is free" in done.stderr


def test_compact_says_when_a_reader_keeps_the_log_full(tidy, log):
    log.rows("PRAGMA journal_mode = wal")
    log.rows("DELETE FROM log")
    log.script("BEGIN; SELECT * FROM notes")
    assert "write-ahead log" in tidy("compact", "store.db", "--apply", "--timeout", 0, status=4).stderr


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_erase(tidy, store, journal):
    store.rows(f"PRAGMA journal_mode = {journal}")
    store.insert("memories", [f"The key is {SECRET}", f"Use {SECRET} for staging"])
    tidy("clean", "store.db", "--table", "memories", "--ids", 5, "--apply")
    (backup,) = backups()

    def erase(*flags):
        done = tidy("erase", "store.db", *flags, stdin=f"{SECRET}\n")
        assert SECRET not in done.stdout + done.stderr
        return done.stdout

    def holders():
        return run("sh", "-c", f"grep -l {SECRET} store.db*; true").split()

    assert "Would erase it" in erase("--backups")
    assert (store.one("SELECT content FROM memories WHERE id = 4"), backups()) == (f"The key is {SECRET}", [backup])
    assert backup.name in erase("--apply")
    assert (store.one("SELECT content FROM memories WHERE id = 4"), holders()) == ("The key is [erased]", [])
    erase("--apply", "--backups")
    assert backups() == []
    assert erase().endswith("Nothing to erase in the database.\n")


def test_erase_clears_what_only_free_pages_hold(tidy, store):
    store.rows("PRAGMA secure_delete = OFF")
    store.insert("memories", [f"{SECRET} " * 2000]).rows("DELETE FROM memories WHERE id = 4")
    assert "the file's bytes do" in tidy("erase", "store.db", stdin=SECRET).stdout
    tidy("erase", "store.db", "--apply", stdin=SECRET)
    assert SECRET.encode() not in Path("store.db").read_bytes()


def test_erase_fails_when_a_trace_is_left(tidy, store):
    store.script(f"CREATE TABLE tokens (token TEXT PRIMARY KEY); INSERT INTO tokens VALUES ('{SECRET}')")
    printed = tidy("erase", "store.db", "--apply", stdin=SECRET, status=3).stdout
    assert "Out of reach:" in printed and "It is still in: " in printed


def test_erase_leads_to_a_copy_in_small_letters(tidy, store):
    store.script("CREATE TABLE hints (text); INSERT INTO hints VALUES ('use QX7-LOUD-KEY'), ('use qx7-loud-key')")
    assert "(?i)" in tidy("erase", "store.db", "--apply", stdin="QX7-LOUD-KEY", status=3).stdout
    tidy("erase", "store.db", "--regex", "--apply", stdin="(?i)QX7-LOUD-KEY")
    assert store.column("SELECT text FROM hints") == ["use [erased]"] * 2


@pytest.mark.parametrize("text", ["", "\n", "on"])
def test_erase_refuses_a_short_text(tidy, store, text):
    before = store.snapshot()
    assert tidy("erase", "store.db", "--apply", "--json", stdin=text, status=1)["code"] == "invalid"
    assert store.snapshot() == before


def test_ctrl_c_at_the_prompt_of_erase(store):
    ours, theirs = os.openpty()
    command = ["sqlite-tidy", "erase", "store.db"]
    with subprocess.Popen(command, stdin=theirs, stderr=subprocess.PIPE, start_new_session=True) as process:
        assert process.stderr.read(13) == b"Text to erase"
        process.send_signal(signal.SIGINT)
        assert b"interrupted; nothing was changed" in process.stderr.read()
    os.close(ours)
    os.close(theirs)
    assert process.returncode == 130


def test_policies_are_checked_stored_listed_and_dropped(tidy, log):
    before = log.schema()
    log.rows("BEGIN IMMEDIATE")
    assert "Would store the policy copies" in tidy("policy", "store.db", "copies", *DEDUPE, "--timeout", 0).stdout
    log.rows("COMMIT")
    assert (log.schema(), tidy("policy", "store.db", "--json")) == (before, [])
    tidy("policy", "store.db", "copies", *DEDUPE, "--apply")
    tidy("policy", "store.db", "old", '{"do":"prune", "table":"log"}', "--keep-last", 4, "--per", "job", "--apply")
    tidy("policy", "store.db", "room", "--do", "compact", "--older-than", "30 days", "--keep-backups", 2, "--apply")
    specs = {policy["name"]: policy["spec"] for policy in tidy("policy", "store.db", "--json")}
    assert specs["old"]["select"] == {"keep_last": 4, "per": ["job"]}
    assert specs["room"]["options"] == {"older_than": "30 days", "keep_backups": 2}

    assert "Would drop" in tidy("policy", "store.db", "--drop", "copies").stdout
    tidy("run", "store.db", "--apply")
    assert re.search(r"copies: .*\n  last run .*: 2 rows\n", tidy("policy", "store.db").stdout)
    tidy("policy", "store.db", "--drop", "copies", "--apply")
    assert [policy["name"] for policy in tidy("policy", "store.db", "--json")] == ["old", "room"]


@pytest.mark.parametrize(
    ("flags", "status"),
    [
        ("bad --do dedupe --table nots", 1),
        ("bad --do purge --table notes", 2),
        ("bad --do purge --table notes --where nonsense", 1),
        ("--drop bad", 1),
        ("bad", 2),
        ("--do dedupe --table notes", 2),
        ("bad --drop other", 2),
    ],
)
def test_a_bad_policy_is_refused(tidy, store, flags, status):
    before = store.schema()
    tidy("policy", "store.db", *flags.split(), "--apply", status=status)
    assert store.schema() == before


def test_run_is_quiet_when_there_is_nothing_to_do(tidy, store):
    tidy("policy", "store.db", "copies", *DEDUPE, "--apply")
    tidy("policy", "store.db", "room", "--do", "compact", "--keep-backups", 2, "--apply")
    assert "store.db: copies: would take 2 rows of memories" in tidy("run", "store.db").stdout
    first = tidy("run", "store.db", "--apply")
    assert ("store.db: copies: took 2 rows of memories, as batch 1" in first.stdout, first.stderr) == (True, "")
    again = tidy("run", "store.db", "--apply")
    assert (again.stdout, again.stderr, len(backups()), store.ids("memories")) == ("", "", 1, [1])


def test_run_vacuums_only_a_sparse_file_with_a_compact_policy(tidy, log):
    def shrinks(*flags):
        before = Path("store.db").stat().st_size
        printed = tidy("run", "store.db", *flags).stdout
        assert ("vacuumed" in printed) == (Path("store.db").stat().st_size < before)
        return "vacuumed" in printed

    tidy("policy", "store.db", "room", "--do", "compact", "--apply")
    log.rows("DELETE FROM log WHERE id = 1")
    assert not shrinks("--apply")
    log.rows("DELETE FROM log WHERE id < 6")
    assert [shrinks(), shrinks("--apply", "--no-vacuum"), shrinks("--apply")] == [False, False, True]


def test_a_brake_is_no_failure_and_a_failure_stops_no_other_database(tidy, log):
    tidy("policy", "store.db", "all", "--do", "purge", "--table", "log", "--older-than", "1 day", "--apply")
    tidy("policy", "store.db", "copies", *DEDUPE, "--apply")
    assert "all is passed over" in tidy("run", "store.db", status=5).stderr
    missing, ran = tidy("run", "missing.db", "store.db", "--apply", "--no-backup", "--json", status=1)
    assert (missing["code"], [policy["outcome"] for policy in ran["policies"]]) == ("no_database", ["braked", "done"])
    assert (len(log.ids("log")), log.ids("memories"), backups()) == (10, [1], [])
    log.rows("DROP TABLE log")
    assert "all failed" in tidy("run", "store.db", "--apply", status=1).stderr


def test_a_run_that_is_stopped_says_so_and_the_next_one_finishes(tidy, store):
    store.insert("memories", ["Prefers dark mode"] * 1000)
    tidy("policy", "store.db", "copies", *DEDUPE, "--apply")
    store.rows("PRAGMA busy_timeout = 10000")
    command = ["sqlite-tidy", "run", "store.db", "--apply", "--batch-rows", "1"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        # The last look keeps its read lock, so the run cannot finish before the signal comes.
        store.rows("BEGIN")
        while process.poll() is None and len(store.ids("memories")) == 1003:
            store.rows("COMMIT")
            time.sleep(0.02)
            store.rows("BEGIN")
        process.send_signal(signal.SIGTERM)
        store.rows("COMMIT")
        assert "it may be partly done" in process.stderr.read()
    assert (process.returncode, 1 < len(store.ids("memories")) < 1003) == (130, True)
    tidy("run", "store.db", "--apply")
    assert store.ids("memories") == [1]


def test_run_started_twice_takes_each_row_once(tidy, store):
    store.insert("memories", [f"Fact {number % 100}" for number in range(3000)])
    tidy("policy", "store.db", "copies", *DEDUPE, "--apply")
    command = ["sqlite-tidy", "run", "store.db", "--apply", "--batch-rows", "300", "--timeout", "60", "--json"]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(2)]
    reports = [json.loads(process.communicate()[0])[0] for process in processes]
    assert [process.returncode for process in processes] == [0, 0], reports
    assert (sum(report["rows"] for report in reports), len(store.ids("memories"))) == (2902, 101)


@pytest.mark.parametrize(
    ("example", "pattern"),
    [("cron/crontab", r"15 3 \* \* \* (.*)"), ("systemd/sqlite-tidy-run.service", "ExecStart=(.*)")],
)
def test_the_scheduled_examples(tidy, store, tmp_path, example, pattern):
    tidy("policy", "store.db", "copies", *DEDUPE, "--apply")
    store.rows("VACUUM INTO 'other.db'")
    (line,) = re.findall(pattern, (ROOT / "examples" / example).read_text())
    line = line.replace("/usr/local/bin", str(PROGRAMS)).replace("/var/lib/agents", str(tmp_path))
    run("sh", "-c", line, env={**os.environ, "HOME": str(tmp_path)})
    assert store.ids("memories") == Db("apsw", "other.db").ids("memories") == [1]


@pytest.mark.parametrize("label", ["shop_api", "-shop api", "shop=api's"])
def test_relabel_suggests_a_command_that_runs(tidy, store, follow, label):
    store.rows("UPDATE notes SET project = iif(id < 4, ?, upper(?))", label, label)
    before = store.snapshot()
    (applied,) = follow(tidy("relabel", "store.db", "project").stdout, "--apply")
    assert store.column("SELECT DISTINCT project FROM notes") == [label]
    assert "spelled alike" in tidy("relabel", "store.db", "project").stdout
    follow(applied)
    assert store.snapshot() == before


def test_relabel_previews_in_the_tables_named(tidy, store):
    store.script("CREATE TABLE tasks (id INTEGER PRIMARY KEY, project); INSERT INTO tasks VALUES (1, 'Shop_API')")
    command = ["relabel", "store.db", "project", "Shop_API=shop_api"]
    assert "Would relabel 2 rows." in tidy(*command).stdout
    assert tidy(*command, "--tables", "tasks", "--apply", "--json")["tables"] == [{"table": "tasks", "rows": 1}]
    assert store.one("SELECT project FROM notes WHERE id = 4") == "Shop_API"


@pytest.mark.parametrize("pairs", ["", "Shop_API", "Shop_API=", "a=b=c", "Shop_API=a Shop_API=b"])
def test_relabel_applies_only_clear_pairs(tidy, store, pairs):
    before = store.snapshot()
    tidy("relabel", "store.db", "project", *pairs.split(), "--apply", status=2)
    assert store.snapshot() == before


def test_copies_that_the_doctor_retired_are_still_pointed_out(tidy, store):

    printed = tidy("doctor", "store.db").stdout
    assert "The fix only retires them" in printed
    fix = next(line for line in printed.splitlines() if '"table":"notes"' in line)
    run(*shlex.split(printed.splitlines()[-1]), fix)
    for command in (["scan"], ["scan", "--tables"], ["clean", "--all"], ["clean", "--table", "notes"]):
        done = tidy(command[0], "store.db", *command[1:])
        advice = next(line for line in done.stdout.splitlines() if "--ids" in line)
        assert "--options" not in done.stderr
        assert "Would purge 1 row of notes" in tidy(*shlex.split(advice)[1:]).stdout
