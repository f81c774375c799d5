"""Tables of tasks, as they come from a spreadsheet."""

from datetime import date

import pytest

from searoom import UsageError
from searoom.examples.projects.manager import open_board
from searoom.examples.projects.reading import read
from searoom.examples.projects.team import read_team


@pytest.fixture
def tasks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def of(text):
        (path := tmp_path / "tasks.csv").write_text(text)
        board = open_board(requirement=path)
        return read([board.read_requirement()], read_team(board.team), date(2027, 3, 1)).by_rules().tasks

    return of


@pytest.mark.parametrize(
    ("heading", "cell", "days"),
    [
        *((each, "16", 2) for each in ("Estimate (hrs)", "Estimate (h)", "Estimate (Hours)", "Effort [h]")),
        *((each, "16", 2) for each in ("Hrs", "Estimated hours", "effort_in_hours", "Effort (man-hours)")),
        *((each, "16", 16) for each in ("Estimate", "Days (est.)", "Duration (working days)", "Effort (d)")),
        ("Estimate (wks)", "2", 10),
        ("Estimate (months)", "1", 20),
        ("Estimate (points)", "3 days", 3),
    ],
)
def test_an_estimate_is_in_its_headings_unit(tasks, heading, cell, days):
    assert tasks(f"Task,{heading}\nBuild it,{cell}")[0].days == days


@pytest.mark.parametrize(
    "heading", ["Estimate (points)", "Effort (min)", "Days (hrs)", "Duration (calendar days)", "Effort (%)"]
)
def test_an_unknown_unit_is_refused(tasks, heading):
    with pytest.raises(UsageError, match="unit.*hours, days, weeks or months"):
        tasks(f"Task,{heading}\nBuild it,16")


def test_a_line_above_the_header_is_passed_over(tasks):
    assert [each.days for each in tasks("Title,Shop\nTask,Estimate (h)\nBuild it,16")] == [2]


@pytest.mark.parametrize(
    "title",
    [
        "Export data (CSV)",
        "Refund orders in 14 days",
        "Show warning before delete",
        "Log out after 30 minutes",
        "Then add a trial (14 days)",
        "Mention @here, by 12 March",
        "Deadline reminders for 2027",
        "Out of scope: banner",
        "Import a|b files",
        "Summary",
    ],
)
def test_a_title_is_only_a_title(tasks, title):
    found = tasks(
        f'Task,Days,Skill,Depends on,Owner\nDelete account,3,,,\n"{title}",2,backend,,\nShip,1,,"{title}",'
    )
    assert [(each.title, each.days, each.after, each.due) for each in found] == [
        ("Delete account", 3, [], None),
        (title, 2, [], None),
        ("Ship", 1, ["T2"], None),
    ]
    assert found[1].skill == "backend"


def test_a_row_that_has_the_words_of_a_header_is_still_a_row(tasks):
    assert [each.id for each in tasks("Task,Days,Status\nSummary,2,Done\nShip,1,Open")] == ["T2"]


def test_a_title_may_end_with_the_estimate_that_no_column_gives(tasks):
    [task] = tasks("Task,Owner\nExport data (CSV) (3 days),Ben")
    assert (task.title, task.days, task.person) == ("Export data (CSV)", 3, "Ben")
