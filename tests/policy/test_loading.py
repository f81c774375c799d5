import json

import pytest
import yaml

from searoom import Agent, Policy, SearoomError, Toolset
from searoom.policy import Limit, Rule
from searoom.testing import ScriptedModel
from tests.policy.judging import agent, refund, run, verdict

FACTS = {"order": lambda order_id: {"user_id": "ann"}}
TEXT = """\
default: {read: allow, write: ask}
rules:
  - id: own-orders
    tools: &refunds [refund]
    deny: order(args.order_id).user_id != user.id
  - id: large-refunds
    tools: *refunds
    ask: args.amount > 100
    reason: Plus de 100 €.
    approvers: {roles: [finance]}
    timeout: 4h
    on_timeout: reject
limits:
  - {id: daily-refunds, tools: [refund], sum: args.amount, max: 500, per: user, window: 24h}
"""


@pytest.fixture
def load(tmp_path):
    def load(content):
        path = tmp_path / "policy.yaml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return Policy.load(path, facts=FACTS)

    return load


@pytest.mark.parametrize(
    "content",
    [
        *(TEXT.encode(each) for each in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252")),
        TEXT.replace("\n", "\r\n"),
        TEXT.replace("ask", "Ask").replace("on_timeout: reject", "On-Timeout: REJECT").replace("4h", "4H"),
        json.dumps(yaml.safe_load(TEXT), indent="\t"),
    ],
    ids=range(9),
)
async def test_a_file_reads_the_same_however_it_was_saved(load, content):
    checked = await verdict(load(content))
    assert (checked.action, checked.rules, checked.reason) == ("ask", ("large-refunds",), "Plus de 100 €.")


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("deny: args.ammount > 1", 'refund has no argument "ammount". Did you mean "amount"'),
        ("deny: args['ammount'] > 1", 'Did you mean "amount"'),
        ("deny: has(args.ammount)", 'Did you mean "amount"'),
        ("deny: args.address.cty == 'x'", 'no argument "address.cty". Did you mean "city"?'),
        ("deny: args.order_id == 17", "never the number 17"),
        ("deny: args.amount == '150'", 'never the text "150"'),
        ("deny: args.speed == 'fats'", 'Did you mean "fast"?'),
        ("deny: arg.amount > 1", 'no variable "arg". Did you mean "args"?'),
        ("deny: user.role == 'x'", 'Did you mean "roles"?'),
        ("deny: now.hour > 1", 'now has no field "hour"'),
        ("deny: ordr(1).x", 'no fact or function "ordr". Did you mean "order"?'),
        ("deny: shipment(1).x", 'facts={"shipment": function}'),
        ("deny: order.x", "is a fact, so call it"),
        ("deny: order(1, 2).x", "cannot be called with 2"),
        ("deny: called('logn')", 'no tool "logn". Did you mean "login"?'),
        ("deny: \"called('login', {'nam': 1})\"", 'login has no argument "nam"'),
        ("deny: total('refund', 'amont') > 1", 'Did you mean "amount"'),
        ("deny: from_tool(1, 'logn')", 'no tool "logn"'),
        ("deny: tool == 'refnd'", 'no tool "refnd"'),
        ("deny: args.amount > 1 and true", 'Write "&&"'),
        ("deny: args.amount = 1", 'Write "=="'),
        ("deny: args.amount >", "not valid CEL"),
        ("deny: (args.amount > 1", "never closed"),
        ("deny: args.amount > 1)", "closes nothing"),
        ("deny: user.id == 'ann\xa0lee'", "no-break space"),
        ("deny: " + "(" * 500 + "true" + ")" * 500, "16 levels"),
        ("deny: " + "1+" * 1000 + "1", "250 operators"),
        ("deny: true" + " " * 5000 + "|| true", "4000 characters"),
        ("deny: 5", "must be an expression"),
        ("deny:", '"deny" has no value'),
        ("denny: true", 'no key "denny". Did you mean "deny"?'),
        ("reason: x", "does nothing"),
        ("deny: true\n  allow: true", "both deny and allow"),
        ("deny: true\n  Deny: false", "given twice"),
        ("deny: true\n  effect: read", "never apply"),
        ("allow: true\n  approvers: {roles: [a]}", 'only goes with "ask"'),
        ("ask: true\n  approvers:", "has no value"),
        ("ask: true\n  approvers: {}", "nobody is named"),
        ("ask: true\n  approvers: {roles: []}", "is empty"),
        ("ask: true\n  approvers: {role: [a]}", 'Did you mean "roles"'),
        ("ask: true\n  approvers: {users: [no]}", "Put it in quotes"),
        ("ask: true\n  approvers: {users: [a, a], quorum: 2}", "can never be met"),
        ("ask: true\n  approvers: {users: [a], allow_self: 'false'}", "true or false"),
        ("ask: true\n  timeout: 4 huors", "not a duration"),
        ("ask: true\n  timeout: -1h", "must be a duration such as 90s"),
        ("ask: true\n  on_timeout: approve", 'needs a "timeout"'),
        ("ask: true\n  timeout: 1h\n  on_timeout: aprove", 'Did you mean "approve"'),
    ],
    ids=lambda value: value[:30],
)
def test_a_broken_rule_stops_the_agent_with_the_file_rule_and_cause(load, rule, message):
    with pytest.raises(SearoomError, match='policy.yaml, rule "it": ') as caught:
        agent(load(f"rules:\n- id: it\n  tools: [refund]\n  {rule}"))
    assert message in str(caught.value)


BOMB = "a: &a [x, x]\n" + "".join(
    f"a{'a' * n}: &a{'a' * n} [{', '.join(['*' + 'a' * n] * 9)}]\n" for n in range(1, 12)
)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("# Nothing.", "is empty"),
        ("rule: []", 'Did you mean "rules"'),
        ("- id: x", "expected a mapping"),
        ("rules: {id: x}", "must be a list"),
        ("rules: [x]", "rule 1: expected a mapping"),
        ("rules: [{id: '', deny: true}]", 'rule 1: its "id" is empty'),
        ("rules: [{deny: true}, {deny: usr.id}]", 'rule 2: there is no variable "usr"'),
        ("limits: [{max: 1}, {max: 2}]", "limit 2: another limit is like it"),
        ("rules: [{ask: true, approvers: [bob]}]", "{users: [bob]}"),
        ("rules: [{ask: true, timeout: 2 months}]", "not a duration"),
        ("rules: [{id: x, deny: true}, {id: x, allow: true}]", "same id"),
        ("rules: [{id: x, deny: true}]\nrules: []", 'line 2: the key "rules" is given twice'),
        ("rules: [{id: x, tools: [refnd], deny: true}]", 'no tool "refnd". Did you mean "refund"?'),
        ("rules: [{id: x, tools: ['refnd*'], deny: true}]", 'no tool "refnd*"'),
        ("rules: [{id: x, tools: ['Refund*'], deny: true}]", 'no tool "Refund*"'),
        ("rules: [{id: x, tools: ['refund_*'], deny: true}]", 'no tool "refund_*"'),
        ("rules: [{id: x, tools: ['*logn'], deny: true}]", 'no tool "*logn"'),
        ("rules: [{id: x, deny: 'called(\"send_*\")'}]", 'no tool "send_*"'),
        ("rules: [{id: x, tools: [login.undo], deny: true}]", 'no tool "login.undo"'),
        ("rules: [{id: x, deny: args.amount > 1}]", "test has(args.amount) first"),
        ("rules:\n- id: x\n  deny: ! called('login')", "single quotes"),
        ("rules:\n- id: x\n  deny: !called('login')", "single quotes"),
        ("rules:\n- id: x\n  deny: 'a' in user.roles", "line 3"),
        ("rules: !!python/object/apply:os.getpid []", "YAML tag"),
        ("rules: []\n---\nrules: []", "not valid YAML"),
        ("default: {write: alow}", 'Did you mean "allow"'),
        ("operators:", "has no value"),
        ("limits: [{id: x, sum: '1'}]", 'limit "x": it has no bound'),
        ("limits: [{id: x, count: 2, max: 3}]", "not both"),
        ("limits: [{id: x, max: .inf}]", "must be a number"),
        ("limits: [{id: x, max: 0500}]", "another number"),
        ("limits: [{id: x, max: 1, per: usr}]", 'Did you mean "user"'),
        ("limits: [{id: x, tools: refund, max: 1, per: args.order}]", 'Did you mean "order_id"'),
        ("limits: [{id: x, max: 1, window: 0s}]", "longer than 0"),
        ("rules: &a [*a]", "no earlier anchor"),
        (BOMB, "100,000 values"),
        ("[" * 40 + "]" * 40, "30 levels"),
        ("[" * 100_000, "line 1"),
        ("#" * 1_000_001, "larger than"),
        (b"\x89PNG\r\n\x1a\n\x00\x81", "not text"),
    ],
    ids=lambda value: str(value[:30]),
)
def test_a_broken_file_is_refused(load, content, message):
    with pytest.raises(SearoomError, match="policy.yaml") as caught:
        agent(load(content))
    assert message in str(caught.value)


def test_a_missing_file_is_named(tmp_path):
    for path in (tmp_path / "none.yaml", tmp_path):
        with pytest.raises(SearoomError, match=f"{path.name}: the file cannot be read"):
            Policy.load(path)


@pytest.mark.parametrize(
    "condition",
    [
        "has(args.amount) && args.amount > 1",
        '"amount" in args && args.amount > 1',
        'effect == "write" && args.extra.anything.at_all == 1',
        'tool == "refund" && [1].all(args2, args2 > args.count)',
    ],
)
def test_a_rule_over_many_tools_may_test_for_an_argument(condition):
    assert agent(Policy([Rule("it", deny=condition)])).policy


def test_a_toolset_may_bring_tools_that_are_not_known_yet():
    policy = Policy([Rule("later", "mcp_*", deny='args.path == "/"')])
    assert Agent(ScriptedModel([]), tools=[refund, Toolset()], policy=policy).policy


def test_the_version_follows_the_rules_and_not_their_spelling(load):
    assert load(TEXT).version == load("# A comment.\n" + TEXT.replace("[finance]", "['finance']")).version
    changed = [
        TEXT.replace(*each) for each in (("100\n", "101\n"), ("500", "501"), ("finance", "x"), ("", ""))
    ]
    assert len({load(each).version for each in changed}) == 4
    assert load("version: 3\n" + TEXT).version == "3+" + load(TEXT).version
    assert (
        Policy(limits=[Limit("a", refund, count=1)]).version
        == Policy(limits=[Limit("a", "refund", count=1)]).version
    )


@pytest.mark.parametrize("glob", ["delete_*", "*_admin", "*drop*"])
def test_a_glob_may_be_for_tools_that_the_agent_does_not_have(load, glob):
    assert agent(load(f"rules: [{{tools: ['{glob}'], effect: write, deny: true}}]")).policy


@pytest.mark.parametrize(
    "span", ["90m", "1h30m", "1.5 hours", "1 hr 30 mins", "5400 Seconds", "0.0625 days", 5400]
)
async def test_a_duration_may_be_spelled_out(load, span):
    waiting = await run(load(f"rules: [{{ask: true, timeout: {span}}}]"))
    assert waiting.pending[0].needs[0].timeout == 5400


async def test_a_limit_with_no_id_keeps_its_total_when_it_is_moved_or_raised(load, sqlite_url):
    limit = "{tools: [refund], sum: args.amount, per: user, max: %d}"
    statuses = []
    for limits in (limit % 200, "{count: 9}, " + limit % 250):
        policy = load(f"rules: [{{allow: true}}, {{deny: false}}]\nlimits: [{limits}]")
        statuses.append((await agent(policy).run("Go.", store=sqlite_url)).calls[0].status)
    assert statuses == ["ok", "denied"]


async def test_rules_are_checked_against_a_toolset_once_it_is_listed(caplog):
    class Late(Toolset):
        async def tools(self):
            return [refund]

    def made(rule):
        return agent(None).replace(tools=[Late()], policy=Policy([rule]))

    await made(Rule("it", "refnd", deny=True)).run("Go.")
    assert 'no tool "refnd". Did you mean "refund"' in caplog.text
    failed = await made(Rule("it", "refund", deny="args.ammount > 1")).run("Go.")
    assert (failed.status, failed.calls, 'Did you mean "amount"' in failed.error) == ("failed", [], True)
