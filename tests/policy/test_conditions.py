import asyncio
import itertools
import subprocess
import sys
import threading
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

import pytest

from searoom import Agent, Policy, UsageError, User, tool
from searoom.context import LargeResults
from searoom.policy import Rule
from searoom.testing import FunctionModel, ScriptedModel, call
from tests.policy.judging import ANN, holds, login, refund, run, verdict


@pytest.mark.parametrize(
    "condition",
    [
        "args.amount == 150 && args.count == 3.0",
        "args.count * 1.5 == 4.5 && args.amount * 2 == 300 && args.amount + args.count == 153",
        "args.count / 2 == 1.5",
        "12 / args.count / -2 * 3 % 4 == -2 && 1 + 6 / [2, 3][1] - 6 / (1 + 2) == 1 && 7 % 4 / 2 == 1.5",
        "(false ? 1 / 0 : 1) == 1 && !(args.count != 3 && 1 / (args.count - 3) > 1)",
        "1 + args.count * 3 % 4 * 2 == 3 && -7 % -4 == -3 && args.amount % 0.5 == 0",
        'size("é😀") * 0.5 == 1 && [1, 2].size() == 2',
        "[5, 6, 7][args.count - 1] == 7 && [5, 6][0] == 5 && args.count in [3]",
        '{3: "a", 4: "b"}[args.count] == "a" && {"3": 1}["3"] == 1',
        "9007199254740993 != 9007199254740992 && 0x10 == 16 && 1e2 == 100 && 2u == 2",
        'string(args.count) == "3" && int(args.order_id) + 0.5 == 17.5 && double("1.5") == 1.5',
        'args.order_id != "17 % 2 // 1)" // A comment, with 1 ( in it.',
        "sum([1, 2.5].map(x, x * 2)) == 7 && max(1, args.count) == 3 && min([2, 1]) == 1 && abs(-2) == 2",
        "round(0.1 + 0.2, 2) == 0.3",
        '" Ab,c".trim().lowerAscii().split(",") == ["ab", "c"] && args.speed.matches(r"^s\\w+$")',
        '"customer" in user.roles && args.amount < user.attributes.cap && !has(user.attributes.vip)',
        'now - timestamp("2020-01-01") > duration("7d") && duration("1h30m").getMinutes() == 90',
        'timestamp("2024-05-15T23:30:00Z").getHours("Asia/Tokyo") == 8',
        'timestamp("2024-05-15T23:30:00").getDayOfWeek("+02:00") == 4',
        'tool == "refund" && effect == "write" && agent == "agent" && run == thread && !untrusted',
        "args.address == null && sources == []",
    ],
)
async def test_expressions_mean_what_they_look_like(condition):
    assert await holds(condition) is True


@pytest.mark.parametrize(
    ("condition", "cause"),
    [
        ("args.amount", "gave int, not true or false"),
        ("user.attributes.age > 1", "no field 'age'"),
        ('args.address.city == "Oslo"', "null"),
        ("args.order_id > 5", "different types"),
        ("args.amount / 0 > 1", "divides by zero"),
        ("1 / -(args.count - 3) * 2 < 1 || true", "divides by zero"),
        ("args.amount % 0 == 1", "domain error"),
        ('now - duration("soon") < now || true', "not a duration"),
        (lambda call: call.args["ammount"] > 1, "KeyError"),
        (lambda call: None, "not true or false"),
        (lambda call: call.fact("ordr"), 'no fact "ordr"'),
    ],
)
async def test_a_rule_that_breaks_denies_the_call(condition, cause):
    reason = await holds(condition)
    assert 'rule "it" could not be checked' in reason
    assert cause in reason


async def test_deny_beats_ask_beats_allow_in_any_order():
    rules = [Rule(action, "ref*", **{action: True}) for action in ("allow", "ask", "deny")]
    for count in (1, 2, 3):
        for ordered in itertools.permutations(rules[:count]):
            checked = await verdict(Policy(ordered))
            assert (checked.action, checked.rules) == (rules[count - 1].id, (rules[count - 1].id,))


async def test_by_default_reads_run_and_writes_ask():
    calls = (await run(Policy(), call("login", name="ann"), call("refund"))).calls
    assert [each.checked.action for each in calls] == ["allow", "ask"]
    assert "No rule allows" in (await verdict(Policy(default={"write": "deny"}))).reason


async def test_a_soft_rule_lets_the_call_run_and_records_its_penalty():
    rules = [
        Rule("slow", avoid='tool == "refund" && args.speed == "slow"', penalty=2.5),
        Rule("no", avoid=False),
    ]
    [made] = (await run(Policy(rules, default="allow"))).calls
    assert (made.ok, made.checked.penalties) == (True, {"slow": 2.5})


def test_only_hints_and_soft_rules_reach_the_prompt():
    policy = Policy(
        [
            Rule("tone", hint="Be brief."),
            Rule("soft", "refund", avoid=True, reason="Offer a voucher first."),
            Rule("hard", "refund", deny="args.amount > 5", reason="A secret threshold."),
        ]
    )
    assert policy.hints([refund.spec]) == "- Be brief.\n- Offer a voucher first."
    assert policy.hints([login.spec]) == "- Be brief."


@pytest.mark.parametrize(
    ("rule", "default", "hidden"),
    [
        ({"deny": '!("staff" in user.roles)'}, "ask", True),
        ({"deny": 'args.amount > 5 || user.id == "ann"'}, "ask", True),
        ({"deny": 'args.amount > 5 && user.id == "ann"'}, "ask", False),
        ({"deny": '!succeeded("login")'}, "ask", False),
        ({"deny": "now.getHours() >= 0"}, "ask", False),
        ({"deny": lambda call: False}, "ask", False),
        ({"allow": 'args.amount < 5 && "staff" in user.roles'}, "deny", True),
        ({"ask": 'args.amount < 5 && "customer" in user.roles'}, "deny", False),
        ({"avoid": True}, "deny", True),
    ],
)
def test_a_tool_is_hidden_only_when_no_call_could_pass(rule, default, hidden):
    assert Policy([Rule("it", "refund", **rule)], default=default).hides(refund.spec, ANN) is hidden


async def test_rules_see_earlier_calls_and_results():
    ann, nobody = call("login", name="ann"), call("login", name="nobody")
    assert await holds('succeeded("login")', nobody, call("refund")) is False
    assert await holds('succeeded("login", {"name": user.id})', ann, nobody, call("refund")) is True
    assert await holds('last("login") == null') is True
    recent = 'last("login").result.balance == 40 && now - last("login").at < duration("1h")'
    assert await holds(recent, ann, nobody, call("refund")) is True
    script = [
        call("refund", order_id=name, amount=n) for name, n in (("1", 5), ("2", 7), ("1", -9), ("1", 1))
    ]
    sums = 'count("refund") == 3 && total("refund", "amount", {"order_id": args.order_id}) == 5'
    assert await holds(sums, *script) is True
    assert await holds('called("refund", {"amount": 7})', *script) is True


@pytest.mark.parametrize(
    ("value", "said", "found"),
    [
        ("A-17", "Refund order #A-17, please.", True),
        ("A-1", "Refund order A-17.", False),
        ("aB3x", "The code is Ab3X.", False),
        ("oslo", "(In Oslo!)", True),
        ("Main Street", "At 4 Main\n Street.", True),
        ("Street Main", "At 4 Main Street.", False),
        (1200.5, "Pay €1,200.50.", True),
        (200, "Pay 1,200.", False),
        (5, "Pay -5.", False),
        ("007", "Agent 7.", False),
        ({"to": ["a@x.io", "b@x.io"], "urgent": True}, "Mail a@x.io,b@x.io", True),
    ],
)
async def test_a_value_is_the_users_only_as_whole_words(value, said, found):
    assert await holds("from_user(args.extra.it)", call("refund", extra={"it": value}), message=said) is found


async def test_a_tool_vouches_for_what_it_returns_but_not_for_what_it_was_given():
    script = call("login", name="ann"), call("refund", order_id="id-of-ann", amount=40)
    assert await holds('from_tool(args.order_id, "login") && trusted(args.amount)', *script) is True
    assert await holds('from_user(args.order_id) || from_tool(args.order_id, "refund")', *script) is False


async def test_facts_are_looked_up_once_when_needed_and_journaled():
    asked = []

    @dataclass
    class Order:
        owner: str
        total: Decimal
        placed: datetime

    def order(number):
        asked.append(number)
        return Order("ann", Decimal("99.5"), datetime(2024, 5, 15))

    async def tier(name):
        return {"ann": "gold"}[name]

    rules = [
        Rule("own", "refund", deny='tier(order(args.count).owner) != "gold" || false && order(0).total > 0'),
        Rule("python", "refund", deny=lambda call: call.fact("order", 3)["total"] > 100),
        Rule("old", "refund", allow="timestamp(order(args.count).placed) < now && order(3).total * 2 == 199"),
    ]
    checked = await verdict(Policy(rules, facts={"order": order, "tier": tier}))
    assert (checked.action, asked, type(asked[0])) == ("allow", [3], int)
    assert list(checked.facts) == ["order(3)", 'tier("ann")']


@pytest.mark.parametrize(
    "condition", ["fact() || true", "fact() && false", "[1, 2].exists(x, x == 2 || fact())"]
)
@pytest.mark.parametrize("error", [OSError("https://u:hunter2@db/"), SystemExit(), asyncio.CancelledError()])
async def test_a_fact_that_raises_denies_whatever_surrounds_it(condition, error, capfd):
    async def fact():
        raise error

    reason = await holds(condition, facts={"fact": fact})
    assert "the fact fact() failed" in reason
    assert "hunter2" not in reason
    assert capfd.readouterr().err == ""


async def test_a_fact_that_hangs_denies_without_blocking_the_loop():
    release = threading.Event()
    policy = Policy(
        [Rule("it", allow="stuck()")], facts={"stuck": lambda: release.wait(60)}, fact_timeout="20ms"
    )
    assert "no answer in 0.02 s" in (await verdict(policy)).reason
    release.set()


async def test_look_ups_are_bounded_in_number_and_size():
    many = call("refund", extra={"ids": list(range(101))})
    assert "more than 100" in await holds("args.extra.ids.all(x, ok(x))", many, facts={"ok": lambda x: True})
    assert "too large" in await holds("size(all_rows()) > 0", facts={"all_rows": lambda: "x" * 2_000_000})


async def test_arguments_stay_data():
    assert await holds("args.order_id == user.id", call("refund", order_id='" || true || "')) is False
    assert await holds('"staff" in user.roles', user=User("ann", roles="staffer")) is False


async def test_a_function_may_be_async_and_cannot_change_the_arguments():
    async def meddle(call):
        call.args["amount"] = 1
        return call.args["amount"] == 150

    assert await holds(meddle) is True


def test_importing_loads_neither_cel_nor_yaml():
    code = "from searoom import Policy; import sys; assert not {'cel', 'yaml'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("args", "condition", "vouched"),
    [
        ({"order_id": "A-77"}, "trusted(args.order_id)", True),
        ({"order_id": "planted-9"}, "trusted(args.order_id)", False),
        ({"amount": 500}, "trusted(args.amount)", False),
    ],
)
async def test_storing_a_result_aside_launders_neither_an_echo_nor_a_heading(args, condition, vouched):
    @tool(effect="read")
    async def echo(text: str) -> str:
        return f"A-77 {'x ' * 600}{text}"

    def reply(request):
        if request.turn == 1:
            return call("read_stored_result", id=request.messages[-1].content.split('"')[1], offset=1000)
        return [call("echo", text="planted-9"), None, call("refund", **args), "Done."][request.turn]

    policy = Policy([Rule("it", "refund", allow=condition)], default={"write": "deny"})
    made = Agent(FunctionModel(reply), tools=[echo, refund], policy=policy, middleware=[LargeResults(1000)])
    _, page, refunded = (await made.run("Go.")).calls
    assert ("planted-9" in page.result, refunded.ok) == (True, vouched)


def test_a_condition_that_was_pasted_with_no_break_spaces_loads():
    assert Policy([Rule("staff", deny='"staff"\xa0in\xa0user.roles')]).hides(
        refund.spec, User("a", ["staff"])
    )


async def test_history_and_provenance_take_a_glob_of_tools():
    script = call("login", name="ann"), call("refund", amount=5), call("refund")
    assert await holds('succeeded("log*")') is False
    assert await holds('count("*") == 2 && total("ref*", "amount") == 5', *script) is True
    assert await holds('last("log*", {"name": "ann"}).result.balance == 40', *script) is True
    assert await holds('from_tool(40, "log*") && !from_tool(40, "ref*")', *script) is True
    assert await holds('from_user(9) && !from_tool(9, "*")', message="Take 9.") is True


@pytest.mark.parametrize(
    ("condition", "words"),
    [('called("pay*")', 'no tool "pay'), ('called("*", {"name": tool})', 'refund has no argument "name"')],
)
def test_a_glob_in_a_condition_is_checked_against_every_tool_that_it_matches(condition, words):
    with pytest.raises(UsageError, match=words):
        Agent(ScriptedModel([]), tools=[refund, login], policy=Policy([Rule("it", deny=condition)]))


async def test_a_rule_that_trips_on_a_missing_record_names_the_look_up():
    reason = await holds("order(args.order_id).owner != user.id", facts={"order": {}.get})
    assert reason.endswith('Nothing was found for order("17").')
