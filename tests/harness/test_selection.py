from searoom import Agent, Runtime, tool
from searoom.harness import ToolSearch
from searoom.policy import Policy, Rule
from searoom.testing import FunctionModel, call

EMPTY = {"type": "object"}
THINGS = ("invoice", "ticket", "calendarEvent", *(f"thing{n}" for n in range(72)))
TOOLS = [
    tool(lambda: "ok", name=f"{verb}_{thing}", description=f"{verb} one.", schema=EMPTY, effect="read")
    for thing in THINGS
    for verb in ("create", "list", "cancel", "export")
]


async def offers(tools, message, *script, **settings):
    seen = []

    def model(request):
        seen.append([each.name for each in request.tools])
        return [*script, "done"][request.turn]

    async with Runtime() as rt:
        search = ToolSearch(10, always=["list_thing7"])
        run = await rt.run(Agent(FunctionModel(model), tools=tools, middleware=[search], **settings), message)
        assert await rt.replay(run.id) is None
    return seen, run


async def test_of_hundreds_of_tools_only_the_relevant_are_sent_and_the_rest_can_be_found():
    script = call("find_tools", query='export "calendar events" OR *'), call("create_ticket")
    (first, second, third), run = await offers(TOOLS, "Please cancel my invoices", *script)
    assert {"cancel_invoice", "list_thing7", "find_tools"} <= set(first)
    assert "export_calendarEvent" in set(second) - set(first)
    assert "call it again" in run.calls[1].result and {"create_ticket", "cancel_invoice"} <= set(third)
    assert max(map(len, (first, second, third))) <= 12


async def test_a_few_tools_are_all_sent():
    assert (await offers(TOOLS[:10], "hello"))[0] == [[each.name for each in TOOLS[:10]]]


async def test_a_forbidden_tool_is_not_found():
    policy = Policy([Rule("no", ["cancel_invoice"], deny=True)])
    seen, run = await offers(
        TOOLS, "cancel invoice", call("find_tools", query="cancel invoice"), policy=policy
    )
    assert "list_invoice" in run.calls[0].result and "cancel_invoice" not in f"{seen}{run.calls[0].result}"
