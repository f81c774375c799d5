"""Puts a waiting run's requests to the person at the keyboard."""

from __future__ import annotations

import json
import re
import shlex
import sys
from contextlib import suppress
from dataclasses import dataclass, field

from prompt_toolkit import PromptSession
from prompt_toolkit.input.typeahead import clear_typeahead

from searoom import Request, Resolution, Run, Runtime, UsageError, User
from searoom.cli.output import printable
from searoom.cli.views import View
from searoom.core.values import Args, Json, shorten

_PLAIN_COMMAND = re.compile(r"[\w \-./:,@%+='\"\[\]]+", re.ASCII)
_VERB = re.compile(r"[a-z][a-z-]*")
_RUNS_ANYTHING = re.compile(
    r"(.*/)?((ba|da|z|k|fi)?sh|python[\d.]*|node|deno|perl|ruby|php|awk|sed|find|xargs|env|sudo|doas|ssh|eval"
    r"|exec|command|nice|nohup|time|timeout|watch|npx|uvx|rm|dd)"
)


@dataclass(frozen=True)
class Kind:
    """What "always" covers: one tool, asked about by the same rules. For a shell or the web, also one
    command or site."""

    tool: str
    rules: tuple[str, ...]
    scope: str = ""
    exactly: str = ""

    @classmethod
    def of(cls, request: Request) -> Kind | None:
        """`None` for what must be asked each time: what a guardrail holds, or a command outside a sandbox."""
        rules = tuple(sorted(need.rule for need in request.needs))
        if not request.tool:
            return None
        if site := re.match(r"https?://[^/?#]+", str(request.args.get("url"))):
            return cls(request.tool, rules, site[0])
        if not isinstance(command := request.args.get("command"), str):
            return cls(request.tool, rules)
        from searoom.harness.commands import NETWORK, NO_SANDBOX

        if request.text.startswith((NETWORK, NO_SANDBOX)):
            return None
        stem = _stem(command)
        return cls(request.tool, rules, stem, "" if stem else command)

    def __str__(self) -> str:
        if self.exactly:
            return "this exact command"
        return f"`{shorten(self.scope, 40)}`" if self.scope else self.tool


def _stem(command: str) -> str:
    """`git status …` for `git status -s`. Nothing, for a command that could hide another."""
    words: list[str] = []
    with suppress(ValueError):
        words = shlex.split(command) if _PLAIN_COMMAND.fullmatch(command) else []
    if not words or "=" in words[0]:
        return ""
    if len(words) > 2 and words[1] == "-m" and "python" in words[0]:
        return shlex.join(words[:3]) + " …"
    has_verb = len(words) > 1 and _VERB.fullmatch(words[1])
    if _RUNS_ANYTHING.fullmatch(words[0]) or words[1:2] in (["run"], ["exec"]):
        return ""
    if has_verb:
        return shlex.join(words[:2]) + " …"
    # A verb may follow options, as in `git -C folder push`.
    return "" if any(map(_VERB.fullmatch, words[2:])) else shlex.join(words[:1]) + " …"


@dataclass
class Asker:
    runtime: Runtime
    user: User
    view: View
    offers_always: bool = True
    always: set[Kind] = field(default_factory=set)

    async def decide(self, run: Run, *, questions: bool = True) -> bool:
        """Show what a run waits for, ask about what this person may decide, and say if any was decided."""
        own = {request.id for request in await self.runtime.pending(by=self.user)}
        decided = False
        for request in run.pending:
            if request.id in own and request.kind == "approval" and Kind.of(request) in self.always:
                await self.runtime.approve(request.id, by=self.user)
                decided = True
                continue
            self.view.request(request)
            # An escalation is for someone else, even where this user is allowed to play that part.
            asked = request.kind in ("approval", "in_doubt") or (questions and request.kind == "question")
            if request.id in own and asked:
                decided |= await self._settle(request)
        return decided

    async def _settle(self, request: Request) -> bool:
        while True:
            try:
                if (word := await self._word(request)) is None:
                    return False
                await self.runtime.resolve(request.id, word)
                return True
            except (KeyboardInterrupt, EOFError):
                return False
            except UsageError as error:
                self.view.error(str(error))
                if request.id not in {each.id for each in await self.runtime.pending(by=self.user)}:
                    return True  # Someone else got there first, or it timed out.

    async def _word(self, request: Request) -> Resolution | None:
        if request.kind == "question":
            text = await _line("answer › ")
            return Resolution("answer", self.user, text) if text.strip() else None
        if request.kind == "in_doubt":
            self.view.note("Check the other system. y it happened · n it did not, so try again · Enter later")
            if not (text := (await _line("happened? › ")).strip().lower()):
                return None
            if text not in ("y", "yes", "n", "no"):
                raise UsageError("Type y or n, or press Enter to decide later.")
            return Resolution("settle", self.user, happened=text.startswith("y"))
        return await self._approval(request)

    async def _approval(self, request: Request) -> Resolution | None:
        kind = Kind.of(request) if self.offers_always else None
        always = f" · a always {kind}" * bool(kind)
        edit = " · e edit" * bool(request.args)
        self.view.note(f"y yes{always}{edit} · n no · Enter later\nOr say what to do instead.")
        text = (await _line("approve? › ")).strip()
        match text.lower().rstrip(".!"):
            case "" if not text:
                return None
            case "y" | "yes" | "ok" | "approve":
                return Resolution("approve", self.user)
            case "a" | "always" if kind:
                self.always.add(kind)
                return Resolution("approve", self.user)
            case "e" | "edit":
                return Resolution("approve", self.user, args=await _edited(request.args) or None)
            case "n" | "no":
                return Resolution("reject", self.user)
            case word if len(word) < 3 or word.startswith("/"):
                raise UsageError("Type one of the letters, or press Enter to leave it waiting.")
        return Resolution("reject", self.user, text)


async def _edited(args: Args) -> Args:
    changes: Args = {}
    for name, old in args.items():
        before = old if isinstance(old, str) and printable(old) == old else json.dumps(old)
        many = "\n" in before
        after = await _line(printable(f"{name}{' (Esc then Enter ends it)' * many}: ") + "\n" * many, before)
        if after != before:
            changes[name] = after if before is old else _parsed(name, after)
    return changes


def _parsed(name: str, text: str) -> Json:
    try:
        return json.loads(text)
    except ValueError:
        raise UsageError(
            f'{name} takes JSON, such as 12.5, true or ["a"], not {text}. Nothing changed.'
        ) from None


async def _line(prompt: str, default: str = "") -> str:
    session: PromptSession[str] = PromptSession([("bold ansiyellow", prompt)], multiline="\n" in default)
    # Keys pressed before the request was on screen are not an answer to it.
    clear_typeahead(session.input)
    if sys.platform != "win32" and sys.stdin.isatty():
        import termios

        termios.tcflush(sys.stdin, termios.TCIFLUSH)
    return await session.prompt_async(default=default)
