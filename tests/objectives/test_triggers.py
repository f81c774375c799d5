from datetime import datetime
from itertools import islice
from zoneinfo import ZoneInfo

import pytest

from searoom import SearoomError
from searoom.objectives import Cron, Every, On

OSLO = ZoneInfo("Europe/Oslo")


def at(text):
    return datetime.fromisoformat(text).timestamp()


def ticks(schedule, start, count):
    found = islice(schedule._after(at(start)), count)
    return [datetime.fromtimestamp(each, OSLO).strftime("%d %H:%M%z") for each in found]


def test_a_time_that_the_clocks_skip_runs_when_they_have_changed():
    nightly = Cron("30 2 * * *", zone="Europe/Oslo")
    assert ticks(nightly, "2026-03-28T00:00Z", 3) == ["28 02:30+0100", "29 03:00+0200", "30 02:30+0200"]


def test_a_time_that_comes_twice_runs_once_wherever_the_process_starts():
    nightly = Cron("30 2 * * *", zone="Europe/Oslo")
    assert ticks(nightly, "2026-10-24T12:00Z", 2) == ["25 02:30+0200", "26 02:30+0100"]
    assert ticks(nightly, "2026-10-25T02:10+01:00", 1) == ["26 02:30+0100"]


def test_an_hourly_schedule_keeps_to_real_hours():
    hourly = Cron("0 * * * *", zone="Europe/Oslo")
    assert ticks(hourly, "2026-10-25T01:30+02:00", 3) == ["25 02:00+0200", "25 02:00+0100", "25 03:00+0100"]


def test_years_of_missed_minutes_come_to_the_latest_hundred():
    now = at("2026-06-01T12:00:30Z")
    assert Cron("* * * * *")._due(0, now) == now - 30
    assert Cron("* * * * *", missed="all")._due(0, now) == now - 30 - 99 * 60


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: Cron("0 9 * *"), "five fields"),
        (lambda: Cron("0 25 * * *"), "hour"),
        (lambda: Cron("0 0 30 2 *"), "not usable"),
        (lambda: Cron("0 9 * * *", zone="Europe/Olso"), 'Did you mean "Europe/Oslo"'),
        (lambda: Cron("0 9 * * *", missed="lastest"), 'Did you mean "latest"'),
        (lambda: Every("soon"), "interval"),
        (lambda: Every(0.5), "whole number"),
        (lambda: On("a/b"), "not usable"),
    ],
)
def test_a_bad_trigger_is_refused(make, words):
    with pytest.raises(SearoomError, match=words):
        make()
