"""Servers of a test's own, which it may stop and restart."""

import asyncio
import os
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support import needs

SCRIPT = Path(__file__).parents[1] / "scripts" / "services.sh"


class Service:
    def __init__(self, name, folder):
        self.name, self.folder = name, Path(folder)

    def script(self, verb, *words):
        said = subprocess.run(
            [SCRIPT, verb, self.folder, *words], stdout=subprocess.PIPE, text=True, check=True
        )
        return said.stdout.strip()

    async def start(self):
        await asyncio.to_thread(self.script, "start", self.name)

    async def stop(self):
        await asyncio.to_thread(self.script, "stop", self.name)

    async def restart(self, mode):
        await asyncio.to_thread(self.script, "restart-postgres", mode)


@contextmanager
def own(name):
    needs(os.environ.get(f"SEAROOM_TEST_{name.upper()}"), f"needs {name}: see scripts/services.sh")
    # Not under pytest's folder, which PostgreSQL's user may not enter.
    with tempfile.TemporaryDirectory(prefix="searoom-test-") as folder:
        service = Service(name, folder)
        try:
            service.address = service.script("start", name).partition("=")[2]
            yield service
        finally:
            service.script("stop")
