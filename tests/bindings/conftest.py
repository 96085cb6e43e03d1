import json
import os
import shutil
import subprocess

import pytest

from support.hosts import PROGRAMS, ROOT, Db, packed, run


@pytest.fixture(autouse=True)
def outside_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}")
    for name in [name for name in os.environ if name.startswith("CHITRA_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def memory(tmp_path):
    """The flooded example database, as memory.db."""
    db = Db("sqlite3", tmp_path / "memory.db").script((ROOT / "examples/data/flood.sql").read_text())
    yield db
    db.raw.close()


@pytest.fixture
def tidy():
    """Runs the command, checks its exit code, and returns the process, or with --json what it printed."""

    def command(*arguments, status=0):
        done = subprocess.run(["sqlite-tidy", *map(str, arguments)], capture_output=True, text=True, timeout=120)
        assert (done.returncode, "Traceback" in done.stderr) == (status, False), done.stdout + done.stderr
        return json.loads(done.stdout) if "--json" in arguments else done

    return command


@pytest.fixture
def node_project(tmp_path):
    """A project with the packed npm package and the Node hosts."""
    (tmp_path / "package.json").write_text("{}")
    run("npm", "install", "--offline", packed("sqlite-tidy-*.tgz"))
    for name in ("better-sqlite3", "knex"):
        (tmp_path / "node_modules" / name).symlink_to(ROOT / "tests/node_modules" / name)
    shutil.copytree(ROOT / "examples/hosts", tmp_path, dirs_exist_ok=True)
