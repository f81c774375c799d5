"""The way to Temporal: connecting, the names of things there, and starting a run's workflow."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client
from temporalio.envconfig import ClientConfig
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.runtime import LoggingConfig, Runtime, TelemetryConfig, TelemetryFilter
from temporalio.service import RPCError, RPCStatusCode

from searoom import SearoomError, UsageError
from searoom.core.secrets import scrub
from searoom.workers.workflows import HEARTBEAT, Job, RunWorkflow

ADDRESS = "localhost:7233"
PATIENCE = timedelta(seconds=10)
_REFUSALS = (
    RPCStatusCode.UNAUTHENTICATED,
    RPCStatusCode.PERMISSION_DENIED,
    RPCStatusCode.NOT_FOUND,
    RPCStatusCode.INVALID_ARGUMENT,
)


class TemporalUnavailable(SearoomError):
    """Temporal cannot be reached. It may come back."""


def quieten() -> None:
    """For a process that is only a worker. It reports outages and retries once, in its own words."""
    for name in ("temporalio.activity", "psycopg.pool"):
        logging.getLogger(name).setLevel(logging.ERROR)
    telemetry = TelemetryConfig(logging=LoggingConfig(TelemetryFilter("ERROR", "ERROR")))
    Runtime.set_default(Runtime(telemetry=telemetry), error_if_already_set=False)


async def connect(address: str | None) -> Client:
    """The namespace, TLS and an API key come from Temporal's own variables and profile."""
    settings = ClientConfig.load_client_connect_config()
    address = settings["target_host"] = address or settings.get("target_host") or ADDRESS
    try:
        return await Client.connect(**settings, connect_timeout=PATIENCE)
    except ValueError as error:
        raise UsageError(f"Temporal's address must be host:port ({scrub(str(error))}).") from None
    except RuntimeError as error:
        raise _unavailable(address, error) from None


@dataclass(frozen=True)
class Queues:
    """Each agent has a task queue, so that a run only reaches workers that have its agent."""

    client: Client
    prefix: str

    def name(self, kind: str, own: str) -> str:
        return f"{self.prefix}/{kind}/{own}"

    async def check(self) -> None:
        with self.reaching():
            request = DescribeNamespaceRequest(namespace=self.client.namespace)
            await self.client.workflow_service.describe_namespace(request, timeout=PATIENCE)

    async def put(self, run_id: str, agent: str, asked: int = 0) -> bool:
        """See that the run has a workflow, and with `asked`, wake it. False if there was nothing to do."""
        try:
            with self.reaching():
                await self.client.start_workflow(
                    RunWorkflow.run,
                    Job(run_id),
                    id=self.name("run", run_id),
                    task_queue=self.name("agent", agent),
                    task_timeout=HEARTBEAT,
                    start_signal="searoom.resume" if asked else None,
                    start_signal_args=[asked] if asked else [],
                    rpc_timeout=PATIENCE,
                )
        except WorkflowAlreadyStartedError:
            return False
        return True

    @contextmanager
    def reaching(self) -> Iterator[None]:
        address = self.client.service_client.config.target_host
        try:
            yield
        except RPCError as error:
            if error.status in _REFUSALS:
                raise UsageError(
                    f"Temporal at {address} refused: {scrub(error.message)}"
                    " Check TEMPORAL_NAMESPACE and TEMPORAL_API_KEY."
                ) from None
            raise _unavailable(address, error) from None


def _unavailable(address: str, error: Exception) -> TemporalUnavailable:
    cause = scrub(str(error))
    cause = "connection refused" if "ConnectionRefused" in cause else cause[:200]
    return TemporalUnavailable(
        f"Temporal at {scrub(address)} cannot be reached ({cause}). Check the server and the address."
    )
