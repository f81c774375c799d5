"""Which models may see which data."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase

from searoom.core.checks import listed
from searoom.core.errors import UsageError
from searoom.core.messages import Message
from searoom.core.middleware import Middleware, NextModel, RunHandle
from searoom.core.model import ModelReply, ModelRequest
from searoom.core.people import User
from searoom.core.values import as_text
from searoom.guardrails.detectors import Detector
from searoom.guardrails.redaction import find
from searoom.middleware.failover import Unsuitable


class Residency(Middleware):
    """Keeps some data from all but some models, in any role and any child run.

    With no data named, it is all data. Another model fails as if it were down, so a list of models fails
    over to one that is allowed.

    Args:
        models: Globs of model names, such as `ollama:*`.
        tools: Globs of tools. Once one has returned, the whole thread counts as holding its data.
        data: Detectors. A request in which they find something is restricted.
        users: Says whose runs are restricted.
    """

    order = 90
    inherited = True

    def __init__(
        self,
        models: str | Sequence[str],
        *,
        tools: str | Sequence[str] = (),
        data: Sequence[Detector] = (),
        users: Callable[[User], bool] | None = None,
    ) -> None:
        self._models, self._sources, self._users = listed(models), listed(tools), users
        if not isinstance(data, list | tuple) or any(isinstance(d, type) or not callable(d) for d in data):
            raise UsageError("Residency(data=...) takes a list of detectors, such as [PersonalData()].")
        self._detectors = tuple(data)

    async def wrap_model(self, run: RunHandle, request: ModelRequest, proceed: NextModel) -> ModelReply:
        if not _among(request.model.name, self._models) and (held := self._held(run, request)):
            raise Unsuitable(
                f"{request.model.name} may not see {held}. Only {' or '.join(self._models) or 'code'} may:"
                f" give the {request.role} such a model, or add one to fail over to."
            )
        return await proceed(request)

    def _held(self, run: RunHandle, request: ModelRequest) -> str:
        if not (self._sources or self._detectors or self._users):
            return "this agent's data"
        if self._users and self._users(run.user):
            return "this user's data"
        results = run.state.trail.results
        seen, source = run.cache.get(self, (0, ""))
        source = source or next(
            (each.tool for each in results[seen:] if _among(each.tool, self._sources)), ""
        )
        run.cache[self] = len(results), source
        if source:
            return f"what {source} returned"
        if self._detectors:
            for message in (Message("user", request.system), *request.messages):
                if self not in message.cache:
                    text = "\n".join([message.content, *(as_text(call.args) for call in message.calls)])
                    message.cache[self] = next((kind for *_, kind in find(self._detectors, text)), "")
                if kind := message.cache[self]:
                    return f"data of the kind {kind}"
        return ""


def _among(name: str, globs: Sequence[str]) -> bool:
    return any(fnmatchcase(name, glob) for glob in globs)
