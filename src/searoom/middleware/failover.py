"""Goes down a list of models, and remembers which of them are down."""

from __future__ import annotations

import time
from dataclasses import dataclass, replace

from searoom.context.window import refit
from searoom.core.checks import counted
from searoom.core.durations import Duration, duration
from searoom.core.errors import ModelError, UsageError
from searoom.core.events import Remarked
from searoom.core.middleware import Middleware, NextModel, RunHandle
from searoom.core.model import Model, ModelReply, ModelRequest
from searoom.core.secrets import describe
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
        backups: The models to fall back on, in order.
        failures: How many calls in a row, each with its retries spent, open a model's circuit.
        cooldown: For how long all runs then try that model last. After that, one call tests it.
        on_permanent: Also fail over on errors that will not pass, such as a wrong key or an exhausted quota.
    """

    order = 50

    def __init__(
        self, *backups: Model | str, failures: int = 1, cooldown: Duration = 30, on_permanent: bool = False
    ) -> None:
        if not backups:
            raise UsageError('Failover needs the models to fall back on, such as Failover("ollama:qwen3").')
        counted(failures=failures)
        self._backups = tuple(map(resolve, backups))
        self._failures, self._on_permanent = failures, on_permanent
        self._cooldown = duration("cooldown", cooldown, zero=True)
        self._breakers: dict[str, _Breaker] = {}

    async def wrap_model(self, run: RunHandle, request: ModelRequest, proceed: NextModel) -> ModelReply:
        if request.model is not run.model():
            return await proceed(request)  # A role that names its own model gets that one.
        if self not in run.cache:
            # The middle of an outage is too late to learn that a backup has no key.
            for model in self._backups:
                model.check(priced=run.agent.budget.cost is not None)
            run.cache[self] = True
        now = time.monotonic()
        line = [
            (model, self._breakers.setdefault(f"{place} {model.name}", _Breaker()))
            for place, model in enumerate((request.model, *self._backups))
        ]
        line.sort(key=lambda pair: pair[1].open_until > now)
        errors: list[ModelError] = []
        for model, breaker in line:
            sent = request if model is request.model else replace(request, model=model)
            if sent is not request:
                cause = describe(errors[-1]) if errors else f"The circuit of {request.model.name} is open."
                run.annotate(Remarked("failover", f"Turning to {model.name}. {cause}", {"model": model.name}))
                refit(run, sent)
            before = breaker.open_until
            if breaker.failures >= self._failures:  # This call is the test, and others keep away meanwhile.
                breaker.open_until = max(before, time.monotonic() + self._cooldown)
            try:
                reply = await proceed(sent)
            except Unsuitable as error:
                errors.append(error)
                breaker.open_until = before
            except ModelError as error:
                if error.kind == "context" or (error.kind == "permanent" and not self._on_permanent):
                    raise
                errors.append(error)
                breaker.failures += not isinstance(error, Refused)
                if breaker.failures >= self._failures:
                    breaker.open_until = time.monotonic() + max(self._cooldown, error.retry_after or 0)
            else:
                breaker.failures, breaker.open_until = 0, 0
                return reply
        raise ModelError("Every model failed. " + " ".join(map(str, errors)), errors[-1].kind)
