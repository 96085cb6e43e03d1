import json
import sqlite3
import sys
import zipfile

import apsw
import pytest

import sqlite_tidy
from sqlite_tidy.plugins import datasette, sqlite_utils
from support.hosts import ERRORS, ROOT, packed, run, shell

HOSTS = ROOT / "examples/hosts"
# What pyenv's and Apple's Pythons are like.
WITHOUT_LOADING = """
import sqlite3
class Connection(sqlite3.Connection):
    def __getattribute__(self, name):
        if name in ("load_extension", "enable_load_extension"):
            raise AttributeError(name)
        return super().__getattribute__(name)
connect, sqlite3.Connection = sqlite3.connect, Connection
sqlite3.connect = lambda *arguments, **options: connect(*arguments, **options, factory=Connection)
"""


@pytest.mark.parametrize("name", ["with_sqlite3.py", "with_apsw.py", "with_sqlite_utils.sh", "with_datasette.sh"])
def test_examples(memory, name):
    printed = run(sys.executable if name.endswith(".py") else "sh", HOSTS / name, "memory.db")
    assert printed.strip().replace(",", " ") == "31 Disk almost full"


def test_the_example_of_a_judge(restated):
    assert run(sys.executable, HOSTS / "with_a_judge.py", restated) == "Bo keeps bees -> On the roof Bo keeps bees\n"


def test_the_shell_example(memory):
    assert shell(memory.path, (HOSTS / "shell.sql").read_text()) == "31 Disk almost full\n"


def test_the_brainctl_example():
    assert run(sys.executable, ROOT / "examples/recipes/clean_brainctl.py").splitlines() == [
        "before: ['Disk almost full']",
        "purged 30 rows; to undo: SELECT tidy_undo(1)",
        "after: ['Chose Postgres for billing', 'Disk almost full', 'Session started']",
    ]


@pytest.mark.parametrize("connect", [sqlite3.connect, apsw.Connection])
def test_load_leaves_loading_as_it_was(connect):
    closed, opened = connect(":memory:"), connect(":memory:")
    closed.enable_load_extension(False)
    opened.enable_load_extension(True)
    for connection in (closed, opened, closed):
        sqlite_tidy.load(connection)
        assert connection.execute("SELECT jaccard('abc', 'abc')").fetchall() == [(1.0,)]
    opened.load_extension(sqlite_tidy.loadable_path())
    with pytest.raises(ERRORS, match="not authorized"):
        closed.load_extension(sqlite_tidy.loadable_path())


def test_load_names_what_it_takes():
    with pytest.raises(TypeError, match="sqlite3 or apsw connection, not str"):
        sqlite_tidy.load("memory.db")


def test_a_python_that_cannot_load_extensions(memory):
    with pytest.raises(AssertionError, match="(?s)without load_extension.*apsw.Connection.*pyenv install --force"):
        run(sys.executable, "-c", WITHOUT_LOADING + "import sqlite_tidy; sqlite_tidy.load(sqlite3.connect(''))")
    command = "import sqlite_tidy.cli; sqlite_tidy.cli.main(['clean', 'memory.db'])"
    assert "Would purge 30 rows" in run(sys.executable, "-c", WITHOUT_LOADING + command)
    plugin = "import sqlite_utils; print(sqlite_utils.Database(sqlite3.connect('memory.db'))['events'].count)"
    assert run(sys.executable, "-c", WITHOUT_LOADING + plugin) == "37\n"


def test_the_command_without_apsw(memory):
    script = "import sys; sys.modules['apsw'] = None; import sqlite_tidy.cli as c; sys.exit(c.main(sys.argv[1:]))"
    assert "Purged 30 rows" in run(sys.executable, "-c", script, "clean", "memory.db", "--apply")


def test_visitors_of_datasette_cannot_read_files(tmp_path):
    (tmp_path / "secret").write_text("hunter2\n")
    printed = run("sh", "-c", """datasette --get "/_memory.json?sql=SELECT+triage_poll('secret')"; true""")
    assert (json.loads(printed)["ok"], "hunter2" in printed) == (False, False)


@pytest.mark.filterwarnings("ignore:.*function refuse:pytest.PytestUnraisableExceptionWarning")
def test_the_other_plugin_does_not_switch_triage_poll_back_on():
    connection = sqlite3.connect(":memory:")
    datasette.prepare_connection(connection)
    sqlite_utils.prepare_connection(connection)
    with pytest.raises(sqlite3.OperationalError):
        connection.execute("SELECT triage_poll('secret')")


def test_the_wheel_is_typed_and_suits_any_python():
    wheel = packed("sqlite_tidy-*.whl")
    assert "-py3-none-" in wheel.name and not wheel.name.endswith("-any.whl")
    assert "sqlite_tidy/py.typed" in zipfile.ZipFile(wheel).namelist()


def test_every_package_has_the_extensions_version(memory, tidy):
    version = memory.one("SELECT tidy_version()").removeprefix("v")
    assert tidy("--version").stdout == f"sqlite-tidy {version}\n"
    assert json.loads((ROOT / "package.json").read_text())["version"] == version
