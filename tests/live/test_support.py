import pytest

from searoom import Runtime, User
from searoom.examples.support import Database, Shop, build

pytestmark = [pytest.mark.live, pytest.mark.timeout(900)]


async def test_the_real_model_reads_a_loose_request_and_the_run_replays(sqlite_url):
    shop = Shop(Database.load())
    async with Runtime(sqlite_url) as runtime:
        message = "Has my stuff shipped yet? I'm osei@example.com"
        run = await runtime.run(build("ollama:smol", shop=shop), message, user=User("ann"))
    assert run.status == "done" and run.usage.model_calls and "GULL-775" in run.output, run.explain()
    async with Runtime(sqlite_url, [build("ollama:smol", shop=shop)]) as runtime:
        assert await runtime.replay(run.id) is None
