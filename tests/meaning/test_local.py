"""`tidy_meaning0` with its real models."""

import json
import multiprocessing
import struct
from pathlib import Path

import pytest
from huggingface_hub import snapshot_download

from sqlite_tidy.cli.judges import MODEL_FILES, MODELS
from support.hosts import ERRORS, PROGRAMS, ROOT, Db, run

LIBRARY = str(ROOT / "dist" / "tidy_meaning0")
BEES = ("Bo keeps bees on the roof.", "There are bees on the roof, which Bo keeps.")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for model in MODELS:
        (folder / Path(model).name).symlink_to(snapshot_download(model, allow_patterns=MODEL_FILES))
    return folder


@pytest.fixture
def local(db, folder):
    db.load(LIBRARY)
    return db


def test_verdicts(local):
    for older, newer, verdict in [
        (*BEES, "same"),
        ("Bo keeps bees and hens on the farm.", "Bo keeps bees on the farm.", "older_covers"),
        ("Bo works at the bakery.", "Bo quit the bakery and now works at a garage.", "replaces"),
        ("Bo lives in Leeds.", "Bo moved to York.", "replaces"),
        ("Bo is allergic to nuts.", "Bo is allergic to latex.", "distinct"),
        ("Bo keeps bees.", "The invoice is overdue.", "distinct"),
        ("Bo keeps bees. " * 200, "Bo keeps bees. " * 201, None),
        (None, "Bo keeps bees.", None),
    ]:
        assert local.one("SELECT tidy_judge(?, ?)", older, newer) == verdict, older


@pytest.mark.parametrize(
    "pair",
    [
        ("Ana has a dog.", "Ana now has a cat."),
        ("Ana Ruiz plays the piano.", "Ana Ruiz is now taking guitar lessons."),
        ("Ana works at a bakery.", "Ana is currently studying law."),
        ("Ana works at a bakery.", "Law is the subject that Ana is currently studying."),
        ("Ana goes swimming on Monday.", "Ana stopped running on Friday."),
        ("Ana's sister lives in Oslo.", "Ana moved to Lima."),
        ("Ana was born in Oslo.", "Ana moved to Lima."),
        ("Ana uses Python for scripts.", "Ana switched to Rust for the backend."),
    ],
)
def test_news_of_another_matter_replaces_nothing(local, pair):
    assert local.one("SELECT tidy_judge(?, ?)", *pair) in ("distinct", None)


def test_the_scores_are_those_of_pytorch(local):
    forward, backward = json.loads(local.one("SELECT tidy_inference('Bo keeps bees.', 'Bo likes honey.')"))
    assert [forward["neutral"], backward["neutral"]] == pytest.approx([0.91020, 0.96339], abs=1e-4)
    vector = struct.unpack("384f", local.one("SELECT tidy_embed('Bo keeps bees.')"))
    assert vector[:3] == pytest.approx([-0.01380, -0.00640, 0.02854], abs=1e-4)


def test_other_languages_are_counted_and_left_unjudged(local):
    texts = ["用户住在北京", "Анна живёт в Москве", "Der Benutzer wohnt in Berlin", "El usuario vive en Madrid"]
    for text in texts:
        assert local.rows("SELECT tidy_judge(?1, ?1), tidy_embed(?1)", text) == [(None, None)]
    assert local.one("SELECT tidy_unread()") == len(texts)


def test_missing_and_damaged_models_are_errors(local, folder, tmp_path):
    with pytest.raises(ERRORS, match="tidy_models: .* does not hold .*hf download"):
        local.rows("SELECT tidy_models(?)", str(tmp_path))
    for model in folder.iterdir():
        (tmp_path / model.name).mkdir()
        for name in MODEL_FILES:
            (tmp_path / model.name / name).write_bytes((model / name).read_bytes()[:2_000_000])
    local.rows("SELECT tidy_models(?)", str(tmp_path))
    with pytest.raises(ERRORS, match="tidy_embed: cannot load .* again"):
        local.rows("SELECT tidy_embed('Bo keeps bees')")


def judge_in_child():
    db = Db("apsw")
    db.load(LIBRARY)
    return db.one("SELECT tidy_judge(?, ?)", *BEES)


def test_a_forked_child_has_threads_of_its_own(folder):
    assert judge_in_child() == "same"
    child = multiprocessing.get_context("fork").Process(target=judge_in_child)
    child.start()
    child.join(120)
    child.kill()
    assert child.exitcode == 0


def test_the_command_takes_restated_and_outdated_rows(folder, tmp_path):
    db = Db("apsw", tmp_path / "memory.db").script("CREATE TABLE memories (id INTEGER PRIMARY KEY, content)")
    db.insert("memories", [*BEES, "Bo works at the bakery.", "Bo quit the bakery and now works at a garage."])
    run(
        PROGRAMS / "sqlite-tidy",
        "clean",
        db.path,
        "--take",
        "likely",
        "--judge",
        "local",
        "--models",
        folder,
        "--apply",
    )
    assert db.ids("memories") == [2, 4]
