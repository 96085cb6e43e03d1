"""A database of the first stored format gains today's rules, and keeps what its user did to the old ones."""

import pytest

from support.hosts import ROOT, Db

CAPPED = "2026-01-01T00:01:00Z b AGENT_STATUS state=rate_limited_hard | 95% usage"


@pytest.fixture
def old(db):
    db.another(load=False).script((ROOT / "tests/formats/1.sql").read_text()).raw.close()
    return db


def rules(db):
    return {name: rest for name, *rest in db.rows("SELECT name, pattern, enabled FROM triage_rules ORDER BY rowid")}


@pytest.fixture
def current(host):
    new = Db(host)
    new.call("triage_feed", "")
    return rules(new)


def test_the_first_poll_already_has_the_new_rules(old, current, tmp_path):
    (tmp_path / "events.log").write_text(CAPPED + "\n")
    old.call("triage_poll", str(tmp_path / "events.log"))
    assert old.one("SELECT critical_flags FROM triage_events WHERE id = 2") == '["rate_limit","rate_limited_hard"]'
    assert list(rules(old).items()) == list(current.items())


def test_edits_deletions_and_the_users_own_rules_stay(old, current):
    old.script("""
        UPDATE triage_rules SET pattern = pattern || '|oops' WHERE name = 'crash';
        UPDATE triage_rules SET enabled = 0 WHERE name = 'ci_red';
        DELETE FROM triage_rules WHERE name = 'blocked';
        INSERT INTO triage_rules VALUES ('disk', 'disk full', 1), ('transcript_pipe_stale', 'mine', 1)""")
    before = rules(old)
    old.call("tidy_undo")
    expected = current | {name: before[name] for name in ("crash", "disk", "transcript_pipe_stale")}
    expected["ci_red"][1] = 0
    del expected["blocked"]
    assert rules(old) == expected


def test_a_new_rule_that_is_deleted_does_not_come_back(old):
    old.call("triage_feed", "")
    old.script("DELETE FROM triage_rules")
    assert old.call("triage_feed", CAPPED)["alerts"] == 0


def test_a_lost_table_of_triage_stops_no_other_write(old):
    old.script("DROP TABLE triage_rules")
    assert old.call("tidy_undo")["batch"] == 6
    old.refuses("triage_rules is missing", "triage_feed", CAPPED)
