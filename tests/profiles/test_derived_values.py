"""Comparing on expressions, and giving a survivor its copies' values."""

import json

import pytest


def test_comparing_inside_json(db):
    messages = [{"id": id, "parts": [f"Pay {amount} euros"]} for id, amount in (("a", 5), ("b", 5), ("c", 7))]
    db.texts(*map(json.dumps, messages))
    text = [{"sql": "text ->> '$.parts'"}]
    assert db.groups() == []
    assert db.groups(text=text) == db.groups(text=text, mode="similar") == [(1, [2])]
    db.call("tidy_setup", "m", text=text)
    db.another().apply("tidy_dedupe", "m")
    assert db.another(load=False).ids("m_active") == [1, 3]


def test_comparing_without_markup(db):
    db.texts("図書館", "<b>図書館</b>", "図書館&nbsp;", "美術館")
    assert db.groups(text={"sql": "tidy_replace(text, '<[^>]*>|&nbsp;', '')"}) == [(1, [2, 3])]


def test_comparing_phone_numbers(db):
    db.texts("+1 202 555 0143", "(202) 555-0143", "(202) 555-0188")
    assert db.groups(text={"sql": r"substr(tidy_replace(text, '\D', ''), -10)"}) == [(1, [2])]


def test_a_star_compares_every_column_but_the_key(db):
    db.script("CREATE TABLE m (id INTEGER PRIMARY KEY, x, y)").insert("m", [(1, 1, 2), (2, 1, 2), (3, 1, 3)])
    assert db.groups(text="*") == [(1, [2])]


@pytest.fixture
def used(db):
    db.script("CREATE TABLE m (id INTEGER PRIMARY KEY, text, uses, tags, url, deleted_at, merged_into)")
    return db.insert("m", [(1, "tea", 7, '["a"]', "", None, None), (2, "tea", 2, "a,b", "x", None, None)])


COMBINE = {"uses": "sum", "tags": "union", "url": "fill"}


@pytest.mark.parametrize(
    ("call", "options"), [(("tidy_dedupe", "m"), {"purge": True, "strict": True}), (("tidy_merge", "m", [[2, 1]]), {})]
)
def test_a_survivor_takes_in_its_copies_values(used, call, options):
    before = used.snapshot()
    used.apply(*call, combine=COMBINE, **options)
    assert used.rows("SELECT uses, tags, url FROM m") == [(9, '["a","b"]', "x")]
    used.call("tidy_undo")
    assert used.snapshot() == before


def test_a_retired_copy_names_its_survivor_and_counts_once(used):
    before = used.snapshot()
    used.call("tidy_setup", "m", combine=COMBINE, soft_delete={"column": "deleted_at", "by": "merged_into"})
    used.apply("tidy_dedupe", "m")
    assert used.rows("SELECT uses, tags, merged_into FROM m") == [(9, '["a","b"]', None), (2, "a,b", 1)]
    used.apply("tidy_purge", "m", {"retired": True})
    assert used.column("SELECT uses FROM m") == [9]
    used.call("tidy_undo")
    used.call("tidy_undo")
    assert used.snapshot() == before


def test_fill_takes_an_empty_text_for_no_value(used):
    used.apply("tidy_merge", "m", [[2, 1]], fill=True)
    assert used.rows("SELECT uses, url FROM m") == [(7, "x")]


@pytest.mark.parametrize(
    ("tags", "message"), [((b"\x2b\x17x", b"\x2b\x17y"), "is not a list"), (("x,y", '["Doe, J"]'), "has a comma")]
)
def test_a_union_that_would_damage_a_list_is_refused(db, tags, message):
    db.script("CREATE TABLE notes (id INTEGER PRIMARY KEY, content, tags)")
    db.insert("notes", [(1, "a", tags[0]), (2, "a", tags[1])])
    db.refuses(message, "tidy_dedupe", "notes", combine={"tags": "union"}, apply=True)
