"""Stores a large result outside the journal, and gives the model its start and a tool to read on."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from searoom.context.tokens import clip
from searoom.context.window import known_window
from searoom.core.checks import counted
from searoom.core.context import Context
from searoom.core.decisions import Decision
from searoom.core.errors import ToolError
from searoom.core.messages import Call
from searoom.core.middleware import Middleware, NextStep, NextTool, RunHandle
from searoom.core.model import ToolSpec
from searoom.core.tools import Result, Tool, ToolContext
from searoom.core.values import Args, Json, as_text, clean, digest, shorten

SMALL = 500
"""Characters that are always shown."""
FOR_A_MODEL = 100_000
FOR_CODE = 5_000_000
"""A planner that is code needs the value itself, so only the journal's size sets its limit."""
PAGE = 20_000
PART = 262_144
MARK = "[Stored aside as "
MAX_FIND = 200
WORD = 200
"""How far a cut moves so as not to split a word: a part of 1500 must not pass for the value 500."""
_PAGE_MARK = "[Characters "
_IN_WORD = r"[\w.,:/@+-]"


async def _read(ctx: ToolContext, id: str, offset: int = 0, find: str = "") -> Result:
    run = ctx.handle

    async def part(number: int) -> tuple[str, int, bool]:
        rows = await run.journal.db.execute(
            "SELECT body, length, untrusted FROM results"
            " WHERE id = ? AND part = ? AND user_id = ? AND thread = ?",
            *(id, number, run.user.id, ctx.thread),
        )
        return (bytes(rows[0][0]).decode(), rows[0][1], bool(rows[0][2])) if rows else ("", 0, False)

    async def span(start: int, count: int) -> str:
        numbers = range(start // PART, (start + count - 1) // PART + 1)
        return "".join([(await part(number))[0] for number in numbers])[start % PART :][:count]

    _, length, untrusted = await part(0)
    if not length:
        raise ToolError(f'Nothing is stored as "{shorten(id, 40)}" in this conversation.')
    if offset >= length:
        raise ToolError(f"The result ends at offset {length}.")
    if find:
        pattern = re.compile(re.escape(find), re.IGNORECASE)
        for start in range(offset, length, PART):
            if found := pattern.search(await span(start, PART + len(find))):
                offset = max(start + found.start() - 100, offset)
                break
        else:
            return Result(f"That text is not in the result from offset {offset} on.", untrusted=untrusted)
    own = next((each for each in run.agent.middleware if isinstance(each, LargeResults)), LargeResults())
    origin = max(offset - WORD, 0)
    text = await span(origin, PAGE + 2 * WORD)
    start = offset - origin
    stop = start + min(own._fitting(run, text[start:]), PAGE)
    start, stop = _word_around(text, start)[0], _word_around(text, stop)[1]
    text, offset = text[start:stop], origin + start
    end = offset + len(text)
    more = f"Go on from offset {end}." if end < length else "This is the end."
    return Result(f"{_PAGE_MARK}{offset} to {end} of {length}. {more}]\n{text}", untrusted=untrusted)


def _word_around(text: str, place: int) -> tuple[int, int]:
    """The bounds of the word that a cut at `place` would split, or else `place` twice."""
    word = re.compile(f"{_IN_WORD}*")
    sides = text[max(place - WORD, 0) : place][::-1], text[place : place + WORD]
    before, after = (len(word.findall(side)[0]) for side in sides)
    return (place - before, place + after) if before and after else (place, place)


def without_heading(value: Json) -> Json:
    """A result without the line that tells of its storage, whose numbers no tool gave."""
    if isinstance(value, str) and value.startswith((MARK, _PAGE_MARK)):
        return value.partition("\n")[2]
    return value


def _bind(args: Args) -> tuple[Args, Args]:
    """By hand, because every agent has this tool, and building a validator would slow each import."""
    given = {name: value for name, value in args.items() if value is not None}
    name, offset, find = given.pop("id", None), str(given.pop("offset", 0)), given.pop("find", "")
    if given or not (isinstance(name, str) and name.isprintable() and re.fullmatch(r"[0-9]{1,12}", offset)):
        raise ToolError("Give `id` as text and, if you like, `offset` as a whole number and `find` as text.")
    if not isinstance(find, str) or len(find) > MAX_FIND:
        raise ToolError(f"`find` must be text of at most {MAX_FIND} characters.")
    checked = {"id": name, "offset": int(offset), "find": find}
    return checked, dict(checked)


READER = Tool(
    ToolSpec(
        "read_stored_result",
        "Read more of a result that was stored aside.",
        {
            "type": "object",
            "properties": {
                "id": {"type": "string"},
                "offset": {"type": "integer", "description": "The character to start from."},
                "find": {"type": "string", "description": "Skip ahead to this text."},
            },
            "required": ["id"],
            "additionalProperties": False,
        },
        "read",
    ),
    _read,
    _bind,
    hidden=True,
)


@dataclass(slots=True)
class _Watch:
    seen: int = 0
    stored: bool = False


class LargeResults(Middleware):
    """Stores aside each result of more than `characters`. Only its user can read it, in its thread.

    By default the limit follows the model's window. A call that one tool makes to another gets all of it.
    """

    order = -50
    tools = (READER,)

    def __init__(self, characters: int | None = None) -> None:
        if characters is not None:
            counted(SMALL, characters=characters)
        self._characters = characters

    def _fitting(self, run: RunHandle, text: str) -> int:
        """How many characters of a result may be shown."""
        step = run.state.current
        if self._characters or step is None:
            return self._characters or FOR_A_MODEL
        if not (step.decision.source or step.decision.by.startswith("model")):
            return FOR_CODE
        if not (window := known_window(run)):
            return FOR_A_MODEL
        # A step's results must fit together, with room for the instructions, a summary and the reply.
        return max(min(len(clip(text, window // (3 * len(step.calls)))), FOR_A_MODEL), SMALL)

    async def wrap_step(self, run: RunHandle, context: Context, proceed: NextStep) -> Decision:
        watch: _Watch = run.cache.get(self) or run.cache.setdefault(self, _Watch())
        results = run.state.trail.results
        while watch.seen < len(results):
            value = results[watch.seen].result
            watch.stored = watch.stored or (type(value) is str and value.startswith(MARK))
            watch.seen += 1
        if watch.stored:
            context = replace(context, tools=(*context.tools, READER.spec))
        return await proceed(context)

    async def wrap_tool(self, run: RunHandle, call: Call, proceed: NextTool) -> Result:
        result = await proceed(call)
        if result.value is None or isinstance(result.value, (int, float)):
            return result
        text = as_text(result.value)
        if len(text) <= SMALL or len(text) <= (limit := self._fitting(run, text)) or call.tool == READER.name:
            return result
        if not run.state.current or all(each.call.id != call.id for each in run.state.current.calls):
            return result
        if result.status != "ok":
            return replace(result, value=shorten(text, limit))
        name = "r" + digest([run.state.started.nonce, call.id], 15)
        await _store(run, name, clean(text), result.untrusted)
        shown = _word_around(text, min(limit // 2, 4000))[1]
        return replace(
            result,
            value=f'{MARK}"{name}": {len(text)} characters, of which the first {shown} follow.'
            f' For more, call {READER.name} with id="{name}" and `offset` or `find`.]\n{text[:shown]}',
        )


async def _store(run: RunHandle, name: str, text: str, untrusted: bool) -> None:
    owner = run.user.id, run.state.started.thread, run.id
    async with run.journal.db.transaction() as sql:
        await sql.execute("DELETE FROM results WHERE id = ?", name)  # From a call that ran before a crash.
        for start in range(0, len(text), PART):
            await sql.execute(
                "INSERT INTO results VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                *(
                    name,
                    start // PART,
                    *owner,
                    len(text),
                    int(untrusted),
                    text[start : start + PART].encode(),
                ),
            )
