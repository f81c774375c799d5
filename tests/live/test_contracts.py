import json

import pytest

from searoom import Runtime
from searoom.examples.contracts import build
from searoom.examples.contracts.workflow import HERE

pytestmark = [pytest.mark.live, pytest.mark.timeout(900)]


async def test_the_real_model_quotes_exactly_and_leaves_the_route_alone(sqlite_url, tmp_path):
    contract = HERE / "samples/hosting.txt"
    agent = build("ollama:smol", contract=contract, out=tmp_path / "out", model_clauses=3)
    async with Runtime(sqlite_url, [agent]) as runtime:
        run = await runtime.run(agent, "Review it")
        assert await runtime.replay(run.id) is None
    assert [need.roles[0] for need in run.pending[0].needs] == ["legal", "director"]
    [analysis] = [json.loads(path.read_text()) for path in tmp_path.rglob("analysis-*.json")]
    # This model may misquote every clause, so no comment need be left. Any that is must be exact.
    assert analysis["read"] == 3, analysis
    assert all(each["quote"] in " ".join(contract.read_text().split()) for each in analysis["comments"])
