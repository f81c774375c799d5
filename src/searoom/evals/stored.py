"""Turns a stored run into a case that expects what the run did."""

from __future__ import annotations

import json
import os
import re
import textwrap
from pathlib import Path

from searoom import CallRecord, Runtime, UsageError
from searoom import events as ev
from searoom.core.people import LOCAL
from searoom.core.values import Args, as_text, jsonable
from searoom.evals.files import parse_cases
from searoom.evals.trials import is_write
from searoom.files import read_text
from searoom.files.tables import MAX_BYTES
from searoom.files.text import within


async def case_from_run(runtime: Runtime, run_id: str, *, name: str = "", exact: bool = False) -> Args:
    """The conversation up to this run. A model's wording is expected again only if `exact`."""
    last = await runtime.get(run_id)
    if "~" in run_id or last.status not in ("done", "waiting", "failed"):
        what = "a child run or an undo" if "~" in run_id else last.status
        raise UsageError(f'The run "{run_id}" is {what}. Name a top run that is done, waiting or failed.')
    infos = list(reversed(await runtime.runs(thread=last.thread, limit=None)))
    ids = [info.id for info in infos[: [info.id for info in infos].index(run_id)] if info.status == "done"]
    runs = [*[await runtime.get(each) for each in ids], last]
    events = [event for run in runs for event in await runtime.events(run.id)]
    requests = {each.request.id: each.request for each in events if isinstance(each, ev.Requested)}
    words = [(requests[each.request_id], each.resolution) for each in events if isinstance(each, ev.Resolved)]
    decided = {word.action for request, word in words if request.kind == "approval"} & {"approve", "reject"}
    for each in events:
        if isinstance(each, ev.Steered) or (isinstance(each, ev.Started) and each.media) or len(decided) > 1:
            raise UsageError(
                f'A case cannot play the run "{run_id}": it has media, steering, or both an approval and a'
                " rejection. `searoom record` keeps it as a regression test."
            )
    calls = [call for run in runs for call in run.calls]
    made = [call for call in calls if call.status in ("ok", "dry")]
    asked = [request for request in requests.values() if request.kind == "approval" and request.tool]
    user, worded = last.user, any(run.usage.model_calls for run in runs) and not exact
    case: Args = {
        "name": name or f"run {run_id}",
        "notes": f"The recorded answer: {as_text(jsonable(last.output))}"
        if worded and last.output
        else last.error,
        "user": None if user == LOCAL else jsonable(user) if user.roles or user.attributes else user.id,
        "message": runs[0].message,
        "then": [run.message for run in runs[1:]],
        "replies": [
            word.text for request, word in words if (request.kind, word.action) == ("question", "answer")
        ],
        "approve": decided == {"approve"} if decided else None,
        "results": {call.tool: call.result for call in made if is_write(call) and call.ok},
    }
    # A run that failed shows what to say, and not what to expect.
    if last.status != "failed":
        approving = any(request.kind == "approval" for request in last.pending)
        case |= {
            "status": "waiting" if last.status == "waiting" and not approving else None,
            "equals": None if worded else jsonable(last.output),
            "calls": [_pattern(call) for call in made if not is_write(call)],
            "needs_approval": list({each.subject: each.tool for each in asked}.values()),
            "reference": {"tool_calls": len(calls)} if last.status == "done" else None,
        }
    case = {key: value for key, value in case.items() if value not in (None, [], {})}
    if last.status == "done":
        case["writes"] = [_pattern(call) for call in made if is_write(call)]
    return case


def _pattern(call: CallRecord) -> Args:
    """The arguments that the planner gave, as validation left them. Defaults may change."""
    args = {name: call.args[name] for name in call.call.args if name in call.args}
    return {"tool": call.tool, "args": args} if args else {"tool": call.tool}


def as_yaml(case: Args) -> str:
    import yaml

    class Dumper(yaml.SafeDumper):
        def represent_str(self, data: str) -> yaml.ScalarNode:
            # The reader refuses an unquoted 089, which YAML's writer takes for plain text.
            style = "|" if "\n" in data else "'" if re.fullmatch(r"[-+]?[\d_:.]+", data) else None
            return self.represent_scalar("tag:yaml.org,2002:str", data, style)

        def ignore_aliases(self, data: object) -> bool:
            return True

    Dumper.add_representer(str, Dumper.represent_str)
    return yaml.dump([case], Dumper=Dumper, sort_keys=False, allow_unicode=True, width=110)


def append_case(path: Path, case: Args) -> None:
    """The file is replaced, in UTF-8, only if it then reads as its old cases and the new one."""
    with within(str(path)):
        if (suffix := path.suffix.lower()) not in (".yaml", ".yml", ".jsonl", ".ndjson"):
            raise UsageError(
                "a case can be added to a .yaml or .jsonl file. `searoom eval` takes several files."
            )
        text = read_text(path, MAX_BYTES) if path.exists() else ""
        text += "\n" if text and not text.endswith("\n") else ""
        before = parse_cases(text, path)
        if any(each.name == case["name"] for each in before):
            raise UsageError(f'it already has a case "{case["name"]}". Give this one another --name.')
        line = json.dumps(case, ensure_ascii=False) + "\n"
        if suffix in (".yaml", ".yml"):
            indent = min(re.findall(r"(?m)^( *)-\s", text), key=len, default="")
            line = textwrap.indent(as_yaml(case), indent)
        try:
            after = parse_cases(text + line, path)
        except UsageError:
            after = []
        if after[:-1] != before or len(after) != len(before) + 1:
            raise UsageError(
                "it does not end in a list of cases that this one could join. Name another file."
            )
        target = path.resolve()
        draft = target.with_name(f".{target.name}.{os.getpid()}")
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            draft.write_text(text + line, "utf-8")
            if target.exists():
                draft.chmod(target.stat().st_mode)
            draft.replace(target)
        except OSError as error:
            raise UsageError(f"it cannot be written: {error.strerror}.") from None
