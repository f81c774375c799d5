"""Three steps: retrieve, draft, and confirm that the sources are still open before the draft is shown."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from itertools import pairwise

from pydantic import TypeAdapter

from searoom import Act, Answer, Call, Context, Decision

from . import comparing, extracts, wording
from .extracts import Point, Quote, Sections
from .library import MAX_QUESTION, Found
from .reading import Wish, read
from .text import terms
from .writing import write

PLAUSIBLE = 0.25
"""The share of a question that some passage must have, for a model to be asked at all."""
SUMMARY = 8
OFFERED = 40
"""How many sentences of a document a model is shown."""
BY = "rule:librarian"


@dataclass
class Draft:
    sections: Sections = field(default_factory=dict)
    lead: str = ""
    by: str = BY
    faults: list[str] = field(default_factory=list)


class Librarian:
    async def plan(self, context: Context) -> Decision:
        if len(context.message) > MAX_QUESTION:
            return Answer(wording.TOO_LONG, by=BY)
        wish, steps = read(context.message, _asked_before(context)), context.since_message
        if wish.kind == "help":
            return Answer(wording.HELP, by=BY)
        if not steps or not context.results:
            return _retrieve(wish)
        if failed := [call for call in context.results if not call.ok]:
            return Answer(wording.plain(str(failed[0].result)), by=BY)
        if context.results[0].tool == "confirm_sources":
            if context.results[0].result is True:
                return Answer(context.notes["draft"], by=BY)
            return _retrieve(wish) if len(steps) < 4 else Answer(wording.CHANGED, by=BY)

        results = TypeAdapter(list[Found]).validate_python([call.result for call in context.results])
        if wish.kind == "pair":
            named = tuple(path for found in results for path in found.documents)
            if len(named) == 2:
                wish = replace(wish, kind="comparison", subjects=named)
                if len(results) == 1:
                    return _retrieve(wish)
            elif named:
                return Answer(wording.WHICH_TWO, by=BY)
            else:
                wish = replace(wish, kind="question")
        draft = await _draft(context, wish, results)
        parts = [draft.lead, wording.cited(draft.sections) if draft.sections else ""]
        if wish.kind == "summary" and results[0].more:
            parts.append("This rests on a sample of a long document. Ask about a topic to search all of it.")
        text = "\n\n".join(filter(None, [*parts, wording.skipped(results, wish.kind == "list")]))
        if not draft.sections:
            return Answer(text, by=draft.by, evidence=draft.faults)
        versions = {hit.path: hit.version for found in results for hit in found.hits}
        confirm = Call("confirm_sources", {"versions": versions})
        goal = "Check that the sources are unchanged and still open"
        return Act([confirm], goal=goal, by=draft.by, evidence=draft.faults, notes={"draft": text})


def _asked_before(context: Context) -> str:
    """From the first call after a message, which has only the user's words. Later calls, answers and
    summaries of them may name or quote what is now closed.
    """
    asked = latest = ""
    for before, message in pairwise(context.messages):
        if message.role == "user":
            asked = latest
        for call in message.calls if before.role == "user" else ():
            args = call.args
            latest = args.get("subject") or args.get("hint") or args.get("query") or latest
    return asked


def _retrieve(wish: Wish) -> Act:
    def call(tool: str, **args: str) -> Call:
        return Call(tool, {name: value for name, value in args.items() if value})

    if wish.kind == "list":
        calls = [call("list_documents")]
    elif wish.kind == "question":
        calls = [call("search", query=wish.subjects[0], hint=wish.hint)]
    else:
        calls = [
            call("look_up", subject=subject, about=wish.about, hint="" if place else wish.hint)
            for place, subject in enumerate(wish.subjects)
        ]
    return Act(calls, by=BY)


async def _draft(context: Context, wish: Wish, results: list[Found]) -> Draft:
    if wish.kind == "list":
        return Draft(lead=wording.listing(results[0]))
    if wish.kind == "question":
        hits = results[0].hits
        points = extracts.answer(hits)
        draft = Draft({"": points}) if points else Draft(lead=wording.UNKNOWN)
        plausible = any(hit.match >= PLAUSIBLE for hit in hits)
        if plausible and not points and not context.has_model:
            return Draft(lead=wording.nearest(max(hits, key=lambda hit: hit.match)))
        request = f"(After asking: {wish.hint}) " * bool(wish.hint) + context.message
        if not plausible:
            return draft
        key = next((hit.sentences[hit.best] for hit in extracts.sure(hits)), "")
        return await _written(context, request, [extracts.quotes(hits)], 3, draft, key)

    sides = [extracts.quotes(extracts.sure(found.hits)) for found in results]
    for subject, found, side in zip(wish.subjects, results, sides, strict=True):
        if not side:
            return Draft(lead=wording.nothing_on(subject, wish.about, found))
    names = [(found.documents or [subject])[0] for subject, found in zip(wish.subjects, results, strict=True)]
    if wish.kind == "summary":
        said = extracts.on_topic(sides[0], wish.about or ("" if results[0].documents else names[0]))
        points = [Point([each]) for each in extracts.key_sentences(said, SUMMARY)]
        offered = [extracts.key_sentences(said, OFFERED)]
        request = context.message + f" ({names[0]})" * (wish.subjects[0] not in context.message)
        return await _written(context, request, offered, 6, Draft({names[0]: points}))
    if all(found.documents for found in results):
        if any(found.more for found in results):
            return Draft(lead=wording.NARROW)
        sides = comparing.outlined(sides)
        if not (sections := comparing.differences(names, *sides)):
            return Draft(lead=wording.SAME_ON_TOPIC if wish.about else _sameness(results))
        differing = [quote for points in sections.values() for point in points for quote in point.quotes]
        sides = [[quote for quote in side if quote in differing] for side in sides]
    else:
        sections = {name: extracts.answer(found.hits)[:2] for name, found in zip(names, results, strict=True)}
    return await _written(context, context.message, sides, 6, Draft(sections))


def _sameness(results: list[Found]) -> str:
    first, second = (
        [(hit.headings, text) for hit in found.hits for text in hit.sentences] for found in results
    )
    return wording.SAME if first == second else wording.REORDERED


async def _written(
    context: Context, request: str, sides: list[list[Quote]], most: int, plain: Draft, key: str = ""
) -> Draft:
    """The model's answer, if it is to the point and draws on every side. Otherwise the extracts.

    `key` is the sentence that best matches a question.
    """
    if not context.has_model:
        return plain
    offered = list(dict.fromkeys(quote for side in sides for quote in side))
    written = await write(context, request, offered, most)
    cited = {quote for point in written.points for quote in point.quotes}
    said = " ".join(part for quote in cited for part in (quote.path, *quote.headings, quote.text))
    if cited and set(terms(said)).isdisjoint(terms(request)):
        written.faults.append("The statements cite nothing that shares a word with the question.")
    elif cited and not all(cited.intersection(side) for side in sides if side):
        written.faults.append("The statements cite only one side.")
    elif cited:
        lead = "Part of the model's answer is left out, as I could not verify it." * bool(written.faults)
        sections = {"": written.points}
        # The answer itself may be what was left out, or what the model passed over.
        if key and (written.faults or all(quote.text != key for quote in cited)):
            sections[wording.CLOSEST] = plain.sections[""][:1]
        return Draft(sections, lead, written.by, written.faults)
    if not cited and not written.faults and set(plain.sections) == {""}:
        return Draft({wording.CLOSEST: plain.sections[""]}, wording.UNKNOWN, written.by)
    return Draft(plain.sections, plain.lead or wording.FELL_BACK, BY, written.faults)
