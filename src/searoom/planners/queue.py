"""A task queue (BabyAGI): do the first task, create more from its result, reprioritise, and stop."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

from searoom.core.checks import counted
from searoom.core.context import Context, Planner
from searoom.core.decisions import Act, Answer, Decision, NoPlan
from searoom.core.errors import UsageError
from searoom.core.model import Model
from searoom.core.values import Args, as_text, shorten
from searoom.planners.consulting import Consultant, Unusable, grounded, tools_of
from searoom.planners.model import ModelPlanner, reworded

NAME = "queue"
PROMPTS = {
    "create": """\
You keep a queue of tasks that serve the user's objective. Say whether the results so far meet the objective.
If they do not, list the new tasks that are needed, in order: each small, and none done or queued already.""",
    "prioritise": (
        "Order the queued tasks by their numbers: first what others depend on, then what matters most."
    ),
    "work": "Do only this task now, and reply with its result: {task}",
    "conclude": (
        "{why} Now answer the original request from the results, and say what is left undone, if anything."
    ),
}


@dataclass
class NewTasks:
    objective_met: bool
    tasks: list[str]


@dataclass
class Priorities:
    order: list[int]


def wording(task: str) -> Hashable:
    """Tasks are the same if only their letter case, punctuation and articles differ."""
    words = re.findall(r"[\w+#]+(?:[.-]\w+)*", task.casefold())
    return tuple(word for word in words if word not in ("a", "an", "the"))


class QueuePlanner:
    """Keeps a queue of tasks: does the first, creates more from its result, and reprioritises.

    The run's message is the objective. A task that fails is noted, and the queue goes on.

    Args:
        tasks: The first tasks. By default the model writes them.
        worker: The planner that does each task and gives the answer. The default asks the agent's model.
        limit: How many tasks it does at most.
        key: Tasks with the same key are duplicates.
        model: The model that creates and prioritises tasks.
        prompts: Replacements for `create`, `prioritise`, `work` (with `{task}`) or `conclude` (`{why}`).
    """

    def __init__(
        self,
        tasks: Sequence[str] = (),
        *,
        worker: Planner | None = None,
        limit: int = 10,
        key: Callable[[str], Hashable] = wording,
        model: Model | str | None = None,
        prompts: Mapping[str, str] | None = None,
    ) -> None:
        counted(limit=limit)
        if isinstance(tasks, str) or not all(isinstance(task, str) for task in tasks):
            raise UsageError('QueuePlanner takes a list of tasks as text, such as ["Find the order"].')
        self._first, self._worker, self._limit, self._key = tasks, worker or ModelPlanner(), limit, key
        self._prompts, self.tools = reworded(PROMPTS, prompts), tools_of(self._worker)
        self._creator = Consultant("creator", self._prompts["create"], model)
        self._prioritiser = Consultant("prioritiser", self._prompts["prioritise"], model)

    async def plan(self, context: Context) -> Decision:
        # `tasks` and `status` are by number. `current` is the number of the task in hand, or "" at the end.
        notes = context.notes.get(NAME)
        if notes is None:
            return await self._next(context, {"tasks": {}, "status": {}, "open": []}, {}, "")
        if not (number := notes["current"]):
            return grounded(await self._worker.plan(context), by=NAME, goal="Answer from the results")
        task = notes["tasks"][number]
        decision = await self._worker.plan(replace(context, goal=task, output_schema=None))
        match decision:
            case Answer(output, ""):
                status, result = "done", as_text(output)
            case NoPlan(reason):
                status, result = "failed", f"The task failed: {reason}"
            case _:
                return grounded(decision, by=NAME, goal=task)
        return grounded(await self._next(context, notes, {number: status}, result), notes=decision.notes)

    async def _next(self, context: Context, notes: Args, ended: dict[str, str], result: str) -> Decision:
        tasks, status, queue = dict(notes["tasks"]), notes["status"] | ended, list(notes["open"])
        met, proposed, evidence = False, list(self._first), []
        if ended or not proposed:
            facts = {
                "Finished": [f"{tasks[number]} ({how})" for number, how in status.items()],
                "Result of the last": result,
                "Queued": [tasks[number] for number in queue],
            }
            try:
                advice = await self._creator.ask(context, NewTasks, facts)
                met, proposed, evidence = advice.value.objective_met, advice.value.tasks, advice.evidence
            except Unusable as error:
                if not ended:
                    return NoPlan(str(error), by=NAME)
                proposed, evidence = [], [str(error)]
        known, new = set(map(self._key, tasks.values())), dict[str, str]()
        for task in [] if met else filter(None, map(str.strip, proposed[: 2 * self._limit])):
            if self._key(task) in known:
                evidence.append(f"Dropped a duplicate: {shorten(task, 200)}")
                continue
            known.add(self._key(task))
            new[str(len(tasks) + len(new) + 1)] = task
        tasks, queue = tasks | new, [*queue, *new]
        if ended and new and len(queue) > 1 and len(status) < self._limit:
            queue = await self._prioritised(context, {number: tasks[number] for number in queue}, evidence)
        changes, options = {"tasks": new, "status": ended}, [shorten(tasks[each], 80) for each in queue[:10]]
        if met or not queue or len(status) >= self._limit:
            why = f"The limit of {self._limit} tasks is reached. Not done: {'; '.join(options)}."
            why = "The objective is met." if met else why if queue else "No task is left."
            current, goal, order = "", why, self._prompts["conclude"].replace("{why}", why)
        else:
            current = queue.pop(0)
            goal, order = tasks[current], self._prompts["work"].replace("{task}", tasks[current])
        kept = {NAME: changes | {"current": current, "open": queue}}
        return Act((), result, order, by=NAME, goal=goal, options=options, evidence=evidence, notes=kept)

    async def _prioritised(self, context: Context, queued: dict[str, str], evidence: list[str]) -> list[str]:
        """The model can reorder tasks, but can neither lose nor invent one."""
        try:
            advice = await self._prioritiser.ask(context, Priorities, {"Queued": queued})
        except Unusable as error:
            evidence.append(str(error))
            return list(queued)
        return [each for each in dict.fromkeys([*map(str, advice.value.order), *queued]) if each in queued]
