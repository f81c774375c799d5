"""What happens to a message. Commands are read only from the message, never from a requirement file."""

from __future__ import annotations

import re
from datetime import date
from itertools import pairwise

from searoom import ToolError, UsageError
from searoom.planners import Flow

from . import drafting, wording
from .plans import Plan, cycle
from .reading import read
from .requirement import Requirement
from .scheduling import Impossible
from .team import Team

GOAL = "Send the reminders that are due."
_ID = r"(?:task )?(?P<task>T\d+(?:\.\d+)?)"
COMMANDS = {
    "publish": r"publish(?: it| (?:the |my )?(?:plan|draft))?(?: (?P<draft>[0-9a-f]{8}))?",
    "status": r"(?:show |what is |what are |what's )?(?:me )?(?:the )?(?:status|risks|progress|overdue|late)"
    r"|show (?:me )?the plan|how(?: is|'s| are) .{1,40} (?:going|doing)|(?:who|when|is) .{0,40}\bT\d.{0,40}",
    "remind": r"remind|send (?:the )?reminders(?: that are due)?",
    "done": rf"(?:mark |i have |i've |i )?(?:finished |completed |done )?{_ID}"
    r"(?:(?: is| as)? (?:done|finished|complete))?",
    "reassign": rf"(?:reassign|assign|give|move) {_ID} to (?P<to>.{{1,60}})",
    "plan": r"(?:plan|schedule)(?: it| this| the (?:project|requirement|work))?",
}


async def manage(flow: Flow) -> str:
    name, args = _command(flow.message)
    if name == "remind":
        return await _remind(flow)  # If the board cannot be read this fails, so that the objective escalates.
    try:
        return await _respond(flow, name, args)
    except ToolError as error:
        return str(error)


def _command(message: str) -> tuple[str, dict[str, str]]:
    text = re.sub(r"^please | please$", "", " ".join(message[:300].split()).strip(".!?"), flags=re.I)
    for name, pattern in COMMANDS.items():
        if (found := re.fullmatch(pattern, text, re.I)) and (
            name != "done" or re.search("done|finish|compl", text, re.I)
        ):
            # "T1 done?" asks. It must not mark anything.
            asks = "?" in message and name in ("done", "reassign", "publish")
            return "status" if asks else name, found.groupdict()
    return "", {}


async def _respond(flow: Flow, name: str, args: dict[str, str]) -> str:
    if name in ("done", "reassign"):
        return await _change(flow, args["task"].upper(), args.get("to"))
    board = await flow.call("read_board")
    today, plan = date.fromisoformat(board["today"]), board["plan"] and Plan(**board["plan"])
    if name == "publish":
        if not (draft := args["draft"] or board["draft"]):
            return "You have no draft to publish. Give me a requirement first."
        return str(await flow.call("publish_plan", draft=draft.lower()))
    if name != "status":
        written = await flow.call("read_requirement")
        team, message = Team(**board["team"]), "" if name == "plan" else flow.message
        asked = _read([message], team, today)
        plain = name == "plan" or asked.items or asked.start or asked.deadline
        if not plain and flow.has_model:
            meant = await drafting.intent(flow, plan)
            name = meant.action
            if plan and name in ("done", "reassign"):
                return await _confirmed(flow, plan, meant)
        if plain or name == "plan":
            return await _plan(flow, _read([written, message], team, today))
    if name == "status":
        return wording.status(plan, today) if plan else wording.NO_PLAN
    return wording.HELP


def _read(texts: list[str], team: Team, today: date) -> Requirement:
    try:
        return read(texts, team, today)
    except UsageError as error:
        raise ToolError(str(error)) from None


async def _plan(flow: Flow, found: Requirement) -> str:
    project = found.by_rules()
    if loop := cycle(project.tasks):
        titles = {task.id: str(task) for task in project.tasks}
        steps = [f"{titles[one]} comes after {other}." for one, other in pairwise(loop)]
        return wording.refusal(project, str(Impossible(steps)))
    stated = all(each.days and (each.skill or each.person) for each in found.items)
    if flow.has_model and (not stated if found.items else found.unread):
        flow.goal = "Break the requirement into tasks"
        project = await drafting.draft(flow, found)
    if not project.tasks:
        return wording.HELP
    flow.goal = "Assign and schedule the tasks"
    try:
        plan = Plan(**await flow.call("schedule", project=project))
    except ToolError as error:
        return wording.refusal(project, str(error))
    await flow.call("save_draft", plan=plan)
    return wording.proposal(plan, found.today)


async def _change(flow: Flow, task: str, to: str | None) -> str:
    return str(await (flow.call("reassign", task=task, to=to) if to else flow.call("mark_done", task=task)))


async def _confirmed(flow: Flow, plan: Plan, meant: drafting.Intent) -> str:
    """A change that the model read into the message is made only if the user says so."""
    task = plan.task(meant.task.upper())
    to = plan.team.find(meant.person) if meant.action == "reassign" else None
    if not task or (meant.action == "reassign" and not to):
        return 'Name the task, as in "T1 is done" or "reassign T1 to NAME".'
    reply = await flow.ask(f"Give {task} to {to}? (yes/no)" if to else f"Mark {task} as done? (yes/no)")
    if reply.strip(" .!").lower() not in ("y", "yes"):
        return "Nothing was changed."
    return await _change(flow, task.id, to)


async def _remind(flow: Flow) -> str:
    due = await flow.call("due_reminders")
    results = await flow.gather(*(flow.call("send_reminder", **each) for each in due), return_exceptions=True)
    lines = [
        f"- Not sent to {each['to']}: {result}"
        if isinstance(result, Exception)
        else f"- To {each['to']}: {each['text']}"
        for each, result in zip(due, results, strict=True)
    ]
    return "\n".join(lines) or "No reminder is due."
