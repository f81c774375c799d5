import pytest

from searoom import Runtime
from searoom.examples.cards import build, wording

pytestmark = [pytest.mark.live, pytest.mark.timeout(900)]


@pytest.mark.parametrize(
    ("message", "words"),
    [
        ("What should I use when I buy groceries and book flights?", "I recommend **Compass Duo**"),
        ("Why has my transfer not arrived yet?", wording.OUT_OF_SCOPE),
    ],
)
async def test_the_real_model_reads_what_the_rules_cannot_and_the_run_replays(sqlite_url, message, words):
    async with Runtime(sqlite_url) as runtime:
        run = await runtime.run(build("ollama:smol"), message)
    assert (run.status, run.usage.model_calls) == ("done", 1), run.explain()
    assert words in run.output
    async with Runtime(sqlite_url, [build("ollama:smol")]) as runtime:
        assert await runtime.replay(run.id) is None
