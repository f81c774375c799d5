"""For load balancers, and for Prometheus."""

import time
from collections.abc import Iterator
from typing import Any, Literal

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from searoom.core.store import Journal, Row
from searoom.server.errors import Refusal
from searoom.server.shapes import Shape
from searoom.server.visit import Caller

router = APIRouter(tags=["health"])
SCRAPER = "metrics"
_TOTALS = {
    "runs": "Top runs in the store.",
    "steps": "Steps that they took.",
    "tokens": "Tokens that they used, children included.",
    "cost_dollars": "What they cost, where the price is known.",
    "pending_requests": "Requests that wait for a person.",
}


class Health(Shape):
    status: Literal["ok"] = "ok"


@router.get("/health", openapi_extra={"security": []})
async def get_health(request: Request) -> Health:
    """Say whether the server can take runs. It is 503 while it drains, or cannot read its store."""
    service = request.app.state.service
    if service.driver.draining:
        raise Refusal(503, "The server is shutting down.")
    await service.door.tokens.find("")
    return Health()


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
async def get_metrics(caller: Caller) -> Response:
    """Get metrics in Prometheus's format. For the roles `metrics` and `operator`."""
    caller.needs_role(SCRAPER)
    meter = caller.service.meter
    meter.totals, meter.driving = await _totals(caller.journal), len(caller.driver.tasks)
    return Response(generate_latest(meter.registry), media_type=CONTENT_TYPE_LATEST)


async def _totals(journal: Journal) -> list[Row]:
    """From the store, so that they count what workers and the command line do too."""
    if journal.durable:
        return await journal.db.execute(
            "SELECT agent, status, count(*), sum(steps), sum(tokens), coalesce(sum(cost), 0), sum(pending)"
            " FROM runs WHERE parent = '' GROUP BY agent, status"
        )
    groups: dict[tuple[str, str], list[Row]] = {}
    for info in await journal.runs(parent=""):
        each = info.summary
        groups.setdefault((info.agent, info.status), []).append(
            (1, each.steps, each.tokens, each.cost or 0, each.pending)
        )
    return [(*labels, *map(sum, zip(*rows, strict=True))) for labels, rows in groups.items()]


class Meter:
    def __init__(self) -> None:
        self.totals: list[Row] = []
        self.driving = 0
        self.registry = CollectorRegistry()
        self.registry.register(self)
        self._seconds = Histogram(
            "searoom_http_response_seconds",
            "Time to the start of each response.",
            ("route", "code"),
            registry=self.registry,
        )

    def collect(self) -> Iterator[Any]:
        yield GaugeMetricFamily("searoom_active_runs", "Runs that this server has under way.", self.driving)
        for column, (name, meaning) in enumerate(_TOTALS.items(), 2):
            family = GaugeMetricFamily(f"searoom_{name}", meaning, labels=("agent", "status"))
            for row in self.totals:
                family.add_metric(row[:2], float(row[column]))
            yield family

    def timing(self, app: ASGIApp) -> ASGIApp:
        async def timed(scope: Scope, receive: Receive, send: Send) -> None:
            began = time.monotonic()

            async def send_timed(message: Message) -> None:
                if message["type"] == "http.response.start":
                    # By the route's name, since a label for each path would grow without end.
                    route = getattr(scope.get("route"), "name", None) or "other"
                    self._seconds.labels(route, message["status"]).observe(time.monotonic() - began)
                await send(message)

            await app(scope, receive, send_timed)

        return timed
