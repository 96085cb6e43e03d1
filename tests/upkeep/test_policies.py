import json

import pytest

from support.hosts import ERRORS, warned

DEDUPE = {"table": "m", "do": "dedupe"}


def purge(where, **more):
    return {"table": "m", "do": "purge", "select": {"where": where}, **more}


def run(db, **options):
    preview, report = db.call("tidy_run", **options), db.call("tidy_run", apply=True, **options)
    assert [policy["outcome"] for policy in preview["policies"]] == [policy["outcome"] for policy in report["policies"]]
    return {policy["name"]: (policy["outcome"], policy["rows"]) for policy in report["policies"]}


def test_a_brake_stops_one_policy_and_a_restored_copy_stays(db):
    db.texts("a", "a", "b").script("CREATE TABLE log (id INTEGER PRIMARY KEY, text, created_at)")
    db.insert("log", [(n, "x", "2020-01-01" if n else "2999-01-01") for n in range(10)])
    db.call("tidy_policy", "1 old", {"table": "log", "do": "purge", "select": {"older_than": "30 days"}})
    db.call("tidy_policy", "2 copies", DEDUPE)
    assert run(db) == {"1 old": ("braked", 0), "2 copies": ("done", 1)}
    assert "9 of the 10" in db.one("SELECT last_why FROM tidy_policies")
    db.call("tidy_restore", "m", 2)
    db.texts("a")
    assert run(db)["2 copies"] == ("done", 1)
    assert db.rows("SELECT ids FROM tidy_batches WHERE operation = 'dedupe'") == [("[2]",), ("[4]",)]


@pytest.mark.parametrize(
    "spec", [DEDUPE, {**DEDUPE, "options": {"purge": True}}, purge("id = 2"), {**purge("id = 2"), "do": "retire"}]
)
def test_a_row_is_taken_once_and_never_after_an_undo(db, spec):
    db.texts("a", "a", "b").call("tidy_policy", "p", spec)
    assert [run(db)["p"][1], run(db)["p"][1]] == [1, 0]
    db.call("tidy_undo")
    db.call("tidy_compact", older_than="0 days", apply=True)
    assert run(db) == {"p": ("done", 0)}
    assert "brought back by undo" in warned(db.call("tidy_run")["policies"][0])


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"table": "m"}, '"do" is missing'),
        ({"table": "m", "do": "shred"}, "shred"),
        ({"do": "dedupe"}, '"table" is missing'),
        ({"table": "gone", "do": "dedupe"}, "gone"),
        ({"table": "m", "do": "purge"}, "select"),
        ({"table": "m", "do": "purge", "select": [1]}, "select"),
        ({"table": "m", "do": "purge", "select": {}}, "says too little"),
        ({"table": "m", "do": "purge", "select": {"regex": "("}}, r"\("),
        ({"table": "m", "do": "purge", "select": {"older_than": "1 day"}}, "time"),
        (purge("txet = 1"), "txet"),
        (purge("0", max_fraction=2), "max_fraction"),
        (purge("0", options={"backup": "copy.db"}), "backup"),
        (purge("0", options={"apply": True}), "apply"),
        ({**DEDUPE, "selct": {}}, "selct"),
        ({"do": "compact", "table": "m"}, "whole database"),
        ({"do": "compact", "options": {"keep_backups": -1}}, "keep_backups"),
    ],
)
def test_a_bad_policy_is_refused_by_name(db, spec, message):
    db.texts("a").refuses(f'policy "nightly".*{message}', "tidy_policy", "nightly", spec)


def test_a_policy_whose_table_is_gone_stops_no_other(db):
    db.texts("a", "a").script("CREATE TABLE old (text)")
    db.call("tidy_policy", "a", {"table": "old", "do": "dedupe"})
    db.call("tidy_policy", "b", DEDUPE)
    assert run(db.script("DROP TABLE old")) == {"a": ("failed", 0), "b": ("done", 1)}
    db.call("tidy_policy", "a", None)
    assert db.column("SELECT name FROM tidy_policies") == ["b"]
    db.refuses("no policy", "tidy_policy", "a", None)


@pytest.mark.parametrize(
    "spec",
    [
        purge("witness()"),
        purge("0); DELETE FROM m; --"),
        purge("tidy_purge('m', 1, '{\"apply\":true}') IS NULL"),
        {"table": "m", "do": "prune", "select": {"where": "witness()"}},
        {"table": "m", "do": "purge", "select": {"keep_last": 1, "order_by": "witness()"}},
        {"table": "m", "do": "purge", "select": {"keep_last": 1, "per": [{"sql": "witness()"}]}},
        *({**DEDUPE, "options": {name: "witness()"}} for name in ("where", "protect", "exclude", "prefer")),
        {**DEDUPE, "options": {"text": [{"sql": "witness()"}]}},
        "not JSON",
    ],
)
def test_a_planted_policy_has_no_more_rights_than_a_view(db, spec):
    db.rows("PRAGMA trusted_schema = OFF")
    calls = []
    define = (
        db.raw.create_scalar_function if db.host == "apsw" else lambda name, f, n: db.raw.create_function(name, n, f)
    )
    define("witness", lambda: calls.append(1), 0)
    db.texts("a", "a", "b").call("tidy_policy", "p", DEDUPE)
    db.rows("UPDATE tidy_stored_policies SET spec = ?", spec)
    assert (run(db), calls, db.ids("m")) == ({"p": ("failed", 0)}, [], [1, 2, 3])


@pytest.mark.parametrize("begin", ["SELECT 1", "BEGIN"])
def test_big_work_is_split_with_one_backup_and_undoes_exactly(db, tmp_path, begin):
    db.script("CREATE TABLE m (id INTEGER PRIMARY KEY, text, uses)").insert("m", [(n, n % 2, 1) for n in range(9)])
    options = {"purge": True, "text": ["text"], "combine": {"uses": "sum"}}
    db.call("tidy_policy", "p", {**DEDUPE, "options": options, "max_fraction": 1})
    before = db.snapshot()
    db.rows(begin)
    (policy,) = db.call("tidy_run", apply=True, batch_rows=3)["policies"]
    db.rows("COMMIT" if begin == "BEGIN" else begin)
    assert db.rows("SELECT id, uses FROM m") == [(0, 5), (1, 4)]
    assert len(policy["batches"]) > 1 and len(list(tmp_path.glob("*.bak-*"))) == 1
    for _ in policy["batches"]:
        db.call("tidy_undo")
    assert db.snapshot() == before


def test_nights_of_runs_keep_two_backups(db, tmp_path):
    db.texts("a", "b").call("tidy_policy", "1", {**DEDUPE, "options": {"purge": True}})
    db.call("tidy_policy", "2", {"do": "compact", "options": {"keep_backups": 2, "older_than": "0 days"}})
    backups = [db.texts("a").call("tidy_run", apply=True)["backup"] for _ in range(5)]
    assert sorted(map(str, tmp_path.glob("*.bak-*"))) == sorted(backups[-2:])
    assert "backup" not in db.call("tidy_run", apply=True)


def test_a_preview_writes_nothing(db):
    assert db.texts("a", "a").call("tidy_run", apply=True)["policies"] == [] and len(db.schema()) == 1
    db.call("tidy_policy", "p", DEDUPE)
    reader = db.another(readonly=True)
    assert reader.call("tidy_run")["rows"] == 1
    assert json.loads(reader.one("SELECT spec FROM tidy_policies")) == DEDUPE
    with pytest.raises(ERRORS, match="read"):
        reader.call("tidy_run", apply=True)


@pytest.mark.parametrize("names", [("copies", "old"), ("old", "copies")])
@pytest.mark.parametrize("keep", ["first", "last"])
def test_policies_do_not_age_out_a_text_that_was_repeated(db, names, keep):
    db.script("CREATE TABLE m (id INTEGER PRIMARY KEY, text, created_at)")
    db.script("INSERT INTO m VALUES (1, 'Takes insulin', '2020-01-01'), (2, 'Takes insulin', datetime('now'))")
    specs = {
        "copies": {**DEDUPE, "options": {"purge": True, "keep": keep}},
        "old": {"table": "m", "do": "prune", "select": {"older_than": "90 days"}, "max_fraction": 1},
    }
    for name in names:
        assert not warned(db.call("tidy_policy", name, specs[name]))
    for _ in range(2):
        db.call("tidy_run", apply=True)
    assert db.column("SELECT text FROM m") == ["Takes insulin"]
