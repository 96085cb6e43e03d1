import os
import re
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


def test_the_example_of_a_judge(node_project, restated):
    assert run("node", "with_a_judge.cjs", restated) == "Bo keeps bees -> On the roof Bo keeps bees\n"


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


CLIENT = """
import assert from "node:assert/strict";
import { Tidy, TidyError } from "sqlite-tidy";

const tidy = new Tidy(db);
const failsWith = (code, work) => assert.throws(work, (error) => error instanceof TidyError && error.code === code);
const [group] = tidy.groups("events", undefined);
assert.deepEqual([group.n, group.dup_ids.length, group.text], [31, 30, "Disk almost full"]);
const { plan } = tidy.dedupe("events", { purge: true });
assert.equal(tidy.dedupe("events", { purge: true, apply: true, plan, reason: undefined }).batch, 1);
assert.deepEqual([tidy.history()[0].rows, tidy.batchRows(1).length > 29, tidy.undo(undefined).rows], [30, true, 30]);
failsWith("stale_plan", () => tidy.dedupe("events", { expect: 2 }));
failsWith("not_found", () => tidy.groups("evnts"));
failsWith("refused", () => tidy.rows("INSERT INTO events (id) VALUES (?)", 1));
failsWith("sqlite", () => tidy.rows("SELEC"));

const big = 2n ** 60n + 1n;
tidy.rows("CREATE TABLE notes (id INTEGER PRIMARY KEY, content TEXT)");
tidy.rows("INSERT INTO notes VALUES (?, ?), (?, 'b')", big, `say "${big}"`, big - 1n);
assert.deepEqual(tidy.retire("notes", [big], { apply: true }).ids, [big]);
assert.deepEqual(tidy.rows("SELECT row_key, x'00ff' AS b FROM tidy_ledger"), [{ row_key: big, b: { hex: "00ff" } }]);
assert.equal(tidy.report("json_array", `say "${big}"`)[0], `say "${big}"`);

tidy.setup("events");
await assert.rejects(tidy.suspended(() => tidy.rows("SELECT * FROM events_active")), /no such table/);
assert.equal(tidy.rows("SELECT * FROM events_active").length, 37);

db.exec("BEGIN IMMEDIATE");
failsWith("locked", () => new Tidy(another).dedupe("events", { apply: true }));
"""
OPENINGS = {
    "better-sqlite3": 'import Database from "better-sqlite3"; const open = (path) => new Database(path, {timeout: 0});',
    "node:sqlite": """import { DatabaseSync } from "node:sqlite";
        const open = (path) => new DatabaseSync(path, { allowExtension: true });""",
}


@pytest.mark.parametrize("driver", OPENINGS)
def test_the_client(node_project, memory, driver, request):
    node = request.getfixturevalue("new_node") if driver == "node:sqlite" else "node"
    script = OPENINGS[driver] + 'const db = open("memory.db"), another = open("memory.db");' + CLIENT
    run(node, "--input-type=module", "-e", script)


def test_the_manuals_example_has_the_right_types_and_runs(node_project, memory, tmp_path):
    script = "".join(re.findall("```js\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S))
    assert run("node", "--input-type=module", "-e", script).splitlines() == re.findall("// → (.*)", script)
    tsc = [ROOT / "tests/node_modules/.bin/tsc", "--strict", "--noEmit", "--module", "nodenext", "use.mts"]
    script = re.sub("import Database.*", "declare const Database: any;", script)
    (tmp_path / "use.mts").write_text(script)
    assert run(*tsc) == ""
    (tmp_path / "use.mts").write_text(script + 'tidy.clean({ apply: "yes" });')
    with pytest.raises(AssertionError, match="not assignable"):
        run(*tsc)


def test_the_client_has_the_declared_methods_and_each_calls_a_function(node_project, memory):
    declared = (ROOT / "bindings/node/index.d.cts").read_text().split("class Tidy ")[1]
    script = """
        const tidy = new (require("sqlite-tidy").Tidy)(new (require("better-sqlite3"))("memory.db"));
        for (const name of Object.getOwnPropertyNames(Object.getPrototypeOf(Object.getPrototypeOf(tidy)))) {
          try { if (name !== "suspended") tidy[name](); }
          catch (error) { if (/no such/.test(error.message)) throw error; }
          console.log(name);
        }"""
    assert set(run("node", "-e", script).split()) == set(re.findall(r"(?m)^  (\w+)[(<]", declared))
