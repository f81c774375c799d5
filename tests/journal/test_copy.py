import shutil
import sqlite3
from contextlib import closing

import pytest

from searoom import Agent, Policy, Runtime, User, tool
from searoom.core.errors import StoreError, UsageError
from searoom.journal import copy, schema
from searoom.journal.copy import copy_store
from searoom.memory import Memory
from searoom.testing import FunctionModel, call

ANN = User("ann")


@tool(effect="write")
def pay(amount: int) -> str:
    return "paid \0 é 🙂"


def reply(request):
    last = request.messages[-1]
    return call("pay", amount=60) if last.content == "Pay." else f"{last.content} {request.system}"


limit = {"id": "cap", "tools": ["pay"], "sum": "args.amount", "max": 100, "per": "user", "window": "24h"}
agent = Agent(FunctionModel(reply), tools=[pay], policy=Policy(limits=[limit]), middleware=[Memory()])


async def fill(rt):
    await rt.run(agent, "I never want an annual fee.", user=ANN, run_id="said")
    await rt.approve((await rt.run(agent, "Pay.", user=ANN, run_id="paid")).pending[0].id, by=ANN)
    await rt.resume("paid")
    await rt.run(agent, "Pay.", user=ANN, run_id="waiting")
    await rt.run(agent, "Hello.", run_id="deleted")
    await rt.journal.delete("deleted")


async def goes_on(rt):
    await rt.approve((await rt.get("waiting")).pending[0].id, by=ANN)
    assert "60 is used" in (await rt.resume("waiting")).output
    assert "annual fee" in (await rt.run(agent, "Any fee?", user=ANN, run_id="new")).output
    assert await rt.journal.db.execute("SELECT key FROM runs WHERE id = 'new'") == [(5,)]
    assert await rt.replay("paid") is None


async def test_a_store_goes_to_a_server_and_back_and_its_runs_go_on(
    sqlite_url, postgres_url, tmp_path, monkeypatch
):
    monkeypatch.setattr(copy, "_PAGE", 4)
    async with (
        Runtime(sqlite_url, [agent]) as first,
        Runtime(postgres_url, [agent]) as server,
        Runtime(tmp_path / "back.db", [agent]) as back,
    ):
        await fill(first)
        counts = await copy_store(first.journal, server.journal)
        assert counts["runs"] == 3 and counts["memories"] == 1
        assert await copy_store(server.journal, back.journal) == counts
        for rt in (server, back):
            assert await rt.journal.verify("paid") == await first.journal.verify("paid")
            await goes_on(rt)


async def test_a_table_from_a_later_migration_is_copied_too(postgres_url, sqlite_url, tmp_path, monkeypatch):
    monkeypatch.setattr(schema, "FOLDER", shutil.copytree(schema.FOLDER, tmp_path / "migrations"))
    (schema.FOLDER / "999_later.sql").write_text('CREATE TABLE later ("order" TEXT, data BYTEA);\n')
    async with Runtime(sqlite_url) as old, Runtime(postgres_url) as new:
        for _ in range(2):
            await old.journal.db.execute("INSERT INTO later VALUES (?, ?)", None, b"\0\xff")
        assert (await copy_store(old.journal, new.journal))["later"] == 2
        assert await new.journal.db.execute("SELECT * FROM later") == [(None, b"\0\xff")] * 2


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ("UPDATE events SET body = replace(body, '60', '6')", "Nothing was copied.*was altered"),
        ("UPDATE charges SET amount = 0.5", '"charges" differs'),
    ],
)
async def test_a_copy_that_does_not_verify_leaves_the_target_empty(sqlite_url, postgres_url, damage, message):
    async with Runtime(sqlite_url) as old, Runtime(postgres_url) as new:
        await fill(old)
        await old.journal.db.execute(damage)
        with pytest.raises(StoreError, match=message):
            await copy_store(old.journal, new.journal)
        assert await new.journal.db.execute("SELECT count(*) FROM events") == [(0,)]


async def test_a_used_target_and_a_busy_source_are_refused(sqlite_url, tmp_path):
    async with (
        Runtime(sqlite_url) as old,
        Runtime(tmp_path / "new.db") as new,
        Runtime("memory://") as memory,
    ):
        await fill(old)
        with pytest.raises(UsageError, match="not empty"):
            await copy_store(new.journal, old.journal)
        with pytest.raises(UsageError, match="same file"):
            await copy_store(old.journal, old.journal)
        with pytest.raises(UsageError, match="in memory"):
            await copy_store(old.journal, memory.journal)
        await old.journal.claim(await old.journal.info("waiting"), "elsewhere:1:1")
        with pytest.raises(UsageError, match='"waiting" is under way'):
            await copy_store(old.journal, new.journal)


async def test_sqlites_own_backup_of_an_open_store_goes_on(tmp_path):
    async with Runtime(tmp_path / "live.db") as rt:
        await fill(rt)
        live, backup = (sqlite3.connect(tmp_path / name) for name in ("live.db", "backup.db"))
        with closing(live), closing(backup):
            live.backup(backup)
    async with Runtime(tmp_path / "backup.db", [agent]) as rt:
        await goes_on(rt)
