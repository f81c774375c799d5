import json
from datetime import date

import pytest

from searoom import UsageError
from searoom.examples.projects.manager import HERE
from searoom.examples.projects.reading import read
from searoom.examples.projects.team import read_team

TODAY = date(2027, 3, 1)
ANN = {
    "name": "Ann Lee",
    "skills": ["design", "qa"],
    "days": [0, 1, 2],
    "percent": 50,
    "off": [(date(2027, 3, 15), date(2027, 3, 16)), (date(2027, 4, 20), date(2027, 4, 20))],
}


def project(text):
    return read([text], read_team(HERE / "team.csv"), TODAY).by_rules()


def brief(text):
    return [(task.title, task.days, task.skill, " ".join(task.after)) for task in project(text).tasks]


@pytest.mark.parametrize(
    "text",
    [
        "Design the page (2 days, design). Build the API (1 week, backend), after the page.",
        "Design the page in two days, then build the API in a week.",
        "Design the page. It takes 2 days. Build the API. Estimate: 5 days. Depends on the page.",
        "- Design the page\n  - 2d\n- Build the API\n  - Effort: 1 week\n  - Skill: backend\n  - After: 1",
        "Plan the shop: design the page (2 days), and build the API (5 days, after the page)",
        "Design the page, which takes 2 days. Build the API in 5 days, after them.",
        "design the page (2d). Then build the API: 5 days.",
        "First design the page, 16 hours; after that build the API, about 4-5 days",
        "Design the page (2 days) before the API. Build the API takes 5 days.",
        "Design the page (2 days). Once the design is done, build the API (5 days).",
        "# Plan\r\n\r\n7) Design the page [2d] [Design]\r\n8) **Build the API** - 1w - depends on #7\r\n",
        "- [ ] Design the page (1,5 days)\n- [x] Buy a domain\n- [ ] Build the\n  API (5 days; after T1)",
        "design the page 2 days\nbuild the API 5 days after design",
        "| Task | Estimate |\n|--|--|\n| Design the page | 2 days |\n| Build the API | 5 days | after 1 |",
        "• Design the page (2 days)\n• Build the API (5 days, after 1)\n\nOut of scope:\n• Build an app",
        "| # | Task | Days | Skill | Depends on | Notes |\n|-|-|-|-|-|-|\n"
        "| 7 | Design the page | 2 | | - | qa |\n| 8 | Build the API | 5 | backend | 7 | |\n| Total | | 7 |",
        "Task | Effort (hours) | After | Status\n\nDesign the page | 16 | |\n\nBuy a domain | 1 | | Done\n\n"
        "Build the API | 40 | Design the page | Open",
        "Goals\n-----\n- Sell more\n## Tasks\n- Design the page (2 days)\n  - Must work on a phone\n"
        "- Server\n\t- Build the API (5 days, after the page)\n- Is XML needed?\n```\n- key: value\n```",
        "```\n- Design the page (2 days)\n- Build the API (5 days, after 1)\n```",
    ],
)
def test_the_same_work_reads_the_same_however_it_is_written(text):
    assert brief(text) == [("Design the page", 2, "design", ""), ("Build the API", 5, "backend", "T1")]


TABLE = "| ID | Task | Days | Depends on | Status |\n"


@pytest.mark.parametrize(
    ("text", "tasks"),
    [
        (
            "- [x] API (3d)\n- UI (2d)\n- Docs (1d)\n- Test (1d, after T2)",
            ["T2 UI", "T3 Docs", "T4 Test < T2"],
        ),
        (
            "- T3: UI (2d)\n- T2: Docs (1d, after T3)\n- Test (1d, after T2)",
            ["T3 UI", "T2 Docs < T3", "T4 Test < T2"],
        ),
        (
            f"{TABLE}| T10 | API | 3 |\n| T2 | UI | 2 | T10 |\n| T1 | Test | 1 | T2 |",
            ["T10 API", "T2 UI < T10", "T1 Test < T2"],
        ),
        (f"{TABLE}| WEB-7 | API | 3 |\n| WEB-8 | UI | 2 | WEB-7 |", ["T1 API", "T2 UI < T1"]),
        (
            f"{TABLE}| A | API | 3 |\n| 1.2 | UI | 2 | A |\n| C | Test | 1 | 1.2 |",
            ["T1 API", "T2 UI < T1", "T3 Test < T2"],
        ),
        (f"{TABLE}| 1 | API | 3 |\n| 2 | UI | 2 | | Cancelled |\n| 3 | Docs | 1 | | Closed |", ["T1 API"]),
        (
            "# A\n1. API (3d)\n2. UI (2d, after 1)\n# B\n1. Docs (1d)\n2. Test (1d, after 1)",
            ["T1 API", "T2 UI < T1", "T3 Docs", "T4 Test < T3"],
        ),
        (f"{TABLE}| T1 | API | 3 | | Done |\n| T2 | UI | 2 | T1 |", ["T2 UI"]),
        ("- [x] API (3d)\n  - endpoints\n  - owner: Ben\n- UI", ["T2 UI"]),
        (
            "1. Build API (3 days, backend)\n1. Deploy (1 day, ops) after 1\n1. Announce (1 day) after 2",
            ["T1 Build API", "T2 Deploy < T1", "T3 Announce < T2"],
        ),
        (
            "1) [x] API (3d)\n\n1) UI (2d)\n   - In blue\n\n1) Docs (1d)\n\n1) Test (1d, after 1-2)",
            ["T2 UI", "T3 Docs", "T4 Test < T2"],
        ),
        (
            "# A\n1. API (3d)\n1. UI (2d, after 1)\n# B\n1. Docs (1d)\n1. Test (1d, after 1)",
            ["T1 API", "T2 UI < T1", "T3 Docs", "T4 Test < T3"],
        ),
        ("# A\n1. API (3d)\n# B\n1. [x] Docs (1d)\n2. Test (1d, after 1)", ["T1 API", "T3 Test"]),
        ("First gather input (2d). Next sort it (3d).", ["T1 Gather input", "T2 Sort it < T1"]),
        ("- UI (2d)\n- Docs (1d), not before the UI", ["T1 UI", "T2 Docs < T1"]),
        ("- UI (2d)\n- Docs (1d), not after the UI", ["T1 UI", "T2 Docs, not after the UI"]),
        (
            "- UI (1d) before 12 March\n- API (1d) after 12 March",
            ["T1 UI before 12 March", "T2 API after 12 March"],
        ),
        (
            "- First aid kit (1d)\n- Next steps page (1d)\n- Next.js upgrade (1d)\n- Plan review: legal (1d)",
            ["T1 First aid kit", "T2 Next steps page", "T3 Next.js upgrade", "T4 Plan review: legal"],
        ),
        ("- API (3 days):\n  - endpoints\n  - auth\n- UI (2 days)", ["T1 API", "T2 UI"]),
        ("# Out of scope\n## Mobile\n- App (9 days)\n# Tasks\n- API (3 days)", ["T1 API"]),
        ("**Out of scope**\n- App (9 days)\n\n**Tasks**\n- API (3 days)", ["T1 API"]),
        ("- API (3 days)\n- ~~UI (2 days)~~\nOut of scope: an app (9 days)", ["T1 API"]),
        ("Build the API. We don't need a logo.", ["T1 Build the API"]),
        ("T2 takes 5 days. T1 should be done tomorrow.", []),
    ],
)
def test_tasks_and_their_order_are_those_that_the_writer_meant(text, tasks):
    found = project(text).tasks
    assert [" < ".join([f"{each.id} {each.title}", *each.after]) for each in found] == tasks


def test_a_heading_that_gives_an_estimate_or_an_order_is_listed_as_not_read():
    notes = project("## Build the API (3 days)\n- a form\nPhase 2 (after phase 1):\n- UI").assumptions
    assert 'Read only as a heading: "## Build the API (3 days)"' in notes
    assert 'Read only as a heading: "Phase 2 (after phase 1):"' in notes


def test_a_date_under_an_item_is_that_items_and_working_days_skip_weekends():
    found = project(
        "- API (3 business days)\n  - Due: 4 March\n- UI (2 days)\n\nDeadline: in 10 working days"
    )
    assert [(each.days, each.due) for each in found.tasks] == [(3, date(2027, 3, 4)), (2, None)]
    assert found.deadline == date(2027, 3, 12)


def test_a_slash_between_spaces_separates_skills(tmp_path):
    (path := tmp_path / "team.csv").write_text("name,skills\nBo,Design / UI/UX\n")
    assert read_team(path).skills == ["design", "ui/ux"]


def test_numbers_and_words_of_the_title_are_not_taken_for_estimates_or_order():
    found = project("- Keep logs for 30 days\n- Add a 14-day trial (3 days)\n- Send a mail after checkout")
    assert [(task.title, task.days, task.after) for task in found.tasks] == [
        ("Keep logs for 30 days", 2, []),
        ("Add a 14-day trial", 3, []),
        ("Send a mail after checkout", 2, []),
    ]
    assert 'T3: "after checkout" names no other task, so it sets no order.' in found.assumptions


def test_every_guess_is_stated():
    found = project(
        "We sell tea.\n- Build the menu page\n- Taste it (4 hours), after the menu\nDue in 2 weeks"
    )
    assert found.assumptions == [
        'Work starts today, 2027-03-01. Say "Start: DATE" for another day.',
        "T1 has no estimate, so it gets 2 days.",
        'T1 names no skill, so it gets frontend, from the word "page".',
        "T2 names no skill, so anyone may do it.",
        'Not read as a task: "We sell tea"',
        '"Due in 2 weeks" is read as 2027-03-14.',
        'T2: "4 hours" counts as 1 working day.',
        'T2: "the menu" is read as T1.',
    ]


def test_people_dates_and_lists_of_earlier_tasks_are_read():
    found = project(
        "Deadline: April 2, 2027\nStart: 8 March\n- Draw a map @carla\n- Order paper by 12 March (1 day)\n"
        "- Print it (Ben), after the map, the paper and 4\n- Due diligence"
    )
    assert (found.start, found.deadline) == (date(2027, 3, 8), date(2027, 4, 2))
    assert [(task.person, task.due, task.after) for task in found.tasks] == [
        ("Carla", None, []),
        (None, date(2027, 3, 12), []),
        ("Ben", None, ["T1", "T2", "T4"]),
        (None, None, []),
    ]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Deadline: 03/04/2027", "either of two months"),
        ("Deadline: end of Q2", "not a date"),
        ("Start: 2027-02-30", "not a date"),
        ("Deadline: 2027-04-01. Deadline: 2027-05-01.", "Keep one"),
        ("Build it (900 days)", "up to 60 days"),
        ("Build it (0 days)", "up to 60 days"),
        ("Design it 2 days, build it 3 days", "one task a line"),
        ("Task | Days\nBuild it | #REF!", "not an estimate"),
        ("Task | Due\nBuild it | 46465", "not a date"),
        ("Task | Days\n- | 3", "names no task"),
        ("1. API\n2. UI\n2. Docs\n- Test, after 2", "could mean T2 or T3"),
        ("Build it @zed", "The team is Asha"),
        ("Build it (design, qa)", "a task for each skill"),
        ("- Build it\n" * 61, "up to 60 tasks"),
        ("build it\n" * 5000, "1,000 characters"),
        ("x" * 50_001, "over 50,000 characters"),
    ],
    ids=lambda value: value[:20],
)
def test_what_cannot_be_read_safely_is_refused(text, words):
    with pytest.raises(UsageError, match=words):
        project(text)


@pytest.mark.parametrize(
    ("last", "after"),
    [
        ("4. Launch, after 1-3", "T1 T2 T3"),
        ("4. Launch (after T2 to T3)", "T2 T3"),
        ("4. Launch, requires 1 and 2", "T1 T2"),
        ("4. Launch (needs T3)", "T3"),
        ("4. Launch\n\nThe launch must come after the logo.", "T1"),
        ("4. Launch\n\nThe guide has to be done before the launch.", "T3"),
    ],
)
def test_an_order_is_read_however_it_is_put(last, after):
    tasks = brief(f"1. Logo\n2. Page\n3. Guide\n{last}")
    assert (len(tasks), tasks[3][0], tasks[3][3]) == (4, "Launch", after)


def test_a_sentence_that_only_orders_tasks_is_no_task():
    tasks = brief("Build the page. Design the logo. The page must come after the logo.")
    assert [(title, after) for title, _, _, after in tasks] == [
        ("Build the page", "T2"),
        ("Design the logo", ""),
    ]
    assert brief("- Rack it, needs 2 servers")[0][0] == "Rack it, needs 2 servers"


def test_weeks_and_days_add_up():
    assert [each[:2] for each in brief("- Page (1 week 2 days)\n- API, 2w and 1d")] == [
        ("Page", 7),
        ("API", 11),
    ]


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("- Ship the page by next Friday", 'T1: "by next Friday" is no exact date'),
        ("- Ship the page, due end of March", 'T1: "due end of March" is no exact date'),
        ("- Logo\n- Page, after 1-99", 'T2: "after 1-99" names no other task'),
        ("- Delete accounts in 30 days", 'T1: "in 30 days" is read as its estimate.'),
    ],
)
def test_words_that_could_be_misread_are_named(text, note):
    assert any(each.startswith(note) for each in project(text).assumptions)


@pytest.mark.parametrize(
    ("details", "title", "skill"),
    [
        ("(3 days, machine learning)", "", "machine learning"),
        ("(Machine Learning, 3 days)", "", "machine learning"),
        ("[3d; needs natural language processing]", "", "natural language processing"),
        *((f"(3 days, {each})", "", each) for each in ("rust", "ui/ux", "node.js", ".net", "3d modelling")),
        ("(3 days, high priority, backend)", ", high priority", "backend"),
        ("(CSV) (3 days, backend)", ", CSV", "backend"),
        ("(3 days, if time allows)", ", if time allows", None),
        ("(second version) (3 days)", ", second version", None),
    ],
)
def test_a_skill_that_nobody_has_is_still_the_tasks_skill(details, title, skill):
    assert brief(f"Train the ranker {details}.") == [(f"Train the ranker{title}", 3, skill, "")]


def test_a_task_for_two_people_is_refused():
    with pytest.raises(UsageError, match="T1 names Asha and Ben. Write a task for each person"):
        project("- Build the page @Asha @Ben")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "t.csv",
            'name,skills,days,capacity,off\nAnn Lee,"design, qa",Mon-Wed,0.5,'
            "2027-03-15..2027-03-16;2027-04-20",
        ),
        (
            "t.csv",
            "\ufeffOur team\r\n\r\nName;Skills;Working Days;FTE;Vacation\r\n"
            "Ann Lee;Design | QA;mon tue wednesday;0,5;15.03.2027 - 16.03.2027, 20 Apr 2027\r\n",
        ),
        (
            "t.csv",
            "Name,Skills,Days,Hours per week,Leave\nAnn Lee,design;qa,Mon-Wed,12,"
            "2027-03-15..2027-03-16;2027-04-20",
        ),
        (
            "t.yaml",
            "team:\n  Ann Lee: {skills: [design, qa], days: Mon to Wed, capacity: 50%,"
            " off: [2027-03-15 to 2027-03-16]}\n  everyone: {days_off: [2027-04-20]}",
        ),
        (
            "t.json",
            json.dumps(
                [
                    {
                        "name": "Ann Lee",
                        "skills": ["design", "qa"],
                        "workingDays": ["Mon", "Tue", "Wed"],
                        "capacity": 0.5,
                        "daysOff": ["2027-03-15 to 2027-03-16", "2027-04-20"],
                    }
                ]
            ),
        ),
    ],
    ids=["csv", "spreadsheet", "hours", "yaml", "json"],
)
def test_a_team_reads_the_same_in_each_format(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    team = read_team(tmp_path / name)
    assert ([each.model_dump() for each in team.people.values()], team.unread) == ([ANN], [])


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("Ann,qa,Mon-Fri,40,", 'line 2: the capacity "40"'),
        ("Ann,qa,Mon-Fri,0%,", "from 10% to 100%"),
        ("Ann,qa,Mon-Fri,none,", "from 10% to 100%"),
        ("Ann,qa,4,,", "does not name working days"),
        ("Ann,qa,T,,", "does not name working days"),
        ("Ann,qa,,,03/04/2027", "either of two months"),
        ("Ann,qa,,,4 March", "needs a year"),
        ("Ann,qa,,,Easter", "not a day off"),
        ("Ann,qa,,,2027-03-05 to 2027-03-01", "must run forwards"),
        ("Ann,qa,,,\nann,ops,,,", "listed twice"),
        (",qa,,,", '"name"'),
        ("Ann,,,,", "nobody with a skill"),
        ("\n".join(f"P{n},qa,,," for n in range(31)), "more than 30 people"),
    ],
    ids=lambda value: value[:25],
)
def test_a_bad_team_file_is_refused_with_the_place_and_the_fix(tmp_path, row, words):
    (tmp_path / "t.csv").write_text(f"name,skills,days,capacity,off\n{row}\n")
    with pytest.raises(UsageError, match=words):
        read_team(tmp_path / "t.csv")


def test_a_column_that_is_not_read_is_named_in_the_plan(tmp_path):
    (tmp_path / "t.csv").write_text("name,skills,away\nAnn,qa,2027-03-01\n")
    found = read(["Test it"], read_team(tmp_path / "t.csv"), TODAY).by_rules()
    assert "Not read in the team file: away." in found.assumptions
