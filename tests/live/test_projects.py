import pytest

from searoom import Runtime
from searoom.examples.projects import build

pytestmark = [pytest.mark.live, pytest.mark.timeout(900)]


async def test_whatever_the_real_model_drafts_what_is_stated_holds_and_the_run_replays(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    agent = build("ollama:smol")
    async with Runtime("memory://") as runtime:
        run = await runtime.run(agent, "- Build the settings API (3 days)\n- Test the settings, after 1")
        assert run.status == "done" and run.usage.model_calls, run.explain()
        assert await runtime.replay(run.id) is None
    [(first, *rest)] = [each.result["tasks"] for each in run.calls if each.tool == "schedule"]
    assert (first["id"], first["days"]) == ("T1", 3)
    assert rest and all("T1" in each["after"] and 1 <= each["days"] <= 20 for each in rest)
