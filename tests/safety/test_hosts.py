"""Unusual hosts are neither crashed nor held up, and get a backup or the reason why not."""

import os
import resource
import shutil
import signal
import sys

import apsw
import pytest
import sqlite_utils
import sqlite_vec

from support.hosts import ERRORS, LIBRARY, ROOT, Db, run

linux = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's libraries and limits")
PURGE = """SELECT tidy_purge('m', 2, '{"apply":true}')"""
EMBEDDED = """
import ctypes, sys
library, vectors, path, sql, threads = sys.argv[1:]
sqlite = ctypes.CDLL("libsqlite3.so.0")
assert sqlite.sqlite3_config(int(threads)) == 0
for file, entry in [(library, "sqlite3_tidy_init"), (vectors, "sqlite3_vec_init")]:
    assert sqlite.sqlite3_auto_extension(ctypes.CDLL(file + ".so")[entry]) == 0
db, error = ctypes.c_void_p(), ctypes.c_char_p()
assert sqlite.sqlite3_open(path.encode(), ctypes.byref(db)) == 0
assert sqlite.sqlite3_exec(db, sql.encode(), None, None, ctypes.byref(error)) == 0, error.value
"""


def python(script, *arguments, **options):
    return run(sys.executable, "-c", script, *arguments, **options)


def backups(folder):
    return sorted(path for path in folder.iterdir() if ".bak-" in path.name or path.name.startswith("."))


@linux
@pytest.mark.parametrize("threads", [1, 3], ids=["single-threaded", "serialized"])
def test_as_an_automatic_extension(tmp_path, threads):
    db = Db("apsw", tmp_path / "test.db", load=False).texts("a", "b")
    python(EMBEDDED, LIBRARY, sqlite_vec.loadable_path(), db.path, f"SELECT vec_version(); {PURGE}", threads)
    (backup,) = backups(tmp_path)
    assert (db.ids("m"), Db("apsw", backup).ids("m")) == ([1], [1, 2])


class Scrambled(apsw.VFS):
    """Stands in for an encrypting host: the file means nothing without it."""

    class File(apsw.VFSFile):
        def xRead(self, amount, offset):
            return bytes(byte ^ 0x5A for byte in super().xRead(amount, offset))

        def xWrite(self, data, offset):
            super().xWrite(bytes(byte ^ 0x5A for byte in bytes(data)), offset)

    def xOpen(self, name, flags):
        return self.File("", name, flags)


def through(vfs, path):
    db = Db("apsw", load=False)
    db.raw = apsw.Connection(str(path), vfs=vfs)
    db.load(LIBRARY)
    return db.texts("a", "b")


def test_an_encrypted_database_gets_no_plain_backup(tmp_path):
    vfs = Scrambled("scrambled", "")
    db = through("scrambled", tmp_path / "test.db")
    db.refuses('encrypted.*"backup":false', "tidy_purge", "m", 2, apply=True)
    assert db.apply("tidy_purge", "m", 2, backup=False)["rows"] == 1
    assert backups(tmp_path) == []
    db.raw.close()
    vfs.unregister()


def test_a_database_in_memory_is_not_taken_for_the_file_of_its_name(tmp_path):
    Db("apsw", tmp_path / "test.db").texts("another database").raw.close()
    assert through("memdb", tmp_path / "test.db").apply("tidy_purge", "m", 2).get("backup") is None
    assert backups(tmp_path) == []


@pytest.mark.parametrize("version", ["FTS4", "FTS5"])
@pytest.mark.parametrize("has_triggers", [True, False])
def test_triggers_on_shadow_tables(host, tmp_path, version, has_triggers):
    path = tmp_path / "test.db"
    Db(host, path, load=False).texts("tea", "tea", "coffee").raw.close()
    utils = sqlite_utils.Database(path)
    utils["m"].enable_fts(["text"], fts_version=version, create_triggers=has_triggers)
    utils.enable_counts()
    utils.close()
    script = """
import sys
from support.hosts import ERRORS, Db
db = Db(*sys.argv[1:])
def state():
    return db.ids("m"), db.search("m_fts", "tea"), db.one("SELECT count FROM _counts WHERE [table] = 'm'")
try:
    db.apply("tidy_purge", "m", 2)
except ERRORS as error:
    sys.exit(print(error))
assert state() == ([1, 3], [1], 2), state()
# On a connection that has written the index before, a current SQLite fails any two such inserts by itself.
db = db.another()
db.call("tidy_undo")
assert state() == ([1, 2, 3], [1, 2], 3), state()
db.raw.close()
"""
    printed = python(script, host, path, cwd=ROOT / "tests")
    is_kept = has_triggers or version == "FTS5"
    assert printed == "" if is_kept else "its own triggers" in printed


@pytest.mark.parametrize(
    "query",
    [
        "SELECT count(*) FROM dup_groups('m')",
        """SELECT count(*) FROM dup_pairs('m', '{"tokens":"char","max_pairs":1000000000}')""",
        "SELECT count(*) FROM tidy_scan",
        "SELECT count(*) FROM tidy_doctor",
        "SELECT tidy_clean()",
    ],
)
def test_a_progress_handler_stops_a_search(db, query):
    db.texts(*(f"{n * n:x} {n**3:x}" for n in range(10**5, 10**5 + 20_000)))
    calls = []
    db.raw.set_progress_handler(lambda: calls.append(1) or len(calls) > 5, 1000)
    with pytest.raises(ERRORS, match="(?i)interrupt"):
        db.rows(query)
    db.raw.set_progress_handler(None, 0)
    assert len(calls) < 10


def test_a_second_sqlite_loads_it_after_a_change_of_directory():
    script = f"""
import os, sqlite3, apsw
def load(db, path):
    db.enable_load_extension(True)
    db.load_extension(path)
    return db
first = load(sqlite3.connect(":memory:"), "./dist/tidy0")
os.chdir("/")
for db in (load(apsw.Connection(""), {LIBRARY!r}), first):
    print(*db.execute("SELECT tidy_normalize('A')").fetchone())
"""
    assert python(script, cwd=ROOT).split() == ["a", "a"]


def capped(path, sql, megabytes):
    script = f"""
import sqlite3, sys
db = sqlite3.connect(sys.argv[1], isolation_level=None)
db.enable_load_extension(True)
db.load_extension({LIBRARY!r})
try:
    print(*db.execute(sys.argv[2]).fetchone())
except (sqlite3.Error, MemoryError) as error:
    print(repr(error))
"""
    limit = (megabytes << 20, megabytes << 20)
    return python(script, path, sql, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, limit)).strip()


def big_rows(path, count, text):
    Db("apsw", path, load=False).script(
        f"""PRAGMA synchronous = OFF; CREATE TABLE m (id INTEGER PRIMARY KEY, text);
        WITH RECURSIVE s (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s LIMIT {count})
        INSERT INTO m SELECT n, {text} FROM s"""
    ).raw.close()
    return path


@linux
def test_big_copies_cost_neither_memory_nor_disk(tmp_path):
    path = big_rows(tmp_path / "test.db", 2500, "printf('%.100000c', 'x')")
    size = path.stat().st_size
    for options in ("{}", '{"purge":true}', '{"apply":true}'):
        assert capped(path, f"SELECT tidy_dedupe('m', '{options}') ->> 'rows'", 400) == "2499"
    assert path.stat().st_size < 1.05 * size
    path.unlink()


@linux
def test_running_out_of_memory_is_an_error(tmp_path):
    path = big_rows(tmp_path / "test.db", 1500, "(n / 2) || printf('%.100000c', 'x')")
    for call in ("tidy_dedupe('m', '{\"mode\":\"similar\"}')", "tidy_purge('m', '1-1500')"):
        assert "memory" in capped(path, f"SELECT {call}", 120).lower()
    path.unlink()


@linux
def test_a_killed_backup_leaves_nothing_after_the_next_run(host, tmp_path):
    path = big_rows(tmp_path / "test.db", 400, "printf('%.100000c', 'x')")
    if (child := os.fork()) == 0:
        try:
            db = Db(host, path)
            db.raw.set_progress_handler(lambda: bool(backups(tmp_path) and os.kill(os.getpid(), signal.SIGKILL)), 1)
            db.rows(PURGE)
        finally:
            os._exit(1)
    assert os.WIFSIGNALED(os.waitpid(child, 0)[1])
    assert [file.name[:13] for file in backups(tmp_path)] == [".tidy-partial"]
    report = Db(host, path).apply("tidy_purge", "m", 2)
    assert list(map(str, backups(tmp_path))) == [report["backup"]]
    shutil.rmtree(tmp_path)
