import shutil
import sqlite3
from contextlib import closing

import pytest

from searoom import Agent, Runtime, SearoomError
from searoom.core.errors import StoreError
from searoom.journal import schema
from searoom.testing import ScriptedModel

agent = Agent(ScriptedModel(["hello"]))


@pytest.fixture
async def path(tmp_path):
    await agent.run("hi", store=tmp_path / "runs.db", run_id="r")
    return tmp_path / "runs.db"


def sql(path, statement):
    with closing(sqlite3.connect(path)) as db, db:
        return db.execute(statement).fetchall()


@pytest.mark.parametrize(
    ("tampering", "finding"),
    [
        ("UPDATE events SET body = replace(body, 'hello', 'jello') WHERE seq = 4", "event 4 was altered"),
        ("UPDATE events SET at = at + 1 WHERE seq = 2", "event 2 was altered"),
        ("UPDATE events SET at = 'noon', body = x'ff' WHERE seq = 2", "event 2 was altered"),
        ("DELETE FROM events WHERE seq = 1", "event 1 was removed"),
        ("DELETE FROM events WHERE seq = 3", "event 3 was removed"),
        ("DELETE FROM events WHERE seq = 5", "event 5 was removed"),
        ("DELETE FROM events", "event 1 was removed"),
        ("UPDATE runs SET user_id = 'bob'", "does not match its events"),
        ("UPDATE runs SET status = 'failed'", "does not match its events"),
    ],
)
async def test_verify_finds_tampering(path, tampering, finding):
    sql(path, tampering)
    async with Runtime(path) as rt:
        with pytest.raises(StoreError, match=finding):
            await rt.journal.verify("r")


async def refused_and_untouched(path, message):
    before = path.read_bytes()
    with pytest.raises(StoreError, match=message):
        await agent.run("again", store=path)
    assert path.read_bytes() == before
    assert [each.name for each in path.parent.iterdir()] == [path.name]


async def test_a_store_from_a_newer_version_is_refused(path):
    sql(path, "PRAGMA user_version = 9999")
    await refused_and_untouched(path, "newer Searoom.*Upgrade")


@pytest.mark.parametrize("damage", [lambda data: b"not a database" * 99, lambda data: data[: len(data) // 2]])
async def test_a_corrupt_store_is_refused(path, damage):
    path.write_bytes(damage(path.read_bytes()))
    await refused_and_untouched(path, "corrupt.*backup")


async def test_another_program_s_database_is_refused(tmp_path):
    sql(tmp_path / "shop.db", "CREATE TABLE orders (id)")
    await refused_and_untouched(tmp_path / "shop.db", "other program")


@pytest.fixture
def migrations(tmp_path, monkeypatch):
    monkeypatch.setattr(schema, "FOLDER", shutil.copytree(schema.FOLDER, tmp_path / "migrations"))
    return schema.FOLDER


async def test_an_older_store_is_migrated_and_keeps_its_runs(path, migrations):
    (migrations / "900_more.sql").write_text(
        "-- A comment; with a semicolon.\nCREATE TABLE more (\n    n BIGINT\n);\n"
    )
    (migrations / "900_more.postgresql.sql").write_text("NOT FOR SQLITE;\n")
    async with Runtime(path) as rt:
        assert (await rt.get("r")).output == "hello"
    assert (sql(path, "PRAGMA user_version"), sql(path, "SELECT * FROM more")) == ([(900,)], [])


async def test_a_migration_that_fails_changes_nothing(path, migrations):
    version = sql(path, "PRAGMA user_version")
    (migrations / "900_bad.sql").write_text("DELETE FROM events;\nNONSENSE;\n")
    with pytest.raises(StoreError):
        await agent.run("again", store=path)
    assert (sql(path, "PRAGMA user_version"), sql(path, "SELECT count(*) FROM events")) == (version, [(5,)])


@pytest.mark.parametrize(
    "url", ["sqlite:///deep/er/a.db", "sqlite+aiosqlite:///deep/er/a.db", "deep/er/a.db"]
)
async def test_urls_are_spelled_as_in_sqlalchemy(url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    await agent.run("hi", store=url)
    assert (tmp_path / "deep/er/a.db").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    "url", ["sqlite://a.db", "mysql://ann:hunter2hunter2@db/x", "sqlite:///.", "sqlite:///a.db?timeout=5"]
)
async def test_a_bad_url_says_what_to_write(url):
    with pytest.raises(SearoomError, match="sqlite:///|Name a file|End it at") as raised:
        await agent.run("hi", store=url)
    assert "hunter2" not in str(raised.value)
