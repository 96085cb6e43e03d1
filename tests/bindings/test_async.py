"""`load` with aiosqlite and with SQLAlchemy."""

import asyncio

import aiosqlite
import pytest
from sqlalchemy import create_engine, event, text
from sqlalchemy.ext.asyncio import create_async_engine

from sqlite_tidy import load

QUERY = "SELECT jaccard('abc', 'abc')"


@pytest.mark.parametrize("is_awaited", [True, False])
def test_aiosqlite(is_awaited):
    async def main():
        async with aiosqlite.connect(":memory:") as db:
            loading = load(db)
            if is_awaited:
                await loading
            return await db.execute_fetchall(QUERY)

    assert asyncio.run(main()) == [(1.0,)]


def prepare(engine, given):
    if given == "engine":
        load(engine)
    elif given == "event":
        event.listen(getattr(engine, "sync_engine", engine), "connect", lambda connection, _: load(connection))


@pytest.mark.parametrize("given", ["engine", "event", "connection"])
def test_sqlalchemy(given):
    engine = create_engine("sqlite:///a.db")
    if given == "engine":
        engine.connect().close()
    prepare(engine, given)
    with engine.connect() as first, engine.connect() as second:
        for connection in (first, second):
            if given == "connection":
                load(connection)
            assert connection.scalar(text(QUERY)) == 1


@pytest.mark.parametrize("given", ["engine", "event", "connection", "run_sync"])
def test_async_sqlalchemy(given):
    async def main():
        engine = create_async_engine("sqlite+aiosqlite:///a.db")
        prepare(engine, given)
        try:
            async with engine.connect() as connection:
                if given == "connection":
                    await load(connection)
                elif given == "run_sync":
                    await connection.run_sync(load)
                return await connection.scalar(text(QUERY))
        finally:
            await engine.dispose()

    assert asyncio.run(main()) == 1
