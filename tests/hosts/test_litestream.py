"""Litestream ships a database's WAL to a replica, which here is a folder."""

import shutil
import subprocess
import time

import pytest

from support.hosts import Db, run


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
