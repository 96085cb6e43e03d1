import pytest

from support.hosts import ROOT

ALIASES = {"@opus": "@neo-opus-4-7", "@gemini": "@neo-gemini-3-1-pro"}


@pytest.fixture
def graph(keyed):
    return keyed.script((ROOT / "examples/data/graph.sql").read_text())


@pytest.fixture
def nodes(keyed):
    keyed.script("CREATE TABLE node (id TEXT PRIMARY KEY, email UNIQUE, boss REFERENCES node)")
    return keyed.insert("node", [(name, None, None) for name in "abxy"])


def test_identities(graph):
    before = graph.snapshot("Nodes", "Edges")
    assert dict(graph.rows("SELECT alias, canonical FROM dup_aliases('Nodes')")) == ALIASES
    fixtures = ["AGENT:alice", "AGENT:bob"]
    assert graph.apply("tidy_merge", "Nodes", ALIASES, also_purge=fixtures)["rows"] == 4
    assert graph.rows("SELECT id, target, json_extract(data, '$.target') = target FROM Edges ORDER BY id") == [
        ("author2", "@neo-gemini-3-1-pro", 1),
        ("broadcast", "AGENT:*", 1),
        ("reply", "@neo-opus-4-7", 1),
    ]
    assert set(graph.column("SELECT entity_id FROM GraphLog WHERE log_id > 5")) == {"reply", "author", "fixture"}
    assert graph.apply("tidy_merge", "Nodes", ALIASES, also_purge=fixtures)["batch"] is None
    graph.call("tidy_undo")
    assert graph.snapshot(*before) == before


def test_neos_preset_sets_up_its_nodes_and_protects_the_broadcast(graph):
    assert graph.call("tidy_preset", "neo")["tables"] == ["Nodes"]
    report = graph.apply("tidy_retire", "Nodes", ["AGENT:*", "AGENT:bob"])
    assert report["skipped"] == [{"id": "AGENT:*", "why": "protected"}]
    assert set(graph.ids("Nodes")) - set(graph.ids("Nodes_active")) == {"AGENT:bob"}


def test_loops_and_collisions(nodes):
    nodes.script("CREATE TABLE edge (src REFERENCES node, dst REFERENCES node, type, UNIQUE (src, dst, type))")
    edges = [("x", "b", "cites"), ("x", "a", "cites"), ("b", "a", "same"), ("b", "y", "owns"), ("a", "a", "retries")]
    before = nodes.insert("edge", edges).snapshot()
    nodes.apply("tidy_merge", "node", {"b": "a"})
    assert sorted(nodes.rows("SELECT * FROM edge")) == [("a", "a", "retries"), ("a", "y", "owns"), ("x", "a", "cites")]
    nodes.call("tidy_undo")
    assert nodes.snapshot() == before


def test_a_row_that_merges_hands_on_its_own_children(nodes):
    nodes.script("""
        CREATE TABLE profile (id INTEGER PRIMARY KEY, owner TEXT UNIQUE REFERENCES node);
        CREATE TABLE photo (profile REFERENCES profile ON DELETE CASCADE);
        INSERT INTO profile VALUES (1, 'a'), (2, 'b'); INSERT INTO photo VALUES (2)""")
    nodes.apply("tidy_merge", "node", [["b", "a"]])
    assert (nodes.ids("profile"), nodes.rows("SELECT * FROM photo")) == ([1], [(1,)])


def test_a_document_is_not_an_edge(nodes):
    nodes.script("CREATE TABLE doc (author REFERENCES node, editor REFERENCES node, body)")
    nodes.insert("doc", [("a", "b", "precious")]).apply("tidy_merge", "node", {"b": "a"})
    assert nodes.rows("SELECT * FROM doc") == [("a", "a", "precious")]


def test_fill_and_a_self_reference(nodes):
    before = nodes.script(
        "UPDATE node SET email = 'b@x' WHERE id = 'b'; UPDATE node SET boss = 'b' WHERE id = 'a'"
    ).snapshot()
    nodes.apply("tidy_merge", "node", {"b": "a"}, fill=True)
    assert nodes.rows("SELECT email, boss FROM node WHERE id = 'a'") == [("b@x", None)]
    nodes.call("tidy_undo")
    assert nodes.snapshot() == before


def test_chains_and_bad_maps(nodes):
    nodes.refuses("cycle", "tidy_merge", "node", {"a": "b", "b": "a"})
    nodes.refuses('canonical "z" is not in node', "tidy_merge", "node", {"a": "z"})
    nodes.refuses("two canonicals", "tidy_merge", "node", [["a", "x"], ["a", "y"]])
    nodes.script("UPDATE node SET boss = 'x' WHERE id = 'y'")
    report = nodes.apply("tidy_merge", "node", {"x": "b", "b": "a", "gone": "a"})
    assert (report["ids"], report["skipped"]) == (["b", "x"], [{"id": "gone", "why": "missing"}])
    assert nodes.one("SELECT boss FROM node WHERE id = 'y'") == "a"


def test_aliases_by_spelling_and_typo(db):
    db.script("CREATE TABLE who (id TEXT PRIMARY KEY)")
    db.insert("who", [(name,) for name in ["@ada", "AGENT:@ada", "@@Ada", "planner", "plannner", "bot-1", "bot-2"]])
    assert sorted(db.rows("SELECT alias, canonical FROM dup_aliases('who')")) == [
        ("@@Ada", "@ada"),
        ("AGENT:@ada", "@ada"),
        ("plannner", "planner"),
    ]


def test_aliases_ignore_gaps_and_accents_but_not_numbers(db):
    db.script("CREATE TABLE n (id TEXT PRIMARY KEY)")
    db.insert("n", [(name,) for name in ["Open AI", "openai", "Zoë", "zoe", "v 1.12", "v 11.2"]])
    pairs = db.rows("SELECT alias, canonical FROM dup_aliases('n')")
    assert sorted(map(sorted, pairs)) == [["Open AI", "openai"], ["Zoë", "zoe"]]
