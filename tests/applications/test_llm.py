"""No preset knows the `llm` command's log or its embeddings, so all of this rests on inference."""

import json

import llm
import pytest
import sqlite_utils
from click.testing import CliRunner
from llm.cli import cli
from llm.migrations import migrate

from support.hosts import Db


class Parrot(llm.Model):
    model_id = "parrot"

    def execute(self, prompt, stream, response, conversation):
        yield "ok"


class Lengths(llm.EmbeddingModel):
    model_id = "lengths"

    def embed_batch(self, texts):
        return ([1.0, len(text)] for text in texts)


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setenv("LLM_USER_PATH", str(tmp_path))
    return tmp_path / "store.db"


def test_a_log_of_repeated_prompts_loses_nothing(host, path):
    log = sqlite_utils.Database(path)
    migrate(log)
    for _ in range(2):
        conversation = Parrot().conversation()
        for _ in range(3):
            response = conversation.prompt("continue", system="Be brief")
            response.text()
            response.log_to_db(log)

    def logged(*options):
        result = CliRunner().invoke(cli, ["logs", "list", "-d", str(path), "-n", "0", "--json", *options])
        return json.loads(result.output)

    db, before = Db(host, path), (logged(), logged("-q", "continue"))
    assert [len(listed) for listed in before] == [6, 6]
    assert db.apply("tidy_clean")["rows"] == 0
    assert db.follow_doctor() == []
    for table in db.column("SELECT table_name FROM tidy_scan WHERE held > 0"):
        assert db.apply("tidy_dedupe", table, purge=True)["rows"] == 0
    assert (logged(), logged("-q", "continue")) == before


def test_equal_embeddings_stay_in_each_collection(host, path):
    store = sqlite_utils.Database(path)
    collections = [llm.Collection(name, store, model=Lengths()) for name in ("work", "home")]
    for collection in collections:
        collection.embed_multi([("a", "Likes tea"), ("b", "Likes tea"), ("c", "Lives in Oslo")], store=True)

    def similar():
        return [sorted(entry.id for entry in collection.similar("tea")) for collection in collections]

    db = Db(host, path)
    assert db.apply("tidy_clean")["rows"] == db.apply("tidy_dedupe", "embeddings", purge=True)["rows"] == 0
    assert (db.follow_doctor(), similar()) == ([], [["a", "b", "c"]] * 2)
    db.apply("tidy_dedupe", "embeddings", scope="collection_id", purge=True)
    assert similar() == [["a", "c"]] * 2
