"""A default clean harms none of the schemas in schemas.sql, and takes what is safe to take."""

import re
from pathlib import Path

import pytest

from support.hosts import ROOT

UUIDS = {
    "@a": "0b6f3c52-8e1d-4a97-b3f4-52d1c8a7e960",
    "@b": "d41c7e09-35ab-4f62-9c18-7be0a4f5d213",
    "@c": "6e92a1f7-c0d4-48b5-a7e3-19f8b2c64d05",
}
TEXT = re.sub("@[abc]", lambda name: UUIDS[name[0]], Path(__file__).with_name("schemas.sql").read_text())
CASES = dict(case.split("\n", 1) for case in TEXT.split("-- case: ")[1:])


@pytest.mark.parametrize("name", CASES)
def test_a_clean_does_no_harm_and_misses_nothing(db, name):
    script = CASES[name]
    queries, left = re.findall("(?m)^-- same: (.*)", script), re.findall(r"(?m)^-- left: (\w+) (\d+)", script)
    tables = re.findall(r"CREATE TABLE (\w+)", script)
    before = db.with_vectors().script(script).snapshot(*tables)
    answers = [db.rows(query) for query in queries]
    report = db.call("tidy_clean", apply=True, backup=False)
    assert [db.rows(query) for query in queries] == answers
    assert [(table, str(db.one(f"SELECT count(*) FROM {table}"))) for table, _ in left] == left, report
    if left:
        db.call("tidy_undo")
    if "to_sync" not in tables:
        assert db.snapshot(*tables) == before


def test_the_proof_cannot_ask_inference():
    sources = list((ROOT / "src/verify").glob("*.rs"))
    guesses = re.compile(r"\b(profile|survey|likely|find|rules|findings|conversations)::|Survey|Profile")
    assert sources and [path.name for path in sources if guesses.search(path.read_text())] == []


def test_the_manual_lists_every_name_that_the_proof_trusts():
    lists = re.findall(r'const \w+: &str = "([^"]*)"', (ROOT / "src/verify/names.rs").read_text())
    section = (ROOT / "docs/proof.md").read_text().split("## The names that it trusts")[1].split("\n## ")[0]
    names = set(re.findall(r"\w+", " ".join(lists)))
    assert len(names) > 50 and names <= set(re.findall(r"\w+", section.replace("_", "")))
