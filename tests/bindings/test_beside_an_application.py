"""`compact`, `erase` and `run` hold up no writer, and `erase` ends with 0 only when the text is gone."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.hosts import Db

KEY = "SK-" + "ZQ7LM2XV9RTB4NZ8CKW1YHD6S"


def files_with(text):
    """In another process, since closing a database's file here would drop our locks on it."""
    command = ["grep", "-rliF", text, "."]
    return subprocess.run(command, capture_output=True, text=True).stdout.split()


@pytest.fixture
def reader(store):
    """A connection that stays on an old snapshot of a file that is worth a vacuum."""
    store.script("PRAGMA journal_mode = wal; PRAGMA busy_timeout = 60000")
    store.insert("memories", [KEY, "x" * 1_000_000]).rows("DELETE FROM memories WHERE id = 5")
    reader = store.another(load=False).script("BEGIN; SELECT * FROM notes")
    yield reader
    reader.raw.close()


@pytest.mark.parametrize("command", [["compact"], ["erase", "--regex", "SK-.{25}"]])
def test_a_writer_goes_on_while_the_command_waits_for_a_reader(store, reader, command):
    line = ["sqlite-tidy", command[0], "store.db", *command[1:], "--apply", "--timeout", "600"]
    with subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        try:
            # It tells of its progress once it has waited a while, and so is past the vacuum.
            assert any("Vacuuming" in told for told in process.stderr)
            for number in range(20):
                store.insert("memories", [f"Written meanwhile {number}"])
            assert process.poll() is None
        finally:
            reader.rows("COMMIT")
        process.stderr.read()
    assert (process.returncode, Path("store.db-wal").stat().st_size) == (0, 0)


def test_run_does_not_wait_for_a_reader(tidy, reader):
    tidy("policy", "store.db", "room", "--do", "compact", "--apply")
    (report,) = tidy("run", "store.db", "--apply", "--timeout", 600, "--json")
    assert (report["vacuumed"], report["checkpointed"]) == (True, False)


def test_erase_says_what_a_reader_keeps(tidy, store, reader):
    done = tidy("erase", "store.db", "--apply", "--timeout", 0, stdin=KEY, status=4)
    assert "once it has finished" in done.stderr and "It is still in" in done.stdout
    reader.rows("COMMIT")
    tidy("erase", "store.db", "--apply", stdin=KEY)
    assert files_with(KEY[5:]) == []


@pytest.mark.parametrize(
    ("flags", "stdin"), [([], KEY), (["--regex"], r"SK-\w+"), (["--regex", r"SK-\w+"], ""), (["--found"], "")]
)
def test_a_keyless_table_loses_every_form_and_keeps_its_rowids(tidy, store, flags, stdin):
    store.script(f"""PRAGMA secure_delete = OFF; CREATE TABLE docs (body);
        INSERT INTO docs VALUES ('alpha'), ('the key is {KEY}'), ('gamma'); DELETE FROM docs WHERE body = 'alpha';
        CREATE VIRTUAL TABLE docs_fts USING fts5(body, content=docs);
        INSERT INTO docs_fts (docs_fts) VALUES ('rebuild');
        CREATE TABLE old AS SELECT lower('{KEY}') FROM pragma_function_list, notes; DROP TABLE old""")
    tidy("clean", "store.db", "--table", "memories", "--apply")
    schema = store.schema()
    printed = "".join(tidy("erase", "store.db", *flags, *more, stdin=stdin).stdout for more in ([], ["--apply"]))
    assert KEY[5:] not in printed and "Erased it in these backups" in printed
    assert (files_with(KEY[5:]), store.schema()) == ([], schema)
    assert store.rows("SELECT rowid, body FROM docs_fts('gamma')") == [(3, "gamma")]


def test_a_backup_from_before_a_move_and_a_renaming_is_erased(tidy, store):
    store.insert("memories", [KEY])
    tidy("clean", "store.db", "--table", "memories", "--ids", 4, "--apply")
    Path("moved").mkdir()
    for path in Path().glob("store.db*"):
        path.rename(f"moved/{path.name if '.bak-' in path.name else 'renamed.db'}")
    tidy("erase", "moved/renamed.db", "--apply", stdin=KEY)
    assert (files_with(KEY), len(list(Path("moved").iterdir()))) == ([], 2)


def test_another_programs_backup_is_named_and_fails_the_command(tidy, store):
    store.insert("memories", [KEY])
    copy = shutil.copy("store.db", "store.db.bak-mine")
    assert "run this command on it:" in tidy("erase", "store.db", "--apply", stdin=KEY, status=3).stdout
    for name in (copy, "store.db"):
        assert tidy("erase", name, "--apply", "--json", stdin=KEY)["gone"]


def test_a_pattern_without_the_flag_fails_the_command(tidy, store):
    store.insert("memories", [KEY])
    assert "use regex" in tidy("erase", "store.db", "--apply", stdin="SK-[A-Z0-9]+", status=3).stdout


def test_a_file_that_cannot_be_vacuumed_is_not_said_to_be_clean(tidy, store):
    store.raw.create_collation("own", lambda a, b: (a > b) - (a < b))
    store.insert("memories", [KEY]).script("CREATE INDEX by_project ON notes (project COLLATE own)")
    assert "cannot be vacuumed" in tidy("compact", "store.db").stdout
    assert "old pages" in tidy("erase", "store.db", "--apply", stdin=KEY, status=3).stdout
    assert Db("sqlite3", "store.db").one("SELECT content FROM memories WHERE id = 4") == "[erased]"


@pytest.mark.skipif(not Path("/dev/shm").is_dir(), reason="needs a second file system")
def test_a_vacuum_needs_room_in_the_temporary_folder_too(store, monkeypatch):
    monkeypatch.setenv("SQLITE_TMPDIR", "/dev/shm")
    script = """import shutil, sys, types, sqlite_tidy.cli
shutil.disk_usage = lambda path: types.SimpleNamespace(free=1000 if str(path) == '/dev/shm' else 10**12)
sys.exit(sqlite_tidy.cli.main(['compact', 'store.db']))"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "in /dev/shm, and 1.0 kB is free; make room, or set SQLITE_TMPDIR" in done.stderr
