import pytest

from searoom import Runtime
from searoom.examples.knowledge import build

pytestmark = [pytest.mark.live, pytest.mark.timeout(900)]


async def test_the_real_model_keeps_to_the_schema_and_the_cited_run_replays(sqlite_url, tmp_path):
    async with Runtime(sqlite_url) as runtime:
        run = await runtime.run(build("ollama:smol", state=tmp_path), "I lost my laptop. What should I do?")
    assert (run.status, run.usage.model_calls) == ("done", 1), run.explain()
    assert "not in the form" not in run.explain()
    assert "laptop" in run.output and "[1] it/security.txt" in run.output
    async with Runtime(sqlite_url, [build("ollama:smol", state=tmp_path)]) as runtime:
        assert await runtime.replay(run.id) is None
