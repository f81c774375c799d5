"""Applies guards at the four stages, and redaction everywhere.

Invariants:
- The planner is not asked until all that people have said has been cleared, so no tool runs before that.
- Words that are refused, or that still wait for approval, are out of the thread for later runs too.
- Verdicts on input and output are journaled, so a resume or a replay asks no guard again.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, replace

from searoom.context.heard import answers, fresh
from searoom.core.context import Context
from searoom.core.decisions import Act, Answer, Ask, Decision, Escalate
from searoom.core.durations import Duration, duration
from searoom.core.errors import RunError, UsageError
from searoom.core.events import Noted, Remarked, Withheld
from searoom.core.messages import Call, History
from searoom.core.middleware import Middleware, NextModel, NextStep, NextTool, RunHandle
from searoom.core.model import ModelReply, ModelRequest
from searoom.core.people import Resolution
from searoom.core.store import Vault
from searoom.core.tools import Result
from searoom.core.values import Args, Json, as_text, digest, jsonable, shorten
from searoom.guardrails.detectors import Detector, PersonalData, Secrets
from searoom.guardrails.redaction import Redacted, Redactor, Stream
from searoom.guardrails.verdicts import Guard, Ruling, Stage, Subject, judge

WITHHELD = "[This message was withheld by a guardrail.]"
NOT_APPROVED = "That was not approved, so I can't go on with it."


class Guardrails(Middleware):
    """Guards for each stage, asked in order. A guard that fails or is too slow blocks.

    Args:
        input: For the first message, steering, and answers to questions.
        arguments: For each call, before the policy.
        result: For what each call returns.
        output: For the answer, and questions to the user. With any, text does not stream.
        redact: Detectors. What they find becomes a placeholder at every stage, before any guard sees it.
        timeout: How long each guard may take.
    """

    order = -40
    inherited = True

    def __init__(
        self,
        *,
        input: Sequence[Guard] = (),
        arguments: Sequence[Guard] = (),
        result: Sequence[Guard] = (),
        output: Sequence[Guard] = (),
        redact: Sequence[Detector] = (),
        timeout: Duration = 120,
    ) -> None:
        self._guards: dict[Stage, Sequence[Guard]] = {
            "input": input,
            "arguments": arguments,
            "result": result,
            "output": output,
        }
        for name, parts in (*self._guards.items(), ("redact", redact)):
            if not isinstance(parts, list | tuple) or any(
                isinstance(p, type) or not callable(p) for p in parts
            ):
                raise UsageError(f"Guardrails({name}=...) takes a list of functions or callable objects.")
            if name != "redact" and any(isinstance(each, PersonalData | Secrets) for each in parts):
                raise UsageError(f"PersonalData and Secrets go in redact=[...], not in {name}=[...].")
        self._detectors, self._timeout = tuple(redact), duration("timeout", timeout)

    async def admit(self, text: str, vault: Vault) -> str:
        return await Redactor(self._detectors, vault).text(text)

    # Input and output

    async def wrap_step(self, run: RunHandle, context: Context, proceed: NextStep) -> Decision:
        # In a child run, a parent's guards leave the task and the answer alone: no person is at either end.
        own = self in run.agent.middleware
        self._place(run)
        if own and (self._guards["input"] or self._detectors):
            history = run.state.transcript.messages
            if refusal := await self._screen(run):
                return _refused(run, refusal)
            if run.state.transcript.messages is not history:
                now = run.context()
                context = replace(context, goal=now.goal, message=now.message, messages=now.messages)
        decision = await proceed(context)
        if self._detectors:
            decision = await self._redacted(run, decision)
        if isinstance(decision, Ask) or (own and isinstance(decision, Answer) and not decision.objection):
            return await self._release(run, decision)
        return decision

    async def _screen(self, run: RunHandle) -> str:
        """Clear what people have said, and return the refusal if any of it is refused."""
        key = f"guardrail-{self._place(run)}:earlier"
        if not run.state.steps and (key in run.state.recalled or _uncleared(run)):
            for text in await run.recall(key, lambda: _uncleared(run)):
                ruling = await self._recorded(run, "input", text)
                shown = WITHHELD if ruling.refusal or ruling.asks else await ruling.redacted(run, text)
                if shown != text:
                    run.annotate(Withheld(text, shown))
        refusal = ""
        for words in fresh(run.state):
            # `admit` has not seen a child run's task, or what was said before these detectors were added.
            text = await Redactor(self._detectors, run.vault).text(words.text)
            ruling = await self._recorded(run, "input", text)
            text, refused = await ruling.redacted(run, text), ruling.refusal
            if ruling.asks and not refusal:
                word = self._ask(
                    run,
                    f"input-{words.seq}",
                    ruling,
                    ruling.question or "Go on with this?",
                    {"message": text},
                )
                text = as_text((word.args or {}).get("message", text))
                refused = "" if word.action == "approve" else NOT_APPROVED
            shown = WITHHELD if refused or (refusal and ruling.asks) else text
            if shown not in (words.text, words.shown):
                run.annotate(Withheld(words.shown, shown))
            _owe(run, ruling.disclaimers)
            refusal = refusal or refused
        return refusal

    async def _redacted(self, run: RunHandle, decision: Decision) -> Decision:
        """For what code wrote. A model's words were redacted as they came."""
        redactor = Redactor(self._detectors, run.vault)
        match decision:
            case Act(calls, text):
                return replace(decision, calls=await redactor.calls(calls), text=await redactor.text(text))
            case Answer(output):
                return replace(decision, output=await redactor.value(jsonable(output)))
            case Ask(question):
                return replace(decision, question=await redactor.text(question))
            case Escalate(reason):
                return replace(decision, reason=await redactor.text(reason))
        return decision

    async def _release(self, run: RunHandle, decision: Answer | Ask) -> Decision:
        draft = jsonable(decision.output if isinstance(decision, Answer) else decision.question)
        ruling = await self._recorded(run, "output", draft)
        if ruling.refusal:
            return _refused(run, ruling.refusal)
        said = await ruling.redacted(run, draft)
        if ruling.asks:
            key = f"output-{len(run.state.steps)}-{digest(said)}"
            word = self._ask(run, key, ruling, ruling.question or "Send this answer?", {"answer": said})
            if word.action != "approve":
                return _refused(run, NOT_APPROVED)
            said = (word.args or {}).get("answer", said)
        notices = list(dict.fromkeys([*run.state.private.get("_disclaimers", ()), *ruling.disclaimers]))
        if isinstance(said, str) and (isinstance(decision, Ask) or not run.agent.output):
            said = "\n\n".join([said, *(each for each in notices if each not in said)])
        else:
            decision = replace(decision, evidence=(*decision.evidence, *notices))
        # Once the text has changed, the provider's signed copy of the draft must not go back to it.
        source = decision.source if said == draft else ""
        if isinstance(decision, Ask):
            return replace(decision, question=as_text(said), source=source)
        return replace(decision, output=said, source=source)

    async def _recorded(self, run: RunHandle, stage: Stage, value: Json) -> Ruling:
        async def ask() -> Args:
            return asdict(await judge(self._guards[stage], Subject(stage, value, run), self._timeout))

        if not self._guards[stage]:
            return Ruling()
        key = f"guardrail-{self._place(run)}:{stage}:{len(run.state.steps)}:{digest(value, 32)}"
        return Ruling(**await run.recall(key, ask))

    def _ask(self, run: RunHandle, key: str, ruling: Ruling, question: str, args: Args) -> Resolution:
        key = f"guardrail-{self._place(run)}-{key}"
        return run.ask(key, "approval", question, ruling.needs, args=args)

    def _place(self, run: RunHandle) -> int:
        """Tells a run's several `Guardrails` apart, the same way in every process: by how they nest."""
        places: dict[Guardrails, int] = run.cache.setdefault(Guardrails, {})
        return places.setdefault(self, len(places))

    # Models

    async def wrap_model(self, run: RunHandle, request: ModelRequest, proceed: NextModel) -> ModelReply:
        if self._guards["output"] and request.on_delta:
            request = replace(request, on_delta=None)
        if not self._detectors:
            return await proceed(request)
        redactor = Redactor(self._detectors, run.vault)
        written, system = run.cache.get((self, request.role), ("", ""))
        if written != request.system:
            system = await redactor.text(request.system)
            run.cache[self, request.role] = request.system, system
        messages = await redactor.messages(
            request.messages, run.cache.setdefault((self, History), Redacted())
        )
        request = replace(request, system=system, messages=messages)
        if request.on_delta:
            async with Stream(redactor, request.on_delta) as stream:
                reply = await proceed(replace(request, on_delta=stream))
        else:
            reply = await proceed(request)
        return replace(reply, text=await redactor.text(reply.text), calls=await redactor.calls(reply.calls))

    # Calls

    async def wrap_tool(self, run: RunHandle, call: Call, proceed: NextTool) -> Result:
        self._place(run)
        call = replace(call, args=await self._hidden(run, call.args, f"the arguments of {call.tool}"))
        if self._guards["input"] and self in run.agent.middleware and (refusal := await self._relay(run)):
            return Result(f"Denied. A guardrail stopped the answer to a question: {refusal}", "denied")
        if self._guards["arguments"]:
            call, refusal = await self._clear(run, call)
            if refusal:
                return Result(f"Denied. {refusal}", "denied")
        result = await proceed(call)
        if self._guards["arguments"] or self._guards["result"]:
            await _owe_for_children(run, call)
        value = await self._hidden(run, jsonable(result.value), f"the result of {call.tool}")
        if self._guards["result"]:
            return await self._inspect(run, call, replace(result, value=value))
        return replace(result, value=value)

    async def _relay(self, run: RunHandle) -> str:
        """Clear the answers that a tool or a child run is about to get. No planner of this run asked."""
        for words in answers(run.state):
            ruling = await self._recorded(run, "input", words.text)
            _owe(run, ruling.disclaimers)
            if ruling.refusal or ruling.placeholders:
                return ruling.refusal or "It holds something that must be redacted."
            if ruling.asks:
                question = ruling.question or "Go on with this?"
                word = self._ask(run, f"input-{words.seq}", ruling, question, {"message": words.text})
                if word.action != "approve" or word.args is not None:
                    return NOT_APPROVED
        return ""

    async def _hidden(self, run: RunHandle, value: Json, place: str) -> Json:
        if not self._detectors:
            return value
        redactor = Redactor(self._detectors, run.vault)
        value = await redactor.value(value)
        if redactor.hidden:
            run.annotate(Remarked("guardrail", f"redacted {', '.join(redactor.kinds())} in {place}"))
        return value

    async def _clear(self, run: RunHandle, call: Call) -> tuple[Call, str]:
        """Guards are asked afresh after a wait, as the gate is, and again about an approver's edit."""
        granted: list[object] = []
        while True:
            subject = Subject("arguments", call.args, run, call.tool)
            ruling = await judge(self._guards["arguments"], subject, self._timeout)
            call = replace(call, args=await ruling.redacted(run, call.args))
            _owe(run, ruling.disclaimers)
            if all((need.roles, need.users) in granted for need in ruling.needs):
                return call, ruling.refusal
            same = digest([call.tool, call.args, ruling.asks], 32)
            if earlier := run.state.private.get("_rejected", {}).get(same):
                return call, earlier
            question = f"{ruling.question} Call {call.tool}({shorten(as_text(call.args), 300)})?".lstrip()
            word = self._ask(
                run, f"call-{len(run.state.steps)}-{call.id}-{same}", ruling, question, call.args
            )
            if word.action != "approve":
                refusal = f"This call was not approved. {word.text}".rstrip()
                run.annotate(Noted({"_rejected": {same: refusal}}))
                return call, refusal
            if word.args is None:
                return call, ""
            call = replace(call, args=word.args)
            granted += [(need.roles, need.users) for need in ruling.needs]

    async def _inspect(self, run: RunHandle, call: Call, result: Result) -> Result:
        subject = Subject("result", result.value, run, call.tool)
        ruling = await judge(self._guards["result"], subject, self._timeout)
        value, refusal = await ruling.redacted(run, result.value), ruling.refusal
        _owe(run, ruling.disclaimers)
        if ruling.asks and ((tool := run.tool(call.tool)) is None or tool.spec.effect == "write"):
            # A run that stopped between a write and its result could not tell whether it had happened.
            refusal = ruling.question or "It needs approval."
        elif ruling.asks:
            key = f"result-{len(run.state.steps)}-{call.id}-{digest(ruling.asks)}"
            # The read runs again after the wait, but what was approved is what is shown.
            held = await run.recall(f"guardrail:{key}", lambda: value)
            question = ruling.question or f"Use this result of {call.tool}?"
            word = self._ask(run, key, ruling, question, {"result": held})
            value = (word.args or {}).get("result", held)
            refusal = "" if word.action == "approve" else "It was not approved."
        if refusal:
            return Result(f"The result was withheld. {refusal}", "error")
        return replace(result, value=value)


def _owe(run: RunHandle, disclaimers: Sequence[str]) -> None:
    """Note disclaimers for the answer."""
    owed = run.state.private.get("_disclaimers", [])
    if new := [each for each in disclaimers if each not in owed]:
        run.annotate(Noted({"_disclaimers": [*owed, *new]}))


async def _owe_for_children(run: RunHandle, call: Call) -> None:
    """A child's answer reaches no person, so what its run owes falls to its parent's."""
    state = run.state
    proposed = (each for each in (state.current.calls if state.current else ()) if each.call.id == call.id)
    record = next(proposed, None) or state.calls.get(call.id)
    for child in filter(None, (each.child for each in record.nested)) if record else ():
        for event in await run.journal.events(child):
            if isinstance(event, Noted):
                _owe(run, event.changes.get("_disclaimers", ()))


def _refused(run: RunHandle, refusal: str) -> Answer:
    if run.agent.output:
        raise RunError(f"A guardrail stopped the run. {refusal}")  # A refusal is not of the output's type.
    return Answer(refusal, by="guardrails")


def _uncleared(run: RunHandle) -> list[str]:
    """Words from earlier runs of the thread that nothing answered, and so may never have been checked."""
    transcript, said = run.state.transcript, set(run.state.trail.said) - {"", WITHHELD}
    own = {words.shown for words in fresh(run.state)}
    found = []
    for message, following in zip(transcript.messages, transcript.messages[1:], strict=False):
        if message.role == following.role == "user":
            text = message.content if message.content in said else message.content.partition(" says:] ")[2]
            if text in said and text not in own:
                found.append(text)
    return found
