"""Checks on what callers pass to a runtime. Each raises an error that says what to pass instead."""

from __future__ import annotations

from typing import Any

from searoom.core.agent import AgentSpec
from searoom.core.errors import Forbidden, UsageError
from searoom.core.events import Started
from searoom.core.people import User
from searoom.core.state import State
from searoom.core.store import top_run_id
from searoom.core.values import jsonable
from searoom.engine.host import ACTING


def agent(value: Any) -> AgentSpec:
    if not isinstance(value, AgentSpec):
        raise UsageError(f"{value!r:.100} is not an Agent.")
    return value


def person(user: Any) -> User:
    if not isinstance(user, User):
        raise UsageError(f'{user!r:.100} is not a User. Write User("ann", roles=[...]).')
    return User(user.id, user.roles, jsonable(user.attributes)) if user.attributes else user


def identifier(what: str, value: Any) -> str | None:
    if value is None or (
        isinstance(value, str) and 0 < len(value) <= 200 and value.isprintable() and "~" not in value
    ):
        return value
    raise UsageError(
        f'The {what} {value!r:.100} is not usable. Give 1 to 200 printable characters, with no "~".'
    )


def same_run(stored: Started, asked: Started, thread: str | None) -> None:
    if stored.user.id != asked.user.id:
        raise Forbidden(f'The run "{stored.run_id}" belongs to another user. Choose another run_id.')
    differences = {
        "with another agent": stored.agent != asked.agent,
        "with another message": stored.message != asked.message,
        "in another thread": thread not in (None, stored.thread),
        "as a dry run" if stored.dry_run else "and is no dry run": stored.dry_run != asked.dry_run,
    }
    for how in (how for how, differs in differences.items() if differs):
        raise UsageError(
            f'The run "{stored.run_id}" exists, {how}.'
            " Choose another run id. To go on with a conversation, name its thread."
        )


def outcome(state: State, name: str, value: float) -> None:
    """An agent's declared signals are in each of its runs, so this holds where it is not loaded."""
    agent, declared = top_run(state).agent, (state.recalled.get("signals") or {}).get(name, {})
    if declared and not declared["low"] <= value <= declared["high"]:
        raise UsageError(
            f'The outcome "{name}" must be from {declared["low"]:g} to {declared["high"]:g}, not {value:g}.'
        )
    if agent in ACTING.get() and not declared.get("self_scored"):
        raise Forbidden(
            f'The agent "{agent}" may not score its own runs. Record the outcome from outside,'
            f' or declare Signal("{name}", self_scored=True).'
        )


def top_run(state: State) -> Started:
    if state.started.parent:
        raise UsageError(f'"{state.id}" is a child run. Use its top run, "{top_run_id(state.id)}".')
    return state.started
