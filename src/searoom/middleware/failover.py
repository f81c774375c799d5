"""Goes down a list of models, and remembers which of them are down."""

from __future__ import annotations

import time
from dataclasses import dataclass, replace

from searoom.context import ContextWindow
from searoom.core.errors import ModelError, UsageError
from searoom.core.events import Remarked
from searoom.core.middleware import Middleware, NextModel, RunHandle
from searoom.core.model import Model, ModelReply, ModelRequest
from searoom.core.secrets import describe
from searoom.middleware.numbers import at_least
from searoom.models import resolve
from searoom.models.faults import Refused


class Unsuitable(ModelError):
    """Raised by middleware to keep one request from one model. A backup is tried, and no circuit opens."""


@dataclass(slots=True)
class _Breaker:
    failures: int = 0
    open_until: float = 0.0


class Failover(Middleware):
    """Backups for the agent's model. `Agent([primary, backup])` sets one up.

    Args:
        failures: How many calls in a row, each with its retries spent, open a model's circuit.
        cooldown: For how many seconds all runs then try that model last. After that, one call tests it.
        on_permanent: Also fail over on errors that will not pass, such as a wrong key or an exhausted quota.
    """

    order = 50

    def __init__(
        self, *backups: Model | str, failures: int = 1, cooldown: float = 30, on_permanent: bool = False
    ) -> None:
        if not backups:
            raise UsageError('Failover needs the models to fall back on, such as Failover("ollama:qwen3").')
        at_least(1, self, failures=failures)
        at_least(0, self, cooldown=cooldown)
        self.backups = tuple(map(resolve, backups))
        self.failures, self.cooldown, self.on_permanent = failures, cooldown, on_permanent
        self._breakers: dict[str, _Breaker] = {}

    async def wrap_model(self, run: RunHandle, request: ModelRequest, proceed: NextModel) -> ModelReply:
        if request.model is not run.model():
            return await proceed(request)  # A role that names its own model gets that one.
        if self not in run.cache:
            # The middle of an outage is too late to learn that a backup has no key.
            for model in self.backups:
                model.check(priced=run.agent.budget.cost is not None)
            run.cache[self] = True
        now = time.monotonic()
        line = [
            (model, self._breakers.setdefault(f"{place} {model.name}", _Breaker()))
            for place, model in enumerate((request.model, *self.backups))
        ]
        line.sort(key=lambda pair: pair[1].open_until > now)
        errors: list[ModelError] = []
        for model, breaker in line:
            sent = request if model is request.model else replace(request, model=model)
            if sent is not request:
                cause = describe(errors[-1]) if errors else f"The circuit of {request.model.name} is open."
                run.annotate(Remarked("failover", f"Turning to {model.name}. {cause}", {"model": model.name}))
                if fitter := ContextWindow.of(run):
                    fitter.fit(run, sent)  # It lies outside this, so it has seen only the first model.
            before = breaker.open_until
            if breaker.failures >= self.failures:  # This call is the test, and others keep away meanwhile.
                breaker.open_until = max(before, time.monotonic() + self.cooldown)
            try:
                reply = await proceed(sent)
            except Unsuitable as error:
                errors.append(error)
                breaker.open_until = before
            except ModelError as error:
                if error.kind == "context" or (error.kind == "permanent" and not self.on_permanent):
                    raise
                errors.append(error)
                breaker.failures += not isinstance(error, Refused)
                if breaker.failures >= self.failures:
                    breaker.open_until = time.monotonic() + max(self.cooldown, error.retry_after or 0)
            else:
                breaker.failures, breaker.open_until = 0, 0
                return reply
        raise ModelError("Every model failed. " + " ".join(map(str, errors)), errors[-1].kind)
