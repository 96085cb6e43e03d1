import operator
import random
import uuid
from typing import Annotated, TypedDict

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph
from langgraph.store.sqlite import SqliteStore

from support.hosts import Db


class State(TypedDict):
    said: Annotated[list[str], operator.add]


def test_a_pruned_thread_goes_on_from_the_same_state(host, tmp_path):
    path, threads = tmp_path / "saver.db", [{"configurable": {"thread_id": name}} for name in "abc"]
    with SqliteSaver.from_conn_string(str(path)) as saver:
        builder = StateGraph(State).add_node("answer", lambda state: {"said": ["ok"]}).add_edge(START, "answer")
        graph = builder.compile(checkpointer=saver)
        for thread in threads * 6:
            graph.invoke({"said": ["continue"]}, thread)

        def histories():
            return [[state.values for state in graph.get_state_history(thread)] for thread in threads]

        db, before = Db(host, path), histories()
        assert (db.apply("tidy_clean")["rows"], db.follow_doctor(), histories()) == (0, [], before)
        db.apply("tidy_purge", "checkpoints", {"keep_last": 5})
        assert histories() == [history[:5] for history in before]
        assert db.rows("SELECT * FROM writes WHERE checkpoint_id NOT IN (SELECT checkpoint_id FROM checkpoints)") == []
        db.call("tidy_undo")
        assert histories() == before
        db.apply("tidy_purge", "checkpoints", {"keep_last": 1})
        assert graph.invoke({"said": ["continue"]}, threads[0])["said"] == ["continue", "ok"] * 7


def test_a_cleaned_store_finds_each_memory_once_and_keeps_its_settings(host, tmp_path):
    path, rng = tmp_path / "store.db", random.Random(1)
    index = {"dims": 2, "embed": lambda texts: [[1.0, len(text)] for text in texts], "fields": ["text"]}
    with SqliteStore.from_conn_string(str(path), index=index) as store:
        store.setup()
        for user in ("ada", "bob"):
            for text in ["Likes tea", "Likes tea", "Lives in Oslo", "Likes tea"]:
                store.put((user, "memories"), str(uuid.UUID(int=rng.getrandbits(128), version=4)), {"text": text})
            for setting in ("email", "sms"):
                store.put((user, "settings"), setting, {"enabled": True})

        def recalled(user):
            return sorted(item.value["text"] for item in store.search((user, "memories"), query="tea"))

        db = Db(host, path)
        assert db.apply("tidy_clean")["rows"] == 4
        assert db.follow_doctor() == []
        for user in ("ada", "bob"):
            assert recalled(user) == ["Likes tea", "Lives in Oslo"]
            assert sorted(item.key for item in store.search((user, "settings"))) == ["email", "sms"]
        db.call("tidy_undo")
        assert recalled("ada") == ["Likes tea"] * 3 + ["Lives in Oslo"]
