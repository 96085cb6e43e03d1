import os
import subprocess

import pytest

from support.hosts import ROOT, run

# node:sqlite loads extensions from Node 22.13 on. The other hosts use the Node that built better-sqlite3.
NEW_NODE = os.environ.get("TIDY_NEW_NODE", "node")


@pytest.fixture
def new_node():
    probe = "process.exit(+!require('node:sqlite').DatabaseSync.prototype.loadExtension)"
    if "TIDY_NEW_NODE" not in os.environ and subprocess.run([NEW_NODE, "-e", probe], capture_output=True).returncode:
        pytest.skip("needs Node 22.13 or later, as node or in TIDY_NEW_NODE")
    return NEW_NODE


def test_the_better_sqlite3_example(node_project, memory):
    assert run("node", "with_better_sqlite3.cjs", "memory.db") == "31 Disk almost full\n"


def test_the_node_sqlite_example(node_project, memory, new_node):
    assert run(new_node, "with_node_sqlite.mjs", "memory.db") == "31 Disk almost full\n"
    with pytest.raises(AssertionError, match="allowExtension: true"):
        run(new_node, "-e", "require('sqlite-tidy').load(new (require('node:sqlite').DatabaseSync)(':memory:'))")


def test_esm_numbers_as_keys_and_transactions(node_project, memory):
    script = """
        import Database from "better-sqlite3";
        import tidy, { getLoadablePath, load } from "sqlite-tidy";
        const db = new Database("memory.db");
        load(db);
        const retire = (id) => db.prepare("SELECT event_retire(?)").pluck().get(id);
        try { db.transaction(() => { retire(76); throw new Error(); }).immediate(); } catch {}
        console.log(JSON.parse(retire(77)).batch, tidy.getLoadablePath() === getLoadablePath());
    """
    assert run("node", "--input-type=module", "-e", script) == "1 true\n"
    assert memory.column("SELECT row_key FROM tidy_ledger") == [77]


@pytest.mark.parametrize("name", ["use.cts", "use.mts"])
def test_types(node_project, tmp_path, name):
    tsc = [ROOT / "tests/node_modules/.bin/tsc", "--strict", "--noEmit", "--module", "nodenext", name]
    source = 'import { getLoadablePath, load } from "sqlite-tidy"; load({ loadExtension(path: string) {} });'
    (tmp_path / name).write_text(source + "const path: string = getLoadablePath();")
    assert run(*tsc) == ""
    (tmp_path / name).write_text(source + "load(getLoadablePath());")
    with pytest.raises(AssertionError, match="not assignable to parameter of type 'Db'"):
        run(*tsc)
