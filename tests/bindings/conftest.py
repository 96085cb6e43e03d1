import json
import os
import re
import shutil
import subprocess

import pytest

from support.hosts import PROGRAMS, ROOT, Db, packed, run, without_progress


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
def restated(tmp_path):
    """The path of a store in which one row says less than another."""
    db = Db("apsw", tmp_path / "said.db").script("CREATE TABLE memories (id INTEGER PRIMARY KEY, content)")
    db.insert("memories", ["Bo keeps bees", "Ana keeps hens", "On the roof Bo keeps bees"]).raw.close()
    return db.path


@pytest.fixture
def tidy():
    """Runs the command, checks its exit code, and returns the process, or with --json what it printed."""

    def command(*arguments, status=0, stdin=""):
        line = ["sqlite-tidy", *map(str, arguments)]
        done = subprocess.run(line, input=stdin, capture_output=True, text=True, timeout=120)
        done.stderr = without_progress(done.stderr)
        assert (done.returncode, "Traceback" in done.stderr) == (status, False), done.stdout + done.stderr
        return json.loads(done.stdout) if "--json" in arguments else done

    return command


@pytest.fixture
def store(tmp_path):
    """An application with no preset and no events table, as store.db: two tables of facts, and a transcript."""
    db = Db("apsw", tmp_path / "store.db").script("""
        CREATE TABLE notes (id INTEGER PRIMARY KEY, user_id TEXT, project TEXT, content TEXT);
        INSERT INTO notes (user_id, project, content) VALUES
            ('ada', 'shop_api', 'Deploys go out on Tuesday'), ('ada', 'shop_api', 'Deploys go out on Tuesday'),
            ('bob', 'shop_api', 'Deploys go out on Tuesday'), ('ada', 'Shop_API', 'Staging runs Postgres');
        CREATE TABLE memories (id INTEGER PRIMARY KEY, content TEXT);
        INSERT INTO memories (content) VALUES ('Prefers dark mode'), ('Prefers dark mode'), ('Prefers dark mode');
        CREATE TABLE messages (id INTEGER PRIMARY KEY, session_id TEXT, role TEXT, content TEXT);
        INSERT INTO messages (session_id, role, content) VALUES
            ('s1', 'user', 'continue'), ('s1', 'assistant', 'Done'), ('s1', 'user', 'continue'), ('s2', 'user', 'hi');
    """)
    yield db
    db.raw.close()


@pytest.fixture
def follow():
    """Gives each command line that an output suggests to a shell, and returns what they printed."""

    def commands(printed, *more):
        lines = re.findall(r"(?m)(?:^ +|: )(sqlite-tidy .*)$", printed)
        assert lines, printed
        return [run("bash", "-c", " ".join([line, *more]), stdin=subprocess.DEVNULL) for line in lines]

    return commands


@pytest.fixture
def node_project(tmp_path):
    """A project with the packed npm package and the Node hosts."""
    (tmp_path / "package.json").write_text("{}")
    run("npm", "install", "--offline", packed("sqlite-tidy-*.tgz"))
    for name in ("better-sqlite3", "knex"):
        (tmp_path / "node_modules" / name).symlink_to(ROOT / "tests/node_modules" / name)
    shutil.copytree(ROOT / "examples/hosts", tmp_path, dirs_exist_ok=True)
