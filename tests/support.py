"""What tests in several folders share."""

import asyncio
import os

import pytest


def needs(available, reason):
    """Skip when a service or program is missing; but in CI, where it must be there, fail."""
    if not available:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


async def until(condition, seconds=30):
    """Wait for something that another task, thread or process does."""
    async with asyncio.timeout(seconds):
        while not condition():
            await asyncio.sleep(0.005)
