import json
from typing import Literal

import jsonschema
import pytest
from pydantic import BaseModel

from searoom import Agent, Ask, Call, Policy, Runtime, SearoomError, tool
from searoom.models import ModelReply
from searoom.planners import ModelPlanner
from searoom.testing import FunctionModel, call


@tool(effect="read")
def weather(city: str, unit: Literal["C", "F"] = "C") -> str:
    """The weather now.

    Args:
        city: In English.
    """
    return "sunny"


class Place(BaseModel):
    city: str


class Trip(BaseModel):
    stops: list[Place]


class Recorder(FunctionModel):
    def __init__(self, *script):
        super().__init__(
            lambda request: self.requests.append(request) or script[min(request.turn, len(script) - 1)]
        )
        self.requests = []

    @property
    def heard(self):
        return [message.content for message in self.requests[-1].messages]


async def ran(model, tools=(weather,), policy=None, output=None, **options):
    agent = Agent(
        model,
        instructions="Be brief.",
        tools=tools,
        policy=policy,
        output=output,
        planner=ModelPlanner(**options),
    )
    async with Runtime("memory://") as runtime:
        run = await runtime.run(agent, "Weather?")
        assert run.status == "failed" or await runtime.replay(run.id) is None
        return run


async def test_by_default_the_model_gets_exactly_the_listed_tools_and_its_text_is_the_output():
    model = Recorder(call("weather", city="Oslo"), " Sunny.\n")
    run = await ran(model, settings={"temperature": 0})
    first = model.requests[0]
    assert (first.tools, first.system, first.schema) == ((weather.spec,), "Be brief.", None)
    assert (first.settings, run.output) == ({"temperature": 0}, " Sunny.\n")
    assert "evidence: weather at 1.1: ok" in run.explain()


async def test_a_tool_that_is_not_on_offer_cannot_be_called_by_guessing_its_name():
    hidden = tool(lambda: pytest.fail("it ran"), name="weather_admin", effect="read", hidden=True)
    model = Recorder([call("weather_admin"), call("weather", city="Oslo")], "ok")
    await ran(model, tools=[weather, hidden])
    assert model.heard[-2:] == ['There is no tool "weather_admin". Did you mean "weather"?', "sunny"]


async def test_a_forbidden_tool_goes_to_the_gate():
    model = Recorder(call("weather", city="Oslo"), "ok")
    await ran(model, policy=Policy([{"id": "no", "tools": ["weather"], "deny": "true", "reason": "Closed."}]))
    assert model.requests[0].tools == ()
    assert "Closed." in model.heard[-1]


@pytest.mark.parametrize("mode", ["tools", "schema"])
@pytest.mark.parametrize("bad", [ModelReply('{"answer": "You owe noth"}', finish="length"), ModelReply(" ")])
async def test_a_cut_off_or_empty_reply_is_never_the_answer(mode, bad):
    assert (
        await ran(Recorder(bad, {"answer": "ok"} if mode == "schema" else "ok"), mode=mode)
    ).output == "ok"
    assert (await ran(Recorder(bad), mode=mode)).status == "failed"


async def test_no_call_of_a_cut_off_reply_runs():
    model = Recorder(ModelReply(calls=(call("weather", city="Os"),), finish="length"), "ok")
    await ran(model)
    assert "cut off" in model.heard[-1]


@pytest.mark.parametrize(
    ("reply", "mode", "kind"),
    [
        ([call("weather", city="?"), call("ask_user", question="Where?")], "tools", "question"),
        (call("escalate", reason="Where?"), "tools", "escalation"),
        ({"ask": "Where?"}, "schema", "question"),
        ({"escalate": "Where?"}, "schema", "escalation"),
    ],
)
async def test_the_model_can_turn_to_a_person_and_goes_on_in_a_new_runtime(reply, mode, kind, sqlite_url):
    model = Recorder(reply, {"answer": "ok"} if mode == "schema" else "ok")
    agent = Agent(model, tools=[weather], planner=ModelPlanner(mode=mode, ask=True, escalate=True))
    run = await agent.run("Weather?", store=sqlite_url)
    assert (run.pending[0].kind, run.pending[0].text, run.usage.tool_calls) == (kind, "Where?", 0)
    if kind == "question":
        async with Runtime(sqlite_url, [agent]) as runtime:
            await runtime.answer(run.pending[0].id, "Oslo")
            assert ((await runtime.resume(run.id)).output, model.heard[-1]) == ("ok", "Oslo")
            assert await runtime.replay(run.id) is None


async def test_a_question_with_no_words_goes_back_to_the_model():
    model = Recorder(call("ask_user"), "ok")
    await ran(model, ask=True)
    assert model.heard[-1] == 'ask_user needs "question", as text.'


async def test_the_schema_prompt_is_as_recorded():
    model = Recorder({"answer": "ok"})
    await ran(
        model,
        mode="schema",
        examples=[("Rain in Rome?", Call("weather", {"city": "Rome"})), ("Rain?", Ask("Where?"))],
    )
    assert model.requests[0].system == (
        "Be brief.\n\n"
        "Tools:\n"
        '- weather {city: string (In English.), unit?: "C"|"F"}: The weather now.\n\n'
        "Reply with one JSON object that says what to do next:\n"
        '{"call":"TOOL","args":{...}} to use a tool. Use only values from the conversation.\n'
        '{"answer":"TEXT"} to finish, once you have what you need. Say only what the conversation supports.\n'
        '{"ask":"TEXT"} Ask the user for something that you need and cannot look up.\n'
        '{"escalate":"TEXT"} Hand over to a person, when you cannot or should not handle the request.\n\n'
        "Examples, which are not part of this conversation:\n"
        'User: Rain in Rome?\nYou: {"call":"weather","args":{"city":"Rome"}}\n'
        'User: Rain?\nYou: {"ask":"Where?"}'
    )


def test_the_corrections_are_as_recorded():
    prompts = ModelPlanner().prompts
    assert [prompts[name] for name in ("cut_off", "empty", "unreadable")] == [
        "Your reply was cut off at the token limit, so it was not used. Try again, more briefly.",
        "Your reply was empty. Call a tool, or answer.",
        "That is not one of the JSON objects that you may reply with. Try again.",
    ]


async def test_prompts_can_be_replaced():
    model = Recorder("", {"answer": "ok"})
    await ran(model, mode="schema", prompts={"decide": "Wähle {eins}:", "empty": "Leer!"})
    assert "Wähle {eins}:" in model.requests[0].system
    assert model.heard[-1] == "Leer!"


async def test_schema_mode_sends_no_tools_and_only_alternating_turns():
    model = Recorder({"call": "weather", "args": {"city": "Oslo"}}, {"call": "wether"}, {"answer": "Sunny."})
    assert (await ran(model, mode="schema")).output == "Sunny."
    last = model.requests[-1]
    assert (last.tools, [each.role for each in last.messages]) == ((), ["user", "assistant"] * 2 + ["user"])
    assert model.heard[1:3] == ['{"call":"weather","args":{"city":"Oslo"}}', "[Result of weather]\nsunny"]
    assert 'Did you mean "weather"' in model.heard[-1]
    assert last.messages[2] is model.requests[1].messages[2]


async def test_the_decision_schema_holds_arguments_and_typed_answers():
    model = Recorder({"answer": {"stops": [{"city": "Oslo"}]}})
    run = await ran(model, mode="schema", output=Trip, escalate=False)
    assert run.output == Trip(stops=[Place(city="Oslo")])
    fits = jsonschema.Draft202012Validator(model.requests[0].schema).is_valid
    assert fits({"call": "weather", "args": {"city": "Oslo"}})
    assert fits({"answer": run.output.model_dump()})
    assert not any(
        map(fits, [{"call": "weather", "args": {}}, {"answer": {"stops": [{}]}}, {"escalate": "Help"}])
    )


@pytest.mark.parametrize(
    "bad", ["Sunny.", "{}", '{"answer": ""}', '{"escalate": "Help"}', '{"call": "weather", "args": 3}']
)
async def test_what_is_not_a_decision_is_sent_back_and_a_fenced_one_is_read(bad):
    model = Recorder(bad, f"```json\n{json.dumps({'answer': 'ok'})}\n```")
    assert (await ran(model, mode="schema", escalate=False)).output == "ok"
    assert model.heard[-1] == ModelPlanner().prompts["unreadable"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mode": "json"}, '"tools" or "schema"'),
        ({"prompts": {"emty": ""}}, 'Did you mean "empty"'),
        ({"examples": [("Hi", Ask("Why?"))]}, 'mode="schema"'),
        ({"mode": "schema", "examples": ["Hi"]}, "must be"),
    ],
)
def test_wrong_options_are_refused(options, message):
    with pytest.raises(SearoomError, match=message):
        ModelPlanner(**options)
