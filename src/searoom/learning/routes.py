"""Distils first decisions that the planner keeps making into a local router in front of it."""

from __future__ import annotations

import json
from collections import Counter, OrderedDict
from collections.abc import Awaitable, Callable, Iterator, Sequence
from math import ceil, sqrt
from random import Random
from statistics import fmean
from typing import TYPE_CHECKING, NamedTuple

from searoom import Act, Answer, Call, Context, Decision, StoreError
from searoom.core.checks import at_least, functions, listed
from searoom.core.offload import in_thread
from searoom.core.secrets import describe
from searoom.core.store import Database
from searoom.core.values import Args, Json, as_text, canonical, jsonable
from searoom.events import Remarked
from searoom.learning.learner import Candidate, Desk
from searoom.learning.records import GOOD, ROUTE, TAUGHT
from searoom.learning.shelf import Part
from searoom.middleware import NextStep, RunHandle

if TYPE_CHECKING:
    from searoom.learning.classifier import Array, Classifier
    from searoom.memory import Embedder

ASK = ""
"""The label of each decision that cannot be copied. The router learns to leave those to the planner."""
MESSAGE = {"$message": True}
LONGEST, MOST_LABELS = 2000, 1000
EXAMPLES = 5000
"""It learns from this many of the latest decisions. Training takes their square in memory."""
CONFIDENCE = 1.645
"""The one-sided 95% point of the normal distribution."""
BAND, LEAST_MARGIN = 100, 0.05
NEAR, CLOSER = 0.25, 5
"""Within this margin of the threshold, where errors gather, the sample is up to this many times as dense."""
Routers = Callable[[], Awaitable[Sequence[Part | None]]]


class _Example(NamedTuple):
    key: int
    user: str
    embedder: str
    vector: bytes | None
    text: str
    label: str
    chance: float


class Routes:
    """Answers a conversation's first message without the model, where it has shown that it can.

    It copies only decisions that hold nobody's data: those whose every value is a boolean, a member of an
    enum in the tool's or the output's schema, or the message itself.

    Args:
        risk: The most that routed requests may differ from what the planner would have decided.
        sample: The least share of routable requests that still go to the planner, to check the router.
        embedder: What gives a message's meaning, such as `searoom.memory.LocalEmbedder()`.
            Without one, the router goes by words alone.
        answers: Fixed answers that may be copied too.
    """

    _name = "routes"

    def __init__(
        self,
        risk: float = 0.03,
        *,
        sample: float = 0.03,
        embedder: Embedder | None = None,
        answers: Sequence[str] = (),
    ) -> None:
        at_least("risk", risk, 0.001, most=0.5)
        at_least("sample", sample, 0.005, most=0.5)
        functions("an embedder", "LocalEmbedder()", embedder)
        self._risk, self._sample, self._embedder = risk, sample, embedder
        self._examples = max(EXAMPLES, ceil(6 / risk))
        self._answers = frozenset(listed(answers))
        self._loaded: OrderedDict[str, Classifier] = OrderedDict()

    async def _plan(
        self,
        run: RunHandle,
        context: Context,
        planner: NextStep,
        routers: Routers,
        random: Callable[[], Random],
    ) -> Decision:
        """`routers` finds the run's own router, and in a trial the other side's."""
        if (
            context.steps
            or len(context.messages) != 1
            or context.messages[0].media
            or len(context.message) > LONGEST
        ):
            return await planner(context)
        route = await run.recall(ROUTE, lambda: self._route(run, context, routers, random()))
        if route["sure"] and not route["sampled"]:
            return _decision(route["label"], context)
        decision = await planner(context)
        await run.recall(TAUGHT, lambda: {"text": context.message, "label": self._label(decision, context)})
        return decision

    async def _route(self, run: RunHandle, context: Context, routers: Routers, random: Random) -> Args:
        route: Args = {"sure": False, "other": False, "chance": 1.0}
        own, other = await routers()
        try:
            vectors = await self._embed([context.message]) if own or other else None
            label, margin = await self._predict(run.journal.db, own, context, vectors)
            route["other"] = (await self._predict(run.journal.db, other, context, vectors))[0] != ASK
        except StoreError:
            raise
        except Exception as error:
            run.annotate(
                Remarked("learning", f"The router failed, so the planner decides. {describe(error)}")
            )
            return route
        if label == ASK:
            return route
        chance = min(self._sample * (1 + (CLOSER - 1) * max(0.0, 1 - margin / NEAR)), 1.0)
        route |= {"sure": True, "label": label, "chance": chance, "sampled": random.random() < chance}
        return route | {"risk": self._risk, "stake": min(1.5 * self._sample, 0.5)}

    async def _predict(
        self, db: Database, part: Part | None, context: Context, vectors: Array | None
    ) -> tuple[str, float]:
        """A label that may be used here, and how far above the threshold it is."""
        if part is None or part.data["embedder"] != self._space or part.data["risk"] > self._risk:
            return ASK, 0.0
        if (classifier := self._loaded.get(part.id)) is None:
            from searoom.learning.classifier import Classifier

            for (stored,) in await db.execute("SELECT weights FROM playbook_parts WHERE id = ?", part.id):
                classifier = self._loaded[part.id] = Classifier.load(bytes(stored))
            if classifier is None:
                return ASK, 0.0
        self._loaded.move_to_end(part.id)
        if len(self._loaded) > 4:
            self._loaded.popitem(last=False)
        [best], [margin] = classifier.predict([context.message], vectors)
        label = [*part.data["labels"], ASK][best]
        if label == ASK or margin < part.data["threshold"]:
            return ASK, 0.0
        # Tools and schemas may have changed since, and this user may not be offered them all.
        fits = self._label(_decision(label, context), context) == label
        return (label, float(margin) - part.data["threshold"]) if fits else (ASK, 0.0)

    @property
    def _space(self) -> str:
        return self._embedder.name if self._embedder else ""

    async def _embed(self, texts: Sequence[str]) -> Array | None:
        import numpy

        return numpy.array(await self._embedder(texts), numpy.float32) if self._embedder else None

    def _label(self, decision: Decision, context: Context) -> str:
        """A decision as text, if it holds only what the agent's author wrote."""
        if decision.notes:
            return ASK
        if isinstance(decision, Answer) and not decision.objection:
            output = jsonable(decision.output)
            for each in (output, _parsed(output)):
                if public(each, context.output_schema or {}) or (
                    isinstance(each, str) and each in self._answers
                ):
                    return canonical({"answer": each})
        if isinstance(decision, Act) and decision.calls and not decision.feedback:
            schemas, calls = {tool.name: tool.parameters for tool in context.tools}, []
            for call in decision.calls:
                if call.error or call.tool not in schemas:
                    return ASK
                args = jsonable(call.args)
                echoed = [name for name, value in args.items() if value == context.message]
                if not public(args | dict.fromkeys(echoed), schemas[call.tool]):
                    return ASK
                calls.append([call.tool, args | dict.fromkeys(echoed, MESSAGE)])
            return canonical({"calls": calls})
        return ASK

    async def _propose(self, desk: Desk) -> Candidate | str:
        sql, agent = desk.shelf.sql, desk.agent.name
        usable = f"agent = ? AND key > ? AND example <> '' AND coalesce(reward, ?) >= {GOOD}"
        params = (agent, desk.shelf.head.since, 0.0 if desk.scored else 1.0)
        [(count, fresh)] = await sql.execute(
            "SELECT count(*), count(CASE WHEN key > ? THEN 1 END) FROM"
            f" (SELECT key FROM playbook_runs WHERE {usable} ORDER BY key DESC LIMIT ?) AS latest",
            *(desk.asked, *params, self._examples),
        )
        # With fewer, not even a router that made no mistakes could be shown to be within the risk.
        needed = max(ceil(6 / self._risk) - count + fresh, count // 8, 50)
        if fresh < needed:
            which = "decisions with good outcomes" if desk.scored else "decisions"
            return f"{needed - fresh:,} more of the planner's {which} are needed ({fresh:,} of {needed:,})"
        rows = await sql.execute(
            f"SELECT key, user_id, embedder, vector, example FROM playbook_runs WHERE {usable}"
            " ORDER BY key DESC LIMIT ?",
            *(*params, self._examples),
        )
        examples = [_Example(*row[:4], **json.loads(row[4])) for row in rows]
        vectors = await self._vectors(desk.runtime.journal.db, examples)
        live = next((part.data for part in desk.live if part.data["embedder"] == self._space), None)
        covered = live["coverage"] if live and live["risk"] <= self._risk else 0.0
        candidate: Candidate = await in_thread(lambda: self._train(examples, vectors, covered))
        return candidate

    async def _vectors(self, db: Database, examples: Sequence[_Example]) -> Array | None:
        """Each example is embedded once, and again only if the embedder changes."""
        import numpy

        if await self._embed([examples[0].text]) is None:  # An embedder has its name once it is used.
            return None
        known = {each.key: each.vector for each in examples if each.vector and each.embedder == self._space}
        new = [each for each in examples if each.key not in known]
        for start in range(0, len(new), 100):
            batch = new[start : start + 100]
            vectors = await self._embed([each.text for each in batch])
            assert vectors is not None
            async with db.transaction(lazy=True) as sql:
                for each, vector in zip(batch, vectors, strict=True):
                    stored = known[each.key] = vector.astype(numpy.float32).tobytes()
                    update = "UPDATE playbook_runs SET embedder = ?, vector = ? WHERE key = ?"
                    await sql.execute(update, self._space, stored, each.key)
        return numpy.array([numpy.frombuffer(known[each.key], numpy.float32) for each in examples])

    def _train(self, examples: Sequence[_Example], vectors: Array | None, covered: float) -> Candidate:
        from searoom.learning.classifier import Classifier

        common = Counter(each.label for each in examples).most_common(MOST_LABELS)
        labels = sorted({ASK, *(label for label, _ in common)})
        places = {label: place for place, label in enumerate(labels)}
        targets = [places.get(each.label, 0) for each in examples]
        classifier, guesses, margins = Classifier.fit([each.text for each in examples], vectors, targets)
        held = [
            (float(margin), guess != target, 1 / each.chance)
            for each, target, guess, margin in zip(examples, targets, guesses, margins, strict=True)
            if 0 < guess < len(labels)
        ]
        threshold, routed, error = widest(held, self._risk)
        coverage = routed / sum(1 / each.chance for each in examples)
        check = (
            f"it would answer {coverage:.0%} of requests with {error:.1%} wrong and at most {self._risk:.1%},"
            f" from {len(examples):,} examples each held out in turn"
            if routed
            else f"no threshold keeps its error within {self._risk:.1%}"
            f" on {len(examples):,} held-out examples"
        )
        lines = [f"router: answers about {coverage:.0%} of requests, at a risk of {self._risk:.1%}"]
        lines += [f"route to {_worded(label)}" for label in labels[1:]]
        data = {"labels": labels, "threshold": threshold, "coverage": coverage, "lines": lines}
        data |= {"embedder": self._space, "risk": self._risk}
        part = Part(data, classifier.dump(), frozenset(each.user for each in examples))
        if routed and coverage < covered - 0.1:
            return Candidate([], False, f"{check}, against {covered:.0%} for the live router")
        return Candidate([part], bool(routed), check, paired=True)


def widest(held: Sequence[tuple[float, bool, float]], risk: float) -> tuple[float, float, float]:
    """The lowest margin above which error is bounded by `risk`, the weight above it, and the error there.

    Each held-out example has its margin, whether it was wrong, and how many requests it stands for. Examples
    with about the same margin share their weight. That takes those that the planner saw to be no easier than
    the rest: they are mostly those that an earlier router was unsure of. One error is added to those seen,
    so that a stretch with none is not taken to be perfect.
    """
    best, total, wrong, spread = (0.0, 0.0, 0.0), 0.0, 0.0, 0.0
    ranked = sorted((each for each in held if each[0] > LEAST_MARGIN), reverse=True)
    bands = [fmean(each[2] for each in ranked[start : start + BAND]) for start in range(0, len(ranked), BAND)]
    for place, (margin, mistaken, _) in enumerate(ranked):
        weight = bands[place // BAND]
        total, wrong, spread = total + weight, wrong + weight * mistaken, spread + weight**2 * mistaken
        typical, below = total / (place + 1), ranked[place + 1][0] if place + 1 < len(ranked) else 0.0
        if below < margin and wrong + typical + CONFIDENCE * sqrt(spread + typical**2) <= risk * total:
            best = (max((margin + below) / 2, 0.8 * margin), total, wrong / total)
    return best


def public(value: Json, schema: Args) -> bool:
    """Whether a value is made only of booleans, nulls, and names and constants that are in the schema."""
    known = set(_vocabulary(schema))

    def within(item: Json) -> bool:
        if isinstance(item, dict):
            return all(key in known and within(each) for key, each in item.items())
        if isinstance(item, list):
            return all(map(within, item))
        return item is None or isinstance(item, bool) or item in known

    return bool(schema) and within(value)


def _vocabulary(schema: Json) -> Iterator[str | float]:
    if isinstance(schema, dict):
        for names in (schema.get("enum"), schema.get("properties"), [schema.get("const")]):
            if isinstance(names, list | dict):
                yield from (each for each in names if isinstance(each, str | int | float))
    for each in schema.values() if isinstance(schema, dict) else schema if isinstance(schema, list) else ():
        if isinstance(each, dict | list):
            yield from _vocabulary(each)


def _parsed(output: Json) -> Json:
    try:
        return json.loads(output) if isinstance(output, str) and len(output) < LONGEST else output
    except (ValueError, RecursionError):
        return output


def _decision(stored: str, context: Context) -> Decision:
    label = json.loads(stored)
    grounds: Args = {"by": "route", "evidence": ["the planner has decided so for requests like this one"]}
    if "answer" in label:
        return Answer(label["answer"], **grounds)
    calls = [
        Call(tool, {name: context.message if value == MESSAGE else value for name, value in args.items()})
        for tool, args in label["calls"]
    ]
    return Act(calls, **grounds)


def _worded(label: str) -> str:
    parsed = json.loads(label)
    if "answer" in parsed:
        return f"the answer {as_text(parsed['answer'])}"
    return ", ".join(f"{tool}({as_text(args)})" for tool, args in parsed["calls"])
