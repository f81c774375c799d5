import pytest

from tests.models.rig import ADAPTERS, Rig


@pytest.fixture
async def chat():
    async with Rig("openai-chat") as rig:
        yield rig


@pytest.fixture(params=[False, True], ids=["plain", "streaming"])
def streaming(request):
    return request.param


@pytest.fixture(params=ADAPTERS)
async def rig(request, streaming):
    """Each adapter of our own, in each mode."""
    async with Rig(request.param, streaming) as rig:
        yield rig
