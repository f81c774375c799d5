"""People, the requests that a run makes of them, and who may decide each one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from searoom.core.checks import instance, several
from searoom.core.errors import UsageError
from searoom.core.values import Args, Json, frozen

RequestKind = Literal["approval", "question", "escalation", "in_doubt"]
OPERATOR = "operator"


@frozen
class User:
    """A person, as the application has authenticated them. `attributes` are there for the policy."""

    id: str
    roles: Sequence[str] = ()
    attributes: Args = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        if not isinstance(self.id, str) or not self.id.strip() or not self.id.isprintable():
            raise UsageError(f"A user's id must be printable text, such as User('ann'), not {self.id!r}.")
        roles = (self.roles,) if isinstance(self.roles, str) else self.roles
        object.__setattr__(self, "roles", several("roles", roles, str, "names"))
        instance("attributes", self.attributes, Mapping, "a dict")


LOCAL = User("local")
"""The user of a run that names none: whoever is at the keyboard."""


@frozen
class Need:
    """Whose word a request needs. With no `roles` and no `users`, it is that of the run's own user."""

    rule: str = ""
    reason: str = ""
    roles: tuple[str, ...] = ()
    users: tuple[str, ...] = ()
    quorum: int = 1
    allow_self: bool = False
    timeout: float | None = None
    on_timeout: Literal["reject", "escalate", "approve"] = "reject"
    escalate_to: tuple[str, ...] = ()
    """Roles that may also decide, once the request has been escalated."""

    def accepts(self, person: User, owner: str, escalated: bool = False) -> bool:
        """Internal."""
        if escalated and person.id != owner and any(role in self.escalate_to for role in person.roles):
            return True
        if not self.roles and not self.users:
            return owner in (person.id, LOCAL.id)
        named = person.id in self.users or any(role in self.roles for role in person.roles)
        return named and (self.allow_self or person.id != owner)

    def who(self) -> str:
        """In words, such as "2 of the role finance"."""
        names = [*self.users, *(f"the role {role}" for role in self.roles)]
        if not names:
            return "the run's own user"
        count = f"{self.quorum} of " if self.quorum > 1 else ""
        return count + " or ".join(names) + ("" if self.allow_self else " (not the run's own user)")


@frozen
class Request:
    """Something that a run needs from a person. Made by the runtime.

    It shows on the top run, wherever below it was made.
    """

    id: str
    kind: RequestKind
    text: str
    subject: str
    """The call or question that it is about, as `run#path`."""
    user: str
    """The id of the run's user."""
    tool: str = ""
    args: Args = field(default_factory=dict)
    preview: str = ""
    """What the call would change, such as a diff."""
    needs: tuple[Need, ...] = ()
    """Each must be met."""
    approved_by: tuple[str, ...] = ()
    deadline: float | None = None
    """The Unix time at which it next times out."""
    unguarded: bool = False
    """Internal. In doubt, and under no policy. Its user could have it again by asking, so may settle it."""

    @property
    def run_id(self) -> str:
        """The run to resume."""
        return self.id.rpartition(":")[0]


@frozen
class Resolution:
    """A person's word on a request. The runtime itself gives the last two: a timeout, and a withdrawal."""

    action: Literal["approve", "reject", "answer", "reply", "settle", "expire", "withdraw"]
    by: User | None = None
    text: str = ""
    args: Args | None = None
    happened: bool | None = None
    """To settle, it must be said."""
    result: Json = None


@dataclass(slots=True)
class Matter:
    """A request, and what has been said on it so far."""

    request: Request
    opened: float
    votes: list[User] = field(default_factory=list)
    """Those who approved `request.args`, exactly."""
    lapsed: set[str] = field(default_factory=set)
    """The rules whose timeout has passed."""
    edit: Args | None = None
    outcome: Resolution | None = None

    def unmet(self, needs: Sequence[Need]) -> list[Need]:
        return [need for need in needs if not self._meets(need)]

    def _meets(self, need: Need) -> bool:
        lapsed = need.rule in self.lapsed
        if lapsed and need.on_timeout == "approve":
            return True
        voters = {each.id for each in self.votes if need.accepts(each, self.request.user, lapsed)}
        return len(voters) >= need.quorum

    def timers(self) -> list[tuple[float, Need]]:
        waiting = (need for need in self.unmet(self.request.needs) if need.rule not in self.lapsed)
        timers = [(self.opened + need.timeout, need) for need in waiting if need.timeout is not None]
        return sorted(timers, key=lambda timer: timer[0])

    def may_decide(self, person: User) -> bool:
        request = self.request
        if request.needs:
            return any(need.accepts(person, request.user, need.rule in self.lapsed) for need in request.needs)
        if request.unguarded or request.user == LOCAL.id or OPERATOR in person.roles:
            return True
        # A customer must not rule on their own escalation, or on whether they were paid.
        return (person.id == request.user) == (request.kind == "question")

    def who(self) -> str:
        if self.request.needs:
            return " and ".join(need.who() for need in self.unmet(self.request.needs))
        return "the run's own user" if self.request.kind == "question" else "someone other than its user"
