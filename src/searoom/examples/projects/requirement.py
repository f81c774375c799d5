"""What a requirement says, and the guesses that make a project of it. Every guess is written down."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from datetime import date

from .plans import Project, Task
from .team import Team

USUAL = 2
"""Days, for a task with no estimate."""
HINTS = {
    "design": "mockup wireframe sketch prototype layout logo",
    "qa testing test": "test verify",
    "docs writing documentation": "document guide manual announcement",
    "ops devops": "deploy release launch monitor hosting",
    "backend": "api endpoint database server service schema migrate integrate",
    "frontend": "page screen form ui button dashboard",
}
"""Skills that a team may have, and words that suggest them."""
_SMALL = {"the", "a", "an", "of", "to", "for", "is", "are", "it", "done", "ready", "finished", "task", "and"}


@dataclass
class Item:
    """One piece of work, with only what the requirement says of it."""

    id: str
    label: str = ""
    title: str = ""
    days: int | None = None
    skill: str | None = None
    person: str | None = None
    due: date | None = None
    order: list[tuple[str, str]] = field(default_factory=list)
    after: list[str] = field(default_factory=list)


@dataclass
class Requirement:
    team: Team
    today: date
    start: date | None = None
    deadline: date | None = None
    items: list[Item] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)
    """Sentences that are no task by the rules."""
    notes: list[str] = field(default_factory=list)
    count: int = 0
    """The highest number given. A ticked item keeps its own, so that "after T3" means the same as before."""
    ticked: set[str] = field(default_factory=set)
    """Their ids and labels, in lower case. Nothing waits for them."""

    def project(self, tasks: list[Task], assumptions: list[str]) -> Project:
        start = [] if self.start else [f'Work starts today, {self.today}. Say "Start: DATE" for another day.']
        columns = [f"Not read in the team file: {', '.join(self.team.unread)}."] * bool(self.team.unread)
        notes = [*start, *assumptions, *self.notes, *columns]
        return Project(start=self.start or self.today, deadline=self.deadline, tasks=tasks, assumptions=notes)

    def by_rules(self) -> Project:
        assumed = list[str]()
        tasks = [self.task(item, assumed) for item in self.items]
        if len(tasks) > 1 and not all(task.after for task in tasks[1:]):
            assumed.append("A task waits for another only where the requirement says so.")
        return self.project(
            tasks, [*assumed, *(f'Not read as a task: "{each:.100}"' for each in self.unread)]
        )

    def task(self, item: Item, assumed: list[str]) -> Task:
        skill = item.skill
        if item.days is None:
            assumed.append(f"{item.id} has no estimate, so it gets {USUAL} days.")
        if not skill and not item.person:
            skill, word = _guess(item.title, self.team.skills)
            guess = f'so it gets {skill}, from the word "{word}"' if skill else "so anyone may do it"
            assumed.append(f"{item.id} names no skill, {guess}.")
        stated = {name: getattr(item, name) for name in ("id", "title", "after", "person", "due")}
        return Task(**stated, days=item.days or USUAL, skill=skill)


def stems(text: str) -> set[str]:
    words = re.findall(r"\w+", text.casefold().replace("-", ""))
    return {
        re.sub(r"(?<=\w{3})(ations?|ments?|ing|ed|es|e|s)$", "", word) for word in words if word not in _SMALL
    }


def _guess(title: str, skills: list[str]) -> tuple[str | None, str]:
    """The first word decides, as in "Test the design"."""
    for word in re.findall(r"[\w-]+", title):
        hinted = [names.split() for names, words in HINTS.items() if stems(word) & stems(words)]
        for skill in skills:
            if stems(skill) == stems(word) != set() or any(skill in names for names in hinted):
                return skill, word
    return None, ""
