"""The page's server, without a browser: who is let in, what a request can say, and how it starts and stops."""

import json
import signal
import subprocess
import sys
from itertools import product
from pathlib import Path

import pytest

from sqlite_tidy.page.texts import marked
from support.hosts import PROGRAMS

PRUNE = {"table": "events", "last": 1700}


def test_only_the_page_itself_is_let_in(store, serve):
    served = serve(store)
    host, home = served.address.netloc, served.address.path
    assert served.address.hostname == "127.0.0.1"
    page = served.send("GET", home)
    assert (page.status, "default-src 'none'" in page.getheader("Content-Security-Policy")) == (200, True)
    assert served.send("GET", home, Host=f"localhost:{served.address.port}").status == 200
    refused = [
        served.send("GET", "/"),
        served.send("GET", "/wrong/"),
        served.send("GET", "/%C3%A9/main.mjs"),
        served.send("GET", home, Host="other.invalid"),
        served.send("POST", "/wrong/api/tables", "{}", Origin=f"http://{host}"),
        served.send("POST", f"{home}api/tables", "{}"),
        served.send("POST", f"{home}api/tables", "{}", Origin="http://127.0.0.1:1"),
        served.send("POST", f"{home}api/tables", "{}", Origin="http://other.invalid", Host="other.invalid"),
    ]
    assert [response.status for response in refused] == [403] * len(refused)
    assert [served.send("GET", home + name).status for name in ("../app.py", "%2e%2e/app.py", "api/tables")] == [
        404
    ] * 3


def test_a_request_cannot_become_sql_or_a_path(store, serve):
    served, before = serve(store), store.snapshot()
    plan = served.ask("prune", **PRUNE)["plan"]
    assert served.ask("prune", **PRUNE, where="0", protect="1", apply=True)["plan"] == plan
    for change in ({"table": {"sql": "1"}}, {"last": {"where": "1"}}, {"last": None}, {"days": "1"}, {"plan": True}):
        assert served.ask("prune", **PRUNE | {"plan": plan} | change)["code"] == "invalid", change
    assert served.ask("restore", table="events", key='{"where": "1"}')["code"] == "invalid"
    clean = {"take": [], "leave": [{"table": "events", "ids": {"where": "1"}}], "left": [], "purge": True, "save": True}
    assert served.ask("clean", **clean)["code"] == "invalid"
    assert served.ask("timeline", table="event")["error"].startswith("no table")
    assert served.ask("timeline", table='events"; DELETE FROM events; --')["code"] == "not_found"
    assert served.ask("forget")["code"] == "not_found"
    origin = f"http://{served.address.netloc}"
    for body in ("[]", "{", b"\xff"):
        assert served.send("POST", f"{served.address.path}api/prune", body, Origin=origin).status == 400
    assert store.snapshot() == before
    report = served.ask("prune", **PRUNE, plan=plan, reason="", backup="elsewhere.db")
    assert (report["rows"], Path("elsewhere.db").exists()) == (93, False)


def test_the_timeline_reads_each_kind_of_time_and_key(blank, serve):
    noon = 1_772_366_400
    times = {
        "iso": ("'2026-03-01T13:00:00+01:00'", None),
        "mail": ("'Sun, 1 Mar 2026 12:00:00 +0000'", None),
        "go": ("'2026-03-01 12:00:00 +0000 UTC'", None),
        "milliseconds": (noon * 1000, None),
        "nanoseconds": (noon * 10**9, None),
        "digits": (f"'{noon}'", None),
        "apple": (noon - 978_307_200, "apple"),
        "chrome": ((noon + 11_644_473_600) * 10**6, "chrome"),
        "julian": (2461101.0, "julian"),
        "excel": (46082.5, "excel"),
        "yyyymmdd": (20260301, "yyyymmdd"),
    }
    served = serve(blank)
    for name, (value, time_format) in times.items():
        table = f"{name}_notes"
        blank.rows(f"CREATE TABLE {table} (agent_id, id, text TEXT, created_at, PRIMARY KEY (agent_id, id))")
        rows = f"(?1, 1, 'A', {value}), (?1, 2, 'A', {value}), (?1, 3, 'B', NULL)"
        blank.rows(f"INSERT INTO {table} VALUES {rows}", f"é {name}")
        blank.call("tidy_setup", table, kind="facts", time="created_at", time_format=time_format)
        timeline = served.ask("timeline", table=table)
        at = noon - 12 * 3600 if name == "yyyymmdd" else noon
        assert (timeline["bins"], timeline["undated"]) == ([{"at": at, "end": at + 60, "rows": 2, "copies": 1}], 1), (
            name
        )
        blank.rows(f"DROP TABLE {table}")


def test_the_marks_lose_nothing():
    texts = ["".join(parts) for n in range(5) for parts in product(["一", "ab ", "é."], repeat=n)]
    for text, other in product(texts, texts):
        runs = marked(text, other)
        unmarked = iter(other)
        assert "".join(piece for piece, _ in runs) == text
        assert all(char in unmarked for piece, is_changed in runs if not is_changed for char in piece)


def test_ctrl_c_stops_it(store, serve):
    served = serve(store)
    assert served.ask("info")["name"] == "memory.db"
    served.process.send_signal(signal.SIGINT)
    assert (served.process.communicate(timeout=60)[1], served.process.returncode) == ("", 0)


def failure(*command):
    done = subprocess.run([*command, "--json"], capture_output=True, text=True, timeout=60, stdin=subprocess.DEVNULL)
    assert (done.returncode, "Traceback" in done.stderr) == (1, False)
    return json.loads(done.stdout)


def test_a_port_that_is_taken(store, serve):
    port = str(serve(store).address.port)
    assert "give another --port" in failure(PROGRAMS / "sqlite-tidy", "review", store.path, "--port", port)["error"]


@pytest.mark.parametrize(("command", "package"), [("review", "uvicorn"), ("mcp", "mcp")])
def test_a_missing_extra_or_database(store, command, package):
    without = f"import sys; sys.modules['{package}'] = None; from sqlite_tidy.cli import main; sys.exit(main())"
    reply = failure(sys.executable, "-c", without, command, store.path)
    assert (reply["code"], f"pip install 'sqlite-tidy[{command}]'" in reply["error"]) == ("missing_extra", True)
    assert failure(PROGRAMS / "sqlite-tidy", command, "missing.db")["code"] == "no_database"
    assert not Path("missing.db").exists()
