"""The fold of a run's requests and of what people said on them."""

from __future__ import annotations

from dataclasses import replace

from searoom.core.people import Matter, Request, Resolution
from searoom.core.values import canonical


class Docket:
    """Only a top run has requests: those of its children are recorded here too."""

    __slots__ = ("about", "matters", "open", "rejections")

    def __init__(self) -> None:
        self.matters: dict[str, Matter] = {}
        self.open: dict[str, Matter] = {}
        self.about: dict[str, Matter] = {}
        """The latest matter on each subject."""
        self.rejections: dict[str, Resolution] = {}
        """Calls that were turned down, by `rejection_key`."""

    def file(self, request: Request, at: float) -> None:
        matter = Matter(request, at)
        if earlier := self.about.get(request.subject):
            matter.edit = earlier.edit
            if request.kind == "approval" and earlier.request.args == request.args:
                matter.votes = list(earlier.votes)
        self.matters[request.id] = self.open[request.id] = self.about[request.subject] = matter
        self._refresh(matter)

    def resolve(self, request_id: str, word: Resolution) -> None:
        matter = self.open.get(request_id)
        if matter is None or word.action == "reply":
            return
        # An edit closes the request, so that an approval by id is always of the arguments that were shown.
        edited = word.args is not None and word.args != matter.request.args
        if word.action == "approve":
            self._vote(matter, word, edited)
        elif word.action == "expire":
            word = self._expire(matter, rule=word.text)
        self._refresh(matter)
        short = word.action == "approve" and not edited and matter.unmet(matter.request.needs)
        if short or word.action == "expire":
            return
        matter.outcome = word
        del self.open[request_id]
        if word.action == "reject" and matter.request.tool:
            self.rejections[rejection_key(matter.request.tool, matter.request.args)] = word

    def deadline(self) -> float | None:
        deadlines = (matter.request.deadline for matter in self.open.values())
        return min((each for each in deadlines if each is not None), default=None)

    def _vote(self, matter: Matter, word: Resolution, edited: bool) -> None:
        if edited and word.args is not None:
            # Earlier approvals were for other arguments.
            matter.edit, matter.votes = word.args, []
            matter.lapsed -= {need.rule for need in matter.request.needs if need.on_timeout == "approve"}
            matter.request = replace(matter.request, args=word.args, preview="")
        if word.by is not None:
            matter.votes.append(word.by)

    def _expire(self, matter: Matter, rule: str) -> Resolution:
        matter.lapsed.add(rule)
        action = next(need.on_timeout for need in matter.request.needs if need.rule == rule)
        if action == "escalate":
            matter.request = replace(matter.request, kind="escalation")
            return Resolution("expire")
        return Resolution(action, text="The request timed out before anyone approved it.")

    def _refresh(self, matter: Matter) -> None:
        timers = matter.timers()
        matter.request = replace(
            matter.request,
            approved_by=tuple(dict.fromkeys(each.id for each in matter.votes)),
            deadline=timers[0][0] if timers else None,
        )


def rejection_key(tool: str, args: object) -> str:
    return tool + canonical(args)
