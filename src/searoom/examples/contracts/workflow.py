"""The order of the work, and the agent that does it."""

from __future__ import annotations

import re
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from searoom import Agent, Budget, Policy, ToolError, UsageError
from searoom.models import Model
from searoom.planners import Flow, WorkflowPlanner

from . import analysis
from .desk import CHANGED, Desk
from .report import code, text
from .rules import load
from .scoring import Assessment

HERE = Path(__file__).parent
HELP = 'I review contracts. Say "Review the contracts", or name one: "Review {}". I have {}.'
ELSEWHERE = "For other files, start me with `--contract PATH`."
_ASKED = re.compile(r"(?i)\b(?:review|check|analy[sz]e|assess|evaluate|score|look|risk[sy]?|safe|sign)\b")
_FILE = re.compile(r"(?i)[\w./\\~-]+\.(?:pdf|docx?|md|txt)\b")
_DECLINED = re.compile(r"(?i)\b(?:not|don['’]?t|never|except|but|skip)\b")
_FILLER = (
    "a again agreement agreements all and any are at can contract contracts could do document documents does"
    " each every everything file files folder for have how in is it me my now of our please s the them there"
    " these this to us what which you"
)


def build(
    model: Model | str | None = None,
    *,
    contract: Path | None = None,
    rules: Path | None = None,
    out: Path | None = None,
    model_clauses: int = 30,
) -> Agent[Any]:
    """The contract reviewer.

    Args:
        contract: A PDF, Word, Markdown or text contract, or a folder of them.
        rules: Your rule file, in YAML or JSON.
        out: The folder for reports and approvals. The default is .searoom/contracts.
        model_clauses: How many clauses of each contract the model reads, flagged first. The default is 30.
    """
    root = Path(contract or HERE / "samples").expanduser().resolve()
    folder = Path(out or ".searoom/contracts").expanduser().resolve()
    if folder == root:
        raise UsageError("Reports would be taken for contracts. Give --out a folder of its own.")
    if model_clauses < 0:
        raise UsageError(f"--model-clauses is {model_clauses}. Give a number from 0 up.")
    desk = Desk(root, load(Path(rules or HERE / "rules.yaml")), folder)
    return Agent(
        model,
        name="contracts",
        instructions=analysis.INSTRUCTIONS.format(party=desk.rules.party or "our side"),
        planner=WorkflowPlanner(partial(review, most=model_clauses)),
        tools=desk.tools,
        policy=Policy.load(HERE / "policy.yaml", facts={"version": desk.version, "risk": desk.risk}),
        budget=Budget(steps=None),  # The number of files and `model_clauses` bound the work.
    )


async def review(flow: Flow, most: int) -> str:
    flow.goal = "Find the contracts"
    versions: dict[str, str] = await flow.call("list_contracts")
    if not (names := chosen(flow.message, list(versions))):
        example = text(Path(next(iter(versions))).stem)
        return f"{HELP.format(example, ', '.join(map(code, versions)))} {ELSEWHERE}"

    flow.goal = "Split them into clauses, and apply the rules"
    results = await flow.gather(
        *(flow.call("assess_contract", contract=n, version=versions[n]) for n in names)
    )
    found = dict(zip(names, results, strict=True))
    skipped = {name: each["skipped"] for name, each in found.items() if "skipped" in each}

    # Every report is written before anybody is asked, as a wait holds up all that comes after it.
    reports = {}
    for name in (name for name in names if name not in skipped):
        flow.goal = f"Report on {name}"
        assessment = TypeAdapter(Assessment).validate_python(found[name])
        said = await analysis.analyse(flow, assessment, most) if most and flow.has_model else None
        try:
            reports[name] = await flow.call(
                "write_report", contract=name, version=versions[name], analysis=said
            )
        except ToolError as error:
            if CHANGED not in str(error):
                raise
            skipped[name] = CHANGED

    flow.goal = "Have each approved as its risk requires"
    lines = await flow.gather(*(_route(flow, n, versions[n], found[n], reports[n]) for n in reports))
    for name, why in skipped.items():
        cause, run, command = why.partition(" Run: ")  # An install command must stay fit to be copied.
        lines.append(
            f"{code(name)}: skipped, and not reviewed: {text(cause)}{run}{command and code(command)}"
        )
    return "\n".join(f"- {line}" for line in lines)


async def _route(flow: Flow, name: str, version: str, found: dict[str, Any], report: Any) -> str:
    rehearsed = isinstance(report, str)  # In a dry run, a write's result is only a remark.
    earlier = None if rehearsed else report["approval"]
    try:
        approval = earlier or await flow.call("approve_contract", contract=name, version=version)
    except ToolError as error:
        outcome = f"Not approved. {text(str(error).removeprefix('Denied. '))}"
    else:
        if rehearsed:
            return f"{code(name)}: {found['risk']} risk, score {found['score']} of 100. {text(approval)}"
        by = f"by {text(' and '.join(approval['by']))}" if approval["by"] else "by the policy"
        outcome = f"Already approved {by}, on {approval['at'][:10]}." if earlier else f"Approved {by}."
        if approval["version"] != version:
            outcome = f"Not approved: the request was edited to approve {code(approval['contract'])}."
    return f"{code(name)}: " + (
        outcome if rehearsed else f"{report['headline']}. {outcome} {code(report['report'])}"
    )


def chosen(message: str, names: list[str]) -> list[str]:
    """The contracts that a message asks for. A message never reaches a file outside those listed."""
    spelled = [
        name for name in names if re.search(rf"(?i)(?<![\w./-]){re.escape(name)}(?!\.?[\w/-])", message)
    ]
    for name in spelled:
        message = re.sub(re.escape(name), " ", message, flags=re.IGNORECASE)
    if _DECLINED.search(message) or not (_ASKED.search(message) or (spelled and not _words(message))):
        return []
    # "/home/me/hosting.pdf" must not be taken for a listed "hosting.txt".
    for file in _FILE.findall(message):
        if not any(name.casefold().endswith(file.casefold()) for name in names):
            return []
    if spelled or len(names) == 1 or not (wanted := _words(_ASKED.sub(" ", message)) - _words(_FILLER)):
        return spelled or names
    # "Acme hosting" is the one file that has both words, and "hosting and design" is two files.
    exact = [name for name in names if wanted <= _words(name)]
    return exact or [name for name in names if wanted & _words(str(Path(name).with_suffix("")))]


def _words(said: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", said.casefold()))
