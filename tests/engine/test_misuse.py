"""A slip in a call to the API raises an error that names it, before anything is stored."""

from pathlib import Path

import pytest

from searoom import Agent, Media, Runtime, UsageError, User
from searoom.middleware import Retry
from searoom.testing import FunctionModel, ScriptedModel

MODEL = ScriptedModel(["Hello."])
AGENT = Agent(MODEL)


@pytest.mark.parametrize(
    ("named", "slip"),
    [
        ("instructions", lambda: Agent(MODEL, instructions=lambda context: "Be brief.")),
        ("middleware", lambda: Agent(MODEL, middleware=Retry())),
        ("middleware", lambda: Agent(MODEL, middleware=[Retry])),
        ("output", lambda: Agent(MODEL, output={"type": "object"})),
        ("version", lambda: Agent(MODEL, version=3)),
        ("roles", lambda: User("ann", roles=None)),
        ("roles", lambda: User("ann", roles=[["finance"]])),
        ("attributes", lambda: User("ann", attributes=["gold"])),
        ("content", lambda: Media.of(Path("a.png"), "image/png")),
        ("agents", lambda: Runtime("memory://", AGENT)),
        ("store", lambda: Runtime([AGENT])),
        ("notify", lambda: Runtime("memory://", notify="https://example.com/hook")),
        ("on_request", lambda: AGENT.run_sync("Hi", on_request=True)),
        ("script", lambda: ScriptedModel("Hello.")),
        ("function", lambda: FunctionModel("Hello.")),
    ],
)
def test_a_slip_in_setting_up_is_named(named, slip):
    with pytest.raises(UsageError, match=named):
        slip()


@pytest.mark.parametrize(
    "option",
    [{"media": ["a.png"]}, {"media": Media.of(b"", "image/png")}, {"labels": ["web"]}, {"dry_run": "no"}],
)
async def test_a_run_with_a_wrong_option_is_not_stored(option):
    async with Runtime("memory://") as rt:
        with pytest.raises(UsageError, match=next(iter(option))):
            await rt.run(AGENT, "Hi", **option)
        assert await rt.runs() == []


async def test_a_filter_never_finds_nothing_for_a_slip():
    async with Runtime("memory://") as rt:
        run = await rt.run(AGENT, "Hi", user=User("ann"))
        assert [each.id for each in await rt.runs(agent=AGENT, user=User("ann"))] == [run.id]
        with pytest.raises(UsageError, match='Did you mean "failed"'):
            await rt.runs(status="fail")
        with pytest.raises(UsageError, match="limit"):
            await rt.runs(limit=-1)
        with pytest.raises(UsageError, match="not a User"):
            await rt.pending(by="bob")
