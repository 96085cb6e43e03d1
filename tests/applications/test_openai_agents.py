import asyncio

import pytest
from agents import SQLiteSession

from support.hosts import Db

ITEMS = [{"role": "user", "content": "continue"}, {"role": "assistant", "content": "ok"}] * 3


@pytest.mark.parametrize("tables", [("agent_sessions", "agent_messages"), ("chats", "chat_items")])
def test_conversations_stay_whole_or_go_whole(host, tmp_path, tables):
    """No preset knows the second pair of names."""
    path = tmp_path / "agents.db"
    sessions = [SQLiteSession(name, path, *tables) for name in ("old", "new")]
    for session in sessions:
        asyncio.run(session.add_items(ITEMS))

    def conversations():
        return [asyncio.run(session.get_items()) for session in sessions]

    db = Db(host, path)
    assert db.apply("tidy_clean")["rows"] == db.apply("tidy_dedupe", tables[1], purge=True)["rows"] == 0
    assert (db.follow_doctor(), conversations()) == ([], [ITEMS, ITEMS])
    db.rows(f"UPDATE {tables[0]} SET updated_at = '2020-01-01 00:00:00' WHERE session_id = 'old'")
    db.apply("tidy_purge", tables[0], {"older_than": "30 days"}, time="updated_at")
    assert conversations() == [[], ITEMS]
    db.call("tidy_undo")
    assert conversations() == [ITEMS, ITEMS]
    for session in sessions:
        session.close()
