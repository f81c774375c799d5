import json
from datetime import UTC, datetime

import pytest

from searoom import Runtime, SearoomError
from searoom.examples.incidents import objective, show
from searoom.examples.incidents.desk import Desk
from searoom.examples.incidents.tickets import read_tickets
from searoom.objectives import Objectives, audit
from searoom.testing import FunctionModel, ScriptedModel

CSV = """id,opened,service,subject,closed
1,2026-03-13 09:00,Checkout,Checkout is down,2026-03-13 11:00
2,2026-03-13 09:20,checkout,"Cannot connect, café closed",2026-03-13 11:30
3,2026-03-13 09:30,search,Search is slow,
4,2026-03-13 09:40,billing,Please send my invoice,
5,2026-03-14 09:00,checkout,Checkout is down again,2026-03-14 10:00
"""


async def shown(store="memory://", **options):
    async with Runtime(store) as rt:
        last, figures = await show(rt, lambda text: None, lambda **options: {}, **options)
    assert last.status == "done"
    return figures


async def test_a_restart_in_the_middle_of_a_write_opens_no_task_twice():
    figures = await shown(days=4)
    assert (figures["restarts"], figures["tasks"]) == (1, figures["faults"])
    [period] = figures["periods"]
    assert period["learning"] == period["frozen"]  # Nothing is learned so soon, and the seeds are the same.


async def test_the_users_tickets_are_grouped_and_timed(tmp_path, sqlite_url):
    (path := tmp_path / "tickets.csv").write_text(CSV)
    for name in ("incidents", "incidents-2"):
        figures = await shown(sqlite_url, tickets=str(path))
        found = [(each["tickets"], each["hours"]) for each in figures["incidents"]]
        assert found == [(["1", "2"], 2.5), (["3"], None), (["5"], 1)]
        assert (figures["objective"], figures["ungrouped"]) == (name, ["4"])


async def test_a_model_reads_what_the_rules_cannot_and_each_customer_is_told_once():
    desk = Desk()
    model = ScriptedModel(['```json\n{"symptom": "errors", "incident": "TASK-1"}\n```'])
    async with Runtime() as rt:
        objectives = Objectives(rt, [objective(model, desk=desk)], clock=lambda: 0)
        for number, subject in enumerate(["Login fails", "It says my password is a teapot"]):
            await objectives.send("ticket", {"id": f"T{number}", "service": "login", "subject": subject})
        runs = await objectives.tick()
        desk.tasks["TASK-1"].closed = 1
        await objectives.fire("incidents")
        runs += await objectives.tick()
        assert (await objectives.get("incidents")).state == {}
        assert [await rt.replay(run.id) for run in runs] == [None] * len(runs)
    assert [text for to, text in desk.messages.values() if to == "ticket T1"] == ["investigating", "resolved"]


@pytest.mark.parametrize("with_model", [True, False])
async def test_the_morning_digest_is_made_from_the_open_incidents(with_model):
    asked, now = [], [3600.0]
    model = FunctionModel(lambda request: asked.append(request) or "Login is failing.")
    async with Runtime() as rt:
        objectives = Objectives(rt, [objective(model if with_model else None)], clock=lambda: now[0])

        async def morning():
            now[0] += 86400
            [run] = [each for each in await objectives.tick() if ".ticket." not in each.id and not each.calls
                     and not each.output.startswith("Customers")]  # fmt: skip
            assert await rt.replay(run.id) is None
            return run.output

        await objectives.tick()
        assert (await morning(), asked) == ("Open incidents: 0.", [])
        await objectives.send("ticket", {"id": "T1", "service": "login", "subject": "Login fails"})
        await objectives.tick()
        listed = "Open incidents: 1. TASK-1 (login, errors)"
        assert await morning() == ("Login is failing." if with_model else listed)
    assert [(each.role, "Login fails" in each.messages[0].content) for each in asked] == [
        ("summariser", True)
    ] * with_model


@pytest.mark.parametrize("days", [0, -1, 366])
async def test_a_simulation_lasts_from_a_day_to_a_year(days):
    with pytest.raises(SearoomError, match="--days is from 1 to 365"):
        await shown(days=days)


async def test_it_is_a_bounded_system_with_agency():
    found = await audit(objective())
    assert (found.level, found.warnings) == ("system with agency", [])


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CSV.replace("\n", "\r\n"), "utf-8-sig"),
        (CSV, "cp1252"),
        ("Export\n\n" + CSV.replace(",", "\t").replace("connect\t", "connect,"), "utf-16"),
        (
            CSV.replace("id,opened,service,subject,closed", "Issue key,Created,Component,Summary,Resolved"),
            "utf-8",
        ),
        (CSV.replace("2026-03-13", "13/03/2026").replace("2026-03-14", "14/3/2026"), "utf-8"),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, text, encoding):
    (tmp_path / "clean.csv").write_text(CSV)
    (tmp_path / "saved.csv").write_bytes(text.encode(encoding))
    assert read_tickets(tmp_path / "saved.csv") == read_tickets(tmp_path / "clean.csv")


def test_json_lines_are_read(tmp_path):
    rows = [{"ID": 1, "title": "Down", "created_at": "2026-03-13T10:00:00+01:00"}] * 2
    (tmp_path / "t.jsonl").write_text("# Export\n" + "\n\n".join(map(json.dumps, rows)))
    [ticket] = read_tickets(tmp_path / "t.jsonl")
    assert (ticket.id, ticket.opened) == ("1", datetime(2026, 3, 13, 9, tzinfo=UTC).timestamp())


@pytest.mark.parametrize(
    "time",
    [
        "2026-03-13 11:00 UTC+2",
        "Fri Mar 13 2026 10:00:00 GMT+0100 (CET)",
        "09:00 13/03/2026",
        "03.13.2026 09:00 UTC",
    ],
)
def test_a_time_is_read_with_its_zone_and_its_order(tmp_path, time):
    (tmp_path / "t.csv").write_text(f"subject,opened\nDown,{time}")
    assert read_tickets(tmp_path / "t.csv")[0].opened == datetime(2026, 3, 13, 9, tzinfo=UTC).timestamp()


def test_a_trackers_nested_component_is_read_by_its_name(tmp_path):
    (tmp_path / "t.json").write_text('[{"summary": "Down", "components": [{"id": 7, "name": "Mail"}]}]')
    assert read_tickets(tmp_path / "t.json")[0].service == "Mail"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "empty"),
        ("subject,opened\nDown,2026-03-13 09:00 CST", "Give the offset"),
        ("subject,opened\nDown,Fri 03/04/2026", "day or the month first"),
        ("subject,opened\nDown,03.25.2026\nUp,03.04.2026", "day or the month first"),
        ('{"subject": {"0": "Down", "1": "Up"}}', '"subject" is not text'),
        ("a,b\n1,2", "header"),
        ("subject\n", "from 1 to"),
        ("subject,opened\nDown,03/04/2026", "day or the month first"),
        ("subject,opened\nDown,9:30", 'line 2, "9:30" is not a time'),
        ("id,subject\n1,Down\n1,Slow", "its own id"),
        ('id,subject\n1,"Down\n2,Slow\n', "line 2 is not valid CSV.*Close each quoted cell"),
        ('{"subject": "Down"}\n{"subject": ', "line 2"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(tmp_path, text, words):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(SearoomError, match=words):
        read_tickets(tmp_path / "t.csv")
