"""What a release stored opens, whole, in every later one, and its runs go on."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from searoom import Runtime, User
from searoom.guardrails import reveal
from searoom.journal import codec, schema
from searoom.journal.copy import copy_store
from searoom.journal.erase import forgotten
from searoom.learning import Playbook, learn
from searoom.memory import Memories
from searoom.objectives import Objectives
from searoom.server import Server
from searoom.testing import assert_replays
from tests.release.make_store import CHAT, STORES, client
from tests.release.shop import ANN, BOB, OLGA, Letters, Shop

RELEASED = sorted(STORES.glob("*.db"))


def rows(path, statement):
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro&immutable=1", uri=True)) as db:
        return db.execute(statement).fetchall()


@pytest.fixture(params=RELEASED, ids=lambda path: path.stem)
def released(request):
    return request.param


@pytest.fixture
def known(released):
    return json.loads(released.with_suffix(".json").read_text())


@pytest.fixture
def shop():
    return Shop()


@pytest.fixture(params=["sqlite", "postgres"])
def urls(request, released, tmp_path):
    path = shutil.copy(released, tmp_path)
    return path, request.getfixturevalue("postgres_url") if request.param == "postgres" else path


@pytest.fixture
async def rt(urls, shop):
    path, url = urls
    async with Runtime(url, shop.agents) as runtime:
        if url != path:
            async with Runtime(path) as source:
                await source.journal.db.execute(
                    "UPDATE runs SET lease = 0"
                )  # It may have been made just now.
                await copy_store(source.journal, runtime.journal)
        yield runtime


def test_todays_format_has_a_store_with_every_table_and_every_kind_of_event():
    path = STORES / f"format-{schema.latest()}.db"
    assert path.exists(), "A new format needs a sample. Run: python -m tests.release.make_store"
    tables = rows(path, "SELECT name FROM sqlite_master WHERE type = 'table' AND sql NOT LIKE '%VIRTUAL%'")
    assert [name for (name,) in tables if not rows(path, f"SELECT 1 FROM {name} LIMIT 1")] == []
    assert {kind for (kind,) in rows(path, "SELECT kind FROM events")} == set(codec.EVENTS)


def test_a_released_migration_is_never_edited(released):
    with closing(sqlite3.connect(":memory:")) as db:
        [(version,)] = rows(released, "PRAGMA user_version")
        later = list(schema.statements(version, "sqlite"))
        everything = list(schema.statements(0, "sqlite"))
        for statement in everything[: len(everything) - len(later)]:
            db.execute(statement)
        listing = "SELECT name, sql FROM sqlite_master WHERE name NOT LIKE 'memory_words%' ORDER BY name"
        assert db.execute(listing).fetchall() == rows(released, listing)


async def test_every_run_verifies_and_reads_as_it_was_stored(rt, released, known):
    stored = rows(released, "SELECT id, events.seq, kind, body FROM events JOIN runs ON key = run")
    assert len(await rt.journal.runs()) == len(known["runs"])
    for run_id, (status, length, head) in known["runs"].items():
        run, events = await rt.get(run_id), await rt.events(run_id)
        assert (run.status, len(events), await rt.verify(run_id)) == (status, length, head)
        assert run.id in run.explain()
        read = [(run_id, each.seq, each.kind, codec.encode(each)) for each in events]
        assert read == sorted(row for row in stored if row[0] == run_id)
    done = await rt.get("done")
    assert (done.output, done.user, done.labels) == ("Refunded 10.", ANN, {"channel": "web"})
    assert done.outcomes == {"resolved": 1} and done.calls[0].checked.rules == ("small",)
    assert (await rt.get("answered")).output == {"heard": "Order 17 é 🙂"}


async def test_ended_runs_replay(rt):
    for run_id in ("done", "undone", "denied", "dry", "rejected", "answered", "refused"):
        assert await rt.replay(run_id) is None


def test_a_recording_replays(released, shop):
    assert_replays(shop.agent, released.with_suffix(".jsonl"))


async def test_waiting_runs_go_on_and_repeat_nothing(rt, shop):
    waiting = {each.run_id: each for each in await rt.pending()}
    assert {run_id: each.kind for run_id, each in waiting.items()} == {
        "waiting": "approval",
        "child": "approval",
        "doubt": "in_doubt",
        "flow": "question",
        "ask": "question",
        "escalate": "escalation",
    }
    await rt.approve(waiting["waiting"].id, by=BOB)
    await rt.approve(waiting["child"].id, by=BOB)
    await rt.settle(waiting["doubt"].id, happened=False, by=OLGA)
    await rt.answer(waiting["flow"].id, "6", by=ANN)
    await rt.answer(waiting["ask"].id, "17", by=ANN)
    await rt.answer(waiting["escalate"].id, "Sorted.", by=OLGA)
    outputs = {
        run_id: (await rt.resume(run_id)).output for run_id in [*waiting, "approved", "failed", "queued"]
    }

    for run_id, amount in {"waiting": 150, "child": 190, "approved": 160}.items():
        assert outputs.pop(run_id).startswith(f"Refunded {amount}.")
    assert outputs == {
        "doubt": "Sent.",
        "flow": "Hello. Refunded 6.",
        "ask": {"heard": "17"},
        "escalate": {"heard": "Sorted."},
        "failed": "Are you there?",
        "queued": "7",
    }
    refunds = [("refund", amount) for amount in (150, 190, 6, 160)]
    assert sorted(shop.effects) == sorted([*refunds, ("mail", "ann@example.com")])


async def test_a_write_that_was_killed_runs_again_under_its_key_and_its_mail_is_read(rt, shop, known):
    run = await rt.resume("killed", force=True)
    assert run.status == "done" and shop.effects == [("wire", known["key"])]
    assert [each.text for each in await rt.events("killed") if each.kind == "steered"] == [
        "Use the usual account."
    ]


async def test_limits_and_undos_remember(rt, shop):
    run = await rt.run(shop.agent, "refund amount=990", user=ANN, thread="chat")
    await rt.approve(run.pending[0].id, by=BOB)
    assert "30 is used" in (await rt.resume(run.id)).output
    await rt.undo("undone", by=OLGA)
    await rt.undo("done", by=OLGA)
    assert shop.effects == [("taken back", 10)]


async def test_the_vault_results_memories_and_tombstones_are_there(rt, shop):
    assert await reveal(rt.journal, ANN, "[EMAIL_1]") == "ann@example.com"
    [(result, length)] = await rt.journal.db.execute("SELECT id, length FROM results WHERE part = 0")
    message = f"read_stored_result id={result} offset={length - 8}"
    assert "The end." in (await rt.run(shop.agent, message, user=ANN, thread="reports")).output

    assert await Memories(rt.journal, ANN, "friend", embedder=Letters()).reindex() == 0
    for embedder, query in ((None, "annual fees"), (Letters(), "xannualfeewantnever")):
        found = await Memories(rt.journal, ANN, "friend", embedder=embedder).search(query)
        assert [each.text for each in found] == ["I never want an annual fee"]
    assert "annual fee" in (await rt.run(shop.friend, "A card?", user=ANN)).output
    await rt.run(shop.forgetful, "Hello.", user=ANN)
    assert ("summarised", "I live in Oslo.") in shop.effects
    assert await forgotten(rt.journal, "gone")


async def test_what_was_learned_is_still_served(rt, shop):
    runs = [
        await rt.run(shop.router, f"my card is lost {n}", run_id=f"new{n}", user=User("cy"))
        for n in range(10)
    ]
    assert {run.output for run in runs} == {"cards"} and any(run.usage.model_calls == 0 for run in runs)
    assert "Be brief." in "".join(await Playbook(rt, "pupil").show(2))
    assert "revert 95%" in "".join(await Playbook(rt, "responder").show(2))
    for agent in (shop.router, shop.pupil, shop.responder):
        assert (await rt.run(agent, "Hi")).status == "done"
        await learn(rt, agent)


async def test_an_objective_goes_on_from_its_state(rt, shop):
    objectives = Objectives(rt, [shop.objective])
    assert await objectives.send("ticket", {}, id="T-1") == []
    assert [run.output for run in await objectives.tick()] == [2]
    assert (await objectives.get("inbox")).value == 1


async def test_a_token_still_signs_in_and_a_chat_goes_on_in_its_thread(rt, shop, known):
    [first] = [each for each in await rt.runs(text="stock") if each.status == "done"]
    messages = [
        *CHAT,
        {"role": "assistant", "content": known["chat"]},
        {"role": "user", "content": "Thanks."},
    ]
    async with Server([shop.agent], rt.journal) as server, client(server, known["token"]) as http:
        reply = await http.post("/v1/chat/completions", json={"model": "shop", "messages": messages})
    assert reply.status_code == 200 and len(await rt.runs(thread=first.thread, user="ann")) == 2
