"""Each way to install, into an empty project outside the checkout."""

import shutil
import sys
from pathlib import Path

import pytest

from support.hosts import ROOT, STRESS, packed, run

compiles = pytest.mark.skipif(not STRESS, reason="compiles the source again; `make installs` runs it")

PURGE_AND_UNDO = """
fn main() -> rusqlite::Result<()> {
    let db = rusqlite::Connection::open("memory.db")?;
    sqlite_tidy::register(&db)?;
    for call in ["tidy_clean(json_object('apply', json('true')))", "tidy_undo()"] {
        let rows: i64 = db.query_one(&format!("SELECT {call} ->> 'rows'"), [], |row| row.get(0))?;
        println!("{rows}");
    }
    Ok(())
}
"""


@pytest.fixture
def without_rust(tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    for program in ("node", "npm", "sqlite3"):
        (tmp_path / "bin" / program).symlink_to(shutil.which(program))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))


@pytest.fixture
def quick_builds(tmp_path, monkeypatch):
    """pip and npm build below `tmp_path`, where cargo finds settings that optimise nothing."""
    (tmp_path / ".cargo").mkdir()
    (tmp_path / ".cargo/config.toml").write_text(
        "[profile.release]\nopt-level = 0\npackage.sqlite-tidy.opt-level = 0\n"
    )
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("npm_config_cache", str(tmp_path / "npm"))
    monkeypatch.setenv("CARGO_TARGET_DIR", str(ROOT / "build/installs"))


def git_url(folder):
    """A repository that holds the working tree as it is now."""
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    for command in ("init", "add .", "-c user.name=test -c user.email=test@example.com commit -m tree"):
        run("git", *command.split(), cwd=folder)
    return folder.as_uri()


def check_pip_installs(source):
    run(sys.executable, "-m", "venv", "--clear", "fresh")
    run("fresh/bin/pip", "install", source)
    assert run("fresh/bin/python", ROOT / "examples/hosts/with_apsw.py", "memory.db") == "31 Disk almost full\n"
    assert "Would purge 30 rows" in run("fresh/bin/sqlite-tidy", "clean", "memory.db")


def check_loads(library):
    assert run("sqlite3", "memory.db", f".load '{library}'", "SELECT n FROM dup_groups") == "31\n"


def check_npm_installs(source):
    Path("package.json").write_text("{}")
    run("npm", "install", source)
    check_loads(run("node", "-p", "require('sqlite-tidy').getLoadablePath()").strip())


def test_from_the_wheel(memory, without_rust):
    check_pip_installs(packed("sqlite_tidy-*.whl"))


@pytest.mark.skipif(sys.platform != "linux", reason="manylinux is for Linux")
def test_auditwheel_agrees_with_the_wheels_tag():
    wheel = packed("sqlite_tidy-*-manylinux*.whl")
    verdict = " ".join(run(ROOT / "build/packers/bin/auditwheel", "show", wheel).split())
    assert f'consistent with the following platform tag: "{wheel.stem.split("-")[-1].split(".")[-1]}"' in verdict


def test_from_the_npm_package(memory, without_rust):
    check_npm_installs(packed("sqlite-tidy-*.tgz"))


@compiles
def test_from_source(memory, tmp_path, quick_builds):
    """One test, because the three builds share a target folder."""
    url = "git+" + git_url(tmp_path / "repository")
    check_pip_installs(packed("sqlite_tidy-*.tar.gz"))
    check_pip_installs(url)
    check_npm_installs(url)


@compiles
def test_as_a_rust_crate(memory, tmp_path, monkeypatch):
    """A project of its own, since within our workspace `bundled` would reach the loadable library too."""
    monkeypatch.setenv("CARGO_TARGET_DIR", str(ROOT / "build/crate"))
    monkeypatch.setenv("CARGO_PROFILE_DEV_DEBUG", "false")
    url = git_url(tmp_path / "repository")
    run("cargo", "new", "--vcs", "none", "app")
    run("cargo", "add", "sqlite-tidy", "--git", url, cwd="app")
    run("cargo", "add", "rusqlite@0.40", "--features", "bundled", cwd="app")
    start = ["cargo", "run", "--manifest-path", "app/Cargo.toml", "memory.db"]
    shutil.copy(ROOT / "examples/hosts/with_rusqlite.rs", "app/src/main.rs")
    assert run(*start) == "31 Disk almost full\n"
    Path("app/src/main.rs").write_text(PURGE_AND_UNDO)
    assert run(*start) == "30\n30\n"


def test_make_install(memory, tmp_path):
    run("make", "--assume-old=library", "install", f"PREFIX={tmp_path}", cwd=ROOT)
    check_loads(tmp_path / "lib/tidy0")
