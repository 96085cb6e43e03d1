"""The wheel of `tidy_meaning0`, installed beside the main one outside the checkout."""

import sys

from support.hosts import Db, packed, run


def test_the_command_finds_the_library_and_its_models_with_no_rust(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))
    main, meaning = packed("sqlite_tidy-*.whl"), packed("sqlite_tidy_meaning-*.whl")
    assert main.name.split("-")[1] == meaning.name.split("-")[1]
    run(sys.executable, "-m", "venv", "fresh")
    run("fresh/bin/pip", "install", main, meaning)
    db = Db("apsw", "memory.db").script("CREATE TABLE memories (id INTEGER PRIMARY KEY, content)")
    db.insert("memories", ["Bo keeps bees on the roof.", "There are bees on the roof, which Bo keeps."])
    run("fresh/bin/sqlite-tidy", "clean", "memory.db", "--take", "likely", "--judge", "local", "--apply")
    assert db.ids("memories") == [2]
