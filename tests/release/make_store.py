"""Writes a store with every kind of record: `python -m tests.release.make_store`.

Run it once for each release that changes the format. A store that is committed is never made again.
"""

import asyncio
import json
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import httpx2

from searoom import Media, Runtime, User
from searoom.core.events import Steered, stamp
from searoom.journal import schema
from searoom.learning import learn
from searoom.memory import Memories
from searoom.objectives import Objectives
from searoom.server import Server
from searoom.testing import save_recording
from tests.release.shop import ANN, BOB, OLGA, Letters, Shop

STORES = Path(__file__).with_name("stores")
CHAT = [{"role": "user", "content": "stock"}]


async def teach(rt, shop):
    """Most of the runs that are learned from are then erased, to keep the store small."""
    for runs in (75, 20, 50):
        for number in range(runs):
            await rt.run(shop.router, f"{['my card is lost', 'borrow some money'][number % 2]} {number}")
        await learn(rt, shop.router)
    for _ in range(60):
        run = await rt.run(shop.responder, "An alert")
        await rt.record_outcome(run.id, "fixed", run.output == "revert")
    await learn(rt, shop.responder)
    await rt.prune(0)
    for number in range(8):
        await rt.run(shop.pupil, "Hi", run_id=f"pupil{number}")
        await rt.record_outcome(f"pupil{number}", "good", number % 2)
    await learn(rt, shop.pupil)


async def fill(rt, shop):
    async def run(run_id, message, agent=shop.agent, **options):
        return await rt.run(agent, message, run_id=run_id, user=ANN, **options)

    await run("done", "refund amount=10", thread="chat", labels={"channel": "web"})
    await rt.record_outcome("done", "resolved", True, by=OLGA)
    await run("undone", "refund amount=20", thread="chat")
    await rt.undo("undone", by=OLGA)
    large = await run(
        "denied", "refund amount=2000", media=[Media.of(b"\x89PNG", "image/png", "receipt.png")]
    )
    await rt.approve(large.pending[0].id, by=BOB)
    await rt.resume("denied")
    await run("dry", "refund amount=30", dry_run=True)
    await run("waiting", "refund amount=150")
    await rt.approve((await run("approved", "refund amount=170")).pending[0].id, by=BOB, args={"amount": 160})
    await rt.reject((await run("rejected", "refund amount=180")).pending[0].id, by=BOB, reason="Too much.")
    await rt.resume("rejected")
    await run("child", "clerk refund amount=190")
    await run("doubt", "mail to=ann@example.com")
    await run("failed", "Are you there?")
    await run("refused", "Open my sister's account")
    await run("large", "report", thread="reports")
    await run("long", "Audit the ledger")
    await run("flow", "A claim", shop.flow)
    for word in ("ask", "escalate", "call", "other"):
        await run(word, word, shop.desk)
    await rt.answer((await run("answered", "ask", shop.desk)).pending[0].id, "Order 17 é 🙂", by=ANN)
    await rt.resume("answered")
    await run("cancelled", "ask", shop.desk)
    await rt.steer("cancelled", "Never mind.", by=ANN)
    await rt.cancel("cancelled", by=ANN, reason="Changed my mind.")
    await rt.submit(shop.agent, "stock", run_id="queued", user=ANN)
    await run("remembered", "I never want an annual fee.", shop.friend)
    await Memories(rt.journal, ANN, "friend", embedder=Letters()).reindex()
    await run("backlog", "I live in Oslo.", shop.forgetful)
    await rt.run(shop.friend, "I prefer tea.", user=User("gone"))
    await rt.forget("gone")

    objectives = Objectives(rt, [shop.objective])
    await objectives.send("ticket", {"subject": "No sound"}, id="T-1")
    [first] = await objectives.tick()
    await rt.record_outcome(first.id, "resolved", True)
    await objectives.tick()
    await objectives.send("ticket", {"subject": "No picture"}, id="T-2")


async def serve(path, shop):
    async with Server([shop.agent], path) as server:
        token = await server.tokens.create(ANN, name="a test token")
        async with client(server, token) as http:
            reply = await http.post("/v1/chat/completions", json={"model": "shop", "messages": CHAT})
        return {"token": token, "chat": reply.json()["choices"][0]["message"]["content"]}


def client(server, token):
    return httpx2.AsyncClient(
        transport=httpx2.ASGITransport(server.app),
        base_url="http://localhost",
        headers={"authorization": f"Bearer {token}"},
    )


async def die_in_a_write(path):
    shop = Shop(faulty=True)
    async with Runtime(path) as rt:
        await rt.run(shop.agent, "wire amount=5", run_id="killed", user=ANN)


async def make(path):
    shop = Shop(faulty=True)
    async with Runtime(path, shop.agents) as rt:
        await teach(rt, shop)
    known = await serve(path, shop)
    async with Runtime(path, shop.agents) as rt:
        await fill(rt, shop)
        died = subprocess.run(
            [sys.executable, "-m", __spec__.name, path], capture_output=True, text=True, check=True
        )
        await save_recording(rt, "undone", path.with_suffix(".jsonl"))
        known["key"] = died.stdout.strip()
        await post_unread(rt)
        runs = await rt.journal.runs()
        known["runs"] = {
            info.id: [info.status, info.seq, await rt.verify(info.id)] for info in reversed(runs)
        }
    with closing(sqlite3.connect(path)) as db:
        db.executescript(
            "PRAGMA journal_mode = DELETE; PRAGMA page_size = 1024; VACUUM; PRAGMA journal_mode = WAL"
        )
    path.with_suffix(".json").write_text(json.dumps(known, indent=1) + "\n")


async def post_unread(rt):
    """As `steer` does when the run's writer is alive."""
    event = Steered("Use the usual account.", ANN.id)
    stamp(event, "killed", 0, time.time())
    assert await rt.journal.post(await rt.journal.info("killed"), event)


if __name__ == "__main__":
    if sys.argv[1:]:
        asyncio.run(die_in_a_write(sys.argv[1]))
    elif (target := STORES / f"format-{schema.latest()}.db").exists():
        sys.exit(f"{target.name} exists, and stands for a release. A new store needs a new format version.")
    else:
        STORES.mkdir(exist_ok=True)
        asyncio.run(make(target))
