"""Plain tool calling against Searoom's set-up for small models, on BFCL and a real model.

Both arms get the same rows, tools, temperature (0) and limit on a reply's length, and one step. Each is
scored on the calls that it decides on, by BFCL's rules for matching a call to the accepted answers.
"""

from __future__ import annotations

import argparse
import asyncio
import json
import random
import re
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import jsonschema

from benchmarks import harness
from searoom import Agent, Budget, Runtime, tool
from searoom.answers import Arguments, ToolChooser
from searoom.core.decisions import Act
from searoom.core.errors import ModelError, SearoomError
from searoom.core.events import Decided
from searoom.core.messages import Call
from searoom.core.model import Model, ModelReply, ModelRequest, Usage
from searoom.core.values import digest
from searoom.middleware import Retry
from searoom.models import resolve

CATEGORIES = ("simple", "multiple", "live_simple", "irrelevance")
SETTINGS = {"temperature": 0, "max_tokens": 192}
TYPES = {"dict": "object", "float": "number", "tuple": "array"}
ARMS: dict[str, Callable[[], dict[str, Any]]] = {
    "raw": dict,
    "searoom": lambda: {"planner": ToolChooser(decline="No tool fits."), "middleware": [Arguments()]},
}


class Metered:
    """The model under the benchmark's settings. With a file, each reply is kept under its exact request."""

    def __init__(self, model: Model, path: Path | None) -> None:
        self.model, self.name, self.window, self.path = model, model.name, model.window, path
        self.kept = dict(harness.read_jsonl(path)) if path and path.exists() else {}
        self.fresh = self.reused = self.cut_off = self.failed = 0

    def check(self, *, priced: bool = False) -> None:
        self.model.check(priced=priced)

    async def reply(self, request: ModelRequest) -> ModelReply:
        request = replace(request, model=self.model, settings={**request.settings, **SETTINGS})
        messages = [[each.role, each.content, repr(each.calls)] for each in request.messages]
        tools = [[each.name, each.description, each.parameters] for each in request.tools]
        key = digest(json.dumps([self.name, request.system, messages, tools, request.schema, SETTINGS]), 32)
        if key in self.kept:
            self.reused += 1
        else:
            try:
                reply = await self.model.reply(request)
            except ModelError:
                self.failed += 1
                raise
            calls = [[each.tool, each.args, each.id, each.error] for each in reply.calls]
            self.kept[key] = [reply.text, calls, reply.finish, asdict(reply.usage)]
            self.fresh += 1
            if self.path:
                with self.path.open("a", encoding="utf-8") as file:
                    print(json.dumps([key, self.kept[key]]), file=file)
        text, calls, finish, usage = self.kept[key]
        self.cut_off += finish == "length"
        return ModelReply(text, tuple(Call(*each) for each in calls), finish, Usage(**usage), self.name)


def sample(rows: dict[str, list[Any]], size: int, seed: int) -> list[Any]:
    """Each category in proportion, to within a row. A smaller sample is the start of a larger one."""
    placed = []
    for name, members in rows.items():
        shuffled = random.Random(f"{seed}/{name}").sample(members, len(members))
        placed += [((place + 0.5) / len(members), row) for place, row in enumerate(shuffled)]
    return [row for _, row in sorted(placed, key=lambda pair: pair[0])[:size]]


def json_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """BFCL's schemas have Python's names for types, and some put a list's `enum` on the list itself."""
    plain = {key: value for key, value in schema.items() if key not in ("type", "optional")}
    if schema.get("type", "any") != "any":
        plain = {"type": TYPES.get(schema["type"], schema["type"])} | plain
    if "properties" in plain:
        plain["properties"] = {name: json_schema(each) for name, each in plain["properties"].items()}
    if "items" in plain:
        plain["items"] = json_schema(plain["items"])
        if "enum" in plain:
            plain["items"]["enum"] = plain.pop("enum")
    return plain


def matches(value: Any, wanted: Any) -> bool:
    if isinstance(wanted, dict):
        return isinstance(value, dict) and arguments_match(value, wanted)
    if isinstance(wanted, list):
        return isinstance(value, list) and len(value) == len(wanted) and all(map(matches, value, wanted))
    if isinstance(wanted, str):
        return isinstance(value, str) and _standard(value) == _standard(wanted)
    return isinstance(value, bool) == isinstance(wanted, bool) and bool(value == wanted)


def _standard(text: str) -> str:
    return re.sub(r"[ ,./\-_*^]", "", text).lower().replace("'", '"')


def arguments_match(args: dict[str, Any], accepted: dict[str, Any]) -> bool:
    accepted = {name: each if isinstance(each, list) else [each] for name, each in accepted.items()}
    return args.keys() <= accepted.keys() and all(
        any(matches(args[name], each) for each in options) if name in args else "" in options
        for name, options in accepted.items()
    )


def correct(calls: list[Call], row: dict[str, Any]) -> bool:
    if len(calls) != len(row["answer"]):
        return False
    required = {each["name"]: set(each["parameters"].get("required", ())) for each in row["function"]}
    return all(
        any(
            call.tool in answer
            and required[call.tool] <= call.args.keys()
            and arguments_match(call.args, answer[call.tool])
            for call in calls
        )
        for answer in row["answer"]
    )


@dataclass
class Outcome:
    category: str
    correct: bool
    refused: int
    invalid_executed: int
    tokens: int


async def attempt(row: dict[str, Any], arm: str, model: Model) -> Outcome:
    executed: list[bool] = []

    def stand_in(function: dict[str, Any]) -> Any:
        schema = json_schema(function["parameters"])

        def body(**args: Any) -> str:
            executed.append(jsonschema.Draft202012Validator(schema).is_valid(args))
            return "Done."

        about = function["description"]
        return tool(body, name=function["name"], description=about, schema=schema, effect="read")

    def said(role: str) -> str:
        return "\n".join(each["content"] for each in row["question"][0] if each["role"] == role)

    tools = [stand_in(each) for each in row["function"]]
    setup = ARMS[arm]()
    # At temperature 0, another try at an empty reply is only the same reply.
    setup["middleware"] = [*setup.get("middleware", ()), Retry(attempts=1)]
    agent = Agent(model, instructions=said("system"), tools=tools, budget=Budget(steps=1), **setup)
    async with Runtime("memory://") as runtime:
        run = await runtime.run(agent, said("user"))
        decisions = [each.decision for each in await runtime.events(run.id) if isinstance(each, Decided)]
    if not decisions:
        print(f"{row['id']}: {run.error}", file=sys.stderr)
    calls = [call for each in decisions if isinstance(each, Act) for call in each.calls]
    right = bool(decisions) and correct(calls, row)
    print(f"{arm} {row['id']}: {'right' if right else 'wrong'}", file=sys.stderr)
    refused = len(calls) - len(executed)
    return Outcome(row["category"], right, refused, executed.count(False), run.usage.tokens)


def compare(pairs: list[tuple[Outcome, Outcome]]) -> dict[str, Any]:
    """Both accuracies, and a 95% interval for their difference from resampling the rows."""
    gains, draw, rows = [ours.correct - raw.correct for raw, ours in pairs], random.Random(0), len(pairs)
    means = sorted(sum(draw.choices(gains, k=rows)) / rows for _ in range(10_000))
    return {
        "rows": rows,
        "raw_accuracy": round(sum(raw.correct for raw, _ in pairs) / rows, 4),
        "accuracy": round(sum(ours.correct for _, ours in pairs) / rows, 4),
        "gain": round(sum(gains) / rows, 4),
        "gain_interval": [round(means[249], 4), round(means[9_750], 4)],
    }


async def measure(flags: argparse.Namespace) -> dict[str, Any]:
    files = {name: harness.data_file(flags, f"bfcl/{name}.jsonl") for name in CATEGORIES}
    rows = sample({name: harness.read_jsonl(path) for name, path in files.items()}, flags.limit, flags.seed)
    model = Metered(resolve(flags.model), flags.cache)
    # One arm after the other, so that the server can reuse the start of each arm's prompt.
    arms = {}
    for arm in ARMS:
        arms[arm] = []
        for row in rows:
            arms[arm].append(await attempt(row, arm, model))
            if model.failed and not model.fresh and not model.reused:
                raise ModelError(f"{flags.model} does not answer. Start scripts/local-model.sh.")
    pairs = list(zip(arms["raw"], arms["searoom"], strict=True))
    groups = {name: [pair for pair in pairs if pair[0].category == name] for name in CATEGORIES}
    return compare(pairs) | {
        "invalid_executed": sum(each.invalid_executed for pair in pairs for each in pair),
        "categories": {name: compare(group) for name, group in groups.items() if group},
        "invalid_refused": {arm: sum(each.refused for each in done) for arm, done in arms.items()},
        "tokens_a_row": {arm: sum(each.tokens for each in done) // len(done) for arm, done in arms.items()},
        "model": flags.model,
        "replies": {
            "from_model": model.fresh,
            "from_cache_of_real_replies": model.reused,
            "cut_off": model.cut_off,
            "failed": model.failed,
        },
    }


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--limit", type=int, default=120, help="how many rows to sample")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--model", default="ollama:smol")
    parser.add_argument("--cache", type=Path, help="keep the model's replies here, so that a run can go on")
    flags = parser.parse_args()
    if flags.limit < 1:
        parser.error("--limit must be at least 1")
    try:
        figures = asyncio.run(measure(flags))
    except SearoomError as error:
        figures = dict.fromkeys(("raw_accuracy", "accuracy", "invalid_executed")) | {"error": str(error)}
        figures["rows"] = 0
    harness.report(flags, figures)


if __name__ == "__main__":
    main()
