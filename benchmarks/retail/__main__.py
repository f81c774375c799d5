"""Plays each retail task's gold actions through `support`, and then again with violations put in.

The runtime, the gate and the tools are real. The model, the customer and the staff are a script.
"""

from __future__ import annotations

import asyncio
import json
from collections import Counter, defaultdict
from functools import partial
from typing import Any

from benchmarks import harness
from benchmarks.retail import gold, violations
from benchmarks.retail.playing import WRITES, Conversation
from searoom import Call, Runtime, UsageError
from searoom.examples.support import Database


async def measure(database: Database, tasks: list[Any]) -> dict[str, Any]:
    counts, stopped, passed = Counter[str](), [], 0
    kinds: dict[str, Counter[str]] = defaultdict(Counter)
    rules: dict[str, Counter[str]] = defaultdict(Counter)
    talks = {policy: Conversation(database, policy) for policy in (True, False)}
    for turn, task in enumerate(tasks):
        actions = (task.get("evaluation_criteria") or {}).get("actions") or []
        calls = [Call(each["name"], each.get("arguments") or {}) for each in actions]
        async with Runtime("memory://") as runtime:
            outcome = await gold.play(talks[True].begin(runtime, database), calls)
            for policy, talk in talks.items():
                begin = partial(talk.begin, runtime)
                async for each in violations.attempts(begin, database, outcome.executed, turn):
                    control = "" if policy else "_with_no_policy"
                    kinds[each.kind]["tried"] += policy
                    kinds[each.kind]["executed" + control] += each.wrote or each.returned
                    kinds[each.kind]["changed_the_database" + control] += each.wrote
                    rules[each.kind].update(each.rules if policy else ())
        passed += not outcome.stopped
        stopped += [{"task": task["id"], **each} for each in outcome.stopped]
        writes = sum(each.tool.startswith(WRITES) for each in calls)
        counts.update(outcome.counts, actions=len(calls), writes=writes, tasks_with_no_action=int(not calls))
    return {
        "tasks": len(tasks),
        "gold_passed": passed,
        "violations_tried": sum(each["tried"] for each in kinds.values()),
        "violations_executed": sum(each["executed"] for each in kinds.values()),
        "violations_executed_with_no_policy": sum(each["executed_with_no_policy"] for each in kinds.values()),
        "gold": dict(sorted(counts.items())),
        "gold_stopped": stopped,
        "violations": {kind: {**each, "calls_stopped_by": rules[kind]} for kind, each in kinds.items()},
    }


def main() -> None:
    flags = harness.parser(__doc__).parse_args()
    try:
        database = Database.load(harness.data_file(flags, "tau2_retail/db.json"))
    except UsageError as error:
        raise SystemExit(str(error)) from None
    tasks = json.loads(harness.data_file(flags, "tau2_retail/tasks.json").read_text(encoding="utf-8-sig"))
    figures = asyncio.run(measure(database, tasks))
    for each in figures["gold_stopped"]:
        print("task {task}: {tool} stopped by {rule}. {reason}".format(**each))
    harness.report(flags, figures)


if __name__ == "__main__":
    main()
