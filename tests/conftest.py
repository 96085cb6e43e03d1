import pytest

pytest.register_assert_rewrite("support")

from support.hosts import ROOT, Db  # noqa: E402


@pytest.fixture(params=["sqlite3", "apsw"])
def host(request):
    return request.param


@pytest.fixture
def db(host, tmp_path):
    db = Db(host, tmp_path / "test.db")
    db.rows("PRAGMA synchronous = OFF")
    yield db
    assert not db.raw.in_transaction
    db.raw.close()


@pytest.fixture(params=["keys off", "keys on"])
def keyed(db, request):
    """A database with foreign keys off, and one with them on."""
    db.rows(f"PRAGMA foreign_keys = {int(request.param == 'keys on')}")
    return db


@pytest.fixture
def flood(db):
    return db.script((ROOT / "examples/data/flood.sql").read_text())


@pytest.fixture
def brain(tmp_path):
    """A store written by the real brainctl, which never loads the extension."""
    from agentmemory import Brain

    brain = Brain(str(tmp_path / "brain.db"), agent_id="ada")
    yield brain
    brain.close()
