import asyncio
import subprocess
import sys
import uuid
from pathlib import Path

import psycopg
import pytest

from searoom import Agent, Policy, Runtime, tool
from searoom.core.errors import StoreError, StoreUnavailable, UsageError
from searoom.journal import open_journal, postgres, schema
from searoom.testing import ScriptedModel, call
from tests.services import own
from tests.support import until


@pytest.fixture(scope="module")
def server():
    """It asks a password of everyone but its owner."""
    with own("postgres") as service:
        rules = service.folder / "postgres/data/pg_hba.conf"
        rules.write_text("host all searoom 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n")
        sql(service.address, "SELECT pg_reload_conf()", "CREATE ROLE ann LOGIN PASSWORD 'right-horse'")
        yield service


def sql(url, *statements):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = [connection.execute(each) for each in statements][-1]
        return cursor.fetchall() if cursor.description else None


def new_database(server):
    name = f"db_{uuid.uuid4().hex}"
    sql(server.address, f"CREATE DATABASE {name}")
    return server.address.removesuffix("postgres") + name


def payer(paid, during=None, **settings):
    @tool(effect="write")
    async def pay(number: int) -> str:
        paid.append(number)
        if during:
            await during(number)
        return "paid"

    return Agent(
        ScriptedModel([call("pay", number=1), call("pay", number=2), "Done."]), tools=[pay], **settings
    )


def test_processes_that_start_together_migrate_once(postgres_url):
    program = (
        "import asyncio, sys, searoom.journal.postgres as p\n"
        "async def main():\n"
        "    print(flush=True); input()\n"
        "    for db in await asyncio.gather(*(p.Postgres(sys.argv[1]).open() for _ in range(3))):\n"
        "        await db.close()\n"
        "asyncio.run(main())"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    processes = [subprocess.Popen([sys.executable, "-c", program, postgres_url], **pipes) for _ in range(3)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        process.stdin.write(b"\n")
    for process in processes:
        process.communicate()
    assert [each.returncode for each in processes] == [0, 0, 0]
    assert sql(postgres_url, "SELECT version FROM searoom_format") == [(schema.latest(),)]


async def test_an_older_format_is_migrated_and_keeps_its_runs(postgres_url, tmp_path, monkeypatch):
    async with Runtime(postgres_url) as rt:
        await rt.run(payer([]), "Pay.", run_id="r")
    for path in schema.FOLDER.glob("*.sql"):
        (tmp_path / path.name).write_text(path.read_text())
    monkeypatch.setattr(schema, "FOLDER", tmp_path)
    (tmp_path / "998_good.sql").write_text("CREATE TABLE later (key {key});\n")
    (tmp_path / "999_bad.sql").write_text("CREATE TABEL oops;\n")
    with pytest.raises(StoreError, match="syntax"):
        await open_journal(postgres_url)
    assert sql(postgres_url, "SELECT to_regclass('later')") == [(None,)]
    (tmp_path / "999_bad.sql").unlink()
    async with Runtime(postgres_url) as rt:
        assert (await rt.get("r")).output == "Done."
        assert await rt.journal.db.execute("SELECT version FROM searoom_format") == [(998,)]


async def test_a_newer_format_is_refused_and_left_alone(postgres_url):
    await (await open_journal(postgres_url)).close()
    sql(postgres_url, "UPDATE searoom_format SET version = 999")
    with pytest.raises(StoreError, match="version 999, from a newer Searoom"):
        await open_journal(postgres_url)
    assert sql(postgres_url, "SELECT version FROM searoom_format") == [(999,)]


async def test_another_programs_tables_are_left_alone(postgres_url):
    sql(postgres_url, "CREATE TABLE events (title TEXT)")
    with pytest.raises(StoreError, match="another program's tables"):
        await open_journal(postgres_url)
    assert sql(postgres_url, "SELECT to_regclass('runs')") == [(None,)]


async def test_a_wrong_password_is_named_but_not_shown_or_waited_on(server):
    await (await open_journal(new_database(server))).close()
    for url in (
        server.address.replace("searoom@", "ann:wrong-horse@"),
        server.address.replace("searoom@", "ann@") + "?password=wrong-horse",
        server.address.replace("searoom@", "ann@"),
        server.address + "_missing",
    ):
        with pytest.raises(StoreError, match="refused the connection.*user, password and database") as caught:
            await open_journal(url)
        assert "horse" not in str(caught.value) and not isinstance(caught.value, StoreUnavailable)


@pytest.mark.parametrize(
    "rest", ["ann:ho@rse@127.0.0.1/db", "ann:ho/rse@127.0.0.1/db", "ann:%rse@127.0.0.1/db"]
)
async def test_an_unescaped_password_is_refused_unseen(rest):
    with pytest.raises(UsageError, match="malformed") as caught:
        await open_journal(f"postgresql://{rest}")
    assert "rse" not in str(caught.value)


@pytest.mark.parametrize("size", ["0", "-1", "many", ""])
async def test_a_pool_size_must_be_a_count(size):
    with pytest.raises(UsageError, match="pool_size"):
        await open_journal(f"postgresql://127.0.0.1/db?pool_size={size}")


async def test_with_the_server_down_nothing_starts_and_a_result_in_hand_is_kept(server, caplog):
    url, paid, stopped = new_database(server), [], []

    async def stop_the_server(number):
        if number == 1:
            await server.stop()
            stopped.append(True)

    async with Runtime(url) as rt:
        running = asyncio.ensure_future(rt.run(payer(paid, stop_the_server), "Pay."))
        try:
            await until(lambda: stopped and "cannot be reached" in caplog.text, 60)
            with pytest.raises(StoreUnavailable, match="127.0.0.1.*cannot be reached") as caught:
                await open_journal(url.replace("searoom@", "searoom:right-horse@"))
            assert "horse" not in str(caught.value)
            assert paid == [1] and not running.done()
        finally:
            await server.start()
        assert (await running).status == "done" and paid == [1, 2]


async def test_a_crash_of_the_server_in_mid_write_repeats_nothing(server):
    paid = []

    async def crash(number):
        if number == 2:
            await server.restart("immediate")

    async with Runtime(new_database(server)) as rt:
        run = await rt.run(payer(paid, crash), "Pay.")
        assert (run.status, paid) == ("done", [1, 2])
        await rt.journal.verify(run.id)


async def test_a_decision_outlives_a_crash_and_idle_connections_are_replaced(server):
    paid = []
    async with Runtime(new_database(server)) as rt:
        run = await rt.run(payer(paid, policy=Policy()), "Pay.")
        await asyncio.gather(*(rt.get(run.id) for _ in range(10)))
        await rt.approve(run.pending[0].id)
        watch = rt.journal.watch(run.id)
        await server.restart("immediate")
        await rt.resume(run.id)
        assert paid == [1]
        await asyncio.wait_for(watch.wait(3600), 60)


async def test_a_dump_restores_to_a_store_that_goes_on(server, tmp_path):
    old, new, paid = new_database(server), new_database(server), []
    agent, programs = payer(paid, policy=Policy()), Path(server.script("programs"))
    async with Runtime(old) as rt:
        run = await rt.run(agent, "Pay.")
        subprocess.run([programs / "pg_dump", "-Fc", "-f", tmp_path / "dump", old], check=True)
    subprocess.run(
        [programs / "pg_restore", "--single-transaction", "-d", new, tmp_path / "dump"], check=True
    )
    async with Runtime(new, [agent]) as rt:
        await rt.approve(run.pending[0].id)
        await rt.resume(run.id)
        assert paid == [1] and (await rt.run(agent, "Again.")).status == "waiting"


async def test_a_commit_wakes_only_those_who_watch_its_topic(postgres_url):
    ours, theirs = await open_journal(postgres_url), await open_journal(postgres_url)
    topics = [uuid.uuid4().hex + "'; é" * 3000 for _ in range(3)]
    told, rolled_back, other = map(ours.db.watch, topics)
    for watch in (told, rolled_back, other):
        await watch.wait(3600)  # Once on connecting, for what was missed before.
    with pytest.raises(ZeroDivisionError):
        async with theirs.db.transaction() as session:
            await session.announce(topics[1])
            raise ZeroDivisionError
    async with theirs.db.transaction() as session:
        await session.announce(topics[0])
    await asyncio.wait_for(told.wait(3600), 60)
    assert not rolled_back.changed.is_set() and not other.changed.is_set()
    await ours.close()
    await theirs.close()


async def test_many_runs_share_one_connection(postgres_url):
    paid, limit = [], {"id": "cap", "tools": ["pay"], "sum": "1", "max": 15, "per": "agent", "window": "1h"}
    agent = payer(paid, policy=Policy(limits=[limit], default="allow"))
    async with Runtime(postgres_url + "&pool_size=1") as rt:
        runs = await asyncio.gather(*(rt.run(agent, "Pay.") for _ in range(12)))
    assert {run.status for run in runs} == {"done"} and len(paid) == 15


async def test_an_exhausted_pool_says_so_and_recovers(postgres_url, monkeypatch):
    journal = await open_journal(postgres_url.replace("?", "?pool_size=1&"))
    async with journal.db.transaction() as session:
        await session.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
        with monkeypatch.context() as patch, pytest.raises(StoreUnavailable, match="too busy.*pool_size"):
            patch.setattr(postgres, "PATIENCE", 0.05)
            await journal.runs()
    assert await journal.runs() == []
    await journal.close()


async def test_a_frozen_process_loses_its_locks_and_its_work(postgres_url, monkeypatch):
    frozen, other = await open_journal(postgres_url), await open_journal(postgres_url)
    lock = uuid.uuid4().hex
    monkeypatch.setattr(postgres, "IDLE_SECONDS", 1)
    with pytest.raises(StoreUnavailable):
        async with frozen.db.transaction(lock) as session:
            monkeypatch.undo()
            await session.execute("INSERT INTO shares VALUES ('s', 1, 0)")
            async with other.db.transaction(lock) as second:
                assert await second.execute("SELECT * FROM shares") == []
    assert await frozen.db.execute("SELECT * FROM shares") == []
    await frozen.close()
    await other.close()
