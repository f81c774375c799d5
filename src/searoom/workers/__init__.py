"""Runs on many machines. Temporal owns the queues, takeover, timers and schedules, and sees only ids."""

from searoom.core.errors import require

require("temporalio", "temporal")

from searoom.workers.fleet import Fleet  # noqa: E402

__all__ = ["Fleet"]
