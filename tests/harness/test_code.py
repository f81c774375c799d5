import asyncio

import pytest

from searoom import Runtime, tool
from searoom.harness import run_code
from searoom.policy import Policy, Rule
from searoom.testing import call
from tests.harness.support import agent_with, use
from tests.support import until


@tool(effect="read")
async def price(item: str) -> dict:
    """Look a price up."""
    return {"cents": len(item) * 100}


def payer(paid):
    return tool(lambda amount=0.0, memo="": paid.append((amount, memo)) or "ok", name="pay", effect="write")


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("print('hi')\nsum(price(x)['cents'] for x in ['a', 'bb'])", "hi\n300"),
        ("look = price\n[look(item='a')]", '[{"cents":100}]'),
        ("import asyncio\nawait asyncio.gather(price('a'), price('bb'))", '[{"cents":100},{"cents":200}]'),
        ("import asyncio, time\ntime.sleep(0.01)\nawait asyncio.sleep(0.01, 5)", "5"),
        ("x = 1", "It printed nothing."),
    ],
)
async def test_code_calls_the_agents_tools(code, expected):
    assert (await use([price, run_code()], call("run_code", code=code))).result == expected


@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("def (", "SyntaxError"),
        ("prize('a')", 'Did you mean "price"?'),
        ("price('a', 'b')", "too many arguments"),
        ("price(thing='a')", "Bad arguments for price"),
        ("run_code('1')", "not defined"),
        ("while True: pass", "TimeoutError"),
        ("x = 'a' * 10**9", "MemoryError"),
        ("import time\ntime.sleep(61)", "may sleep for 60 s"),
        ("import socket", "ModuleNotFoundError"),
    ],
)
async def test_bad_code_gets_an_error_that_the_model_can_act_on(code, error):
    record = await use([price, run_code(timeout=0.5)], call("run_code", code=code))
    assert record.status == "error" and error in record.result


async def test_code_cannot_read_files(root):
    (root / "a").write_text("hush")
    record = await use([run_code()], call("run_code", code=f"open({str(root / 'a')!r}).read()"))
    assert not record.ok and "hush" not in record.result


async def test_parallel_calls_overlap():
    both = asyncio.Barrier(2)

    @tool(effect="read", timeout=20)
    async def meet(name: str) -> str:
        await both.wait()
        return name

    code = "import asyncio\nasync def f(n): return (await meet(n)) * 2\nawait asyncio.gather(f('a'), f('b'))"
    assert (await use([run_code([meet])], call("run_code", code=code))).result == '["aa","bb"]'


async def test_cancelled_code_makes_no_further_call():
    paid, begun = [], []

    @tool(effect="read")
    async def wait() -> None:
        begun.append(True)
        await asyncio.Event().wait()

    code = "try:\n  wait()\nfinally:\n  pay(1)"
    async with Runtime() as rt:
        run = await rt.start(agent_with([wait, payer(paid), run_code()], call("run_code", code=code)), "go")
        await until(lambda: begun)
        assert (await rt.cancel(run.id)).status == "cancelled"
    assert paid == []


async def test_the_model_hears_of_a_denial_that_the_code_caught_and_of_writes_before_a_failure():
    paid = []
    policy = Policy([Rule("cap", ["pay"], deny="args.amount > 5.0", reason="Too much.")], default="allow")
    tools = [run_code([payer(paid)])]
    caught = await use(
        tools, call("run_code", code="try:\n  pay(9)\nexcept Exception:\n  pass"), policy=policy
    )
    assert "Too much." in caught.result and paid == []
    failed = await use(tools, call("run_code", code="pay(1)\npay(9)"), policy=policy)
    assert "did happen, so do not repeat them: pay x1" in failed.result and len(paid) == 1


@pytest.mark.parametrize(
    "calls",
    [
        "[pay(1, memo), pay(9, memo), pay(2, memo)]",
        "await asyncio.gather(pay(1, memo), pay(9, memo), pay(2, memo))",
    ],
)
async def test_an_inner_call_waits_for_approval_and_resumes_in_a_fresh_runtime(sqlite_url, calls):
    paid = []
    memo = "f'{random.random()} {datetime.datetime.now()} {set(\"abcdef\")}'"
    code = f"import asyncio, datetime, random\nmemo = {memo}\n{calls}"

    def build():
        policy = Policy([Rule("big", ["pay"], ask="args.amount > 5.0")], default="allow")
        return agent_with([payer(paid), run_code()], call("run_code", code=code), policy=policy)

    run = await build().run("go", store=sqlite_url)
    assert [each.args["amount"] for each in run.pending] == [9]
    async with Runtime(sqlite_url, [build()]) as rt:
        await rt.approve(run.pending[0].id)
        run = await rt.resume(run.id)
        assert await rt.replay(run.id) is None
    assert run.calls[0].result == '["ok","ok","ok"]'
    assert sorted(amount for amount, _ in paid) == [1, 2, 9] and len({memo for _, memo in paid}) == 1


async def test_a_negative_sleep_buys_no_longer_one(monkeypatch):
    monkeypatch.setattr("searoom.harness.code.SLEEP", 0.01)
    code = "import asyncio\nawait asyncio.sleep(-5)\nawait asyncio.sleep(1)"
    assert not (await use([run_code()], call("run_code", code=code))).ok
