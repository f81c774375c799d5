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
