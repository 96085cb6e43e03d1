"""Litestream ships a database's WAL to a replica, which here is a folder."""

import shutil
import subprocess
import time

import pytest

from support.hosts import PROGRAMS, Db, run


@pytest.fixture
def litestream(tmp_path):
    if found := shutil.which("litestream"):
        return found
    if not shutil.which("micromamba"):
        pytest.skip("needs litestream on the path, or micromamba to install it")
    run("micromamba", "create", "-y", "-p", tmp_path / "env", "-c", "conda-forge", "litestream=0.5.10")
    return tmp_path / "env/bin/litestream"


def test_a_store_that_is_cleaned_while_it_replicates_restores_and_undoes(litestream, memory, tmp_path):
    replica, copy = (tmp_path / "replica").as_uri(), tmp_path / "restored.db"
    memory.script("PRAGMA journal_mode = WAL; PRAGMA busy_timeout = 60000")
    tables = memory.snapshot()

    def restored_once_it_has(rows):
        deadline = time.monotonic() + 60
        while time.monotonic() < deadline:
            time.sleep(0.5)
            copy.unlink(missing_ok=True)
            if subprocess.run([litestream, "restore", "-o", copy, replica], capture_output=True).returncode == 0:
                restored = Db("sqlite3", copy)
                if restored.snapshot(*tables) == rows:
                    return restored
                restored.raw.close()
        pytest.fail("the replica did not catch up")

    with subprocess.Popen([litestream, "replicate", memory.path, replica]) as service:
        try:
            restored_once_it_has(tables).raw.close()
            assert memory.call("tidy_dedupe", "events", purge=True, apply=True)["rows"] == 30
            restored = restored_once_it_has(memory.snapshot(*tables))
        finally:
            service.terminate()
    assert (restored.one("PRAGMA integrity_check"), restored.findings()) == ("ok", [])
    assert restored.groups("events") == []
    restored.call("tidy_undo")
    assert restored.snapshot(*tables) == tables


def test_erase_beside_it_holds_no_writer_and_says_what_to_do(litestream, memory, tmp_path):
    memory.script("PRAGMA journal_mode = WAL; PRAGMA busy_timeout = 60000; CREATE TABLE pings (n)")
    erase = [PROGRAMS / "sqlite-tidy", "erase", memory.path, "--regex", "Postgres", "--apply"]
    with subprocess.Popen([litestream, "replicate", memory.path, (tmp_path / "replica").as_uri()]) as service:
        try:
            while not list(tmp_path.glob("replica/**/*.ltx")):
                assert service.poll() is None
                time.sleep(0.1)
            done = subprocess.run([*erase, "--timeout", "1"], capture_output=True, text=True)
            assert done.returncode == 4 and "stop Litestream" in done.stderr and "its replica" in done.stderr

            with subprocess.Popen([*erase, "--timeout", "600"], stderr=subprocess.PIPE, text=True) as waiting:
                assert any("Vacuuming" in told for told in waiting.stderr)
                memory.insert("pings", [(1,)])
                service.terminate()
                waiting.stderr.read()
        finally:
            service.terminate()
    assert waiting.returncode == 0
    assert run("sh", "-c", 'grep -l Postgres "$0"*; true', memory.path) == ""
