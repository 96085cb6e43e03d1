"""The command's findings: scan's first screen, and clean's --take, --leave, --save, --ask and --check."""

import json
import re
import shlex
import signal
from pathlib import Path

import pytest

from support.hosts import Db, shell
from support.terminal import Terminal

KEY = "ghp_" + "a1B2c3D4e5F6" * 3


@pytest.fixture
def facts(tmp_path):
    """As facts.db. Row 2 is a safe copy, and row 4 a copy from another session."""
    db = Db("apsw", tmp_path / "facts.db").script("""
        CREATE TABLE memories (id INTEGER PRIMARY KEY, user_id TEXT, session_id TEXT, content TEXT);
        INSERT INTO memories (user_id, session_id, content) VALUES
            ('ada', 's1', 'Rides a cargo bike to work'), ('ada', 's1', 'Rides a cargo bike to work'),
            ('ada', 's1', 'Wants invoices as PDF files'), ('ada', 's2', 'Wants invoices as PDF files'),
            ('bob', 's3', 'Wants invoices as PDF files');
    """)
    yield db
    db.raw.close()


def add(db, session, content):
    db.rows("INSERT INTO memories (user_id, session_id, content) VALUES ('ada', ?, ?)", session, content)


def id_of(tidy, certainty):
    return next(it["id"] for it in tidy("facts.db", "--findings", "--json") if it["certainty"] == certainty)


def test_a_database_alone_is_scanned(tidy, facts):
    content, printed = Path("facts.db").read_bytes(), tidy("facts.db").stdout
    assert printed == tidy("scan", "facts.db").stdout
    assert re.search(r'(?m)^safe +copies +1 row +\d+ bytes +memories +copies-\w{6}\n  "Rides a cargo', printed)
    assert "\n  if session_id does not matter in memories\n" in printed
    assert printed.endswith("\n  sqlite-tidy clean facts.db --take likely\n")
    assert Path("facts.db").read_bytes() == content
    assert "invalid choice" in tidy("claen", "facts.db", status=2).stderr
    assert "no database at fcats.db" in tidy("fcats.db", status=1).stderr


def test_a_clean_store_gets_one_line(tidy, facts, follow):
    facts.rows("DELETE FROM memories WHERE id IN (2, 4)")
    printed = tidy("facts.db").stdout
    assert (printed.count("\n"), printed.startswith("Nothing to tidy")) == (1, True)
    assert "memories" in follow(printed)[0]


def test_the_first_screen_fits(tidy, facts):
    for number in range(30):
        table = f"what_the_assistant_remembers_about_customer_number_{number}_memories"
        facts.script(f"CREATE TABLE {table} (id INTEGER PRIMARY KEY, content)").insert(table, ["喜欢喝绿茶，" * 30] * 2)
    lines = tidy("facts.db").stdout.splitlines()
    assert len(lines) < 24
    assert max(len(line) + len(re.findall("[\u4e00-\uff60]", line)) for line in lines) <= 80
    shown = sum(line.startswith("safe") for line in lines)
    assert f"… and {32 - shown} more: copies" in lines
    assert len(re.findall(r"copies-\w{6}\n", tidy("facts.db", "--findings").stdout)) == 32


def test_json_keeps_a_row_for_each_table(tidy, facts):
    (table,) = tidy("scan", "facts.db", "--json")
    assert table.pop("findings") == tidy("scan", "facts.db", "--findings", "--json") != []
    assert [table] == json.loads(facts.column("SELECT tidy_scan_json()")[0])


def test_a_findings_rows(tidy, facts):
    assert re.search(r"(?m)^  \d into \d: Wants invoices", tidy("facts.db", "--rows", id_of(tidy, "likely")).stdout)
    assert len(tidy("facts.db", "--rows", "copies", "--json")) == 2
    assert "… and more" in tidy("facts.db", "--rows", "copies", "--limit", 1).stdout
    assert id_of(tidy, "safe") in tidy("facts.db", "--rows", "copies-000000", status=1).stderr


@pytest.mark.parametrize(
    ("flags", "rows"),
    [
        ("", 1),
        ("--take likely", 2),
        ("--all --take variants,copies", 2),
        ("--table memories --take variants --take LIKELY", 2),
        ("--take likely --leave SAFE", 1),
        ("--take likely --leave copies", 0),
        ("--take likely --leave 1-2", 1),
        ("""--take likely --leave '{"table":"memories","ids":[1,2]}'""", 1),
    ],
)
def test_take_and_leave(tidy, facts, flags, rows):
    flags = shlex.split(re.sub("LIKELY|SAFE", lambda word: id_of(tidy, word[0].lower()), flags))
    report = tidy("clean", "facts.db", *flags, "--apply", "--json")
    listed = [key for finding in report["findings"] for entry in finding.get("listed", []) for key in entry["ids"]]
    assert (report["rows"], sorted(listed + facts.ids("memories"))) == (rows, [1, 2, 3, 4, 5])


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ("--take jnuk", 1, "the rules are copies"),
        ("--take likely --leave jnuk", 1, "the rules are copies"),
        ("--take copies-000000", 1, "there are copies-"),
        ("--take ''", 2, "at least one"),
        ("--take likely --ids 2", 2, "do not go together"),
        ("--save --mode similar", 2, "do not go together"),
        ("--ask", 2, "needs a terminal"),
        ("--check ''", 2, "needs a command"),
        ("--models here", 2, "--judge local"),
    ],
)
def test_a_slip_changes_nothing(tidy, facts, flags, status, message):
    before = facts.snapshot()
    assert message in tidy("clean", "facts.db", "--apply", *shlex.split(flags), status=status).stderr
    assert facts.snapshot() == before


def test_a_preview_lists_rows_under_their_rule(tidy, facts):
    done = tidy("clean", "facts.db", "--take", "likely")
    assert re.search(r'(?m)^safe +copies .*\n  2 into 1: "Rides a cargo bike to work"\nlikely +copies', done.stdout)
    assert done.stderr == ""


def test_held_rows_are_one_block_whose_advice_runs(tidy, facts, follow):
    done = tidy("clean", "facts.db")
    assert ("Held back:\n  1 row of memories: differs in session_id\n" in done.stdout, done.stderr) == (True, "")
    done = tidy("clean", "facts.db", "--table", "memories", "--options", '{"where":"id > 2"}', "--apply")
    assert (done.stderr, done.stdout.count("differs in session_id")) == ("", 1)
    assert json.loads(follow(done.stdout, "--json")[0])["ids"] == [4]


def test_a_refusal_offers_a_command(tidy, facts, follow):
    facts.script("CREATE TABLE pins (id INTEGER PRIMARY KEY, memory_id INTEGER); INSERT INTO pins VALUES (70, 5)")
    refused = tidy("clean", "facts.db", "--table", "memories", "--ids", 5, "--apply", status=1).stderr
    assert "Would purge 1 row" in follow(refused)[0]


@pytest.mark.parametrize("check", [[], ["--check", "true"]])
def test_a_saved_clean_is_run_later(tidy, facts, follow, check):
    tidy("clean", "facts.db", "--take", "likely", "--save", *check)
    assert tidy("policy", "facts.db", "--json") == []
    printed = tidy("clean", "facts.db", "--take", id_of(tidy, "likely"), "--save", *check, "--apply").stdout
    add(facts, "s9", "Wants invoices as PDF files")
    assert "took 1 row" in follow(printed.split("Saved")[1])[0]


def test_policy_stores_a_clean(tidy, facts):
    tidy("policy", "facts.db", "nightly", "--do", "clean", "--take", "likely", "--apply")
    assert tidy("run", "facts.db", "--apply", "--json")[0]["rows"] == 2


def test_a_check_sees_the_batch_and_can_write(tidy, facts):
    check = "sqlite3 facts.db 'CREATE TABLE seen AS SELECT count(*) AS n FROM memories; SELECT 1'"
    assert tidy("clean", "facts.db", "--check", check, "--apply", "--json")["rows"] == 1
    assert facts.column("SELECT n FROM seen") == [4]


@pytest.mark.parametrize("check", ["exit 7", "no-such-program", "kill $$", "kill -INT $PPID; false"])
def test_a_failed_check_undoes_the_batch_and_saves_nothing(tidy, facts, check):
    before, findings = facts.rows("SELECT * FROM memories"), tidy("facts.db", "--rows", "copies").stdout
    flags = ["--take", "likely", "--save", "--check", check, "--apply", "--json"]
    assert tidy("clean", "facts.db", *flags, status=1)["code"] == "check_failed"
    assert (facts.rows("SELECT * FROM memories"), tidy("policy", "facts.db", "--json")) == (before, [])
    assert tidy("facts.db", "--rows", "copies").stdout == findings


def test_ask_takes_what_was_agreed_though_a_flood_goes_on(tidy, facts):
    with Terminal("sqlite-tidy", "clean", "facts.db", "--ask") as terminal:
        assert "Rides a cargo bike" in terminal.answer("(1 of 2)", "")
        terminal.answer("(1 of 2)", "n")
        assert "if session_id does not matter" in terminal.answer("(2 of 2)", "r")
        assert "into" in terminal.answer("(2 of 2)", "Y")
        terminal.answer("Purge 1 row now?", "y")
        terminal.read("Save these answers")
        add(facts, "s7", "Wants invoices as PDF files")
        terminal.type("yes")
        terminal.read("Saved as the policy")
        assert terminal.wait() == 0
    assert ({1, 2, 5, 6} < set(facts.ids("memories")), len(facts.ids("memories"))) == (True, 5)
    assert tidy("history", "facts.db", "--json")[0]["rows"] == 1


def test_ask_shows_what_else_changes_before_the_last_word(memory):
    with Terminal("sqlite-tidy", "clean", "memory.db", "--ask") as terminal:
        terminal.answer("(1 of ", "y")
        assert re.search("decisions +event_id +repoint", terminal.answer("Purge 30 rows now?", "y"))
        terminal.answer("Save these answers", "n")
        assert "Purged 30 rows" in terminal.read("To undo")
        assert terminal.wait() == 0
    assert memory.rows("SELECT * FROM tidy_policies") == []


@pytest.mark.parametrize(("ending", "status"), [("q", 130), ("\x04", 130), (signal.SIGINT, 130), ("n", 0)])
def test_ask_can_be_left(facts, ending, status):
    before = Path("facts.db").read_bytes()
    with Terminal("sqlite-tidy", "clean", "facts.db", "--ask") as terminal:
        terminal.answer("(1 of 2)", "y")
        terminal.answer("(2 of 2)", "y")
        terminal.read("Purge 2 rows now?")
        terminal.type(ending) if isinstance(ending, str) else terminal.process.send_signal(ending)
        assert terminal.wait() == status
    assert Path("facts.db").read_bytes() == before


@pytest.mark.parametrize(
    "command",
    [
        "scan",
        "scan --findings",
        "scan --rows copies",
        "clean",
        "clean --table memories",
        "clean --table memories --ids 6",
    ],
)
def test_texts_are_masked_and_inert(tidy, facts, command):
    for session in ("s1", "s1", "s2"):
        add(facts, session, f"\x1b]0;x\x07\x9b\u202e Token {KEY}")
    name, *flags = command.split()
    done = tidy(name, "facts.db", *flags)
    assert "Token" in done.stdout
    assert not re.search(f"[\x1b\x07\x9b\u202e]|{KEY[8:]}", done.stdout + done.stderr)
    assert KEY[8:] not in json.dumps(tidy(name, "facts.db", *flags, "--json"))


def test_a_finding_that_no_clean_takes_ends_with_its_own_step(tidy, facts, follow):
    facts.rows("DELETE FROM memories WHERE id IN (2, 4)")
    add(facts, "s1", f"The deploy token is {KEY}")
    printed = tidy("facts.db").stdout
    assert printed.endswith("\n  sqlite-tidy erase facts.db --found\n")
    assert KEY[8:] not in printed + follow(printed)[0]
    assert tidy("clean", "facts.db", "--take", "secrets").stderr.endswith("no clean takes it\n")


def test_the_sample_has_each_kind_of_finding(tidy, tmp_path):
    shell(tmp_path / "sample.db", ".read examples/data/sample.sql")
    found = {(it["certainty"], it["rule"]) for it in tidy("sample.db", "--findings", "--json")}
    assert found >= {("safe", "copies"), ("likely", "copies"), ("likely", "junk"), ("likely", "expired")}
