"""PostgreSQL, Temporal and worker processes of the benchmark's own, and what they have used."""

from __future__ import annotations

import asyncio
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

ROOT = Path(__file__).parents[2]
SERVICES = ROOT / "scripts" / "services.sh"


class Cluster:
    def __init__(self, folder: Path, limit: int) -> None:
        self.folder, self.ledger, self.limit = folder, folder / "ledger.jsonl", limit
        self.workers: list[subprocess.Popen[bytes]] = []
        self.store = self.temporal = ""
        self.ledger.touch()

    def start(self) -> None:
        said = subprocess.run([SERVICES, "start", self.folder], stdout=subprocess.PIPE, text=True, check=True)
        self.store, self.temporal = (line.partition("=")[2] for line in said.stdout.splitlines())

    def stop(self) -> None:
        for worker in self.workers:
            worker.kill()
            worker.wait()
        subprocess.run([SERVICES, "stop", self.folder], check=False)

    async def add_worker(self) -> None:
        log = self.folder / f"worker-{os.urandom(3).hex()}.log"
        command = [sys.executable, "-m", "searoom", "worker", "benchmarks.fleet.shop:agent"]
        with log.open("w") as output:
            worker = subprocess.Popen(
                [*command, "--store", self.store, "--temporal", self.temporal],
                env=os.environ | {"FLEET_LEDGER": str(self.ledger), "FLEET_LIMIT": str(self.limit)},
                cwd=ROOT,
                stdout=output,
                stderr=output,
            )
        self.workers.append(worker)
        while "Working for" not in log.read_text():
            if worker.poll() is not None:
                raise SystemExit(f"A worker did not start:\n{log.read_text()}")
            await asyncio.sleep(0.1)

    async def restart_postgres(self, mode: str) -> None:
        await asyncio.to_thread(subprocess.run, [SERVICES, "restart-postgres", self.folder, mode], check=True)

    def cpu_seconds(self) -> dict[str, float]:
        postgres = int((self.folder / "postgres/data/postmaster.pid").read_text().split()[0])
        return {
            "workers": _cpu({each.pid for each in self.workers}),
            "postgres": _cpu({postgres}),
            "temporal": _cpu({int((self.folder / "temporal.pid").read_text())}),
        }


def _cpu(pids: set[int]) -> float:
    """Of these processes and their children, living or not. Nothing where there is no /proc."""
    ticks = 0
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            fields = stat.read_text().rpartition(")")[2].split()
            if {int(stat.parent.name), int(fields[1])} & pids:
                ticks += sum(map(int, fields[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")
