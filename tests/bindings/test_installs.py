"""Each way to install, into an empty project outside the checkout."""

import shutil
import sys

import pytest

from support.hosts import ROOT, packed, run


@pytest.fixture
def quick_builds(monkeypatch):
    monkeypatch.setenv("CARGO_TARGET_DIR", str(ROOT / "build/installs"))
    for setting, value in {"OPT_LEVEL": "0", "LTO": "off", "CODEGEN_UNITS": "16"}.items():
        monkeypatch.setenv(f"CARGO_PROFILE_RELEASE_{setting}", value)


def git_url(folder):
    """A repository that holds the working tree as it is now."""
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    for command in ("init", "add .", "-c user.name=test -c user.email=test@example.com commit -m tree"):
        run("git", *command.split(), cwd=folder)
    return f"git+{folder.as_uri()}"


def check_pip_installs(source):
    run(sys.executable, "-m", "venv", "--clear", "fresh")
    run("fresh/bin/pip", "install", source)
    assert run("fresh/bin/python", ROOT / "examples/hosts/with_apsw.py", "memory.db") == "31 Disk almost full\n"
    assert "Would purge 30 rows" in run("fresh/bin/sqlite-tidy", "clean", "memory.db")


def check_loads(library):
    assert run("sqlite3", "memory.db", f".load '{library}'", "SELECT n FROM dup_groups") == "31\n"


def test_from_the_wheel(memory):
    check_pip_installs(packed("sqlite_tidy-*.whl"))


def test_from_source(memory, tmp_path, quick_builds):
    """One test, because the three builds share a target folder."""
    url = git_url(tmp_path / "repository")
    check_pip_installs(packed("sqlite_tidy-*.tar.gz"))
    check_pip_installs(url)
    (tmp_path / "package.json").write_text("{}")
    run("npm", "install", url)
    check_loads(run("node", "-p", "require('sqlite-tidy').getLoadablePath()").strip())


def test_make_install(memory, tmp_path):
    run("make", "--assume-old=library", "install", f"PREFIX={tmp_path}", cwd=ROOT)
    check_loads(tmp_path / "lib/tidy0")
