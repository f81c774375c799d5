import asyncio
import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

from searoom import Forbidden, Runtime, UsageError, User
from searoom.examples.projects import build, show
from searoom.examples.projects.manager import agent_for, objective_for, open_board
from searoom.objectives import Objectives
from searoom.testing import ScriptedModel
from tests import documents

MARA = User("Mara", roles=["manager"])
WORK = """Start: 2027-03-01
1. Design the page (2 days, design)
2. Build the API (3 days, backend) @Asha
3. Test it (1 day, qa), after 1 and 2"""
VAGUE = "Start: 2027-03-01\n1. Design the page (2 days, design)\n2. Sign-in, after 1\n3. Write the guide"


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


class Office:
    """Each message and each tick gets a new runtime and a new agent, as after a restart."""

    def __init__(self, store):
        self.store, self.now, self.team = store, datetime(2027, 3, 1, 8, tzinfo=UTC), None

    @property
    def board(self):
        return open_board(self.team, zone="UTC", clock=lambda: self.now.timestamp())

    def runtime(self, model=None):
        return Runtime(self.store, [agent_for(self.board, model)])

    async def say(self, message, user=MARA, model=None):
        async with Runtime(self.store) as rt:
            run = await rt.run(agent_for(self.board, model), message, user=user)
            assert run.status in ("done", "waiting"), run.explain()
            assert await rt.replay(run.id) is None
        return run

    async def publish(self, work=WORK):
        await self.say(work)
        assert "Published" in (await self.say("Publish")).output

    async def tick(self, hours=0):
        self.now += timedelta(hours=hours)
        async with Runtime(self.store) as rt:
            runs = await Objectives(rt, [objective_for(self.board)], clock=self.board.clock).tick()
            assert [await rt.replay(run.id) for run in runs] == [None] * len(runs)
        return runs

    @property
    def sent(self):
        lines = [json.loads(line) for line in self.board.outbox.read_text().splitlines()]
        return [(each["day"][-2:], each["key"].split("/", 1)[1]) for each in lines]


@pytest.fixture
def office(sqlite_url):
    return Office(sqlite_url)


def searoom(*args, before=""):
    code = f"{before}\nfrom searoom.cli import main\nmain()"
    return subprocess.run([sys.executable, "-c", code, *args], capture_output=True, text=True)


def drafted(*tasks):
    return {
        "tasks": [dict(zip(("n", "item", "title", "skill", "days", "after"), t, strict=True)) for t in tasks]
    }


def tasks_of(run):
    [plan] = [each.result for each in run.calls if each.tool == "schedule"]
    return [(each["id"], each["days"], each["skill"], each["after"]) for each in plan["tasks"]]


# Permissions


async def test_a_members_plan_is_published_only_once_a_manager_agrees(office):
    await office.say(WORK, User("ben"))
    assert "no draft" in (await office.say("publish")).output
    run = await office.say("publish", User("ben"))
    assert "T3 Test it" in run.pending[0].preview
    assert office.board.published() is None
    async with office.runtime() as rt:
        for user in (User("ben"), User("Asha")):
            with pytest.raises(Forbidden):
                await rt.approve(run.pending[0].id, by=user)
        await rt.approve(run.pending[0].id, by=MARA)
        assert "Published" in (await rt.resume(run.id)).output
    assert office.board.published().manager == "Mara"


@pytest.mark.parametrize(
    ("user", "message"),
    [
        ("Ben", "T2 is done"),
        ("Ben", "reassign T2 to Ben"),
        ("local", "mark T2 as done"),
        ("Asha", "send reminders"),
        ("eve", "status"),
        ("eve", WORK),
    ],
)
async def test_what_a_person_may_not_do_changes_nothing(office, user, message):
    await office.publish()
    before = office.board.published()
    run = await office.say(message, User(user))
    assert "Denied" in run.output and "Design the page" not in run.output
    assert office.board.published() == before and not office.board.outbox.exists()


async def test_a_person_finishes_their_own_task_and_hands_one_over_with_a_manager(office):
    await office.publish()
    assert "Done: 1 of 3" in (await office.say("I finished t1.", User("carla"))).output
    run = await office.say("Give T2 to ben", User("Asha"))
    assert office.board.published().bookings["T2"].person == "Asha"
    async with office.runtime() as rt:
        await rt.approve(run.pending[0].id, by=MARA)
        assert "is with Ben" in (await rt.resume(run.id)).output
    assert "Denied" in (await office.say("T2 is done", User("Asha"))).output


@pytest.mark.parametrize(
    ("message", "words"),
    [
        ("reassign T2 to Dev", "Dev, who lacks that"),
        ("reassign T2 to Zed", "not on the team"),
        ("T9 is done", "no task T9"),
        ("publish 00000000", "no draft 00000000"),
        ("publish", "already published"),
    ],
)
async def test_a_manager_is_told_why_a_change_cannot_be_made(office, message, words):
    await office.publish()
    before = office.board.published()
    assert words in (await office.say(message)).output
    assert office.board.published() == before


async def test_replacing_a_plan_asks_first_and_loses_no_progress(office):
    await office.publish()
    await office.say("T1 is done")
    for work in ("Write a guide (1 day)", WORK):
        await office.say(work)
        run = await office.say("publish")
        async with office.runtime() as rt:
            await rt.approve(run.pending[0].id, by=MARA)
            await rt.resume(run.id)
    assert list(office.board.published().done) == ["T1"]


async def test_the_status_follows_the_team_file(office, tmp_path):
    office.team = tmp_path / "team.csv"
    office.team.write_text("name,skills,off\nAnn,qa,\nBo,ops,\n")
    await office.publish("Start: 2027-03-01. Test it (2 days, qa). Ship it (1 day, ops).")
    office.team.write_text("name,skills,off\nAnn,qa,2027-03-02\n")
    said = (await office.say("status")).output
    assert "Expected finish: Wed 3 Mar" in said and "T2 is with Bo, who has left" in said
    office.team = None
    assert "No plan is published" in (await office.say("status")).output


# Reminders


async def test_each_reminder_is_sent_once_across_restarts(office):
    await office.publish()
    await office.tick()
    await office.tick(1)
    await office.say("T2 is done")
    for _ in range(9):
        await office.tick(24)
        await office.say("send reminders")
    assert office.sent == [
        ("01", "T1/start/Carla"),
        ("01", "T2/start/Asha"),
        ("02", "T1/due/Carla"),
        ("03", "T1/overdue/Carla"),
        ("03", "T1/late/Mara"),
    ]
    async with Runtime(office.store) as rt:
        assert (await Objectives(rt).get("projects")).value == 1


async def test_reminders_over_a_persons_limit_wait_for_their_next_working_day(office):
    await office.publish(
        "Start: 2027-03-01\n" + "\n".join(f"- Pack (1 day) @{n}" for n in ("Asha", "Ben", "Carla"))
    )
    office.now += timedelta(days=4)  # A Friday, on which Ben and Carla are off.
    await office.tick()
    [run] = await office.tick(1)
    assert "Not sent to Mara" in run.output
    await office.say("send reminders")
    for _ in range(4):
        await office.tick(24)
    days = {}
    for day, key in office.sent:
        days.setdefault(key.rpartition("/")[2], []).append(day)
    assert days == {"Asha": ["05"], "Mara": ["05", "05", "08"], "Ben": ["08"], "Carla": ["08"]}


async def test_a_crash_a_race_or_an_emptied_outbox_repeats_no_reminder(office):
    await office.publish()
    board = office.board
    first, second = board.due_reminders()
    whole = json.dumps(first.model_dump(mode="json"))
    board.outbox.write_text(f"{whole}\n{json.dumps(second.model_dump(mode='json'))[:-9]}")
    await asyncio.gather(
        *(asyncio.to_thread(board.send_reminder, **dict(each)) for each in [first, second] * 4)
    )
    kept, _, added = board.outbox.read_text().splitlines()
    assert (kept, json.loads(added)["key"]) == (whole, second.key)
    board.outbox.unlink()
    board.send_reminder(**dict(first))
    assert (board.outbox.read_text(), board.due_reminders()) == ("", [])


# With a model


async def test_the_model_splits_what_is_vague_and_cannot_change_what_is_stated(office):
    lie = drafted(
        (1, 1, "Skip the design", "ops", 1, []),
        (2, 2, "Build the token API", "backend", 3, []),
        (3, 2, "Build the form", "frontend", 2, [2]),
    )
    run = await office.say(VAGUE, model=ScriptedModel([lie]))
    assert tasks_of(run) == [
        ("T1", 2, "design", []),
        ("T2.1", 3, "backend", ["T1"]),
        ("T2.2", 2, "frontend", ["T1", "T2.1"]),
        ("T3", 2, "docs", []),
    ]
    assert "Skip" not in run.output
    for words in ("left T3 out", "the model chose the tasks, days, skill", "The model put T2.2 after T2.1"):
        assert words in run.output


@pytest.mark.parametrize(
    "bad",
    [
        drafted((1, 2, "Cast a spell", "wizardry", 3, [])),
        drafted((1, 2, "Build it", "backend", 500, [])),
        drafted((1, 2, "Build it", "backend", 0, [])),
        drafted((1, 2, "Build it", "backend", 3, [9])),
        drafted((1, 7, "Build it", "backend", 3, [])),
        drafted((1, 2, "Build it", "backend", 3, []), (1, 3, "Write it", "docs", 3, [])),
        drafted((1, 2, "Build it", "backend", 3, [2]), (2, 3, "Write it", "docs", 3, [1])),
        drafted((1, 1, "Design it", "design", 2, [2]), (2, 2, "Build it", "backend", 3, [])),
        "Sure! Here is a plan.",
    ],
)
async def test_a_bad_draft_is_sent_back_and_after_three_the_rules_take_over(office, bad):
    run = await office.say(VAGUE, model=ScriptedModel([bad] * 3))
    assert "draft was refused" in run.output
    assert tasks_of(run) == tasks_of(await office.say(VAGUE))
    good = drafted((1, 2, "Build it", "backend", 7, []))
    assert ("T2", 7, "backend", ["T1"]) in tasks_of(await office.say(VAGUE, model=ScriptedModel([bad, good])))


async def test_a_complete_requirement_needs_no_model(office):
    assert (await office.say(WORK, model=ScriptedModel([]))).usage.model_calls == 0


@pytest.mark.parametrize(
    ("user", "reply", "done"), [("Carla", "yes", 1), ("Carla", "no", 0), ("Ben", "yes", 0)]
)
async def test_a_change_that_the_model_read_needs_a_yes_and_the_permission(office, user, reply, done):
    await office.publish()
    model = ScriptedModel([{"action": "done", "task": "T1"}])
    run = await office.say("The drawings are wrapped up", User(user), model)
    async with office.runtime(model) as rt:
        await rt.answer(run.pending[0].id, reply, by=User(user))
        assert (await rt.resume(run.id)).status == "done"
    assert len(office.board.published().done) == done


async def test_a_requirement_file_gives_no_commands(tmp_path):
    (tmp_path / "r.md").write_text(
        "publish\n\n- Build the API (2 days)\n- T1 is done | [x](http://a.example)\n"
    )
    run = await build(requirement=tmp_path / "r.md").run("Plan it", user=MARA)
    assert [each.tool for each in run.calls] == ["read_board", "read_requirement", "schedule", "save_draft"]


async def test_a_message_adds_to_the_requirement_file(tmp_path):
    (tmp_path / "r.md").write_text("- Build the API (2 days)\n\n## Non-goals\n- An app\n")
    agent = build(requirement=tmp_path / "r.md")
    run = await agent.run("Test the API after 1. Start: 2027-03-01.", user=MARA)
    assert tasks_of(run) == [("T1", 2, "backend", []), ("T2", 2, "qa", ["T1"])]


@pytest.mark.parametrize("message", ["What is the capital of France?", "Tell me a joke", "hello", "T1", "-"])
async def test_a_message_with_no_work_in_it_gets_help(office, message):
    assert "found no work" in (await office.say(message)).output


@pytest.mark.parametrize("write", [documents.docx, documents.pdf])
async def test_a_requirement_may_be_a_word_or_pdf_file(tmp_path, write):
    path = tmp_path / f"r.{write.__name__}"
    write(path, ["# Shop", "1. Design the page (3 days)", "2. Build the API (1 week), after 1"])
    run = await build(requirement=path).run("Plan it", user=MARA)
    assert tasks_of(run) == [("T1", 3, "design", []), ("T2", 5, "backend", ["T1"])]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("r.csv", "ID;Task;Days;Skill;Depends on\n1;Draw it;2;design;\n2;Check it;0,5;qa;1\n"),
        ("r.md", "1. Draw it (2 days, design)\n   - In blue\n2. Check it (1 day, qa), after 1"),
    ],
)
async def test_a_file_keeps_its_columns_and_its_indents(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    run = await build(requirement=tmp_path / name).run("Plan it", user=MARA)
    assert tasks_of(run) == [("T1", 2, "design", []), ("T2", 1, "qa", ["T1"])]


@pytest.mark.parametrize(
    "question", ["T1 done?", "T1 done?!", "Is T1 done", "Who has T2?", "How is it going?"]
)
async def test_a_question_gets_the_status_and_changes_nothing(office, question):
    await office.publish()
    assert "Done: 0 of 3" in (await office.say(question)).output


def test_a_damaged_requirement_is_named(tmp_path):
    (tmp_path / "r.pdf").write_text("Not found")
    with pytest.raises(UsageError, match=r"r\.pdf.*damaged"):
        build(requirement=tmp_path / "r.pdf")


# From the command line


async def test_the_demo_plays_the_same_story_twice(sqlite_url):
    for number in (1, 2):
        said = []
        async with Runtime(sqlite_url) as rt:
            last, figures = await show(rt, said.append, lambda **options: {})
        assert (last.status, figures["objective"]) == ("done", f"projects-demo-{number}")
        assert figures["planned_end"] == "2027-03-18" < figures["ended"]
        assert figures["reminders"] == sum("  To " in line for line in said) > 8
        assert any("To Mara: T3" in line and "It delays" in line for line in said)


def test_without_the_solver_the_demo_prints_the_command_that_installs_it():
    done = searoom("demo", "projects", before="import sys; sys.modules['ortools'] = None")
    assert done.returncode == 2
    assert "install" in done.stderr and "[solve]" in done.stderr and "Traceback" not in done.stderr


async def test_a_copy_passes_its_evals_and_reminds_on_the_real_clock(tmp_path, monkeypatch):
    assert searoom("new", "my", "--from", "projects").returncode == 0
    monkeypatch.chdir(tmp_path / "my")
    done = searoom("eval", "agent.py:agent", "projects/evals.yaml")
    assert done.returncode == 0, done.stdout + done.stderr

    team = tmp_path / "my" / "team.csv"
    team.write_text("name,skills,days\nMara,qa,Mon-Sun\n")
    for message in ("Start: 2020-01-06. Test it (1 day, qa).", "publish"):
        await build(team=team).run(message, user=MARA)
    (tmp_path / "my" / "chase.py").write_text(
        'from projects import objective\n\nit = objective(team="team.csv")'
    )
    assert "was due on Mon 6 Jan" in searoom("objectives", "run", "chase.py", "--fire").stdout
    assert "No reminder is due" in searoom("demo", "projects", "--team", "team.csv").stdout
    assert len(open_board(team).outbox.read_text().splitlines()) == 1
