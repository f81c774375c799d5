"""The benchmarks' judges must refuse wrong answers, or their figures mean nothing."""

import pytest

from benchmarks import game24
from benchmarks.natural_plan import calendars, meetings, trips
from benchmarks.natural_plan.__main__ import compiled
from benchmarks.planbench.strips import Grounded, Task, action
from searoom.search import repair, solve

DOORS = """(define (domain doors)
  (:action open :parameters (?a) :precondition (at ?a) :effect (open ?a))
  (:action go :parameters (?a ?b) :precondition (and (at ?a) (open ?a) (next ?a ?b))
              :effect (and (at ?b) (not (at ?a)))))"""
HOUSE = "(define (problem p) (:objects a b c) (:init (at a) (next a b) (next b c)) (:goal (at c)))"


def answer(request):
    return request.render(solve(request.compile()).values)


async def test_the_strips_search_works_in_another_domain():
    task, draft = Task(DOORS, HOUSE), [action(step) for step in ("(open a)", "(go a b)", "(go b c)")]
    plan = (await repair(Grounded(task).problem(), draft)).plan
    assert (task.valid(draft), task.valid(plan), len(plan)) == (False, True, 4)


def test_a_calendar_answer_must_avoid_meetings_and_wishes():
    request = calendars.Request(
        "TASK: Ann and Bob meet for half an hour between the work hours of 9:00 to 17:00 on Monday.\n"
        "Ann is busy on Monday during 10:00 to 11:00; \nBob can not meet on Monday before 10:00."
    )
    tries = [answer(request), "Monday, 10:30 - 11:00", "Monday, 9:00 - 9:30", "Monday, 17:00 - 17:30"]
    assert [request.score(each) for each in tries] == [1, 0, 0, 0]


def test_a_trip_must_follow_one_way_flights():
    request = trips.Request(
        "You travel for 4 days in total. You stay in Oslo for 2 days. You spend 3 days in Rome.\n"
        "Here are the cities that have direct flights:\nfrom Rome to Oslo."
    )
    assert request.score(answer(request)) == 1
    assert request.score("Day 1-2: Visit Oslo.\nDay 2-4: Visit Rome.") == 0


def test_a_day_of_meetings_must_leave_time_to_travel():
    request = meetings.Request(
        "Park to Pier: 20.\nPier to Park: 20.\nYou arrive at Park at 9:00AM. Ann will be at Pier"
        " from 9:00AM to 1:00PM. You'd like to meet Ann for a minimum of 30 minutes."
    )
    assert request.score(answer(request)) == 1
    assert request.score("You meet Ann for 30 minutes from 9:00AM to 9:30AM.") == -1


@pytest.mark.parametrize(
    ("words", "minutes"),
    [
        ("half an hour", 30),
        ("one hour", 60),
        ("an hour and a half", 90),
        ("two hours", 120),
        ("45 minutes", 45),
    ],
)
def test_a_meetings_length_is_read_and_not_assumed(words, minutes):
    request = calendars.Request(f"TASK: A meeting for Ann for {words} between 9:00 to 17:00 on Monday.")
    assert (request.length, request.score(answer(request))) == (minutes, 1)


@pytest.mark.parametrize("family", ["calendar", "trip", "meeting"])
@pytest.mark.parametrize("prompt", ["", "TASK: Meet for a while from 9:00 to 17:00 on Monday."])
def test_a_request_that_cannot_be_read_counts_as_wrong(family, prompt):
    assert compiled(family, [{"id": "odd", "prompt": prompt, "golden_plan": ""}]) == 0


@pytest.mark.parametrize("state", ["1/0 2", "1e999 2", "about 3"])
def test_a_recorded_state_that_is_not_numbers_is_left_out(state):
    assert game24.recorded_values([{"puzzle": "1 2 3 4", "step": 0, "state": state, "score": 3}]) == {}
