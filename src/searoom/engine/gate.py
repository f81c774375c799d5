"""The one gate. Every call passes here after all rewriting and just before it runs. Any error denies it."""

from __future__ import annotations

import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from searoom.core.authority import Authority, Case, Verdict
from searoom.core.docket import rejection_key
from searoom.core.errors import Suspended
from searoom.core.events import Checked, Resolved
from searoom.core.model import ToolSpec
from searoom.core.people import Matter, Need, Request, Resolution
from searoom.core.placeholders import PLACEHOLDER, conceal, reveal
from searoom.core.secrets import describe
from searoom.core.tools import Tool
from searoom.core.trail import CallRecord
from searoom.core.values import Args, as_text, jsonable
from searoom.journal import limits

if TYPE_CHECKING:
    from searoom.engine.run import ActiveRun

_STRICTNESS = ("allow", "ask", "deny")


async def admit(
    run: ActiveRun, record: CallRecord, tool: Tool, args: Args, preview: Callable[[], Awaitable[str]]
) -> str | None:
    """Why the call is denied; or `None` if it may run now, with its share of each limit reserved."""
    matter = run.matter(record.subject)
    verdict = rejection(run, matter, tool.name, args) or confirmed(
        tool, args, await judge(run, record, tool.spec, args, time.time())
    )
    checked = Checked(
        record.path, verdict.action, args, verdict.rules, verdict.reason, verdict.facts, verdict.penalties
    )
    rehearsal = run.state.started.dry_run and tool.spec.effect == "write"

    if verdict.action == "ask" and not rehearsal:
        tally = _tally(run, record, matter, args)
        if tally.unmet(verdict.needs):
            if not (matter is tally and matter.outcome is None and matter.request.needs == verdict.needs):
                _withdraw(run, matter)
                _record(run, record, checked)
                text, shown = verdict.reason or f"{tool.name} needs approval.", await preview()
                run.request(
                    record.subject, "approval", text, verdict.needs, tool=tool.name, args=args, preview=shown
                )
            raise Suspended
        checked = replace(checked, approved_by=tuple(each.id for each in tally.votes) or ("(timeout)",))
    elif verdict.action == "allow" and matter and matter.edit is not None:
        checked = replace(checked, approved_by=matter.request.approved_by)
    _withdraw(run, matter)

    if verdict.action != "deny" and verdict.charges:
        db, now = run.journal.db, time.time()
        try:
            if rehearsal:
                await limits.rehearse(db, run.top.cache.setdefault(limits.rehearse, {}), verdict.charges, now)
            else:
                await limits.reserve(db, run.state.call_key(record.path), verdict.charges, now)
        except limits.OverLimit as over:
            checked = replace(checked, action="deny", reason=str(over), limit=over.limit)
    _record(run, record, checked)
    return (checked.reason or "The policy does not allow this call.") if checked.action == "deny" else None


def rejection(run: ActiveRun, matter: Matter | None, tool: str, args: Args) -> Verdict | None:
    """A person is not asked twice about a call that they have turned down."""
    key = rejection_key(tool, args)
    word = (
        matter.outcome
        if matter and matter.outcome and matter.outcome.action in ("reject", "answer")
        else None
    )
    # A twin with a request of its own is decided by that: people approve one and reject the duplicate.
    if word is None and not (matter and matter.request.args == args):
        word = run.top.state.docket.rejections.get(key) or run.state.trail.rejections.get(key)
    if word is None:
        return None
    who = f"{word.by.id} rejected this call" if word.by else "Nobody approved this call"
    return Verdict("deny", reason=f"{who}: {word.text}" if word.text else f"{who}.")


def confirmed(tool: Tool, args: Args, verdict: Verdict) -> Verdict:
    """A tool can insist on a person. It cannot lift a denial."""
    try:
        reason = tool.confirm(args) if tool.confirm and verdict.action != "deny" else ""
    except Exception as error:
        return replace(verdict, action="deny", reason=f"The call could not be checked ({describe(error)}).")
    if not reason:
        return verdict
    why = f"{reason} {verdict.reason}" if verdict.action == "ask" else reason
    return replace(verdict, action="ask", reason=why.strip(), needs=verdict.needs or (Need(),))


async def judge(
    run: ActiveRun, record: CallRecord, tool: ToolSpec, args: Args, now: float, facts: Args | None = None
) -> Verdict:
    """The verdict of the run's own policy and of all its parents', so that a child can only narrow."""
    first = run.top.state.started
    secrets = await run.vault.secrets() if first.screened or PLACEHOLDER.search(as_text(args)) else {}
    verdicts: list[Verdict] = []
    for agent, policy in reversed(run.policies.values()):
        case = Case(
            tool,
            reveal(args, secrets),
            run.user,
            now,
            agent,
            run=first.run_id,
            thread=first.thread,
            trail=run.state.trail,
            record=record,
            secrets=secrets,
            facts=reveal(facts, secrets),
        )
        # A timeout belongs to a rule by its id, and a child's rule must not pass for its parent's.
        verdicts.append(await _verdict(policy, case, prefix=f"{agent}/" if verdicts else ""))
    return _strictest(verdicts)


async def _verdict(policy: Authority, case: Case, prefix: str) -> Verdict:
    """One policy's verdict, as it may be journaled."""
    try:
        verdict = await policy.judge(case)
        if verdict.action not in _STRICTNESS:
            raise ValueError(f"{verdict.action!r} is not a verdict")
        needs = tuple(
            replace(need, rule=prefix + need.rule, reason=conceal(need.reason, case.secrets))
            for need in (verdict.needs or (Need(),) if verdict.action == "ask" else ())
        )
        facts = conceal(jsonable(verdict.facts), case.secrets)
        return replace(verdict, reason=conceal(verdict.reason, case.secrets), needs=needs, facts=facts)
    except Exception as error:
        return Verdict(
            "deny", reason=conceal(f"The policy could not be checked ({describe(error)}).", case.secrets)
        )


def _strictest(verdicts: list[Verdict]) -> Verdict:
    if len(verdicts) < 2:
        return verdicts[0] if verdicts else Verdict("allow")
    action = max((verdict.action for verdict in verdicts), key=_STRICTNESS.index)
    deciding = [verdict for verdict in verdicts if verdict.action == action]
    return Verdict(
        action,
        rules=tuple(rule for verdict in deciding for rule in verdict.rules),
        reason=" ".join(dict.fromkeys(verdict.reason for verdict in deciding if verdict.reason)),
        needs=tuple(need for verdict in deciding for need in verdict.needs),
        charges=tuple(charge for verdict in verdicts for charge in verdict.charges),
        facts={name: value for verdict in verdicts for name, value in verdict.facts.items()},
        penalties={rule: cost for verdict in verdicts for rule, cost in verdict.penalties.items()},
    )


def _tally(run: ActiveRun, record: CallRecord, matter: Matter | None, args: Args) -> Matter:
    """The approvals that this call has, for exactly these arguments."""
    if matter and matter.request.args == args:
        return matter
    # Whoever asks for an undo has confirmed it by asking.
    votes = [run.user] if run.state.started.undoes else []
    return Matter(Request("", "approval", "", record.subject, run.user.id), 0.0, votes)


def _withdraw(run: ActiveRun, matter: Matter | None) -> None:
    if matter and matter.outcome is None:
        run.top.record(Resolved(matter.request.id, Resolution("withdraw")))


def _record(run: ActiveRun, record: CallRecord, checked: Checked) -> None:
    if checked != record.checked:
        run.record(checked)
