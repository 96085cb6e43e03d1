"""A call holds more bytes than its memory may: in a process of its own, whose peak is measured."""

import json
import resource
import subprocess
import sys

import pytest

from support.hosts import LIBRARY, Db

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

MEGABYTES = 160
PRUNE = """SELECT json_extract(tidy_prune('m', '{"keep_last":1}', '{"apply":true, "backup":false}'), '$.rows')"""
PEAK = ".system cat /proc/$PPID/status 1>&2"
DIGEST = "SELECT hex(sha3_query('SELECT * FROM m'))"


@pytest.fixture
def path(tmp_path):
    db = Db("sqlite3", tmp_path / "large.db").script("PRAGMA synchronous = OFF")
    db.script(f"""CREATE TABLE m (id INTEGER PRIMARY KEY, created_at, text, data);
        WITH RECURSIVE s (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s LIMIT {MEGABYTES * 10})
        INSERT INTO m SELECT n, 1700000000 + n, n || printf('%.*c', 600 + n, 'x'), randomblob(100000) FROM s""")
    db.raw.close()
    return db.path


def in_shell(path, *statements, **options):
    command = ["sqlite3", path, f".load {LIBRARY}", "PRAGMA synchronous = OFF", *statements]
    return subprocess.run(command, capture_output=True, text=True, **options)


def peak_megabytes(done):
    return int(done.stderr.split("VmHWM:")[1].split()[0]) / 1000


def test_a_prune_and_its_undo_hold_less_than_their_rows(path):
    done = in_shell(path, DIGEST, PRUNE, "SELECT tidy_undo()", DIGEST, PEAK)
    before, pruned, undone, after = done.stdout.splitlines()
    assert int(pruned) == json.loads(undone)["rows"] == MEGABYTES * 10 - 1
    assert before == after
    assert peak_megabytes(done) < MEGABYTES * 0.7


def test_nothing_goes_to_a_temporary_file_against_the_hosts_will(path):
    preview = """SELECT tidy_prune('m', '{"keep_last":1}')"""
    assert peak_megabytes(in_shell(path, "PRAGMA temp_store = MEMORY", preview, PEAK)) > MEGABYTES


@pytest.mark.parametrize("store", ["FILE", "MEMORY"])
def test_too_little_address_space_is_an_error(path, store):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (MEGABYTES << 20, MEGABYTES << 20))

    done = in_shell(path, f"PRAGMA temp_store = {store}", PRUNE, preexec_fn=cap)
    assert done.returncode > 0
    assert "out of memory" in done.stderr
