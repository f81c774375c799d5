import pytest

from searoom import Agent, Runtime, SearoomError, tool
from searoom.core.errors import ToolError
from searoom.planners import DiagnosisPlanner, FromModel
from searoom.search import Probe
from searoom.testing import ScriptedModel

CAUSES = ["outage", "cable", "router"]
STATUS = Probe("status", {"outage": "no", "cable": "yes", "router": "yes"}, tool="line_up")
LIGHT = Probe("Is the light on?", {"outage": "yes", "cable": "no", "router": "yes"}, cost=5)


async def diagnose(up, *replies, model=None, probes=(LIGHT, STATUS), **options):
    @tool(effect="read")
    def line_up() -> bool:
        """Whether the line is up."""
        if up is None:
            raise ToolError("no")
        return up

    agent = Agent(model, tools=[line_up], planner=DiagnosisPlanner(CAUSES, probes, **options))
    async with Runtime("memory://", agents=[agent]) as runtime:
        run = await runtime.run(agent, "No internet.")
        for reply in replies:
            assert run.pending[0].text == LIGHT.name
            await runtime.answer(run.pending[0].id, reply, by=run.user)
            run = await runtime.resume(run.id)
        assert await runtime.replay(run.id) is None
        return run


async def test_a_cheap_look_up_spares_the_user_a_question():
    run = await diagnose(False, answer=lambda cause, context: f"It is an {cause}.")
    assert run.output == "It is an outage."
    assert "status -> no" in run.explain()


async def test_the_user_is_asked_what_no_tool_can_tell():
    assert (await diagnose(True, " No. ")).output == "cable"


async def test_a_free_reply_is_read_by_a_model_or_a_function():
    model = ScriptedModel(['{"outcome": "yes"}'])
    assert (await diagnose(True, "it glows", model=model, read=FromModel())).output == "router"
    assert (await diagnose(True, "dark", read=lambda probe, seen: "no")).output == "cable"


async def test_an_unclear_reply_is_not_guessed_at():
    request = (await diagnose(True, "which light?")).pending[0]
    assert request.kind == "escalation"
    assert "cable 50%, router 50%" in request.text


async def test_a_probe_that_fails_changes_no_belief():
    assert (await diagnose(None, "no")).output == "cable"


async def test_an_observation_that_fits_nothing_is_escalated():
    odd = Probe(
        "status",
        {name: {"yes": 1 if name == "cable" else 0, "odd": 1, "no": 0} for name in CAUSES},
        tool="line_up",
    )
    assert "No remaining hypothesis" in (await diagnose(False, probes=[odd])).pending[0].text


def test_mistakes_in_the_probes_are_found_at_once():
    with pytest.raises(SearoomError, match='Did you mean "cable"'):
        DiagnosisPlanner(CAUSES, [Probe("p", {"cabel": "yes"})])
    with pytest.raises(SearoomError, match="same name"):
        DiagnosisPlanner(CAUSES, [STATUS, STATUS])
