import json

import pytest

from support.hosts import ERRORS, warned

SHOP = {"Shop_API": "shop_api"}


@pytest.fixture
def shop(db):
    return db.script("""
        CREATE TABLE obs (id INTEGER PRIMARY KEY, project TEXT, text TEXT);
        CREATE TABLE sessions (id INTEGER PRIMARY KEY, project TEXT);
        INSERT INTO obs VALUES (1, 'Shop_API', 'one'), (2, 'shop_api', 'two'), (3, 'shop_api_v2', 'three');
        INSERT INTO sessions VALUES (1, 'Shop_API')""")


def relabel(db, column, labels, **options):
    """Returns the report and what undoes it exactly."""
    before = db.snapshot()

    def undo():
        db.call("tidy_undo")
        assert db.snapshot() == before

    return db.apply("tidy_relabel", column, labels, **options), undo


def test_spellings_are_paired_rewritten_and_restored(shop):
    assert shop.rows("SELECT * FROM dup_labels('project')") == [("shop_api", "Shop_API", 1, "case")]
    assert shop.rows("SELECT * FROM dup_labels('project', ?)", {"tables": ["sessions"]}) == []
    report, undo = relabel(shop, "project", SHOP)
    assert (report["rows"], report["tables"]) == (2, [{"table": "obs", "rows": 1}, {"table": "sessions", "rows": 1}])
    assert shop.rows("SELECT * FROM dup_labels('project')") == []
    undo()


def test_scan_points_out_a_split_label(shop):
    ((note, step, command),) = shop.rows("SELECT note, next, command FROM tidy_scan WHERE note LIKE '%split%'")
    assert '"shop_api" and "Shop_API"' in note and json.loads(command) == ["relabel", "project"]
    assert len(shop.rows(step)) == 1
    relabel(shop, "project", SHOP)
    assert shop.rows("SELECT * FROM tidy_scan WHERE note LIKE '%split%'") == []


@pytest.mark.parametrize("suffix", ["", "WITHOUT ROWID"])
def test_rows_that_collide_are_merged_with_a_backup(keyed, suffix):
    keyed.script(f"""
        CREATE TABLE tags (id INTEGER PRIMARY KEY, project, name, UNIQUE (project, name)) {suffix};
        CREATE TABLE uses (tag REFERENCES tags ON DELETE CASCADE);
        INSERT INTO tags VALUES (1, 'A', 'x'), (2, 'a', 'x'), (3, 'A', 'y'), (4, 'a ', 'y');
        INSERT INTO uses VALUES (1), (2), (3), (4)""")
    report, undo = relabel(keyed, "project", {"A": "a", "a ": "a"})
    assert keyed.rows("SELECT * FROM tags ORDER BY id") == [(2, "a", "x"), (3, "a", "y")]
    assert keyed.column("SELECT tag FROM uses") == [2, 2, 3, 3] and report["backup"]
    undo()


@pytest.mark.parametrize("existing", ["", ", ('a')"])
@pytest.mark.parametrize("action", ["", "ON UPDATE CASCADE ON DELETE CASCADE"])
def test_a_label_that_is_a_key_takes_its_references_along(keyed, existing, action):
    keyed.script(f"""
        CREATE TABLE projects (project TEXT PRIMARY KEY);
        CREATE TABLE notes (id INTEGER PRIMARY KEY, project REFERENCES projects {action});
        CREATE TABLE tasks (id INTEGER PRIMARY KEY, owner REFERENCES projects {action});
        INSERT INTO projects VALUES ('A'){existing};
        INSERT INTO notes VALUES (1, 'A'); INSERT INTO tasks VALUES (1, 'A')""")
    _, undo = relabel(keyed, "project", {"A": "a"})
    assert keyed.rows("SELECT * FROM projects, notes, tasks") == [("a", 1, "a", 1, "a")]
    undo()


@pytest.mark.parametrize("storage", ["", ", content=obs, content_rowid=id", ", content=''"])
def test_a_search_index_stays_true(shop, storage):
    shop.script(f"""CREATE VIRTUAL TABLE f USING fts5(project, text{storage});
        INSERT INTO f (rowid, project, text) SELECT * FROM obs;
        CREATE TRIGGER added AFTER INSERT ON obs
        BEGIN INSERT INTO f (rowid, project, text) VALUES (new.id, new.project, new.text); END""")
    report, undo = relabel(shop, "project", {"Shop_API": "store"})
    assert shop.search("f", "store") == [1] and "virtual" not in warned(report)
    undo()
    assert shop.search("f", "store") == []
    shop.check_index("f")


def test_a_virtual_table_that_keeps_the_old_label_refuses(shop):
    shop.with_vectors().script("""CREATE VIRTUAL TABLE v USING vec0(project text partition key, e float[1]);
        INSERT INTO v (rowid, project, e) VALUES (70, 'Shop_API', '[1]')""")
    shop.refuses("virtual table v would keep an old label", "tidy_relabel", "project", SHOP, apply=True)


def test_a_retired_row_stays_retired_and_a_protected_one_is_left(shop):
    shop.call("tidy_setup", "obs")
    shop.call("tidy_setup", "sessions", text=["project"], protect="id = 1")
    shop.apply("tidy_retire", "obs", 1)
    report, undo = relabel(shop, "project", SHOP)
    assert (report["rows"], shop.ids("obs_active")) == (1, [2, 3])
    undo()
    assert shop.ids("obs_active") == [2, 3]


def test_only_the_exact_spelling_is_rewritten_whatever_the_collation(db):
    db.script("CREATE TABLE t (tag COLLATE NOCASE); INSERT INTO t VALUES ('ab'), ('AB'), ('Ab'), (NULL), (x'4142')")
    report, undo = relabel(db, "tag", {"AB": "Ab", "zz": "Ab"})
    assert db.column("SELECT tag FROM t") == ["ab", "Ab", "Ab", None, b"AB"] and '"zz"' in warned(report)
    undo()


@pytest.mark.parametrize(
    ("column", "labels", "options", "message"),
    [
        ("projet", SHOP, {}, "projet"),
        ("project", {"a": "b", "b": "a"}, {}, "back to itself"),
        ("project", {"a": None}, {}, "as text"),
        ("project", ["a"], {}, "must be an object"),
        ("project", SHOP, {"tables": []}, "is empty"),
        ("text", SHOP, {"tables": ["sessions"]}, "text"),
        ("project", SHOP, {"plan": "00"}, "plan"),
    ],
)
def test_bad_input_is_refused(shop, column, labels, options, message):
    shop.refuses(message, "tidy_relabel", column, labels, apply=True, **options)


def test_aliases_of_a_label_column_point_to_dup_labels(shop):
    shop.insert("obs", [(None, "shop_api", f"note {n}") for n in range(9)])
    with pytest.raises(ERRORS, match=r"dup_labels\('project'\)"):
        shop.rows("SELECT * FROM dup_aliases('obs', ?)", {"text": ["project"]})


def aliases(db, *names):
    db.script("CREATE TABLE people (id INTEGER PRIMARY KEY, name TEXT)").insert("people", names)
    return sorted(db.rows("SELECT alias, canonical FROM dup_aliases('people', ?)", {"text": ["name"]}))


def test_names_in_another_order_or_with_an_initial(db):
    names = "Lindqvist, Marta", "Marta K. Lindqvist", "Marta Lindqvist", "Oskar Lindqvist"
    assert aliases(db, *names) == [(1, 3), (2, 3)]


def test_rival_initials_and_numbers_are_not_joined(db):
    assert aliases(db, "Marta Berg", "Marta K. Berg", "Marta J. Berg", "node 12 34", "node 34 12") == []


def test_a_flood_of_one_name_is_no_label(db):
    assert aliases(db, *["Ada"] * 6) == [(n, 1) for n in range(2, 7)]


def test_a_generated_column_is_refused(db):
    db.script("CREATE TABLE t (name, project AS (trim(name))); INSERT INTO t VALUES ('Shop_API')")
    db.refuses("t.project is generated", "tidy_relabel", "project", SHOP, tables=["t"], apply=True)


def test_a_relabel_that_deletes_rows_says_so(db):
    db.script("CREATE TABLE users (id INTEGER PRIMARY KEY, username UNIQUE)").insert("users", [(1, "ada"), (2, "Ada")])
    merged = [{"table": "users", "action": "merge", "rows": 1}]
    assert db.call("tidy_relabel", "username", {"ada": "Ada"})["references"] == merged
    assert "references" not in db.call("tidy_relabel", "username", {"ada": "ada.l"})


def test_a_relabel_does_not_end_a_decision(db):
    db.script("CREATE TABLE notes (id INTEGER PRIMARY KEY, project, content)")
    db.insert("notes", [(1, "MyApp", "Call Sam"), (2, "MyApp", "Call Sam")])
    db.apply("tidy_decide", "notes", [[1, 2, "distinct"]])
    db.apply("tidy_relabel", "project", {"MyApp": "my-app"})
    taken = []
    for _ in range(3):
        taken.append(db.call("tidy_clean")["rows"])
        db.call("tidy_undo")
    assert taken == [0, 0, 1]


def test_a_relabel_does_not_merge_distinct_rows(db):
    db.script("CREATE TABLE tags (id INTEGER PRIMARY KEY, name UNIQUE)").insert("tags", [(1, "Polish"), (2, "polish")])
    db.apply("tidy_decide", "tags", [[1, 2, "distinct"]])
    db.refuses("decided to be distinct", "tidy_relabel", "name", {"Polish": "polish"}, apply=True)
