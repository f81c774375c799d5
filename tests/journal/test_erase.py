import asyncio
import time
from datetime import timedelta

import pytest

from searoom import Agent, Ask, Runtime, ToolContext, User, tool
from searoom.core.authority import Charge
from searoom.core.errors import UsageError
from searoom.guardrails import Guardrails, PersonalData
from searoom.journal import erase, limits
from searoom.memory import Memories, Memory
from searoom.planners.rules import RulePlanner
from searoom.testing import FunctionModel, ScriptedModel, call
from tests.support import until

ANN, BOB = User("annika"), User("bob")
child = Agent(ScriptedModel(["a quokka"]), name="child")


@tool(effect="read", uses=[child])
async def report(ctx: ToolContext) -> str:
    return f"{await ctx.run(child, 'go')} " * 20_000


agent = Agent(
    ScriptedModel([call("report"), "ok"]),
    tools=[report],
    middleware=[Memory(), Guardrails(redact=[PersonalData()])],
)
plain = Agent(ScriptedModel(["ok"]), middleware=[Memory()])
SAID = "I prefer zyzzyva. My email is wombat@example.com"


async def rows(journal):
    tables = (*erase.BY_USER, "memory_vectors")
    return {table for table in tables if await journal.db.execute(f"SELECT 1 FROM {table} LIMIT 1")}


async def test_forgetting_erases_one_user_leaves_a_tombstone_and_keeps_totals(store):
    charge = [Charge("daily", ANN.id, 400, 500, 86_400)]
    async with Runtime(store) as rt:
        await rt.run(agent, SAID, user=ANN)
        kept = await rt.run(plain, "I prefer miles", user=BOB)
        await limits.reserve(rt.journal.db, "first", charge, time.time())
        counts = await rt.forget(ANN)
        assert counts.items() >= {"runs": 2, "results": 1, "memories": 2, "vault": 1}.items()
        assert [info.id for info in await rt.journal.runs()] == [kept.id] and await rt.journal.verify(kept.id)
        assert await rows(rt.journal) == {"memories"}
        assert len(await Memories(rt.journal, BOB, "agent").search("miles")) == 1
        assert await erase.forgotten(rt.journal, ANN.id) and not await erase.forgotten(rt.journal, BOB.id)
        with pytest.raises(limits.OverLimit):
            await limits.reserve(rt.journal.db, "second", charge, time.time())


async def test_the_bytes_are_gone_from_the_file_and_its_log_while_another_connection_is_open(
    sqlite_url, tmp_path
):
    def left():
        data = b"".join(path.read_bytes() for path in tmp_path.iterdir())
        return [word for word in (b"annika", b"yzzyva", b"wombat", b"quokka") if word in data]

    async with Runtime(sqlite_url) as server, Runtime(sqlite_url) as rt:
        await server.run(agent, SAID, user=ANN)
        await server.run(plain, "I prefer miles", user=BOB)
        assert len(left()) == 4
        await rt.forget(ANN)
        assert left() == []


async def test_what_was_learned_from_a_user_goes_with_them(store):
    async with Runtime(store) as rt:
        db = rt.journal.db
        await db.execute("INSERT INTO playbooks VALUES ('a', 'before', '{}')")
        for part, users in (("shared", [ANN, BOB]), ("bobs", [BOB])):
            await db.execute("INSERT INTO playbook_parts VALUES (?, 'a', '{}', ?)", part, b"")
            for user in users:
                await db.execute("INSERT INTO playbook_sources VALUES (?, ?)", user.id, part)
        assert (await rt.forget(ANN))["learned"] == 1
        assert await db.execute("SELECT id FROM playbook_parts") == [("bobs",)]
        assert await db.execute("SELECT * FROM playbook_sources") == [(BOB.id, "bobs")]
        assert await db.execute("SELECT revision FROM playbooks") != [("before",)]


async def test_each_table_that_names_a_user_is_erased(sqlite_url):
    async with Runtime(sqlite_url) as rt:
        named = await rt.journal.db.execute(
            "SELECT t.name FROM sqlite_master t, pragma_table_info(t.name) c WHERE c.name = 'user_id'"
        )
    assert {name for (name,) in named} == {"runs", *erase.BY_USER}


async def test_a_user_with_a_run_under_way_is_not_half_erased():
    asked = []
    slow = Agent(FunctionModel(lambda request: asked.append(1) or asyncio.Event().wait()))
    async with Runtime() as rt:
        await rt.start(slow, "go", user=ANN)
        await until(lambda: asked)
        with pytest.raises(UsageError, match="Cancel it first"):
            await rt.forget(ANN)


async def test_pruning_takes_whole_old_threads_and_spares_waiting_ones(store, monkeypatch):
    asker = Agent(planner=RulePlanner(lambda context: Ask("Well?")), name="asker")
    async with Runtime(store) as rt:
        await rt.run(agent, SAID, user=ANN)
        await rt.run(plain, "old", user=BOB, thread="alive", run_id="old")
        await rt.run(asker, "old", user=BOB, run_id="waiting")
        now = time.time
        monkeypatch.setattr(time, "time", lambda: now() + 40 * 86_400)
        await rt.run(plain, "new", user=BOB, thread="alive", run_id="new")

        month = timedelta(days=30)
        assert await rt.prune("30 days", dry_run=True) == {"runs": 2, "memories": 2}
        assert await rt.prune(month, memories=False) == {"runs": 2, "memories": 0}
        assert await rows(rt.journal) == {"vault", "memories"}
        assert await rt.prune(month) == {"runs": 0, "memories": 2}
        assert await rows(rt.journal) == set()
        assert {info.id for info in await rt.journal.runs()} == {"old", "new", "waiting"}
