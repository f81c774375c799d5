"""A run as a readable tree: each decision with its grounds, and what came of it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from searoom.core import events as ev
from searoom.core.budget import Tally
from searoom.core.decisions import Act, Answer, Ask, Decision, Escalate, NoPlan
from searoom.core.model import Usage
from searoom.core.people import Matter
from searoom.core.state import State, Step
from searoom.core.trail import CallRecord
from searoom.core.values import Args, Json, as_text, canonical, shorten

WIDTH = 160
_DONE = {
    "allow": "allowed",
    "ask": "held",
    "deny": "denied",
    "approve": "approved",
    "reject": "rejected",
    "answer": "answered",
    "reply": "replied",
    "settle": "settled",
    "expire": "expired",
    "withdraw": "withdrawn",
}
_UNPRINTABLE = re.compile(r"[\s\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+")


@dataclass(slots=True)
class _Node:
    text: str
    children: list[_Node] = field(default_factory=list)

    def add(self, text: str) -> _Node:
        self.children.append(_Node(text))
        return self.children[-1]

    def lines(self, lead: str = "", rest: str = "") -> Iterator[str]:
        yield lead + shorten(_UNPRINTABLE.sub(" ", self.text[: WIDTH * 4]).strip(), WIDTH)
        for child in self.children:
            last = child is self.children[-1]
            yield from child.lines(rest + ("└─ " if last else "├─ "), rest + ("   " if last else "│  "))


def signature(tool: str, args: Args) -> str:
    return f"{tool}({', '.join(f'{name}={_literal(value)}' for name, value in args.items())})"


def _literal(value: Json) -> str:
    return as_text([value])[1:-1]


def choice(decision: Decision) -> str:
    """What was chosen, whole and without its grounds. Two decisions that do the same read the same."""
    match decision:
        case Act(calls) if calls:
            return "call " + ", ".join(
                signature(call.tool, dict(sorted(call.args.items()))) for call in calls
            )
        case Act(_, text, feedback):
            return f"think: {text or feedback or canonical(decision.notes)}"
        case Answer(output, objection):
            return f"{'draft' if objection else 'answer'}: {as_text(output)}"
        case Ask(question):
            return f"ask: {question}"
        case Escalate(reason):
            return f"escalate: {reason}"
        case NoPlan(reason):
            return f"no plan: {reason}"
    raise TypeError(decision)


def explain(family: Mapping[str, State], run_id: str) -> str:
    return "\n".join(_Tree(family, family[run_id]).run(family[run_id]).lines())


class _Tree:
    def __init__(self, family: Mapping[str, State], top: State) -> None:
        self.family = family
        self.matters: dict[str, list[Matter]] = {}
        for matter in top.docket.matters.values():
            self.matters.setdefault(re.split(r"[!?](?=\d+$)", matter.request.subject)[0], []).append(matter)

    def run(self, state: State) -> _Node:
        first = state.started
        dry = " (dry run)" if first.dry_run else ""
        root = _Node(f"Run {state.id} · {first.agent} · for {first.user.id} · {state.status}{dry}")
        root.add(f"goal: {first.message}")
        steps, offered = iter(state.steps), ""
        roles: dict[str, Tally] = {}
        for event in state.events:
            match event:
                case ev.Replied(prompt, _, reply, role):
                    tally = roles.setdefault(f"{role} ({reply.model})", Tally())
                    tally.add(reply.usage)
                    tally.model_calls += 1
                    offered = (
                        ", ".join(tool.name for tool in state.exchanges.prompts[prompt].tools) or offered
                    )
                case ev.Decided():
                    self.step(root, state, next(steps), offered)
                case ev.Requested(request) if not re.search(r"#\d[\d.]*([!?]\d+)?$", request.subject):
                    self.matter(root, state.docket.matters[request.id])
                case _ if text := _aside(event):
                    root.add(text)
        if state.status == "failed":
            root.add(f"failed: {state.error}")
        spent = root.add(f"spent: {_spent(state.usage.total())}")
        for role, tally in roles.items():
            spent.add(f"{role}: {_spent(tally.total())}")
        return root

    def step(self, root: _Node, state: State, step: Step, offered: str) -> None:
        decision = step.decision
        node = root.add(f"{step.number}. {choice(decision)}")
        node.add(f"chosen by {decision.by} · progress: {step.progress}")
        if decision.goal:
            node.add(f"goal: {decision.goal}")
        if options := ", ".join(decision.options) or (offered and offered + ", answer"):
            node.add(f"options: {options}")
        for evidence in decision.evidence:
            node.add(f"evidence: {evidence}")
        if isinstance(decision, Act) and decision.calls and decision.text:
            node.add(f"said: {decision.text}")
        if isinstance(decision, Answer) and decision.objection:
            node.add(f"sent back: {decision.objection}")
        for record in step.calls:
            self.call(node, record)
        for matter in self.matters.get(f"{state.id}#{step.number}", ()):
            self.matter(node, matter)

    def call(self, parent: _Node, record: CallRecord) -> None:
        if record.child in self.family:
            parent.children.append(self.run(self.family[record.child]))
            return
        returned = record.returned
        outcome = (
            f"{returned.status}: {as_text(returned.value)[: WIDTH * 2]}" if returned else "no result yet"
        )
        mark = " (untrusted)" if returned and returned.untrusted else ""
        node = parent.add(f"{record.tool}{mark} → {outcome}")
        changed = any(record.args.get(name) != value for name, value in record.call.args.items())
        if changed or record.path.count(".") > 1:
            node.add(f"as {signature(record.tool, record.args)}")
        if checked := record.checked:
            reason = f": {checked.reason}" if checked.reason else ""
            by = checked.limit or ", ".join(checked.rules)
            gate = node.add(f"gate: {_DONE[checked.action]}{f' by {by}' if by else ''}{reason}")
            for name, value in checked.facts.items():
                gate.add(f"fact: {name} = {as_text(value)}")
            for rule, penalty in checked.penalties.items():
                gate.add(f"broke the soft rule {rule}, at a penalty of {penalty:g}")
        for matter in self.matters.get(record.subject, ()):
            self.matter(node, matter)
        for nested in record.nested:
            self.call(node, nested)

    def matter(self, parent: _Node, matter: Matter) -> None:
        request, word = matter.request, matter.outcome
        if word is None:
            outcome = f"waiting for {matter.who()}: {request.text}"
        else:
            names = ", ".join(
                request.approved_by if word.action == "approve" else [word.by.id] if word.by else []
            )
            said = word.text or (
                word.action == "settle" and f"it {'happened' if word.happened else 'did not happen'}"
            )
            outcome = f"{_DONE[word.action]}{f' by {names}' if names else ''}{f': {said}' if said else ''}"
        parent.add(f"{request.kind} {request.id} → {outcome}")


def _aside(event: ev.Event) -> str:
    match event:
        case ev.Remarked(topic, text):
            return f"{topic}: {text}"
        case ev.Unanswered(_, role, error):
            return f"the {role}'s model failed: {error}"
        case ev.Steered(text, by):
            return f"{by} steered: {text}"
        case ev.Compacted(_, keep):
            return f"compacted: all but the last {keep} messages became a summary"
        case ev.Withheld():
            return "withheld: planners no longer see one message"
        case ev.Cancelled(by, reason):
            return f"cancelled{f' by {by}' if by else ''}{f': {reason}' if reason else ''}"
        case ev.Scored(name, value):
            return f"outcome: {name} = {value:g}"
    return ""


def _spent(usage: Usage) -> str:
    counts = (
        (usage.steps, "step"),
        (usage.tool_calls, "tool call"),
        (usage.model_calls, "model call"),
        (usage.tokens, "token"),
    )
    parts = [f"{count:,} {name}{'s' * (count != 1)}" for count, name in counts if count]
    parts += ["cost unknown"] if usage.cost is None else [f"${usage.cost:.4f}"] if usage.cost else []
    return ", ".join(parts + ([f"{usage.seconds:.2f} s"] if usage.steps else [])) or "nothing"
