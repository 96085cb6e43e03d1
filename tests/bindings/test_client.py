"""The Python client, `sqlite_tidy.Tidy`."""

import re
import sys
from pathlib import Path

import pytest

from sqlite_tidy import Tidy, TidyError, quote
from support.hosts import ROOT, run

ENDLESS = "id IN (WITH RECURSIVE n (n) AS (SELECT 1 UNION ALL SELECT 1 FROM n) SELECT n FROM n WHERE n = 0)"


@pytest.fixture(autouse=True, params=["apsw", "sqlite3"])
def driver(request, monkeypatch):
    if request.param == "sqlite3":
        monkeypatch.setitem(sys.modules, "apsw", None)


def code_of(call, *values, **options):
    with pytest.raises(TidyError) as caught:
        call(*values, **options)
    return caught.value.code


def test_preview_apply_and_undo(memory):
    before = memory.snapshot()
    with Tidy("memory.db") as tidy:
        (group,) = tidy.groups("events")
        preview = tidy.dedupe("events", purge=True)
        assert group["dup_ids"] == preview["ids"] == [*range(79, 109)]
        assert tidy.dedupe("events", except_=[78])["rows"] == 0
        batch = tidy.dedupe("events", purge=True, apply=True, plan=preview["plan"])["batch"]
        assert [entry["batch"] for entry in tidy.history()] == [batch]
        assert tidy.undo()["rows"] == 30
    assert memory.snapshot() == before


def test_looking(store):
    with Tidy("store.db", readonly=True) as tidy:
        assert {table["table_name"]: table["kind"] for table in tidy.scan()}["messages"] == "transcript"
        assert tidy.profile("notes")["text"] == ["content"]
        assert {finding["severity"] for finding in tidy.doctor()} == {"info"}
        assert [row["action"] for row in tidy.outcomes("memories")] == ["keep", "retire", "retire"]
        assert len(tidy.pairs("memories")) == len(tidy.matches("memories", "Prefers dark mode")) == 3
        assert tidy.clean()["rows"] == 3


def test_selections_and_set_up(memory):
    with Tidy("memory.db") as tidy:
        for selection in ("79-80", [79, 80], (79, 80), {"where": "id IN (79, 80)"}):
            assert tidy.purge("events", selection)["ids"] == [79, 80]
        assert "decisions" in [reference["from_table"] for reference in tidy.references("events")]
        assert tidy.merge("events", {79: 78})["rows"] == 1
        tidy.setup("events")
        assert tidy.retire("events", 79, apply=True)["rows"] == tidy.restore("events", 79, apply=True)["rows"] == 1
        assert tidy.forget([1], apply=True)["applied"]
        assert tidy.teardown("events")["applied"]
        assert tidy.repair()["rows"] == 0


def test_each_failure_has_its_own_code(memory):
    Path("notes.txt").write_text("some notes\n" * 20)
    assert code_of(Tidy, "memroy.db") == "no_database"
    assert code_of(Tidy, "notes.txt") == "not_a_database"
    assert code_of(Tidy, "nowhere/new.db", create=True) == "cannot_open"
    with Tidy("memory.db", timeout=0) as tidy, Tidy("memory.db") as other:
        assert code_of(tidy.groups, "event") == "not_found"
        assert code_of(tidy.rows, "SELEC 1") == "sqlite"
        assert code_of(tidy.dedupe, "events", mdoe="exact") == "invalid"
        assert code_of(tidy.dedupe, "events", apply=True, expect=1) == "stale_plan"
        assert code_of(tidy.purge, "events", 2**70) == "invalid"
        other.rows("BEGIN IMMEDIATE")
        assert code_of(tidy.dedupe, "events", apply=True) == code_of(tidy.rows, "DELETE FROM events") == "locked"


def test_read_only_writes_nothing_not_even_a_backup(memory, tmp_path):
    with Tidy("memory.db", readonly=True) as tidy:
        assert code_of(tidy.dedupe, "events", purge=True, apply=True) == "read_only"
        assert code_of(tidy.rows, "DELETE FROM events") == "read_only"
    assert ([path.name for path in tmp_path.iterdir()], len(memory.ids("events"))) == (["memory.db"], 37)


def test_a_call_can_be_stopped_and_the_next_one_works(memory):
    answers = iter([False, False, True])
    with Tidy("memory.db", should_stop=lambda: next(answers, False)) as tidy:
        assert code_of(tidy.dedupe, "events", where=ENDLESS, apply=True) == "interrupted"
        assert tidy.dedupe("events")["rows"] == 30


def test_a_transaction_makes_calls_one(memory):
    with Tidy("memory.db") as tidy:
        with pytest.raises(TidyError), tidy.transaction():
            tidy.purge("events", 79, apply=True, backup=False)
            tidy.purge("event", 80, apply=True)
        assert (len(memory.ids("events")), tidy.history()) == (37, [])


@pytest.mark.parametrize("name", [":memory:", "file:a.db?mode=ro"])
def test_a_path_is_only_a_path(name):
    table = quote('a"; b')
    with Tidy(name, create=True) as tidy:
        tidy.rows(f"CREATE TABLE {table} AS SELECT x'00ff' AS x")
        assert tidy.rows(f"SELECT x FROM {table}") == [{"x": {"hex": "00ff"}}]
        assert tidy.size() == Path(name).stat().st_size > 0


def test_the_manuals_examples(memory):
    script = "".join(re.findall("```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S))
    assert run(sys.executable, "-c", script).splitlines() == re.findall("# → (.*)", script)
