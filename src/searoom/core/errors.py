"""Every exception that Searoom raises. A message names the cause, the place and the way out."""

from __future__ import annotations

import importlib
from collections.abc import Iterable
from types import ModuleType
from typing import Literal


class SearoomError(Exception):
    """The base of every error that Searoom raises."""


class UsageError(SearoomError):
    """An agent, a tool, a policy, a file or a call to the API is wrong."""


class NotFound(UsageError):
    """No such run, request or agent."""


class Forbidden(UsageError):
    """This person may not do that."""


class StoreError(SearoomError):
    """The store cannot be opened, read or written. Nothing runs that cannot be recorded."""


class StoreUnavailable(StoreError):
    """The store's server cannot be reached. It may come back."""


class Fenced(StoreError):
    """Another process has taken the run over, so this one may no longer write to it."""


class ToolError(SearoomError):
    """Raised by a tool to say that nothing happened. The message goes back to the planner."""


class RunError(SearoomError):
    """Ends the run as `failed`, with this message as its error."""


class Diverged(RunError):
    """Code that ran again over the journal did something other than what is recorded."""


ModelFault = Literal["transient", "context", "permanent"]


class ModelError(RunError):
    """A model call failed. `kind` says whether to try again, to shorten the prompt, or to stop."""

    def __init__(
        self, message: str, kind: ModelFault = "permanent", *, retry_after: float | None = None
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.retry_after = retry_after


class Suspended(BaseException):
    """Unwinds a run that waits for a person. Not an `Exception`, so that tools do not swallow it."""


class InDoubt(Suspended):
    """A wait that holds back the calls after it, because nobody knows whether a write happened."""


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence to append to "no such name" errors, with a leading space, or nothing."""
    from difflib import get_close_matches

    names = sorted(known)
    folded = {each.lower(): each for each in names}
    if close := get_close_matches(name[:200].lower(), folded, n=3):
        return " Did you mean " + " or ".join(f'"{folded[each]}"' for each in close) + "?"
    if not names:
        return ""
    return " Choose from: " + ", ".join(names[:20]) + (", ..." if len(names) > 20 else ".")


def require(module: str, extra: str) -> ModuleType:
    """Import a module that an extra provides, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        from searoom.core.install import install_command

        raise UsageError(
            f'This needs the "{extra}" extra ({error}). Run: {install_command(extra)}'
        ) from error
