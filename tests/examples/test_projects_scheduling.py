"""Schedules are judged by a checker that shares no code with the application: it reads only the fields."""

import re
from datetime import date, timedelta
from itertools import permutations, product
from random import Random

import pytest

from searoom import ToolError
from searoom.examples.projects import scheduling
from searoom.examples.projects.plans import Booking, Plan, Project, Task, forecast
from searoom.examples.projects.risks import risks
from searoom.examples.projects.scheduling import Impossible, reassigned, schedule
from searoom.examples.projects.team import Person, Team

MONDAY = date(2027, 3, 1)
SKILLS = ["a", "b", "c"]


def day(n):
    return MONDAY + timedelta(n)


def at_work(person, when):
    return when.weekday() in person.days and all(when < first or when > last for first, last in person.off)


def faults(project, team, bookings):
    found, taken = [], set()
    if set(bookings) != {task.id for task in project.tasks}:
        return ["tasks"]
    for task in project.tasks:
        booked = bookings[task.id]
        person = team.people[booked.person]
        days = [booked.start + timedelta(n) for n in range((booked.end - booked.start).days + 1)]
        worked = [each for each in days if at_work(person, each)]
        broken = {
            "skill": task.skill and task.skill not in person.skills,
            "person": task.person and task.person != person.name,
            "effort": not (len(worked) - 1) * person.percent
            < task.days * 100
            <= len(worked) * person.percent,
            "free day": not at_work(person, booked.start) or not at_work(person, booked.end),
            "overlap": taken & {(person.name, each) for each in days},
            "order": any(bookings[each].end >= booked.start for each in task.after),
            "early": booked.start < project.start,
            "late": any(due and booked.end > due for due in (task.due, project.deadline)),
        }
        found += [name for name, value in broken.items() if value]
        taken |= {(person.name, each) for each in days}
    return found


def soonest(project, team):
    """Tries every order and every assignment."""
    ends = []
    for order, people in product(
        permutations(project.tasks), product(team.people.values(), repeat=len(project.tasks))
    ):
        bookings = {}
        for task, person in zip(order, people, strict=True):
            if not set(task.after) <= set(bookings) or (task.skill and task.skill not in person.skills):
                break
            waits = [b.end for id, b in bookings.items() if id in task.after or b.person == person.name]
            now, worked = max([project.start - timedelta(1), *waits]), []
            while len(worked) * person.percent < task.days * 100:
                now += timedelta(1)
                worked += [now] * at_work(person, now)
            bookings[task.id] = Booking(person=person.name, start=worked[0], end=now)
        if not faults(project, team, bookings):
            ends.append(max(each.end for each in bookings.values()))
    return min(ends, default=None)


def invented(seed, tasks, people, dated=False):
    random = Random(seed)
    team = {}
    for n in range(people):
        first = random.randrange(20)
        team[f"P{n}"] = Person(
            name=f"P{n}",
            skills=sorted({*SKILLS[n::people], random.choice(SKILLS)}),
            days=random.choice([[0, 1, 2, 3, 4], [0, 1, 2, 3, 4], [0, 1, 2], [1, 3, 5]]),
            percent=random.choice([100, 100, 80, 50]),
            off=[(day(first), day(first + random.randrange(6)))] * random.randrange(2),
        )
    made = [
        Task(
            id=f"T{n}",
            title="Work",
            days=random.randint(1, 5),
            skill=random.choice([*SKILLS, None]),
            after=[f"T{other}" for other in random.sample(range(n), min(n, random.randrange(3)))],
            due=day(random.randrange(5, 30)) if dated and random.random() < 0.3 else None,
        )
        for n in range(tasks)
    ]
    random.shuffle(made)
    deadline = day(random.randrange(12, 45)) if dated else None
    return Project(start=day(random.randrange(7)), deadline=deadline, tasks=made), Team(people=team)


def small(*tasks, deadline=None, **people):
    team = Team(people={name: Person(name=name, **each) for name, each in people.items()})
    made = [Task(id=f"T{n}", title="Work", **each) for n, each in enumerate(tasks, 1)]
    return Project(start=MONDAY, deadline=deadline, tasks=made), team


@pytest.mark.parametrize(
    ("fault", "change"),
    [
        ("skill", {"person": "Bo"}),
        ("effort", {"end": day(2)}),
        ("free day", {"end": day(5), "start": day(3)}),
        ("overlap", {"start": day(1), "end": day(2)}),
        ("order", {"start": day(1), "end": day(2)}),
        ("early", {"start": day(-4), "end": day(-3)}),
        ("late", {"start": day(7), "end": day(8)}),
    ],
)
def test_the_checker_finds_each_kind_of_fault(fault, change):
    project, team = small(
        {"days": 2, "skill": "a"},
        {"days": 2, "skill": "a", "after": ["T1"]},
        deadline=day(4),
        Ann={"skills": ["a"]},
        Bo={"skills": ["b"]},
    )
    bookings = schedule(project, team).bookings
    assert faults(project, team, bookings) == []
    assert fault in faults(project, team, bookings | {"T2": bookings["T2"].model_copy(update=change)})


@pytest.mark.parametrize("seed", range(15))
def test_a_random_project_gets_a_valid_schedule_and_keeps_one_when_a_task_is_moved(seed):
    project, team = invented(seed, tasks=8, people=3)
    plan = schedule(project, team)
    assert faults(project, team, plan.bookings) == []
    assert {id: (each.start, each.end) for id, each in forecast(plan, project.start).items()} == {
        id: (each.start, each.end) for id, each in plan.bookings.items()
    }

    today = project.start + timedelta(5)
    plan.done = {id: each.end for id, each in plan.bookings.items() if each.end < today}
    task = next(each for each in plan.tasks if each.id not in plan.done)
    to = [name for name, each in team.people.items() if task.skill in (None, *each.skills)][-1]
    moved = reassigned(plan, task.id, to, today)
    assert faults(project, team, moved.bookings) == []
    assert (moved.bookings[task.id].person, moved.bookings[task.id].start >= today) == (to, True)
    for id, was in plan.bookings.items():
        if id != task.id:
            assert moved.bookings[id] == was if was.start < today else moved.bookings[id].person == was.person


def test_it_agrees_with_trying_everything_on_what_is_soonest_and_what_is_impossible():
    outcomes = []
    for seed in range(40):
        project, team = invented(seed, tasks=4, people=2, dated=True)
        try:
            plan = schedule(project, team)
        except Impossible as error:
            outcomes.append(False)
            assert soonest(project, team) is None, seed
            # The tasks, dates and calendars that it names are impossible without any of the others.
            said = "\n".join(error.conflict)
            named = [
                task.model_copy(
                    update={
                        "after": re.findall(rf"{task.id} comes after (T\d)", said),
                        "due": task.due if f"{task.id} is due" in said else None,
                    }
                )
                for task in project.tasks
                if f'{task.id} "' in said
            ]
            deadline = project.deadline if "Everything is due" in said else None
            week = sorted({day for each in team.people.values() for day in each.days})
            people = {
                name: each if f"{name} works" in said else each.model_copy(update={"days": week, "off": []})
                for name, each in team.people.items()
            }
            rest = Project(start=project.start, deadline=deadline, tasks=named)
            assert soonest(rest, Team(people=people)) is None, seed
        else:
            outcomes.append(True)
            assert (faults(project, team, plan.bookings), plan.shortest) == ([], True), seed
            assert plan.end == soonest(project, team), seed
    assert 10 <= sum(outcomes) <= 30


def test_with_no_time_to_search_it_gives_a_valid_schedule_and_does_not_call_it_the_shortest(monkeypatch):
    monkeypatch.setattr(scheduling, "SECONDS", 0)
    project, team = invented(1, tasks=40, people=6)
    plan = schedule(project, team)
    assert (faults(project, team, plan.bookings), plan.shortest) == ([], False)
    with pytest.raises(ToolError, match="found no schedule in"):
        schedule(project.model_copy(update={"deadline": plan.end - timedelta(1)}), team)


def test_a_conflict_names_the_day_off_and_leaves_out_other_work():
    project, team = small(
        {"days": 3, "skill": "a"},
        {"days": 1, "skill": "b"},
        deadline=day(3),
        Ann={"skills": ["a"], "off": [(day(1), day(2))]},
        Bo={"skills": ["b"]},
    )
    with pytest.raises(Impossible) as error:
        schedule(project, team)
    assert sorted(error.value.conflict) == [
        "Ann works Mon, Tue, Wed, Thu, Fri, and is off 2027-03-02 to 2027-03-03.",
        "Everything is due by 2027-03-04.",
        'T1 "Work" is 3 days of a, for Ann.',
        "Work starts on 2027-03-01.",
    ]


@pytest.mark.parametrize("person", [{"percent": 10, "days": [0]}, {"off": [(day(-1), day(800))]}])
def test_work_that_does_not_fit_in_two_years_says_so(person):
    with pytest.raises(Impossible, match="two years at most"):
        schedule(*small({"days": 60}, Ann={"skills": ["a"], **person}))


def test_a_late_project_can_still_be_reassigned():
    plan = schedule(
        *small({"days": 2, "due": day(1), "person": "Ann"}, Ann={"skills": []}, Bo={"skills": []})
    )
    assert reassigned(plan, "T1", "Bo", day(8)).bookings["T1"] == Booking(
        person="Bo", start=day(8), end=day(9)
    )


def test_risks_name_the_critical_path_the_one_holder_the_overload_and_the_slack():
    plan = schedule(
        *small(
            {"days": 6, "skill": "a"},
            {"days": 4, "skill": "a", "after": ["T1"]},
            {"days": 1, "skill": "b"},
            deadline=day(14),
            Ann={"skills": ["a"]},
            Bo={"skills": ["b"]},
            Cy={"skills": ["b"]},
        )
    )
    assert risks(plan, MONDAY) == [
        "Thin slack: the project is due on Mon 15 Mar, with 1 working day to spare.",
        "Critical path: T1, T2. One more day on any of them moves the finish.",
        "One holder: only Ann has a, for T1, T2.",
        "Overload: Ann is booked on 10 of their 10 working days until the finish.",
    ]
    assert risks(plan, day(9))[:3] == [
        'Overdue: T1 "Work" (Ann) was due on Mon 8 Mar. It delays T2.'
        " The finish moves from Fri 12 Mar to Tue 16 Mar.",
        f'Overdue: T3 "Work" ({plan.bookings["T3"].person}) was due on Mon 1 Mar.'
        " It delays no other task yet.",
        "Deadline missed: the project is due on Mon 15 Mar, and would end on Tue 16 Mar.",
    ]


def test_two_overdue_tasks_do_not_hide_each_other():
    plan: Plan = schedule(
        *small(
            {"days": 1},
            {"days": 1},
            {"days": 1, "after": ["T1", "T2"]},
            Ann={"skills": []},
            Bo={"skills": []},
        )
    )
    assert ["It delays T3." in each for each in risks(plan, day(3))[:2]] == [True, True]
