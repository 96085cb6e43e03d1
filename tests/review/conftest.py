import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from support.hosts import Db
from support.review import Served


@pytest.fixture(autouse=True)
def outside_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def blank(tmp_path):
    db = Db("apsw", tmp_path / "memory.db")
    db.rows("PRAGMA synchronous = OFF")
    db.rows("PRAGMA busy_timeout = 30000")
    db.rows("PRAGMA user_version = 1")
    yield db
    db.raw.close()


@pytest.fixture
def store(blank):
    return blank.script(Path(__file__).with_name("assistant.sql").read_text(encoding="utf-8"))


@pytest.fixture
def serve():
    started = []

    def start(db, *flags):
        started.append(Served(db.path, *flags))
        return started[-1]

    yield start
    for served in started:
        served.stop()


# Not for the session: while Playwright runs, no other test on this thread can start an event loop.
@pytest.fixture(scope="module")
def window():
    program = os.environ.get("TIDY_CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
    if program is None:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("needs Chromium: apt install chromium, or set TIDY_CHROMIUM to its path")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program).new_context(reduced_motion="reduce")


@pytest.fixture
def page(window):
    """A tab that fails its test on a script's error, a breach of the content policy, or a request to elsewhere."""
    faults = []
    with window.new_page() as page:
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("console", lambda line: "Failed to load resource" in line.text or faults.append(line.text))
        page.on("request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request.url))
        yield page
        # A later test's server may be given the same port.
        page.evaluate("localStorage.clear()")
    assert faults == []
