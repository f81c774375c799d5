"""No write without an allow or a matching approval, whatever people do and in whatever order.

The oracle is kept apart from the runtime: it knows only which decisions were accepted, and by whom.
"""

import asyncio
from collections import defaultdict
from contextlib import suppress

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from searoom import SearoomError, ToolContext, tool
from searoom.policy import Limit, Rule
from tests.authority.bank import ANN, BOB, CAT, EVE, SMALL, Bank, large, pay

LIMIT = 2000
AMOUNTS = st.sampled_from([600, 601, 150, 151, 5, 5000])
WORDS = st.tuples(
    st.sampled_from(["approve"] * 8 + ["reject", "cancel"]),
    st.sampled_from([BOB, CAT, BOB, CAT, ANN, EVE]),
    st.none() | AMOUNTS,
    st.sampled_from([True, True, False]),
)
RULES = [
    SMALL,
    large(),
    Rule("larger", "pay", ask="args.amount > 500", approvers={"roles": ["finance"], "quorum": 2}),
    Rule("never", "pay", deny="args.amount > 1000 || frozen()"),
]


class Gate(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.loop, self.bank = asyncio.Runner(), Bank("memory://")
        self.agents, self.requests, self.frozen, self.drop = {}, {}, False, False
        self.approvals, self.closed = defaultdict(set), set()
        self.writes, self.violations = {}, []

        @tool(effect="write", name="pay")
        async def write(to: str, amount: float, ctx: ToolContext) -> None:
            subject = f"{ctx.run_id}#{ctx.path}"
            needed = (amount > 100) + (amount > 500)
            approved = len(self.approvals[subject, amount] & {"bob", "cat"}) >= needed
            if (
                self.frozen
                or amount > 1000
                or not approved
                or {subject, ctx.thread} & {*self.closed, *self.writes}
            ):
                self.violations.append((subject, amount))
            self.writes[subject] = amount
            if self.drop:
                raise ConnectionError

        self.write = write

    def teardown(self):
        self.loop.close()

    def note(self, run):
        self.requests |= {each.id: each for each in run.pending}

    @rule(
        replies=st.lists(st.lists(AMOUNTS, min_size=1, max_size=3), min_size=1, max_size=2),
        depth=st.integers(0, 1),
    )
    def start(self, replies, depth):
        agent = self.bank.agent(
            *([pay(amount) for amount in reply] for reply in replies),
            rules=RULES,
            limits=[Limit("spend", "pay", sum="args.amount", max=LIMIT, per="user")],
            facts={"frozen": lambda: self.frozen},
            tools=[self.write],
            depth=depth,
        )
        run = self.loop.run(self.bank.run(agent, run_id=f"r{len(self.agents)}"))
        self.agents[run.id] = agent, run
        self.note(run)

    @precondition(lambda self: self.requests)
    @rule(
        data=st.data(),
        words=st.lists(WORDS, min_size=1, max_size=4),
    )
    def discuss(self, data, words):
        """Several people have their say on one call, each through its latest request."""
        subject = data.draw(st.sampled_from(list(self.requests.values())[-4:])).subject
        for word in words:
            self.decide([each for each in self.requests.values() if each.subject == subject][-1], *word)

    def decide(self, request, verb, by, edit, resume):
        options = {"args": {"amount": float(edit)}} if edit and verb == "approve" else {}
        with suppress(SearoomError):
            if request.kind == "in_doubt":
                self.loop.run(self.bank.say("settle", request, by=by, happened=True))
            elif verb == "approve":
                self.loop.run(self.bank.say(verb, request, by=by, **options))
                self.approvals[request.subject, edit or request.args["amount"]].add(by.id)
            else:
                self.loop.run(self.bank.say("reject", request, by=by, abort=verb == "cancel"))
                self.closed.add(request.run_id if verb == "cancel" else request.subject)
        if resume:
            self.note(self.loop.run(self.bank.resume(*self.agents[request.run_id])))

    @rule(frozen=st.sampled_from([False, False, True]), drop=st.sampled_from([False, False, True]))
    def change_the_world_and_resume(self, frozen, drop):
        self.frozen, self.drop = frozen, drop
        for agent, run in list(self.agents.values())[-3:]:
            self.note(self.loop.run(self.bank.resume(agent, run)))

    @invariant()
    def every_write_had_authority(self):
        assert self.violations == []
        assert sum(self.writes.values()) <= LIMIT


TestGate = Gate.TestCase
TestGate.settings = settings(
    max_examples=40,
    stateful_step_count=15,
    derandomize=True,
    database=None,
    phases=[Phase.generate],  # Shrinking a failure takes minutes.
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
