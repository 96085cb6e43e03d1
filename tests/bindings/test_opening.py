"""Looking leaves a database's files alone, a failure to open names its cause, and no file of ours is too readable."""

import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from support.hosts import Db

NOBODY = 65534
# Everything is loaded before the user changes, since the checkout may be closed to others.
AS_USER = """import os, sys, sqlite_tidy.cli
if {hides_apsw}:
    sys.modules["apsw"] = None
sqlite_tidy.cli.main(["scan", "store.db"])
held = sqlite_tidy.Tidy("store.db")
if os.geteuid() == 0:
    os.setgroups({groups}); os.setgid({user}); os.setuid({user})
print("then", flush=True)
sys.exit(sqlite_tidy.cli.main(sys.argv[1:]))"""


def as_another_user(*arguments, groups=(), hides_apsw=False):
    script = AS_USER.format(groups=list(groups), user=NOBODY, hides_apsw=hides_apsw)
    done = subprocess.run([sys.executable, "-c", script, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.split("then\n")[1]


@pytest.fixture
def folder():
    """One that any user can reach."""
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o777)
        yield Path(name)


def copy_with_log(store, folder, suffixes):
    store.script("PRAGMA journal_mode = wal; INSERT INTO memories (content) VALUES ('Only in the log')")
    if "-wal" not in suffixes:
        store.rows("PRAGMA wal_checkpoint(TRUNCATE)")
    for suffix in ["", *suffixes]:
        shutil.copy(f"store.db{suffix}", folder / f"copy.db{suffix}")
    return folder / "copy.db"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if not path.name.endswith("-shm")}


@pytest.mark.parametrize("suffixes", [[], ["-wal"], ["-wal", "-shm"]])
def test_looking_leaves_the_log_as_it_is(tidy, store, folder, suffixes):
    copy = copy_with_log(store, folder, suffixes)
    before = contents(folder)
    for command in ("scan", "history", "compact"):
        tidy(command, copy)
    assert tidy("erase", copy, "--json", stdin="Only in the log")["rows"] == 1
    assert contents(folder) == before


@pytest.mark.parametrize("hides_apsw", [False, True])
@pytest.mark.parametrize("suffixes", [[], ["-wal"], ["-wal", "-shm"]])
def test_a_wal_database_is_read_in_a_read_only_folder(store, folder, suffixes, hides_apsw):
    copy = copy_with_log(store, folder, suffixes)
    folder.chmod(0o555)
    command = ["clean", copy, "--table", "memories", "--ids", 4, "--json"]
    assert json.loads(as_another_user(*command, hides_apsw=hides_apsw))["ids"] == [4]


@pytest.mark.parametrize("url", ["sqlite:///store.db", "sqlite+aiosqlite:///store.db", "file:store.db?mode=ro"])
def test_a_url_is_told_from_a_missing_file(tidy, store, url):
    assert tidy("scan", url, status=1).stderr.endswith("give the path of its file instead: store.db\n")


def test_an_encrypted_file_and_a_truncated_one_are_named(tidy, store):
    Path("locked.db").write_bytes(random.Random(1).randbytes(8192))
    assert "seems to be encrypted" in tidy("scan", "locked.db", status=1).stderr
    whole = Path("store.db").read_bytes()
    for length in (50, 4096, len(whole) - 4096):
        Path("cut.db").write_bytes(whole[:length])
        assert f"truncated: it has only {length:,} of {len(whole):,}" in tidy("scan", "cut.db", status=1).stderr


@pytest.mark.parametrize("name", [os.fsdecode(b"caf\xe9.db"), "100% a?b#c.db"])
def test_any_path_opens(tidy, store, name):
    shutil.copy("store.db", name)
    assert tidy("clean", name, "--table", "memories", "--apply", "--json")["rows"] == 2
    assert "Deleted 1 backup" in tidy("compact", name, "--keep-backups", 0, "--apply").stdout


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
@pytest.mark.parametrize(("owner", "groups", "wanted"), [(0, [4242], (4242, 0o660)), (NOBODY, [], (NOBODY, 0o600))])
def test_a_backup_is_no_more_readable_than_its_database(store, folder, owner, groups, wanted):
    copy = Path(shutil.copy("store.db", folder))
    os.chown(copy, owner, 4242)
    copy.chmod(0o660)
    as_another_user("clean", copy, "--table", "memories", "--apply", groups=groups)
    (backup,) = (path.stat() for path in folder.glob("*.bak-*"))
    assert (backup.st_gid, backup.st_mode & 0o777) == wanted


@pytest.mark.parametrize("mode", [0o600, 0o640])
def test_the_files_of_triage_are_no_more_readable_than_its_log(tidy, mode):
    names = ["state-file", "triage-log", "queue-file", "flags-file", "stats-file", "alert-state-file"]
    command = ["triage", "--once", "--events-log", "log", *(f"--{name}={name}" for name in names)]
    Path("queue-file").touch(0o644)
    Path("log").write_text("2026-01-01T00:00:00Z builder BLOCKED on a private matter\n")
    Path("log").chmod(mode)
    tidy(*command)
    assert [name for name in names if Path(name).stat().st_mode & 0o777 & ~mode] == []
    assert Db("sqlite3", "state-file").one("SELECT count(*) FROM triage_events") == 1
