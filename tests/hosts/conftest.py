"""These tests install large programs, so they run only in `make stress`."""

import pytest

from support.hosts import ROOT, STRESS, Db


@pytest.fixture(scope="session", autouse=True)
def only_under_stress():
    if not STRESS:
        pytest.skip("installs a large program; set TIDY_STRESS=1")


@pytest.fixture
def memory(tmp_path):
    """The flooded example database."""
    db = Db("sqlite3", tmp_path / "memory.db").script((ROOT / "examples/data/flood.sql").read_text())
    yield db
    db.raw.close()
